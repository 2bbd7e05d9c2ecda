"""`/btw`: one model call beside the main turn, from a fork, with no way to run a tool."""

import re
import time
from collections.abc import Awaitable, Callable, Sequence

from agent.common.text import clipped, well_formed
from agent.context.fork import Fork
from agent.errors import UserError
from agent.events import Emit, Event, Notice, TextDelta, UsageReported
from agent.llm.base import Model, ModelError, Request
from agent.messages import SideAnswer, UserMessage, tokens_in

MAX_QUESTION_CHARACTERS = 100_000
ANSWER_TOKENS = 1024  # room kept free in the window
_RULES = (
    "This is a side question from the user, apart from the task, which goes on without you. Answer it briefly, from "
    "the conversation so far and what you know. You cannot use tools here: call none, and do not carry on the task. "
    "If the conversation does not hold the answer, say so."
)
_CALL_AS_TEXT = re.compile(
    r"^[ \t]*<(tool_call>|function=).*?(</tool_call>|</function>(\s*</tool_call>)?|\Z)", re.S | re.M
)


class SideQuestionBusy(UserError):
    pass


async def answer(
    fork: Fork, model: Model, question: str, earlier: Sequence[SideAnswer], emit: Emit, *, shares_cache: bool
) -> SideAnswer:
    started = time.monotonic()
    # Earlier exchanges are quoted, so that the request is always the main one's prefix plus one message.
    quoted = "".join(f"Earlier side question: {e.question}\nYour answer: {e.text}\n\n" for e in earlier)
    message = UserMessage(f"{_RULES}\n\n{clipped(quoted, model.context_window)}Side question:\n{question}")
    room = model.context_window - tokens_in(message) - min(ANSWER_TOKENS, model.context_window // 8)
    if not shares_cache or fork.tokens > room:
        fork = fork.bounded(max(room * 3 // 4, 200))
    request = Request(fork.prefix, (*fork.messages, message), fork.cache_key, discourage_tools=True, retry=False)
    reply = await model.reply(request, emit)
    text, calls_as_text = _CALL_AS_TEXT.subn("", reply.message.text)
    asked_for_tool = bool(reply.message.calls or calls_as_text)
    if not text.strip() and not asked_for_tool:
        raise ModelError("The model sent an empty answer. Ask again.")
    if reply.finish != "stop":
        text = f"{text.strip()}\n\n*The answer was cut off here.*"
    return SideAnswer(question, text.strip(), reply.usage, time.monotonic() - started, asked_for_tool)


class SideQuestions:
    """One conversation's side thread. It lives in memory only, and all that it reports back is a token count."""

    def __init__(
        self,
        snapshot: Callable[[], Awaitable[Fork]],
        models: Callable[[], tuple[Model, Model]],
        report: Emit,
        with_fallback: Callable[[Model], Model] = lambda model: model,
    ) -> None:
        """`models` gives the main model and the one for side questions, which may be the same."""
        self.thread: list[SideAnswer] = []
        self.busy = False
        self._snapshot = snapshot
        self._models = models
        self._report = report
        self._with_fallback = with_fallback

    @property
    def shares_one_slot(self) -> bool:
        """Whether a question has to wait while the main turn's request is being answered."""
        main, side = self._models()
        return side.endpoint.base_url == main.endpoint.base_url and main.slots == 1

    async def ask(self, question: str, emit: Emit = lambda event: None) -> SideAnswer:
        """`emit` gets the answer's `TextDelta`s. Cancel the task to stop this request alone."""
        if not (question := well_formed(question.strip())):
            raise UserError("Give a question, such as: /btw why that file?")
        if len(question) > MAX_QUESTION_CHARACTERS:
            raise UserError(f"A side question holds at most {MAX_QUESTION_CHARACTERS:,} characters. Shorten it.")
        if self.busy:
            raise SideQuestionBusy("A side question is still being answered. Wait for it, then ask again.")

        def forward(event: Event) -> None:
            if isinstance(event, TextDelta | Notice):
                emit(event)

        self.busy = True
        try:
            main, side = self._models()
            fork, model = await self._snapshot(), self._with_fallback(side)
            result = await answer(fork, model, question, self.thread, forward, shares_cache=side is main)
        finally:
            self.busy = False
        self.thread.append(result)
        self._report(UsageReported(result.usage, "side_question"))
        return result
