"""Watches a session's commands: to offer a first template, and to notice when a template's command stops working."""

import asyncio

from agent.events import Notice, TurnCompleted, TurnEnd
from agent.extension import Extension, Host
from agent.messages import ToolCall, ToolMessage, UserMessage

OFFER = "A check went from failing to passing. Ctrl+S keeps the commands that worked for this project's next sessions."


class Watching(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._saw_failure = False
        self._may_offer = conversation.options.source == "cli" and conversation.options.interactive

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> None:
        conversation = self.conversation
        if call.name != "terminal" or result.outcome not in ("ok", "failed"):
            return
        self._saw_failure |= result.outcome == "failed"
        if conversation.settings.home.templates.is_dir():
            from agent.templates.commands import command_of
            from agent.templates.evidence import Evidence

            if (command := command_of(call.name, call.parsed())) and command.works:
                evidence = Evidence(conversation.runtime.store.database)
                await evidence.record_run(conversation.id, command, passed=result.outcome == "ok")

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if not (self._may_offer and self._saw_failure and isinstance(end, TurnCompleted)):
            return
        from agent.templates.library import Library
        from agent.templates.loop import went_green

        conversation = self.conversation
        if await asyncio.to_thread(went_green, list(conversation.history)):
            self._may_offer = False
            shelf = await asyncio.to_thread(Library(conversation.settings.home.templates).read)
            if all(template.project != str(conversation.project) for template in shelf.templates):
                conversation.emit(Notice(OFFER))
