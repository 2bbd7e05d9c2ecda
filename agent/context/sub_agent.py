"""A sub-agent's history, and how an extension learns that a call is a sub-agent's."""

from contextvars import ContextVar

from agent.common.text import well_formed
from agent.context.fork import Fork, Scratch
from agent.context.notices import Notices
from agent.llm.base import Request
from agent.messages import UserMessage


class SubAgent(Scratch):
    def __init__(self, fork: Fork, task: UserMessage, id: str, kind: str) -> None:
        super().__init__(fork, task)
        self.id = id
        self.kind = kind  # the name in its agent file; empty for a plain one
        self.notices = Notices()

    async def request(self) -> Request:
        if notices := self.notices.take():
            await self.append(UserMessage(well_formed("\n\n".join(notices)), origin="notice"))
        return await super().request()


# Each sub-agent runs in a task of its own, so in an extension's hook this is the one whose call it is.
running_sub_agent: ContextVar[SubAgent | None] = ContextVar("running_sub_agent", default=None)
