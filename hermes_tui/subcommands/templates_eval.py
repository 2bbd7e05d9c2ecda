"""`hermes-tui templates eval`: the paired trial, with its progress on stderr and its figures on stdout."""

import argparse
import asyncio
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from agent.common.text import counted, one_line
from agent.configuration.home import Home
from agent.errors import UserError
from agent.runtime import Runtime
from agent.settings import Settings
from agent.templates.library import Library
from agent.tools.workspace import Workspace
from agent.trial.report import Run, append_result, compare, read_results
from agent.trial.runner import Runner, Step, read_tasks, schedule
from hermes_tui.console import progress_printer

MAX_ERRORS_IN_A_ROW = 3
_WARNING = (
    "This trial runs the model's commands unasked, without approval, as you. Each run starts in a scratch copy of "
    "its folder, but nothing keeps it there, since no sandbox works here."
)
_CONFINED = "Each run works in a scratch copy of its folder, and what would need approval is denied."


async def evaluate(arguments: argparse.Namespace, settings: Settings) -> int:
    names = list(dict.fromkeys(arguments.names))
    shelf = await asyncio.to_thread(Library(settings.home.templates).read)
    templates = [shelf.named(name) for name in names]
    steps = list(schedule(await asyncio.to_thread(read_tasks, arguments.tasks), templates, arguments.runs))
    earlier = await asyncio.to_thread(read_results, arguments.results) if arguments.results else []
    planned = {step.key for step in steps}
    runs = [run for run in earlier if run.key in planned and not run.error]
    done = {run.key for run in runs}
    try:
        if due := [step for step in steps if step.key not in done]:
            await _run_steps(due, runs, arguments, settings)
    finally:
        comparisons = [compare(runs, name) for name in names]
        if arguments.json:
            figures = [comparison.to_json() for comparison in comparisons]
            print(json.dumps({"comparisons": figures, "runs": [asdict(run) for run in runs]}, indent=2))
        elif runs:
            print("\n\n".join(map(str, comparisons)))
    return 0 if all(comparison.pairs for comparison in comparisons) else 1


async def _run_steps(steps: Sequence[Step], runs: list[Run], arguments: argparse.Namespace, settings: Settings) -> None:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    tools = None if arguments.tools is None else tuple(arguments.tools.replace(",", " ").split())
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    async with Runtime(settings, progress_printer()) as runtime:  # starts a local model once for all the runs
        with TemporaryDirectory(prefix="trial-") as scratch, Progress(*columns, console=console) as progress:
            in_scratch = replace(settings, home=Home(Path(scratch, "home")))
            sandbox = await Workspace(Path(scratch, "run"), in_scratch).load_sandbox()
            confined = await sandbox.works()
            console.print(f"{sandbox.describe()} {_CONFINED}" if confined else " ".join((_WARNING, *sandbox.faults)))
            console.print(f"{counted(len(steps), 'run')} to go. Ctrl+C stops the trial and reports the finished runs.")
            limits = arguments.max_rounds, arguments.timeout
            runner = Runner(runtime.settings, Path(scratch), tools, *limits, confined=confined)
            bar = progress.add_task("", total=len(runs) + len(steps), completed=len(runs))
            errors = 0
            for number, step in enumerate(steps, 1):
                runs.append(run := await runner.run(step))
                if arguments.results:
                    await asyncio.to_thread(append_result, arguments.results, run)
                progress.advance(bar)
                console.print(f"{number}/{len(steps)} {_describe(run)}")
                if (errors := errors + 1 if run.error else 0) == MAX_ERRORS_IN_A_ROW:
                    raise UserError(f"The trial stopped after {errors} runs in a row could not finish. {run.error}")


def _describe(run: Run) -> str:
    arm = f"with {run.template}" if run.template else "without a template"
    verdict = one_line(run.error, 200) or f"{'passed' if run.passed else 'failed'} in {counted(run.rounds, 'round')}"
    return f"{one_line(run.task, 40)}, {arm}: {verdict}{', timed out' if run.ending == 'timeout' else ''}"
