"""Records what each tool call does to files, for /rewind, /undo and /diff.

Files are compared just before and just after a call, so that what the user edits at any other time stays theirs.
"""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from agent.errors import UserError
from agent.events import Notice, ToolCompleted, TurnEnd
from agent.extension import Extension
from agent.messages import UserMessage
from agent.policy.actions import Action, EditFiles

if TYPE_CHECKING:
    from agent.checkpoints.recorder import Recorder
    from agent.checkpoints.restoring import Restore
    from agent.conversation import Conversation
    from agent.session.broadcast import Subscription


class Checkpoints(Extension):
    def __init__(self, conversation: "Conversation") -> None:
        super().__init__(conversation)
        self._lock = asyncio.Lock()
        self._recording = False
        self._used = False
        self._calls: dict[str, asyncio.Task[None]] = {}  # those that may be changing files now
        self._settling: set[asyncio.Task[None]] = set()

    async def before_change(self, call_id: str, action: Action) -> None:
        if call_id not in self._calls:
            known_jobs = set(self.conversation.workspace.background)
            following = self._follow(call_id, self.conversation.subscribe(), known_jobs)
            self._calls[call_id] = asyncio.create_task(following)
        paths = [change.path for change in action.changes] if isinstance(action, EditFiles) else None
        rows = await self.conversation.runtime.store.database.fetch(
            "SELECT coalesce(max(id), 0) FROM messages WHERE session_id = ?", (self.conversation.id,)
        )
        async with self._lock:
            self._recording = self._used = True
            warning = await asyncio.to_thread(lambda: self._recorder.begin(rows[0][0], paths))
        if warning:
            self.conversation.emit(Notice(warning, "warning"))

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

    async def restore(self, plan: "Restore") -> "Restore":
        """Carry out a plan, and return what was done: a file that has changed since the plan is kept."""
        from agent.checkpoints.restoring import carry_out

        async with self._lock:
            done = await asyncio.to_thread(carry_out, self._recorder.shadow, plan)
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

    async def _follow(self, call_id: str, events: "Subscription", known_jobs: set[str]) -> None:
        """Wait for the end of a call, and of any background job that it started."""
        with events:
            async for event in events:
                if isinstance(event, ToolCompleted) and event.result.call_id == call_id:
                    break
        for name, job in list(self.conversation.workspace.background.items()):
            if name not in known_jobs:
                await job.wait(None)
        self._settling.add(task := self._calls.pop(call_id))
        task.add_done_callback(self._settling.discard)
        try:
            await self._settle()
        except UserError as error:
            self.conversation.emit(Notice(str(error), "warning"))

    async def _stop_following(self) -> None:
        calls, self._calls = self._calls, {}
        for task in calls.values():
            task.cancel()
        await asyncio.gather(*calls.values(), *self._settling, return_exceptions=True)
        await self._settle()

    async def _settle(self, *, recover: bool = False) -> None:
        """Record the changes once no call is making any. `recover` also looks for those of a killed process."""
        async with self._lock:
            if (self._recording or recover) and not self._calls:
                self._recording = False
                await asyncio.to_thread(self._recorder.end)
