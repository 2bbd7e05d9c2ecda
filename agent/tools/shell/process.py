"""`process`: watch, feed and end the jobs that `terminal` started in the background."""

import time
from typing import TYPE_CHECKING

from agent.common.text import counted, one_line
from agent.errors import ToolError
from agent.messages import Json
from agent.policy.actions import Opaque, RunCommand
from agent.tools.base import Tool, ToolContext, ToolResult, parameters
from agent.tools.output import clip
from agent.tools.shell.confining import with_refusals
from agent.tools.shell.terminal import time_limit, verdict_on

if TYPE_CHECKING:
    from agent.tools.job import Job

MAX_UNREAD_INPUT = 1024 * 1024


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    action, jobs = arguments["action"], context.workspace.background
    if action == "list":
        listed = [_state(name, job) for name, job in jobs.items()]
        lines = [f"{job['session_id']}  {job['status']}  {job['command']}" for job in listed]
        return ToolResult({"processes": listed}, "\n".join(lines) or "No background jobs")

    name = arguments.get("session_id") or ""
    if (job := jobs.get(name)) is None:
        raise ToolError(f"No background job has the session_id {name!r}. Known: {', '.join(jobs) or 'none'}.")
    if action in ("write", "submit", "close"):
        text = (arguments.get("data") or "") + ("\n" if action == "submit" else "")
        return await _feed(job, None if action == "close" else text, context)
    if action == "log":
        lines = (await job.output.text()).splitlines()
        limit, offset = max(1, arguments.get("limit") or 200), max(0, arguments.get("offset") or 0)
        output = "\n".join(lines[offset - 1 : offset - 1 + limit] if offset else lines[-limit:])
        return ToolResult({**_state(name, job), "output": output, "total_lines": len(lines)}, clip(output))

    status = {}
    if action == "kill":
        status = {"status": "killed" if job.exit_code is None else "already_exited"}
        job.end_told = True
        await job.stop(by="model")
    elif action == "wait" and not await job.wait(time_limit(arguments, context.workspace)):
        status = {"status": "timeout"}
    state = _state(name, job) | status
    job.end_told = job.exit_code is not None
    failed = action != "kill" and job.end_told and not verdict_on(job).ok
    start, job.polled = job.polled, job.output.size
    output = await job.output.text(start)
    result = ToolResult({**state, "output": output}, clip(output) or f"{name}: {state['status']}", ok=not failed)
    return await with_refusals(result, job, context.workspace)


def _state(name: str, job: "Job") -> Json:
    known = {"session_id": name, "command": one_line(job.label, 200), "pid": job.pid}
    if job.exit_code is None:
        return {**known, "status": "running", "uptime_seconds": round(time.monotonic() - job.started)}
    verdict = verdict_on(job)
    meaning = {"exit_code_meaning": verdict.explanation} if verdict.explanation else {}
    return {**known, "status": "exited", "exit_code": verdict.exit_code, **meaning}


async def _feed(job: "Job", text: str | None, context: ToolContext) -> ToolResult:
    """Send text, or with None the end of input."""
    # The job may be a shell or an interpreter, so its input is as strong as a command.
    if text is not None and job.confinement and context.workspace.mode() == "sandbox":
        await context.permit(RunCommand(text, context.workspace.cwd, job.confinement))
    elif text is not None:
        await context.permit(Opaque(f"Send input to `{one_line(job.label)}`.", text))
    if job.exit_code is not None or job.stdin.is_closing():
        raise ToolError("That job has ended, or its input is closed.")
    if text is None:
        job.stdin.close()
        return ToolResult({"status": "ok"}, "Closed its input")
    if job.stdin.get_write_buffer_size() > MAX_UNREAD_INPUT:
        raise ToolError("That job is not reading its input.")
    job.stdin.write(data := text.encode(errors="replace"))
    return ToolResult({"status": "ok", "bytes_written": len(data)}, f"Sent {counted(len(data), 'byte')}")


PROCESS = Tool(
    "process",
    "Manage background jobs. poll and wait give new output; log gives lines (the last ones by default); "
    "write sends data to stdin, submit adds a newline, close ends stdin.",
    parameters(
        "action",
        action={"type": "string", "enum": ["list", "poll", "log", "wait", "kill", "write", "submit", "close"]},
        session_id={"type": "string"},
        data={"type": "string"},
        timeout={"type": "number"},
        offset={"type": "integer"},
        limit={"type": "integer"},
    ),
    _run,
    kind="execute",
)
