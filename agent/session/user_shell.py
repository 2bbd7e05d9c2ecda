"""The user's own `!` commands. They need no approval, and show as a call of the `terminal` tool."""

import asyncio
import os
import time
from typing import Protocol

from agent.common.text import one_line, well_formed
from agent.events import Event, ToolCompleted, ToolOutput, ToolStarted
from agent.messages import Outcome, ToolMessage, UserMessage
from agent.tools.shell.terminal import run_shell
from agent.tools.workspace import Workspace

SHELL_CALL = "user-shell-"  # how the id of such a call begins


class ShellHost(Protocol):
    workspace: Workspace

    def emit(self, event: Event) -> None: ...
    async def note(self, message: UserMessage) -> None: ...


async def run_user_command(conversation: ShellHost, command: str, *, share: bool) -> None:
    """With `share`, the command and its output enter the history for the model to read."""
    call_id, started, display = f"{SHELL_CALL}{os.urandom(4).hex()}", time.monotonic(), ""
    outcome: Outcome = "interrupted"
    conversation.emit(ToolStarted(call_id, "terminal", one_line(command, 200), {"command": command}))
    try:
        result = await run_shell(
            command, conversation.workspace, lambda text: conversation.emit(ToolOutput(call_id, text))
        )
        outcome, display = "ok" if result.ok else "failed", result.display
    finally:
        shown = ToolMessage(call_id, "terminal", "", outcome, display, duration=time.monotonic() - started)
        conversation.emit(ToolCompleted(shown))
    if share:
        text = well_formed(f"$ {command}\n{display}")
        await asyncio.shield(
            conversation.note(UserMessage(text, context="The user ran this themselves:", origin="shell"))
        )
