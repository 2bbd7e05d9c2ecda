"""The user's own `!` commands. They need no approval, and show as a call of the `terminal` tool."""

import asyncio
import os
import re
import time
from typing import Protocol

from agent.common.text import one_line, well_formed
from agent.events import Notice, ToolCompleted, ToolOutput, ToolStarted
from agent.extension import Host
from agent.messages import Outcome, ToolMessage, UserMessage
from agent.tools.output import clip
from agent.tools.shell.terminal import run_shell

SHELL_CALL = "user-shell-"  # how the id of such a call begins
_MISSES_A_TERMINAL = r"(?i)EOFError|not (?:a|to a|from a) (?:tty|terminal)|/dev/tty|terminal (?:prompts|is required)"


class ShellHost(Host, Protocol):
    async def note(self, message: UserMessage) -> None: ...


async def run_user_command(conversation: ShellHost, command: str, *, share: bool) -> None:
    """With `share`, the command and its output enter the history for the model to read."""
    call_id, started, display = _start(conversation, command), time.monotonic(), ""
    outcome: Outcome = "interrupted"
    try:
        result = await run_shell(
            command, conversation.workspace, lambda text: conversation.emit(ToolOutput(call_id, text))
        )
        outcome, display = "ok" if result.ok else "failed", result.display
    finally:
        shown = ToolMessage(call_id, "terminal", "", outcome, display, duration=time.monotonic() - started)
        conversation.emit(ToolCompleted(shown))
    if outcome == "failed" and re.search(_MISSES_A_TERMINAL, display[-2000:]):
        conversation.emit(Notice(f"It seems to need the keyboard. Try: /terminal {one_line(command, 200)}"))
    if share:
        await _share(conversation, command, display)


async def record_user_command(
    conversation: ShellHost, command: str, status: int, output: str, seconds: float, *, share: bool
) -> None:
    """Show a command that the app has run on its own terminal. With `share`, the model reads it too."""
    display = "\n".join(filter(None, (clip(output), f"Exit code {status}" if status else "")))
    outcome: Outcome = "failed" if status else "ok"
    shown = ToolMessage(_start(conversation, command), "terminal", "", outcome, display, duration=seconds)
    conversation.emit(ToolCompleted(shown))
    if share:
        await _share(conversation, command, display)


def _start(conversation: ShellHost, command: str) -> str:
    call_id = f"{SHELL_CALL}{os.urandom(4).hex()}"
    conversation.emit(ToolStarted(call_id, "terminal", one_line(command, 200), {"command": command}))
    return call_id


async def _share(conversation: ShellHost, command: str, display: str) -> None:
    text = well_formed(f"$ {command}\n{display}")
    await asyncio.shield(conversation.note(UserMessage(text, context="The user ran this themselves:", origin="shell")))
