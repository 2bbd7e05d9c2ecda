"""Gives a conversation its memory, its skills, their tools and the background review."""

import asyncio
from collections.abc import Iterable, Sequence

from agent.errors import UserError
from agent.events import Notice, TurnCompleted, TurnEnd
from agent.extension import Extension, Host
from agent.learning.learner import Learner
from agent.learning.memory import DELIMITER
from agent.learning.schedule import Schedule
from agent.learning.tools import learning_tools
from agent.messages import AssistantMessage, UserMessage
from agent.tools.base import Tool
from agent.tools.session_search import session_search_tool

MAX_WARNINGS = 10
_IN_A_TURN = "Saved during a turn"
_HEADINGS = {
    "memory": "## Your notes from earlier sessions",
    "user": "## About the user",
    "project": "## Your notes on this project",
}
_SKILLS_HEADING = "## Skills\n\nWhen one fits the task, read it with skill_view first."


class Learning(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self.learner = Learner(conversation.runtime, conversation.history.session, conversation.cwd, "turn", _IN_A_TURN)
        self.schedule = Schedule(conversation)
        search = session_search_tool(conversation.runtime.store, conversation.id, conversation.options.scope)
        self._tools = [*learning_tools(self.learner), search]
        self._turn_start: int | None = None  # the running turn's place in the log
        self._warned: set[str] = set()

    @property
    def working(self) -> bool:
        return self.schedule.running

    async def tools(self) -> Sequence[Tool]:
        return self._tools

    async def prompt_section(self, first_message: str) -> str:
        await self.learner.recover()
        sections = []
        for file in self.learner.files.values():
            try:
                if entries := await asyncio.to_thread(file.read):
                    sections.append(f"{_HEADINGS[file.target]}\n\n{DELIMITER.join(entries)}")
            except UserError as error:
                self.warn([f"{error} It is left out of this session."])
        if any(tool.name == "skill_view" for tool in self.conversation.toolbox.offered):
            catalogue = await self.learner.skills()
            self.warn(catalogue.problems)
            if catalogue.skills:
                sections.append(f"{_SKILLS_HEADING}\n{catalogue.index()}")
        return "\n\n".join(sections)

    async def before_turn(self, message: UserMessage) -> str:
        self._turn_start = len(self.conversation.history)
        await self.schedule.give_way()
        if self.conversation.model.slots == 1:  # then any other conversation's review is in the way too
            for other in list(self.conversation.runtime.conversations):
                if other.has_background_work:
                    await other.extension(Learning).schedule.give_way()
        return ""

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        added = self.conversation.history[self._turn_start :] if self._turn_start is not None else ()
        self._turn_start = None
        rounds = sum(isinstance(each, AssistantMessage) and bool(each.calls) for each in added)
        await self.schedule.count(int(message.origin == "user"), rounds, finished=isinstance(end, TurnCompleted))

    async def close(self) -> None:
        await self.schedule.give_way()

    def warn(self, problems: Iterable[str]) -> None:
        """Name each broken file once. A chat room is not told of the operator's files."""
        for problem in problems:
            if problem not in self._warned and len(self._warned) < MAX_WARNINGS and not self.learner.scope:
                self._warned.add(problem)
                self.conversation.emit(Notice(problem, "warning"))
