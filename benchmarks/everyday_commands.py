"""How many everyday commands ask: `python -m benchmarks.everyday_commands MODE [HOST...]`.

In `sandbox` mode the commands really run, so this needs uv, npm, yarn, pnpm, go and make, and the hosts of your package
registries as arguments. Any other host is refused. A command counts as asking if it is put to the user, or if the
sandbox refuses a part of it, since the model must then ask to leave. In other modes every question is answered with no.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

import yaml

from agent.events import ApprovalRequested
from tests.support.model import ScriptedModel
from tests.support.tool_use import ToolUser

PLAN = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
GIT = {f"GIT_{who}_{what}": "sample" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def make_sample(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    steps = "git init -qb main && git add . && git commit -qm start && git update-ref refs/remotes/upstream/main HEAD"
    subprocess.run(steps, shell=True, cwd=project, env=os.environ | GIT, check=True)
    if "pyproject.toml" in files:  # with a pip that knows --group
        subprocess.run(["uv", "venv", "-q", "--seed"], cwd=project, check=True)


async def outcome(user, command):
    with (user.project / ".gitignore").open("a") as file:  # something to commit
        file.write("\n" * command.startswith(("git add", "git commit -a")))
    user.events.clear()
    _, result = await user.use("terminal", command=command, timeout=900)
    rules = [request.rules for request in user.seen(ApprovalRequested)]
    if rules and all(each and each[0].startswith("network:") for each in rules):
        return "new host", result
    if rules or "sandbox" in result:
        return "asks", result
    return "fails" if result["exit_code"] else "runs", result


async def main(mode, *hosts):
    counts = Counter()
    for sample, files in PLAN["samples"].items():
        with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
            (home := Path(folder, "home")).mkdir()
            make_sample(project := Path(folder, "project"), files)
            environ = {**os.environ, **GIT, "PATH": f"{project}/.venv/bin:{os.environ['PATH']}"}
            environ |= {"HERMES_TUI_HOME": str(home), "OPENAI_BASE_URL": model.url, "HERMES_MODEL": model.name}
            async with AsyncExitStack() as stack:
                user = ToolUser(model, environ, home, project, stack)
                await user.start({"sandbox": {"allowed_hosts": hosts}}, mode=mode)
                for command in (
                    line for each in PLAN["guides"] if each["sample"] == sample for line in each["commands"]
                ):
                    word, result = await outcome(user, command)
                    counts[word] += 1
                    why = result.get("sandbox") or (result["output"][-600:] if word == "fails" else "")
                    print(f"{word:9}{command}\n{why}".strip(), flush=True)
                stray = subprocess.getoutput(f"git -C {project} ls-files --others --exclude-standard --directory")
                print(f"New files in the {sample} sample:", *stray.split())
    print(f"Of {counts.total()} commands: {dict(counts)}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
