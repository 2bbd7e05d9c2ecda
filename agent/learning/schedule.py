"""Runs one conversation's reviews: when one is due or asked for, and never in the user's way."""

import asyncio
import logging
import re

from agent.common.text import counted
from agent.errors import UserError
from agent.events import Learned
from agent.extension import Host
from agent.learning.counters import add_to_counters, mark_reviewed, progress_of, reset_counters
from agent.learning.learner import Learner
from agent.learning.review_settings import ReviewSettings
from agent.learning.tools import WRITING_TOOLS
from agent.llm.base import ModelError

ON_REQUEST = "Review on request"
NOT_IN_PLAN_MODE = "Plan mode changes nothing, so a review could save nothing. Change the mode first."
logger = logging.getLogger(__name__)


class Schedule:
    def __init__(self, conversation: Host) -> None:
        self._conversation = conversation
        self._database = conversation.runtime.store.database
        self._settings = ReviewSettings.read(conversation.settings.config)
        self._task: asyncio.Task[str] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None and not self._task.done()

    async def count(self, turns: int, rounds: int, *, finished: bool) -> None:
        """Add a turn to the session's stored counters, and start a review if that makes one due."""
        conversation = self._conversation
        turns, rounds = await add_to_counters(self._database, conversation.id, turns, rounds)
        can_write = any(tool.name in WRITING_TOOLS for tool in conversation.toolbox.offered)
        wanted = self._settings.enabled and conversation.options.background_work and conversation.mode != "plan"
        if not (finished and can_write and wanted) or conversation.busy or conversation.closed:
            return
        if 0 < self._settings.turns <= turns:
            self._start(f"Review after {counted(turns, 'user turn')}")
        elif 0 < self._settings.rounds <= rounds:
            self._start(f"Review after {counted(rounds, 'tool round')}")

    async def review_now(self) -> str:
        """The line that subscribers were given; empty when nothing was saved."""
        if self._conversation.busy:
            raise UserError("The agent is working. Ask for a review once the turn has ended.")
        if self._conversation.mode == "plan":
            raise UserError(NOT_IN_PLAN_MODE)
        if not self._conversation.history:
            raise UserError("There is nothing to review yet.")
        task = self._start(ON_REQUEST)
        await asyncio.wait([task])
        if task.cancelled():
            raise UserError("The review was stopped before it finished.")
        return task.result()

    async def give_way(self) -> None:
        """Stop a running review. The counters stay as they are, so it is tried again after the next turn."""
        if self._task and not self._task.done():
            if not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])

    def _start(self, reason: str) -> asyncio.Task[str]:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run(reason))
            self._task.add_done_callback(self._log_failure)
        return self._task

    async def _run(self, reason: str) -> str:
        from agent.learning.entry import review_line
        from agent.learning.review import review, steadied

        conversation = self._conversation
        learner = Learner(conversation.runtime, conversation.history.session, conversation.cwd, "review", reason)
        try:
            model = conversation.model_for("background_review")
            progress = await progress_of(self._database, conversation.id)
            await review(
                await conversation.frozen_copy(),
                await steadied(model, conversation.runtime),
                learner,
                conversation.emit,
                shares_cache=model is conversation.model,
                may_write=lambda: conversation.mode != "plan",
                history=tuple(conversation.history),
                seen=progress.seen,
            )
            await mark_reviewed(self._database, progress)
        finally:
            if line := review_line(learner.written):
                conversation.emit(Learned(line))
            # A review that failed waits a whole interval too, or it would be paid for after every turn.
            if self._task and not self._task.cancelling():
                await reset_counters(self._database, conversation.id)
        return line

    def _log_failure(self, task: asyncio.Task[str]) -> None:
        if task.cancelled() or not (error := task.exception()):
            return
        cause = str(error)
        if isinstance(error, ModelError):  # an endpoint's error may quote the request, so only its status is kept
            status = re.search(r"HTTP \d{3}", cause)
            cause = f"{status[0] if status else 'No usable reply'} from its model. /review shows the details."
        unexpected = None if isinstance(error, UserError) else error
        logger.warning("The review of session %s failed: %s", self._conversation.id, cause, exc_info=unexpected)
