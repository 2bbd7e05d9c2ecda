"""`terminal`: run a shell command. The user's own `!` commands are run by the same code."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from agent.common.text import one_line
from agent.errors import ToolError
from agent.messages import Json
from agent.policy.actions import RunCommand
from agent.tools.base import Tool, ToolContext, ToolResult, parameters
from agent.tools.output import clip
from agent.tools.shell import confining
from agent.tools.shell.pipelines import PREAMBLE, Verdict, bash_arguments, judge
from agent.tools.workspace import Workspace

if TYPE_CHECKING:
    from agent.tools.job import Job

MAX_BACKGROUND_JOBS = 16
START_SECONDS = 1.0  # a background job is watched this long, so that one that cannot start is not called started
MAX_TIMEOUT = 24 * 3600


async def run_shell(command: str, workspace: Workspace, on_output: Callable[[str], None]) -> ToolResult:
    """Run a command that the user typed: no approval and no time limit."""
    try:
        job = await workspace.start(_shell(command), workspace.cwd, label=command, on_output=on_output)
    except ToolError as error:
        return ToolResult({"output": "", "exit_code": -1, "error": str(error)}, str(error), ok=False)
    return await outcome(job, None)


def time_limit(arguments: Json, workspace: Workspace) -> float:
    seconds = arguments.get("timeout") or 0
    return float(min(seconds, MAX_TIMEOUT)) if seconds > 0 else workspace.settings.terminal_timeout


async def outcome(job: "Job", seconds: float | None) -> ToolResult:
    """Run a job to its end, and report it in the `terminal` tool's shape."""
    return await _ending(job, None if await job.finish(seconds) else seconds)


def verdict_on(job: "Job") -> Verdict:
    """How a job that has ended really went."""
    output = job.output.since(max(0, job.output.size - 4000)).decode(errors="replace")
    return judge(job.label, job.exit_code or 0, bytes(job.reports), output)


async def _ending(job: "Job", timed_out_after: float | None = None) -> ToolResult:
    output = (await job.output.text()).replace(PREAMBLE, "")  # bash quotes it with a syntax error
    verdict = verdict_on(job)
    if job.flooded:
        advice = f"Stopped after printing {job.output.size >> 20} MB. Send the output to a file, or filter it."
        verdict = Verdict(job.exit_code or 1, ok=False, explanation=advice)
    elif timed_out_after is not None:
        verdict = Verdict(124, ok=False, explanation=f"Timed out after {timed_out_after:g} s and was stopped.")
    data: Json = {"output": output, "exit_code": verdict.exit_code, "error": None}
    if verdict.explanation:
        data["exit_code_meaning" if verdict.ok else "error"] = verdict.explanation
    last_line = verdict.explanation or (f"Exit code {verdict.exit_code}" if verdict.exit_code else "")
    return ToolResult(data, "\n".join(filter(None, (clip(output), last_line))), verdict.ok)


def _shell(command: str) -> list[str]:
    import shutil

    bash = shutil.which("bash", path=f"/bin:/usr/bin:{os.environ.get('PATH', '')}")
    return [bash, *bash_arguments(command)] if bash else ["/bin/sh", "-c", "--", command]


def _reason_to_leave(arguments: Json) -> str:
    if not arguments.get("outside_sandbox"):
        return ""
    return one_line(arguments.get("reason") or "", 300) or "the model gives no reason."


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    workspace, command = context.workspace, arguments["command"]
    folder = workspace.resolve(arguments.get("workdir") or ".")
    if not command.strip():
        raise ToolError("The command is empty.")
    if not await asyncio.to_thread(os.path.isdir, folder):
        raise ToolError(f"The working folder {folder} does not exist.")
    leaving = _reason_to_leave(arguments)
    confinement = None if leaving else await confining.confinement_for(workspace)
    await context.permit(RunCommand(command, folder, confinement, leaving))
    if not arguments.get("background"):
        job = await confining.start(_shell(command), folder, confinement, context, label=command)
        return await confining.with_refusals(
            await _in_foreground(job, time_limit(arguments, workspace), workspace), job, workspace
        )

    finished = [name for name, job in workspace.background.items() if job.exit_code is not None]
    if len(workspace.background) - len(finished) >= MAX_BACKGROUND_JOBS:
        raise ToolError(f"{MAX_BACKGROUND_JOBS} background jobs are running. End one with `process` first.")
    for name in finished[:-MAX_BACKGROUND_JOBS]:
        del workspace.background[name]
    job = await confining.start(_shell(command), folder, confinement, context, label=command, background=True)
    try:
        job.end_told = await job.wait(START_SECONDS)
    except asyncio.CancelledError:
        await job.stop()  # the model will never learn its name
        raise
    name = workspace.keep_in_background(job)
    if job.end_told:
        ended = await _ending(job)
        data = {**ended.data, "session_id": name, "status": "exited at once, and is not running"}
        result = replace(ended, data=data, display=f"{ended.display}\nIt exited at once.".lstrip())
    else:
        result = await _running(name, job, "Background process started")
    return await confining.with_refusals(result, job, workspace)


async def _in_foreground(job: "Job", seconds: float, workspace: Workspace) -> ToolResult:
    workspace.foreground.add(job)
    try:
        in_time = await job.finish(seconds)
    finally:
        workspace.foreground.discard(job)
    if in_time and job.exit_code is None:
        return await _running(workspace.keep_in_background(job), job, "The user sent this to the background")
    return await _ending(job, None if in_time else seconds)


async def _running(name: str, job: "Job", how: str) -> ToolResult:
    output = f"{how}. It is still running."
    if so_far := await job.output.text():
        output += f" Its output so far:\n{so_far}"
    data = {"output": output, "session_id": name, "pid": job.pid, "exit_code": 0, "error": None}
    return ToolResult(data, f"{clip(so_far)}\nRunning in the background as {name}".lstrip())


TERMINAL = Tool(
    "terminal",
    "Run a bash command, without stdin or a terminal. Each call is a new shell: cd and variables do not last. "
    "Set background for servers and long jobs, then use process.",
    parameters(
        "command",
        command={"type": "string"},
        timeout={"type": "number", "description": "Seconds"},
        workdir={"type": "string"},
        background={"type": "boolean"},
        outside_sandbox={"type": "boolean", "description": "Only after the sandbox refused; give a reason"},
        reason={"type": "string"},
    ),
    _run,
    kind="execute",
)
