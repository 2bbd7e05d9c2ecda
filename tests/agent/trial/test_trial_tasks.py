import shutil
import subprocess
from pathlib import Path

import yaml

TRIAL = Path(__file__).parents[3] / "benchmarks" / "template_trial"


def test_each_shipped_check_fails_before_the_work_and_passes_after_it(tmp_path):
    projects = yaml.safe_load((TRIAL / "tasks.yaml").read_text())
    tasks = [(project, *task) for project, kinds in projects.items() for listed in kinds.values() for task in listed]
    assert len(tasks) >= 30
    for number, (project, request, check, solution) in enumerate(tasks):
        folder = shutil.copytree(TRIAL / "projects" / project, tmp_path / str(number))
        script = f"! {{ {check}; }} && ({solution}) && {check}"
        assert subprocess.run(script, shell=True, cwd=folder, capture_output=True).returncode == 0, request
