"""The sandbox's part in a conversation: saying what is in force, and holding the file tools to the same limits."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agent.common.files import write_atomically
from agent.common.tasks import Tasks
from agent.events import Notice, TurnCancelled, TurnEnd, warn_of_failure
from agent.extension import Extension, Host
from agent.messages import ToolCall, UserMessage
from agent.policy.actions import Action, EditFiles, ReadPath
from agent.policy.places import real
from agent.policy.rules import Verdict

if TYPE_CHECKING:
    from agent.sandbox.sandbox import Sandbox

START_UP_SECONDS = 0.5  # the first try waits this long, to leave both cores to the start-up
_INTRODUCTION = (
    "You are in sandbox mode: edits in the project and confined commands run without a question. "
    "Shift+Tab changes the mode, and /sandbox says more."
)


class Sandboxing(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._on_trial = conversation.options.mode_is_default  # it gives way to `ask` if no sandbox works
        self._warned = False
        self._trying = Tasks(warn_of_failure(conversation.emit))
        if conversation.options.scope:  # in plan mode, whoever joins a chat room must not get to run programs
            conversation.workspace.confining_modes = ("sandbox",)

    async def open(self) -> None:
        self.mode_changed(after=START_UP_SECONDS)

    def mode_changed(self, *, after: float = 0) -> None:
        if self.conversation.mode == "sandbox" and self.conversation.options.interactive:
            self._trying.spawn(self._try(after))
        else:
            self._on_trial = False

    async def before_tool(self, call: ToolCall) -> None:
        if self._on_trial:
            await self._try(0)

    async def before_approval(self, call: ToolCall, action: Action, verdict: Verdict) -> Verdict | None:
        self._warn_if_none_works()
        if self.conversation.mode != "sandbox" or verdict.decision != "allow":
            return None
        if not isinstance(action, ReadPath | EditFiles):
            return None
        reason = await asyncio.to_thread(self._objection, action)
        return replace(verdict, decision="ask", reason=reason) if reason else None

    async def before_change(self, call_id: str, action: Action) -> None:
        if isinstance(action, EditFiles) and (sandbox := self.conversation.workspace.sandbox) and sandbox.watch:
            sandbox.watch.expected.update(Path(change.path) for change in action.changes)

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if isinstance(end, TurnCancelled) and (sandbox := self.conversation.workspace.sandbox):
            sandbox.withdraw_questions()

    async def close(self) -> None:
        await self._trying.close()

    async def _try(self, after: float) -> None:
        await asyncio.sleep(after)
        conversation, sandbox = self.conversation, await self.conversation.workspace.load_sandbox()
        works = await sandbox.works()
        was_on_trial, self._on_trial = self._on_trial, False
        if was_on_trial:
            if not works:
                conversation.set_mode("ask")
            if await asyncio.to_thread(self._is_news, sandbox):
                conversation.emit(Notice(f"{_INTRODUCTION if works else ''} {sandbox.describe(briefly=True)}".strip()))
        self._warn_if_none_works()

    def _warn_if_none_works(self) -> None:
        sandbox = self.conversation.workspace.sandbox
        if self.conversation.mode == "sandbox" and sandbox and sandbox.name == "" and not self._warned:
            self._warned = True
            self.conversation.emit(Notice(sandbox.describe(), "warning"))

    def _is_news(self, sandbox: "Sandbox") -> bool:
        """Once for each home, and again when the mechanism changes."""
        mark, name = self.conversation.settings.home.path / "sandbox-announced", (sandbox.name or "none").encode()
        if mark.exists() and mark.read_bytes() == name:
            return False
        write_atomically(mark, name)
        return True

    def _objection(self, action: ReadPath | EditFiles) -> str:
        from agent.sandbox.choice import user_home
        from agent.sandbox.layout import secret_places
        from agent.sandbox.protected import protected_paths

        settings, project = self.conversation.settings, real(self.conversation.project)
        # Outside the project, the file tools have asked already.
        guarded = {real(path): "is hidden from the sandbox" for path in secret_places(settings, project)}
        if isinstance(action, EditFiles):
            later = protected_paths(project, settings.environ)
            later += user_home(settings).glob(".*") if user_home(settings).is_relative_to(project) else []
            guarded |= {real(path): "can run commands outside the sandbox" for path in later}
        paths = [action.path] if isinstance(action, ReadPath) else [Path(change.path) for change in action.changes]
        for path in map(real, paths):
            for place in (path, *path.parents):
                if place in guarded and project in place.parents and place != real(settings.home.path):
                    return f"{path} {guarded[place]}."
        return ""
