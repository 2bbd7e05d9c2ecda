"""Records what each tool call does to files, for /rewind, /undo and /diff.

Files are compared just before and just after a call, so that what the user edits at any other time stays theirs.
"""

import asyncio
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from agent.common.tasks import Tasks
from agent.errors import UserError
from agent.events import Notice, TurnEnd, warn_of_failure
from agent.extension import Extension, Host
from agent.messages import ToolCall, ToolMessage, UserMessage
from agent.policy.actions import Action, EditFiles, RunCommand
from agent.policy.rules import Verdict

if TYPE_CHECKING:
    from agent.checkpoints.recorder import Recorder
    from agent.checkpoints.restoring import Restore
    from agent.checkpoints.shadow import Shadow


class Checkpoints(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self.restored: dict[int, Restore] = {}  # by the position that a rewind went back to, for /redo
        self._lock = asyncio.Lock()
        self._recording = False
        self._used = False
        self._calls: dict[str, set[str]] = {}  # those that may be changing files now, each with the jobs before it
        self._returned: set[str] = set()  # of those, the ones that only their jobs keep open
        self._message = 0  # the id of the last message when the recording began
        self._following = Tasks()
        self._settling = Tasks(warn_of_failure(conversation.emit))

    async def before_approval(self, call: ToolCall, action: Action, verdict: Verdict) -> Verdict | None:
        """The sandbox lets a command delete files unasked only because a checkpoint can bring them back."""
        if (
            verdict.decision != "allow"
            or verdict.read_only
            or not (isinstance(action, RunCommand) and action.confinement)
        ):
            return None
        from agent.policy.destructive import harms

        if not (found := await asyncio.to_thread(harms, action.command, action.folder, self.conversation.project)):
            return None
        async with self._lock:
            paths = [path for harm in found for path in harm.paths]
            gap = await asyncio.to_thread(lambda: self._recorder.beyond_cover(paths))
        return Verdict("ask", f"{found[0].effect} {gap}") if gap else None

    async def before_change(self, call_id: str, action: Action) -> None:
        self._calls.setdefault(call_id, set(self.conversation.workspace.background))
        paths = [change.path for change in action.changes] if isinstance(action, EditFiles) else None
        rows = await self.conversation.runtime.store.database.fetch(
            "SELECT coalesce(max(id), 0) FROM messages WHERE session_id = ?", (self.conversation.id,)
        )
        async with self._lock:
            self._message = self._message if self._recording else rows[0][0]
            self._recording = self._used = True
            warning = await asyncio.to_thread(lambda: self._recorder.begin(rows[0][0], paths))
        if warning:
            self.conversation.emit(Notice(warning, "warning"))

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> ToolMessage | None:
        """A command's result gains the files that it changed. A file tool has named its own."""
        if call.id not in self._calls:
            return None
        if self.conversation.workspace.background.keys() - self._calls[call.id]:
            self._returned.add(call.id)
            self._following.spawn(self._settle_after(call.id, self._calls[call.id]))
        else:
            del self._calls[call.id]
        await asyncio.wait([recording := self._settling.spawn(self._record(result))])  # Esc must not cut it short
        return None if recording.exception() else recording.result()

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        await self._stop_following()

    async def close(self) -> None:
        await self._stop_following()
        if self._used:
            await asyncio.to_thread(self._recorder.shadow.sweep)

    async def plan_restore(self, position: int) -> "Restore":
        """What it takes to undo the file changes made since the message at `position`. Nothing is written."""
        from agent.checkpoints.restoring import plan

        rows = await self.conversation.runtime.store.database.fetch(
            "SELECT id FROM messages WHERE session_id = ? AND position = ? AND undone = 0",
            (self.conversation.id, position),
        )
        if not rows:
            raise UserError("That message is not stored, so its files cannot be restored.")
        await self._settle(recover=True)
        return await asyncio.to_thread(
            lambda: plan(self._recorder.shadow, rows[0][0], self.conversation.workspace.name)
        )

    async def plan_revert(self, path: str) -> "Restore":
        """What it takes to undo all of the session's changes to one file, named as in `session_diff`."""
        from agent.checkpoints.restoring import plan

        await self._settle(recover=True)
        return await asyncio.to_thread(lambda: plan(self._recorder.shadow, 0, self.conversation.workspace.name, path))

    async def restore(self, plan: "Restore") -> "Restore":
        """Carry out a plan, and return what was done: a file that has changed since the plan is kept."""
        from agent.checkpoints.restoring import carry_out

        return await self._write(carry_out, plan)

    async def take_back(self, done: "Restore") -> "Restore":
        from agent.checkpoints.restoring import take_back

        return await self._write(take_back, done)

    async def _write(self, how: Callable[["Shadow", "Restore"], "Restore"], restore: "Restore") -> "Restore":
        async with self._lock:
            done = await asyncio.to_thread(how, self._recorder.shadow, restore)
        for step in done.steps:  # what the model last saw of these files is rewound with them
            self.conversation.workspace.seen.pop(step.path, None)
        return done

    async def session_diff(self) -> str:
        from agent.checkpoints.restoring import session_diff

        await self._settle(recover=True)
        return await asyncio.to_thread(lambda: session_diff(self._recorder.shadow, self.conversation.workspace.name))

    @cached_property
    def _recorder(self) -> "Recorder":
        from agent.checkpoints.recorder import Recorder

        conversation = self.conversation
        return Recorder(conversation.settings.home, conversation.project, conversation.id)

    async def _record(self, result: ToolMessage) -> ToolMessage | None:
        def record() -> None:
            self._recorder.end()
            if self._recording:
                self._recorder.begin(self._message, None)

        def amend() -> ToolMessage | None:
            from agent.checkpoints.effects import recorded_by, with_changes

            shadow = self._recorder.shadow
            changes = recorded_by(record, shadow, self._message)
            return with_changes(result, changes, shadow, self.conversation.workspace) if changes else None

        async with self._lock:
            if not self._recording or not self._returned.issuperset(self._calls):
                return None  # of the calls that run side by side, the last to end records for all
            self._recording = bool(self._calls)  # for a job that runs on
            return await asyncio.to_thread(record if result.paths else amend)

    async def _settle_after(self, call_id: str, known_jobs: set[str]) -> None:
        """A call's changes are whole once any background job that it started has ended too."""
        for name, job in list(self.conversation.workspace.background.items()):
            if name not in known_jobs:
                await job.wait(None)
        self._calls.pop(call_id, None)
        self._settling.spawn(self._settle())

    async def _stop_following(self) -> None:
        self._calls.clear()
        self._returned.clear()
        await self._following.close()
        await self._settling.wait()
        await self._settle()

    async def _settle(self, *, recover: bool = False) -> None:
        """Record the changes once no call is making any. `recover` also looks for those of a killed process."""
        async with self._lock:
            if (self._recording or recover) and not self._calls:
                self._recording = False
                await asyncio.to_thread(self._recorder.end)
