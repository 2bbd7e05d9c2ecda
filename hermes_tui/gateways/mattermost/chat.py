"""The bot's side of its open conversations: it hands over messages, and turns events into posts."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from typing import assert_never

from agent import events
from agent.common.redaction import known_secrets, redact
from agent.common.text import clipped
from agent.conversation import Conversation
from agent.errors import UserError
from agent.extension import Extension
from agent.handle.pool import ConversationPool
from agent.messages import OPERATOR, UserMessage
from agent.rooms.keys import SessionKey
from hermes_tui.gateways.mattermost.approvals import ChatApprovals
from hermes_tui.gateways.mattermost.commands import as_typed_here, without_operator_advice
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.poster import Deliveries, Poster
from hermes_tui.gateways.mattermost.progress import Progress

CLOSING_SECONDS = 3
MAX_REASONING_CHARACTERS = 3000
IDLE_SECONDS = 2  # an open conversation locks the runs API out of its session
JOB_SECONDS = 3600
log = logging.getLogger(__name__)


class Chat(Extension):
    conversation: Conversation

    def __init__(self, bot: Context, deliveries: Deliveries, key: SessionKey, conversation: Conversation) -> None:
        super().__init__(conversation)
        self.key = key
        self.poster = Poster(bot, key)
        self.approvals = ChatApprovals(bot, self.poster, conversation.approvals)
        self.waiting: list[tuple[str, str]] = []  # the text and post id of each message that the model has yet to see
        self._bot = bot
        self._deliveries = deliveries
        self._answering: list[str] = []
        self._unposted_reply = ""
        self._progress: Progress | None = None
        self._has_slot = False
        self._holds = 0
        self._events = conversation.subscribe()
        self._relay = asyncio.create_task(self._relay_events())

    @property
    def working(self) -> bool:
        return self._holds > 0

    @contextmanager
    def held_open(self) -> Iterator[None]:
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1

    async def hand_over(self, message: UserMessage, post_id: str, *, after_turn: bool = False) -> None:
        """Start a turn, or steer the running one."""
        if self._has_slot:
            await self._bot.ledger.mark_started(post_id)
        (self.conversation.queue if after_turn else self.conversation.send)(message)
        self.waiting.append((message.text, post_id))

    async def interrupted(self) -> None:
        """An interrupt drops the messages that were waiting, so they are owed nothing more."""
        dropped, self.waiting = self.waiting, []
        for _, post_id in dropped:
            await self._bot.ledger.settle(post_id)

    async def before_turn(self, message: UserMessage) -> str:
        await self._bot.turn_slots.acquire()
        self._has_slot = True
        for _, post_id in list(self.waiting):
            await self._bot.ledger.mark_started(post_id)
        return ""

    async def after_turn(self, message: UserMessage, end: events.TurnEnd) -> None:
        if self._has_slot:
            self._has_slot = False
            self._bot.turn_slots.release()

    async def close(self) -> None:
        self._events.close()
        await asyncio.wait([self._relay], timeout=CLOSING_SECONDS)
        self._relay.cancel()
        if self._progress:
            self._progress.cancel()

    async def _relay_events(self) -> None:
        async for event in self._events:
            try:
                with self.held_open():
                    await self._show(event)
            except UserError as error:
                log.error("%s: %s", self.key.id, error)
            except Exception:
                log.exception("%s: cannot show a %s", self.key.id, type(event).__name__)

    async def _show(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted():
                self._progress = Progress(self.poster, self._bot.settings.progress_seconds)
                await self.poster.typing()
            case events.UserSpoke(message):
                if self._unposted_reply:  # this message came just as the model had answered the last
                    await self._answer(self._unposted_reply)
                if message.source == OPERATOR:
                    await self.poster.say("_The operator has stepped in from a terminal._", "note")
                elif entry := next((entry for entry in self.waiting if entry[0] == message.text), None):
                    self.waiting.remove(entry)
                    self._answering.append(entry[1])
            case events.ReplyCompleted(message):
                if message.reasoning.strip() and self._bot.settings.show_reasoning:
                    lines = clipped(message.reasoning.strip(), MAX_REASONING_CHARACTERS).splitlines()
                    await self.poster.say("\n".join(f"> {line}" for line in lines), "note")
                if not message.calls:
                    self._unposted_reply = message.text.strip()
                elif self._progress:
                    self._progress.remark = message.text
            case events.ToolStarted(call_id, tool, preview) if self._progress:
                await self._progress.started(call_id, tool, self._without_secrets(preview))
            case events.ToolCompleted(result) if self._progress:
                self._progress.completed(result.call_id, result.outcome)
            case events.ApprovalRequested():
                await self.approvals.ask(event)
            case events.ApprovalAnswered():
                await self.approvals.closed(event)
            case events.Notice(text):
                log.info("%s: %s", self.key.id, text)
                if self._progress:  # those outside a turn are about the set-up, which is the operator's business
                    await self.poster.say(self._for_a_chat(text), "note")
            case events.Learned(summary):
                await self.poster.say(as_typed_here(summary), "note")
            case events.TurnCompleted(output):
                await self._end("Done", output)
                if event.limit_reached:  # in a post of its own, since a reply that was cut off may end inside code
                    await self._answer(f"_{event.limit_reached}_")
            case events.TurnFailed(error):
                log.warning("%s: %s", self.key.id, error)
                await self._end("Failed", f":warning: {self._for_a_chat(error)}")
            case events.TurnCancelled():
                # When the bot is shutting down, the posts stay owed, and its next start sees to them.
                await self._end("Stopped", None if self.conversation.closed else "Stopped.")
            case events.InboxChanged() | events.QuestionAsked() | events.QuestionAnswered() | events.JobEnded():
                pass
            case events.CompactionStarted() | events.Compacted():
                pass
            case _ if isinstance(event, events.ReplyEvent | events.ToolEvent | events.SideEvent | events.StateEvent):
                pass  # too fine for a chat, or for the operator alone
            case _:
                assert_never(event)

    async def _end(self, state: str, answer: str | None) -> None:
        progress, self._progress = self._progress, None
        try:
            if answer is not None:
                await self._answer(answer)
        finally:
            if progress:
                await progress.finish(state)

    async def _answer(self, text: str) -> None:
        answered, self._answering, self._unposted_reply = self._answering, [], ""
        await self._deliveries.send(self.key, text, answered)

    def _for_a_chat(self, problem: str) -> str:
        return as_typed_here(without_operator_advice(self._without_secrets(problem)))

    def _without_secrets(self, text: str) -> str:
        settings = self.conversation.settings
        return redact(text, {self._bot.settings.token, *known_secrets(settings.environ, settings.dotenv)})[0]


class Chats:
    def __init__(self, bot: Context, deliveries: Deliveries) -> None:
        self._bot = bot
        self._deliveries = deliveries
        self._pool = ConversationPool(bot.runtime, idle_seconds=IDLE_SECONDS, job_seconds=JOB_SECONDS)

    def __iter__(self) -> Iterator[Chat]:
        return (conversation.extension(Chat) for conversation in self._pool.conversations)

    @asynccontextmanager
    async def use(self, key: SessionKey) -> AsyncIterator[Chat]:
        """Users of one chat take turns, in order of arrival."""
        options = replace(self._bot.options, extensions=(partial(Chat, self._bot, self._deliveries, key),))
        async with self._pool.use(key.id, options) as conversation:
            yield conversation.extension(Chat)

    async def close(self) -> None:
        # All at once: a turn that waits for a slot must not get the one that another gives up.
        await asyncio.gather(*(chat.conversation.close() for chat in self), return_exceptions=True)
        await self._pool.close()
