"""The chat screen's wiring as it was when it held a conversation, in terms of the handle."""

import asyncio
from collections.abc import Callable
from typing import Any

from agent.commands.base import Command
from agent.common.text import one_line
from agent.handle.base import Opened
from agent.handle.local import LocalHandle
from hermes_tui.screens.chat.controller import ChatController
from hermes_tui.screens.chat.intake import submit
from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.screens.chat.status import bar_status, git_branch
from hermes_tui.widgets.status_bar import StatusBar

Arrivals = asyncio.Queue


class Controller(ChatController):
    def __init__(self, screen: ChatScreen, conversation: Any) -> None:
        super().__init__(screen, LocalHandle(conversation), conversation.runtime, conversation.options)

    def start(self) -> None:
        self.spawn(self.begin())


class StatusKeeper:
    def __init__(self, bar: StatusBar) -> None:
        self._bar = bar
        self._branch = ""

    def update(self, conversation: Any) -> None:
        self._bar.update(bar_status(conversation.status, self._branch, conversation.settings.environ.get("HOME", "")))

    async def follow_jobs(self, conversation: Any, tell: Callable[[str], None]) -> None:
        for job in conversation.workspace.running_jobs:
            self.update(conversation)
            await job.wait(None)
            tell(f"A background job ended with {job.state}: {one_line(job.label, 80)}")
        self.update(conversation)

    async def read_branch(self, conversation: Any) -> None:
        self._branch = await asyncio.to_thread(git_branch, conversation.project)
        self.update(conversation)


async def switch(self: ChatController, conversation: Any) -> None:
    await self.show_session(Opened(conversation.id))


async def run_command(chat: ChatController, command: Command, argument: str) -> None:
    await submit(chat, f"/{command.name} {argument}")


def answer_question(self: Any, typed: str | None) -> bool:
    asked = self.question and self.question.asked
    return bool(asked and self._chat.conversation.questions.answer(asked.request_id, typed and asked.meant(typed)))
