"""The model's own questions, from `clarify`."""

import asyncio
import contextlib
import os
from collections.abc import Sequence

from agent.events import Emit, QuestionAnswered, QuestionAsked
from agent.options import Options


class Questions:
    def __init__(self, options: Options, emit: Emit) -> None:
        self._options = options
        self._emit = emit
        self._waiting: dict[str, asyncio.Future[str | None]] = {}
        self._last: QuestionAsked | None = None

    @property
    def is_asking(self) -> bool:
        return bool(self._waiting)

    def answer_with(self, typed: str) -> bool:
        """Answer the open question with a choice's number or in the user's own words. False when none is open."""
        return bool(self._last and self.answer(self._last.request_id, self._last.meant(typed)))

    def answer(self, request_id: str, answer: str | None) -> bool:
        """None declines to answer. False when that question is no longer waiting."""
        if not (waiting := self._waiting.get(request_id)) or waiting.done():
            return False
        waiting.set_result(answer)
        return True

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        if not (self._options.interactive and self._options.can_answer_questions):
            return None
        request_id, answer = os.urandom(8).hex(), None
        self._waiting[request_id] = asyncio.get_running_loop().create_future()
        self._last = QuestionAsked(request_id, question, tuple(choices))
        self._emit(self._last)
        try:
            with contextlib.suppress(TimeoutError):
                answer = await asyncio.wait_for(self._waiting[request_id], self._options.approval_timeout)
        finally:
            del self._waiting[request_id]
            self._emit(QuestionAnswered(request_id, answer))
        return answer
