"""How the shell tools run a command in the sandbox."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent.policy.actions import Confinement, Denied, Opaque
from agent.tools.base import ToolContext, ToolResult
from agent.tools.workspace import Workspace

if TYPE_CHECKING:
    from agent.sandbox.gate import Question
    from agent.tools.job import Job


async def confinement_for(workspace: Workspace) -> Confinement | None:
    """How the next command would be confined, by the mode. None also where no sandbox works."""
    if (mode := workspace.mode()) not in workspace.confining_modes:
        return None
    sandbox = await workspace.load_sandbox()
    return Confinement(mode == "plan", sandbox.gaps) if await sandbox.start() else None


async def start(
    arguments: Sequence[str],
    folder: Path,
    confinement: Confinement | None,
    context: ToolContext,
    *,
    label: str = "",
    background: bool = False,
) -> "Job":
    """Like `Workspace.start`. What the command wants to reach is asked about as a part of this call."""
    workspace = context.workspace
    on_output = None if background else context.output
    run = partial(workspace.start, folder=folder, label=label, background=background, on_output=on_output)
    if not confinement:
        return await run(arguments)

    async def ask(question: "Question") -> str:
        try:
            asked = Opaque(question.description, question.detail, question.rule, read_only=True, from_sandbox=True)
            await context.permit(asked)
        except Denied as denial:
            return f"{denial} {denial.advice}".strip()
        return ""

    sandbox, environment = await workspace.load_sandbox(), workspace.child_environment()
    launch = await sandbox.launch(arguments, folder, environment, ask, read_only=confinement.read_only)
    job = None
    try:
        job = await run(launch.arguments, environment=launch.environment, redirection=launch.redirection)
        job.confinement, job.layout = confinement, launch.layout
        return job
    finally:
        sandbox.started(job)


async def with_refusals(result: ToolResult, job: "Job", workspace: Workspace) -> ToolResult:
    """Adds what the sandbox has refused, and how to ask for it."""
    if not job.layout or not workspace.sandbox:
        return result
    from agent.sandbox.refusals import explain

    notes = await workspace.sandbox.notes()
    failed = not result.ok or bool(result.data.get("exit_code"))
    if not notes and (guess := explain(job.label, result.data.get("output", ""), job.layout, failed=failed)):
        notes = [guess]
    if not notes:
        return result
    shown = "\n".join(filter(None, (result.display, *(note.partition("\n")[0] for note in notes))))
    return replace(result, data={**result.data, "sandbox": "\n".join(notes)}, display=shown)
