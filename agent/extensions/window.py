"""Keeps the model's context window known, without making the first request wait for it."""

import asyncio

from agent.events import SessionChanged, TurnEnd
from agent.extension import Extension, Host
from agent.llm.base import Model
from agent.messages import UserMessage

PATIENCE_SECONDS = 2


class WindowWatch(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._probing: asyncio.Task[None] | None = None

    async def open(self) -> None:
        self.probe()

    async def before_turn(self, message: UserMessage) -> str:
        if self.conversation.history and self._probing and not self._probing.done():
            await asyncio.wait([self._probing], timeout=PATIENCE_SECONDS)  # a history may need compacting
        return ""

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if self._probing and self._probing.done():
            self.probe()  # Ollama knows a model's window only once it has loaded it

    async def close(self) -> None:
        if self._probing:
            self._probing.cancel()
            await asyncio.wait([self._probing])

    def probe(self) -> None:
        async def ask(model: Model) -> None:
            known = model.context_window
            await model.probe()
            if model.context_window != known:
                self.conversation.emit(SessionChanged())

        if self._probing:
            self._probing.cancel()
        self._probing = asyncio.create_task(ask(self.conversation.model))
