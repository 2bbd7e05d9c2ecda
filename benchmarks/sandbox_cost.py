"""What the sandbox adds to a command: `python -m benchmarks.sandbox_cost`.

It times the `terminal` tool from its call to its result, in a git repository and with your own home. Confined and
unconfined calls take turns, so that a busy machine slows both. Figures are milliseconds.
"""

import asyncio
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from agent.settings import load_settings
from agent.tools.shell.terminal import TERMINAL
from agent.tools.workspace import Workspace

ROUNDS = 100
FOLDERS = 300  # more than are searched for nested repositories


async def permit(action):
    pass


def processor_time():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


async def measure(mechanism, folder):
    settings = load_settings({**os.environ, "HERMES_TUI_HOME": f"{folder}/home", "HERMES_TUI_SANDBOX": mechanism})
    free, confined = (Workspace(folder / "project", settings, mode=lambda m=mode: m) for mode in ("auto", "sandbox"))
    times = {free: [], confined: []}
    work = {free: [], confined: []}
    for _ in range(ROUNDS):
        for workspace, taken in times.items():
            began, used = time.perf_counter(), processor_time()
            context = SimpleNamespace(workspace=workspace, permit=permit, output=lambda text: None)
            assert (await TERMINAL.run({"command": "true"}, context)).ok
            taken.append((time.perf_counter() - began) * 1000)
            work[workspace].append((processor_time() - used) * 1000)
    added = [b - a for a, b in zip(times[free], times[confined], strict=True)]
    least = min(times[confined]) - min(times[free])
    name = confined.sandbox.name or confined.sandbox.describe()
    print(f"{name}: median +{statistics.median(added):.0f}, fastest +{least:.0f}, first command +{added[0]:.0f}")
    print(f"  CPU time: median +{statistics.median(work[confined]) - statistics.median(work[free]):.0f}")
    await free.close()
    await confined.close()


if __name__ == "__main__":
    for mechanism in ("bubblewrap", "landlock"):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["git", "init", "-q", f"{folder}/project"], check=True)
            for number in range(FOLDERS):
                Path(folder, f"project/{number % 10}/{number}").mkdir(parents=True)
            asyncio.run(measure(mechanism, Path(folder)))
