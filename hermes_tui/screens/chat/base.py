"""What the parts of the chat screen may use of the controller that joins them."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Protocol

from agent.commands.base import Command
from agent.events import Status
from agent.handle.base import Opened, SessionHandle
from agent.runtime import Runtime
from hermes_tui.screens.chat.screen import ChatScreen


class Chat(Protocol):
    screen: ChatScreen
    session: SessionHandle
    runtime: Runtime  # for the screens that show the home: stored sessions, templates, memory
    status: Status
    commands: tuple[Command, ...]

    def act(self, action: str, argument: str = "") -> None: ...
    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]: ...
    def say(self, markdown: str, *, asked: str = "") -> None: ...
    async def show_session(self, opened: Opened, *, takes_draft: bool = True) -> None: ...
    async def refresh_commands(self) -> None: ...
