"""`execute_code`: run a Python script in a child process."""

import asyncio
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from agent.common.files import write_atomically
from agent.errors import ToolError
from agent.messages import Json
from agent.policy.actions import Opaque
from agent.tools.base import Tool, ToolContext, ToolResult, parameters
from agent.tools.shell import confining
from agent.tools.shell.terminal import outcome
from agent.tools.workspace import Workspace


async def _run(arguments: Json, context: ToolContext) -> ToolResult:
    workspace, code = context.workspace, arguments["code"]
    confinement = await confining.confinement_for(workspace)
    description = "Run Python code, which can do anything that you can."
    await context.permit(Opaque(description, code, "Python code", confinement=confinement))
    # A real file gives tracebacks their source lines, and lets multiprocessing find the script.
    script = workspace.spill / f"script_{os.urandom(4).hex()}.py"
    try:
        await asyncio.to_thread(write_atomically, script, code.encode(errors="replace"))
    except OSError as error:
        raise ToolError(f"Cannot save the script in {script.parent}: {error.strerror}.") from error
    try:
        command = await asyncio.to_thread(_command, script, workspace)
        job = await confining.start(command, workspace.cwd, confinement, context)
        result = await confining.with_refusals(await outcome(job, workspace.settings.terminal_timeout), job, workspace)
    finally:
        script.unlink(missing_ok=True)
    status = "success" if result.ok else "timeout" if result.data["error"] and not job.flooded else "error"
    seconds = round(time.monotonic() - job.started, 2)
    return replace(result, data={"status": status, **result.data, "tool_calls_made": 0, "duration_seconds": seconds})


def _command(script: Path, workspace: Workspace) -> list[str]:
    """The project's interpreter, since the script wants the project's packages and modules rather than ours."""
    import shutil

    environ = workspace.settings.environ
    environments = (workspace.cwd / ".venv", workspace.project / ".venv")
    search = os.pathsep.join([*(str(folder / "bin") for folder in environments), environ.get("PATH", "")])
    modules = os.pathsep.join(filter(None, (str(workspace.cwd), environ.get("PYTHONPATH"))))
    python = shutil.which("python3", path=search) or sys.executable
    return ["/bin/sh", "-c", 'PYTHONPATH=$0 exec "$@"', modules, python, str(script)]


EXECUTE_CODE = Tool(
    "execute_code",
    "Run a Python script in the working folder and return what it prints. No state lasts between calls.",
    parameters("code", code={"type": "string"}),
    _run,
    kind="execute",
)
