"""Templates' part in a session: seeding it, and watching its commands. Their code loads only for those who have any."""

import asyncio
from typing import TYPE_CHECKING

from agent.context.small_model import is_small
from agent.errors import UserError
from agent.events import Notice, TurnCompleted, TurnEnd
from agent.extension import Extension, Host
from agent.messages import ToolCall, ToolMessage, UserMessage

if TYPE_CHECKING:
    from agent.templates.choose import Seed
    from agent.templates.evidence import Evidence
    from agent.templates.library import Shelf

OFFER = "A check went from failing to passing. Ctrl+S keeps the commands that worked for this project's next sessions."


class Seeding(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self.summary = ""  # which template, why and its cost; empty while none is chosen
        self._asked_for: Seed | None = None
        self._automatic = False
        self._foretold = ""
        self._faults_told: set[str] = set()

    @property
    def fixed(self) -> bool:
        return self.conversation.resumed or self.conversation.history.prefix is not None

    async def open(self) -> None:
        conversation, options = self.conversation, self.conversation.options
        if self.fixed:
            await self._recall()
            if options.template or options.template_type or (options.no_template and self.summary):
                self._warn("A session's template is fixed when it starts, so the template option changes nothing here.")
        elif not options.no_template:
            config = conversation.settings.config.section("templates")
            # Templates quote the operator's own sessions, which a chat room sees only if the operator says so.
            allowed = not options.scope or config.flag("seed_chat_rooms", default=False)
            self._automatic = allowed and config.flag("auto_seed", default=True)
            if options.template or options.template_type:
                self._tell(await self._ask_for(options.template, options.template_type))
            elif options.source == "cli" and options.interactive:
                await self._foretell()

    async def select(self, name: str) -> str:
        """Take a template by name, `none` or `auto`, and say what follows from that."""
        if self.fixed or self.conversation.busy:
            raise UserError("A session's template is fixed by its first message. Start another with /new first.")
        if name.lower() not in ("none", "auto"):
            await self._ask_for(name)
            return f"Template {self.summary}."
        self._asked_for, self.summary, self._automatic = None, "", name.lower() == "auto"
        return "Your first message will choose the template." if self._automatic else "This session gets no template."

    async def prompt_section(self, first_message: str) -> str:
        if not (seed := self._asked_for or await self._best(first_message)):
            return ""
        from agent.templates.render import render

        await self._evidence().record(self.conversation.id, seed)
        if seed is not self._asked_for:
            self._tell(seed)
        return render(seed.template, tagged=is_small(self.conversation.settings, self.conversation.model.endpoint))

    async def _ask_for(self, name: str, kind: str = "") -> "Seed | None":
        from agent.templates.choose import requested
        from agent.templates.template import task_type

        wanted = task_type(kind) if kind else None
        if seed := requested(await self._shelf(), name, wanted):
            self._asked_for, self.summary = seed, str(seed)
        else:
            self._warn(f"There is no {wanted} template. `hermes-tui templates` lists those that there are.")
        return seed

    async def _best(self, first_message: str) -> "Seed | None":
        if not self._automatic or not self.conversation.settings.home.templates.is_dir():
            return None
        from agent.templates.choose import best

        return await asyncio.to_thread(best, await self._shelf(), self.conversation.project, first_message)

    async def _foretell(self) -> None:
        """Tell of an automatic choice while there is still time to change it."""
        if seed := await self._best(""):
            self._foretold = str(seed)
            change = "unless your first message matches another. /template chooses another or none"
            self.conversation.emit(Notice(f"Template {seed}, {change}."))

    async def _recall(self) -> None:
        session = self.conversation.history.session
        self.summary = await self._evidence().recall(session.id, session.parent_id)
        if self.summary:
            self.conversation.emit(Notice(f"Template {self.summary}."))

    async def _shelf(self) -> "Shelf":
        from agent.templates.library import Library

        shelf = await asyncio.to_thread(Library(self.conversation.settings.home.templates).read)
        for fault in shelf.faults:
            if fault not in self._faults_told and not self.conversation.options.scope:  # a chat room cannot mend it
                self._faults_told.add(fault)
                self._warn(fault)
        return shelf

    def _evidence(self) -> "Evidence":
        from agent.templates.evidence import Evidence

        return Evidence(self.conversation.runtime.store.database)

    def _tell(self, seed: "Seed | None") -> None:
        if seed:
            self.summary = str(seed)
            if self.summary != self._foretold:
                self.conversation.emit(Notice(f"Template {seed}."))

    def _warn(self, text: str) -> None:
        self.conversation.emit(Notice(text, "warning"))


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
