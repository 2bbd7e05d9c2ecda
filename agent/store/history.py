"""A session's messages, in memory and on disk at once."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import overload

from agent.common.text import one_line
from agent.messages import (
    Message,
    Prefix,
    UserMessage,
    as_sent,
    interrupted_result,
    is_summary,
    tokens_in,
    tokens_in_prefix,
    unanswered_calls,
)
from agent.store.sessions import Session, Sessions

TITLE_CHARACTERS = 60


def model_view(messages: Sequence[Message]) -> list[Message]:
    """What the model gets: the last summary and what it did not cover, or else everything."""
    summaries = [m for m in messages if is_summary(m)]
    if not summaries:
        return list(messages)
    kept = messages[summaries[-1].keeps_from :]
    return [summaries[-1], *(m for m in kept if not is_summary(m))]


class StoredHistory(Sequence[Message]):
    """Every message that the user sees, compacted ones included. A message's index is its position in the store.

    A message that could not be written, on a full disk say, stays here and goes out with the next write.
    """

    def __init__(self, sessions: Sessions, session: Session) -> None:
        self.session = session
        self.prefix: Prefix | None = None  # None until the first turn
        self.stored = False  # an empty session is never written
        self.prefix_tokens = 0
        self.for_model: list[Message] = []
        self._sessions = sessions
        self._messages: list[Message] = []
        self._rewound: list[tuple[Sequence[int], list[Message]]] = []  # the rows and messages that `redo` brings back
        self._written = 0
        self._prefix_written = False
        self._estimated_tokens = 0
        self._counted_tokens = 0
        self._writing = asyncio.Lock()

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | Sequence[Message]:
        return self._messages[index]

    def __len__(self) -> int:
        return len(self._messages)

    def __iter__(self) -> Iterator[Message]:
        return iter(self._messages)

    @property
    def tokens(self) -> int:
        """The size of the next request. A server that silently cuts the prompt counts too few, hence the larger."""
        return max(self._estimated_tokens, self._counted_tokens)

    def counted(self, tokens: int) -> None:
        """The endpoint's own count of the last request."""
        self._counted_tokens = tokens

    async def load(self) -> None:
        # The prefix first: should it fail after the messages, closing would store them as a new session.
        self.prefix = await self._sessions.prefix(self.session.id)
        self._messages = list(await self._sessions.messages(self.session.id))
        self.stored, self._written, self._prefix_written = True, len(self._messages), self.prefix is not None
        self._rebuild()
        await self.close_open_calls()

    def begin(self, prefix: Prefix) -> None:
        self.prefix = prefix
        self._rebuild()

    async def append(self, message: Message) -> None:
        title = self.session.title
        self._add(message)
        await self.flush()
        if title and title != self.session.title:
            await self.describe()

    async def close_open_calls(self) -> None:
        """Mark calls that never ended as interrupted, so that the history is valid and they do not run again."""
        for call in unanswered_calls(self._messages):
            self._add(interrupted_result(call))
        await self.flush()

    async def rewind(self, position: int) -> None:
        await self.flush()
        self._rewound.append((await self._sessions.rewind(self.session.id, position), self._messages[position:]))
        del self._messages[position:]
        self._written = len(self._messages)
        self._rebuild()

    @property
    def can_redo(self) -> bool:
        return bool(self._rewound)

    async def redo(self) -> None:
        """Take back the last rewind."""
        rows, messages = self._rewound[-1]
        await self._sessions.bring_back(self.session.id, rows)
        self._rewound.pop()
        self._messages += messages
        self._written = len(self._messages)
        self._rebuild()

    async def describe(self, *, title: str = "", model: str = "") -> None:
        self.session = replace(self.session, title=title or self.session.title, model=model or self.session.model)
        async with self._writing:
            if self.stored:
                await self._sessions.update(self.session)

    async def flush(self) -> None:
        if self._written < len(self._messages):
            # Shielded, since a write that is cancelled halfway still lands, and must be counted.
            await asyncio.shield(self._write())

    async def _write(self) -> None:
        async with self._writing:
            if not self.stored:
                messages, prefix = list(self._messages), self.prefix
                await self._sessions.create(self.session, messages, prefix)
                self.stored, self._written, self._prefix_written = True, len(messages), prefix is not None
            if self.prefix and not self._prefix_written:
                await self._sessions.set_prefix(self.session.id, self.prefix)
                self._prefix_written = True
            while self._written < len(self._messages):
                await self._sessions.append(self.session.id, self._written, self._messages[self._written])
                self._written += 1

    def _add(self, message: Message) -> None:
        if not self.session.title or self._is_first_request(message):
            self.session = replace(self.session, title=_title_from(message))
        self._messages.append(message)
        self._rewound.clear()
        if is_summary(message):
            self._rebuild()
        else:
            self.for_model.append(as_sent(message, self.prefix))
            self._estimated_tokens += (tokens := tokens_in(self.for_model[-1]))
            self._counted_tokens += tokens

    def _is_first_request(self, message: Message) -> bool:
        """A session that began with `!` commands bears the first one's name only until the user asks for something."""
        only_commands = bool(self._messages) and all(map(_is_command, self._messages))
        return only_commands and not _is_command(message) and self.session.title == _title_from(self._messages[0])

    def _rebuild(self) -> None:
        self.for_model = [as_sent(message, self.prefix) for message in model_view(self._messages)]
        self.prefix_tokens = tokens_in_prefix(self.prefix or Prefix(""))
        self._estimated_tokens = sum(map(tokens_in, self.for_model)) + self.prefix_tokens
        self._counted_tokens = 0


def _is_command(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.origin == "shell"


def _title_from(message: Message) -> str:
    text = message.text.partition("\n")[0] if _is_command(message) else message.text
    return one_line(text, TITLE_CHARACTERS) or "Untitled"
