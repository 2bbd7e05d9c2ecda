"""`/terminal`, and the `!` commands that need the terminal."""

import time

from agent.tools.environment import child_environment
from hermes_tui.screens.chat.base import Chat
from hermes_tui.terminal import hand_over


async def run(chat: Chat, typed: str) -> None:
    """`typed` may start with `!` or `!!`. With no command, it is the user's shell, which the model does not see."""
    environment = child_environment(chat.runtime.settings, has_terminal=True)
    command = typed.removeprefix("!").removeprefix("!").strip()
    share = bool(command) and not typed.startswith("!!")
    command, started = command or environment.get("SHELL") or "/bin/sh", time.monotonic()
    status, output = await hand_over.run(chat.screen.app, command, chat.status.cwd, environment)
    chat.screen.transcript.scroll_end()
    # Not awaited, since it joins the history only when a running turn has ended.
    chat.spawn(chat.session.record_command(command, status, output, time.monotonic() - started, share=share))
