"""One turn of a live conversation: the loop, given the stored history, the real tools and the user's approvals."""

import asyncio
import logging
from dataclasses import replace
from typing import Protocol

from agent.common.text import well_formed
from agent.context import compaction, plan_mode, small_model
from agent.context.system_prompt import base_prompt
from agent.errors import UserError
from agent.events import Notice, TurnCancelled, TurnCompleted, TurnEnd, TurnFailed, UserSpoke
from agent.extension import Host
from agent.llm.base import ModelError, Request
from agent.llm.fallback import WithFallback
from agent.loop import run_turn
from agent.messages import AssistantMessage, Message, Prefix, Usage, UserMessage
from agent.policy.actions import Denied
from agent.session.extensions import Extensions
from agent.session.inbox import Inbox
from agent.session.questions import Questions
from agent.tools.runner import ToolRunner

logger = logging.getLogger(__name__)


class TurnHost(Host, Protocol):
    extensions: Extensions
    inbox: Inbox
    questions: Questions

    async def refresh_tools(self) -> None: ...


class Turn:
    """Also the loop's `History`."""

    def __init__(self, conversation: TurnHost, message: UserMessage) -> None:
        self.message = message
        self.opened = False  # whether its message is in the history yet
        self.runner: ToolRunner | None = None
        self._conversation = conversation
        self._history = conversation.history
        self._model = WithFallback(conversation.model, conversation.settings, conversation.runtime.model)
        self._may_compact = True
        self._rounds = 0
        self._mode_told = conversation.mode

    async def run(self) -> TurnEnd:
        """Never raises: every way of ending is a `TurnEnd`, and leaves a history that is valid to send."""
        conversation = self._conversation
        try:
            self.message = await conversation.extensions.on_message(self.message)
            await self._open()
            self.runner = ToolRunner(
                conversation.toolbox.offered,
                conversation.workspace,
                conversation.emit,
                conversation.permit,
                conversation.questions.ask,
                hooks=conversation.extensions,
            )
            return await self._run_until_done(self.runner)
        except asyncio.CancelledError:
            return TurnCancelled()
        except Denied as denial:
            self.opened = True  # so that the refused message is never stored
            return TurnFailed(f"Your message was not sent. {denial}")
        except UserError as error:
            return TurnFailed(str(error))
        except Exception as error:  # noqa: BLE001
            return self._crashed(error)

    async def tidy(self, end: TurnEnd) -> TurnEnd:
        """Store what a turn that was cut short left open."""
        try:
            if not self.opened:
                await self._speak(self.message)
            await self._history.close_open_calls()
        except UserError as error:
            return TurnFailed(f"{error} The conversation is kept in memory, and is saved once that works again.")
        except Exception as error:  # noqa: BLE001 (the turn must end, or the conversation would stay busy for ever)
            return self._crashed(error)
        return end

    async def request(self) -> Request:
        conversation = self._conversation
        await self._tell_what_changed()
        if self._may_compact and compaction.is_due(
            self._history, self._model, conversation.settings.compaction_threshold
        ):
            try:
                await conversation.extensions.compact(self._history, self._model)
            except ModelError as error:
                self._may_compact = False
                conversation.emit(Notice(str(error), "warning"))
            await self._tell_what_changed()  # what the summary has taken away
        assert self._history.prefix
        return Request(
            conversation.toolbox.narrowed(self._history.prefix), tuple(self._history.for_model), conversation.id
        )

    async def append(self, message: Message) -> None:
        self._rounds += isinstance(message, AssistantMessage)
        await self._history.append(message)

    async def take_steering(self) -> bool:
        steered = False
        while message := self._conversation.inbox.next_steering():
            try:
                message = await self._conversation.extensions.on_message(message)
            except Denied as denial:
                self._conversation.emit(Notice(f"Your message was not sent. {denial}", "warning"))
                continue
            except asyncio.CancelledError:
                self._conversation.emit(Notice(f"Interrupted before this was sent: {message.text}", "warning"))
                raise
            await self._speak(message)
            steered = True
        return steered

    async def shrink(self) -> bool:
        return await self._conversation.extensions.compact(self._history, self._model, overflowed=True)

    async def _open(self) -> None:
        conversation, message = self._conversation, self.message
        await conversation.refresh_tools()
        if self._history.prefix is None:
            for warning in conversation.settings.warnings if not conversation.options.scope else ():
                conversation.emit(Notice(warning, "warning"))
            small, toolbox = small_model.is_small(conversation.settings, self._model.endpoint), conversation.toolbox
            briefer = small_model.DEFINITIONS if small else {}
            if small and conversation.options.tools is None:
                toolbox.offered = [tool for tool in toolbox.offered if tool.name in briefer]
            base = await base_prompt(conversation.settings, conversation.cwd, conversation.emit, small=small)
            sections = await conversation.extensions.each(lambda extension: extension.prompt_section(message.text))
            system = "\n\n".join(filter(None, [base, conversation.options.instructions, *sections]))
            definitions = tuple(briefer.get(tool.name, tool.definition) for tool in toolbox.offered)
            self._history.begin(Prefix(well_formed(system), definitions, plain_results=True))
        added = await conversation.extensions.each(lambda extension: extension.before_turn(message))
        own = plan_mode.without_note(message.context)  # a message that is sent again brings its old context
        self._mode_told = conversation.mode
        mode_note = plan_mode.note(conversation.mode, self._history.for_model)
        new = [text for text in (*await self._take_notices(), *added) if text not in own]
        await self._speak(replace(message, context=well_formed("\n\n".join(filter(None, [mode_note, *new, own])))))

    async def _run_until_done(self, runner: ToolRunner) -> TurnCompleted:
        """Run the loop, and again for as long as an extension has a reason to go on."""
        conversation, usage = self._conversation, Usage()
        max_rounds = conversation.options.max_rounds or conversation.settings.max_rounds
        while True:
            rounds_before = self._rounds
            end = await run_turn(self._model, self, runner, conversation.emit, max_rounds - self._rounds)
            self._rounds = max(self._rounds, rounds_before + 1)  # an empty reply is not stored, but counts
            usage += end.usage
            if end.reason != "answered" or not await self._is_told_to_go_on(end):
                return replace(end, usage=usage)
            if self._rounds >= max_rounds:
                return TurnCompleted(end.output, usage, "max_rounds")

    async def _is_told_to_go_on(self, end: TurnCompleted) -> bool:
        reasons = await self._conversation.extensions.each(lambda extension: extension.before_stop(end))
        for reason in filter(None, reasons):
            self._conversation.notices.add(reason)
        return any(reasons)

    async def _tell_what_changed(self) -> None:
        if notices := await self._take_notices():
            await self._speak(UserMessage(well_formed("\n\n".join(notices)), origin="notice"))

    async def _take_notices(self) -> list[str]:
        conversation, mode_change = self._conversation, ""
        news = await conversation.extensions.before_request()
        if self._mode_told != conversation.mode:
            self._mode_told = conversation.mode
            mode_change = plan_mode.change(conversation.mode, self._history.for_model)
        return list(filter(None, [mode_change, *news, *conversation.notices.take()]))

    def _crashed(self, error: Exception) -> TurnFailed:
        logger.error("The turn crashed", exc_info=error)
        return TurnFailed(f"hermes-tui failed: {error!r}. The details are in {self._conversation.settings.home.logs}.")

    async def _speak(self, message: UserMessage) -> None:
        self.opened = True
        try:
            await self._history.append(message)
        finally:
            self._conversation.emit(UserSpoke(message))
