"""One turn of a live conversation: the loop, given the stored history, the real tools and the user's approvals."""

import asyncio
import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from agent.common.text import well_formed
from agent.context import compaction, plan_mode
from agent.context.system_prompt import base_prompt
from agent.errors import UserError
from agent.events import Notice, TurnCancelled, TurnEnd, TurnFailed, UserSpoke
from agent.llm.base import ModelError, Request
from agent.loop import run_turn
from agent.messages import Message, Prefix, UserMessage
from agent.tools.runner import ToolRunner

if TYPE_CHECKING:
    from agent.conversation import Conversation

logger = logging.getLogger(__name__)


class Turn:
    """Also the loop's `History`."""

    def __init__(self, conversation: "Conversation", message: UserMessage) -> None:
        self.message = message
        self.opened = False  # whether its message is in the log yet
        self.runner: ToolRunner | None = None
        self._conversation = conversation
        self._log = conversation.history
        self._model = conversation.model
        self._may_compact = True

    async def run(self) -> TurnEnd:
        """Never raises: every way of ending is a `TurnEnd`, and leaves a history that is valid to send."""
        conversation = self._conversation
        try:
            await self._open()
            self.runner = ToolRunner(
                conversation.toolbox.offered,
                conversation.workspace,
                conversation.emit,
                conversation.permit,
                conversation.questions.ask,
            )
            max_rounds = conversation.options.max_rounds or conversation.settings.max_rounds
            return await run_turn(self._model, self, self.runner, conversation.emit, max_rounds)
        except asyncio.CancelledError:
            return TurnCancelled()
        except UserError as error:
            return TurnFailed(str(error))
        except Exception as error:  # noqa: BLE001
            return self._crashed(error)

    async def tidy(self, end: TurnEnd) -> TurnEnd:
        """Store what a turn that was cut short left open."""
        try:
            if not self.opened:
                await self._speak(self.message)
            await self._log.close_open_calls()
        except UserError as error:
            return TurnFailed(f"{error} The conversation is kept in memory, and is saved once that works again.")
        except Exception as error:  # noqa: BLE001 (the turn must end, or the conversation would stay busy for ever)
            return self._crashed(error)
        return end

    async def request(self) -> Request:
        conversation = self._conversation
        if self._may_compact and compaction.is_due(self._log, self._model, conversation.settings.compaction_threshold):
            try:
                await compaction.compact(self._log, self._model, conversation.emit)
            except ModelError as error:
                self._may_compact = False
                conversation.emit(Notice(str(error), "warning"))
        assert self._log.prefix
        return Request(conversation.toolbox.narrowed(self._log.prefix), tuple(self._log.for_model), conversation.id)

    async def append(self, message: Message) -> None:
        await self._log.append(message)

    async def take_steering(self) -> bool:
        steered = False
        while message := self._conversation.inbox.next_steering():
            await self._speak(message)
            steered = True
        return steered

    async def shrink(self) -> bool:
        return await compaction.compact(self._log, self._model, self._conversation.emit, overflowed=True)

    async def _open(self) -> None:
        conversation, message = self._conversation, self.message
        await conversation.refresh_tools()
        if self._log.prefix is None:
            base = await base_prompt(conversation.settings, conversation.cwd, conversation.emit)
            sections = await conversation.each_extension(lambda extension: extension.prompt_section(message.text))
            system = "\n\n".join(filter(None, [base, conversation.options.instructions, *sections]))
            self._log.begin(Prefix(well_formed(system), tuple(t.definition for t in conversation.toolbox.offered)))
        riders = await conversation.each_extension(lambda extension: extension.before_turn(message))
        own = plan_mode.without_note(message.context)  # a message that is sent again brings its old riders
        note = plan_mode.note(conversation.mode, self._log.for_model)
        parts = [note, *(rider for rider in riders if rider and rider not in own), own]
        await self._speak(replace(message, context=well_formed("\n\n".join(filter(None, parts)))))

    def _crashed(self, error: Exception) -> TurnFailed:
        logger.error("The turn crashed", exc_info=error)
        return TurnFailed(f"hermes-tui failed: {error!r}. The details are in {self._conversation.settings.home.logs}.")

    async def _speak(self, message: UserMessage) -> None:
        self.opened = True
        try:
            await self._log.append(message)
        finally:
            self._conversation.emit(UserSpoke(message))
