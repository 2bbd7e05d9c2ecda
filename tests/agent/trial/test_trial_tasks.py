import shutil
import subprocess
from pathlib import Path

import pytest

from agent.trial.tasks import read_tasks

TASKS = read_tasks(Path(__file__).parents[3] / "benchmarks" / "template_trial" / "tasks.yaml")
SOLUTIONS = {
    "sum": ("total.txt", "73"),
    "version": ("version.txt", "1.2.0"),
    "count": ("count.txt", "7\n"),
    "port": ("settings.ini", "[server]\nport = 9000\n"),
    "squares": ("squares.txt", "1\n4\n9\n16\n25\n"),
    "fix": ("calc.py", "def add(a, b):\n    return b + a  # mended\n"),
    "upper": ("loud.txt", "CLOSED ON MONDAY.\n"),
    "script": ("greet.py", "print('hello')\n"),
}


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_a_shipped_check_fails_before_the_work_and_passes_after_it(task, tmp_path):
    folder = shutil.copytree(task.folder, tmp_path / "copy")
    assert subprocess.run(task.check, shell=True, cwd=folder, capture_output=True).returncode != 0
    name, content = SOLUTIONS[task.name]
    (folder / name).write_text(content)
    assert subprocess.run(task.check, shell=True, cwd=folder, capture_output=True).returncode == 0
