"""A frozen view of a conversation that is valid to send at any instant.

A fork holds no store, no memory provider and no approver, so whatever runs from one cannot reach them.
"""

import json
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace

from agent.common.text import clipped, estimate_tokens, printable, well_formed
from agent.context.notices import Notices
from agent.llm.base import Request
from agent.messages import (
    AssistantMessage,
    Message,
    Prefix,
    ToolMessage,
    UserMessage,
    as_sent,
    tokens_in,
    tokens_in_prefix,
    unanswered_calls,
)

RECENT_MESSAGES = 30


@dataclass(frozen=True)
class Fork:
    prefix: Prefix
    messages: tuple[Message, ...]
    cache_key: str = ""
    tokens: int = 0  # the size of the prefix and messages, as well as it is known

    @classmethod
    def of(
        cls,
        prefix: Prefix,
        messages: Sequence[Message],
        latest_output: Mapping[str, str],
        cache_key: str = "",
        tokens: int = 0,
        asking: str = "",
    ) -> "Fork":
        """`messages` as they stand, with a stand-in result for each call that has none yet.

        `asking` is the id of a call that waits for approval. A sub-agent's starts with that of its parent.
        """
        stand_ins = []
        for call in unanswered_calls(messages):
            output = latest_output.get(call.id)
            state = {"status": "not started"} if output is None else {"status": "still running"}
            if output is not None and f"{asking}.".startswith(f"{call.id}."):
                state = {"status": "waiting for approval"}
            elif output is not None and call.name == "clarify":
                state = {"status": "waiting for the user's answer"}
            state |= {"latest_output": printable(output)} if output else {}
            text = well_formed(json.dumps(state, ensure_ascii=False))
            stand_ins.append(ToolMessage(call.id, call.name, text, "interrupted"))
        return cls(prefix, (*messages, *stand_ins), cache_key, tokens + sum(map(tokens_in, stand_ins)))

    def bounded(self, budget: int, recent: int = RECENT_MESSAGES) -> "Fork":
        """The opening request and the last messages, within about `budget` tokens, with no tool definitions.

        It is for a model that has no cache of this conversation, or too small a window for it.
        """
        prefix = Prefix(clipped(self.prefix.system, budget))
        start = max(0, len(self.messages) - recent)
        while start > 0 and isinstance(self.messages[start], ToolMessage):
            start -= 1
        room = budget - estimate_tokens(prefix.system)
        share = max(room // 3, 100)
        while True:
            kept = [_clip(message, share) for message in (*self.messages[: min(start, 1)], *self.messages[start:])]
            if start and isinstance(kept[0], AssistantMessage) and kept[0].calls:
                del kept[0]
            if (size := sum(map(tokens_in, kept))) <= room:
                break
            later = (n for n in range(start + 1, len(self.messages)) if not isinstance(self.messages[n], ToolMessage))
            if share > 500 or ((following := next(later, None)) is None and share > 20):
                share //= 2
            elif following is None:
                break
            else:
                start = following
        return Fork(prefix, tuple(kept), self.cache_key, size + tokens_in_prefix(prefix))

    def scratch(self, opening: UserMessage) -> "Scratch":
        return Scratch(self, opening)


class Scratch:
    """A history for the loop that goes on from a fork, and exists only in memory."""

    def __init__(self, fork: Fork, opening: UserMessage) -> None:
        self.fork = fork
        self.added: list[Message] = [opening]

    async def request(self) -> Request:
        return Request(self.fork.prefix, (*self.fork.messages, *self.added), self.fork.cache_key)

    async def append(self, message: Message) -> None:
        self.added.append(as_sent(message, self.fork.prefix))

    async def take_steering(self) -> bool:
        return False

    async def shrink(self) -> bool:
        return False


def _clip(message: Message, tokens: int) -> Message:
    limit = tokens * 3
    match message:
        case UserMessage():
            return UserMessage(clipped(message.content, limit), origin=message.origin)
        case ToolMessage():
            return replace(message, text=clipped(message.text, limit), images=())
        case AssistantMessage():
            calls = tuple(
                call if len(call.arguments) <= limit else replace(call, arguments=_clipped_json(call.arguments, limit))
                for call in message.calls
            )
            return AssistantMessage(clipped(message.text, limit), calls=calls)


def _clipped_json(arguments: str, limit: int) -> str:
    return json.dumps({"raw": clipped(arguments, limit)})


class SubAgent(Scratch):
    """A sub-agent's history, with the notices that wait for it."""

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
