"""One session's prompts. Turns wait for each other; a slash command such as `/btw` is answered at once."""

import asyncio
from collections.abc import Sequence

from acp import RequestError, schema

from agent.commands import registry
from agent.commands.base import Say, Send
from agent.common.text import printable
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import TurnCancelled, TurnCompleted, TurnEnd, TurnFailed
from agent.handle.submit import FrontEnd, submit
from agent.messages import UserMessage
from hermes_tui.gateways.acp.prompts import embedded, typed_text
from hermes_tui.gateways.acp.relay import Relay

INTERNAL_ERROR = -32603
_STOP_REASONS: dict[str, schema.StopReason] = {"max_rounds": "max_turn_requests", "max_tokens": "max_tokens"}


class EditorSession:
    def __init__(self, conversation: Conversation, relay: Relay) -> None:
        self.conversation = conversation
        self.relay = relay
        self._prompts: set[asyncio.Task[schema.StopReason]] = set()
        self._stopped: set[asyncio.Task[schema.StopReason]] = set()
        self._turns = asyncio.Lock()
        self._first_prompt = True

    async def prompt(self, blocks: Sequence[object]) -> schema.StopReason:
        self.relay.follow()
        # In a task of its own, since cancelling this one would give the editor an error and no stop reason.
        self._prompts.add(task := asyncio.create_task(self._answer(blocks)))
        try:
            await asyncio.wait([task])
            await self.relay.flush()
            if not self.conversation.closed:
                again, self._first_prompt = self._first_prompt, False
                await self.relay.offer_commands(again=again)
            return "cancelled" if task in self._stopped else task.result()
        finally:
            self._stop(task)
            self._prompts.discard(task)
            self._stopped.discard(task)

    def cancel(self) -> None:
        for task in self._prompts:
            self._stop(task)

    async def close(self) -> None:
        self.cancel()
        if self._prompts:
            await asyncio.wait(self._prompts)
        await self.relay.flush()
        try:
            await self.conversation.close()
        finally:
            await self.relay.close()

    def _stop(self, task: asyncio.Task[schema.StopReason]) -> None:
        if task not in self._stopped:
            self._stopped.add(task)
            task.cancel()

    async def _answer(self, blocks: Sequence[object]) -> schema.StopReason:
        reason: schema.StopReason = "end_turn"

        async def deliver(send: Send) -> None:
            nonlocal reason
            async with self._turns:
                images, texts = await asyncio.to_thread(embedded, blocks)
                match await self._turn(send.message.with_more("\n\n".join(texts), images)):
                    case TurnCompleted() as end:
                        reason = _STOP_REASONS.get(end.reason, "end_turn")
                    case TurnFailed(error):
                        raise RequestError(INTERNAL_ERROR, printable(error))
                    case TurnCancelled():
                        reason = "cancelled"

        text = typed_text(blocks)
        try:
            result = await submit(self.conversation, text, FrontEnd(deliver=deliver))
        except UserError as error:
            if not registry.parse(text):
                raise
            result = Say(str(error))
        if isinstance(result, Say):
            self.relay.say(result.markdown)
        return reason

    async def _turn(self, message: UserMessage) -> TurnEnd:
        asking = asyncio.create_task(self.conversation.ask(message))
        try:
            return await asyncio.shield(asking)
        except asyncio.CancelledError:
            self.conversation.interrupt()
            await asyncio.gather(asking, return_exceptions=True)  # its last updates go out before the response
            raise
