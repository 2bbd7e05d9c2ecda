"""Keeps the model's context window known, without making the first request wait for it."""

import asyncio

from agent.common.tasks import Tasks
from agent.events import SessionChanged, TurnEnd
from agent.extension import Extension, Host
from agent.llm.base import Model
from agent.messages import ToolCall, UserMessage

PATIENCE_SECONDS = 2


class WindowWatch(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._probing = Tasks()

    async def open(self) -> None:
        self.probe()

    async def before_turn(self, message: UserMessage) -> str:
        if self.conversation.history:
            await self._known()  # a history may need compacting
        return ""

    async def before_tool(self, call: ToolCall) -> None:
        await self._known()  # its result is cut to the window

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if not self._probing:
            self.probe()  # Ollama knows a model's window only once it has loaded it

    async def close(self) -> None:
        await self._probing.close()

    def probe(self) -> None:
        async def ask(model: Model) -> None:
            known = model.context_window
            await model.probe()
            if model.context_window != known:
                self.conversation.emit(SessionChanged())

        self._probing.cancel()
        self._probing.spawn(ask(self.conversation.model))

    async def _known(self) -> None:
        if self._probing:
            await asyncio.wait(self._probing, timeout=PATIENCE_SECONDS)
