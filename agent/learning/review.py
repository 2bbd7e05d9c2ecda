"""The review: a short run from a fork, which may save what the conversation taught and can do nothing else."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from agent.context.fork import Fork, Scratch
from agent.errors import UserError
from agent.events import Emit, Event, UsageReported
from agent.extension import Services
from agent.learning.evidence import Evidence, sources_in
from agent.learning.learner import Learner
from agent.learning.own_words import words
from agent.learning.review_prompt import review_message
from agent.learning.review_settings import ReviewSettings
from agent.learning.statements import Question, keep, picked, statements_in
from agent.learning.tools import WRITING_TOOLS, learning_tools
from agent.llm.base import Model, Request
from agent.llm.fallback import WithFallback
from agent.loop import run_turn
from agent.messages import Message, Prefix, ToolCall, UserMessage, tokens_in, tokens_in_prefix
from agent.policy.actions import Action, Denied, Learn
from agent.tools.runner import ToolRunner
from agent.tools.workspace import Workspace

MAX_REPLY_TOKENS = 8192
MAX_EXCERPT_TOKENS = 24_000


class _OverBudget(Exception):
    """The review has spent its tokens. What it has saved stays."""


class _Capped(Scratch):
    def __init__(self, fork: Fork, opening: UserMessage, reply_tokens: int, budget: int) -> None:
        super().__init__(fork, opening)
        self.budget = budget
        self._reply_tokens = reply_tokens

    async def request(self) -> Request:
        return self.capped(await super().request())

    def capped(self, request: Request) -> Request:
        if self.budget <= 0:
            raise _OverBudget
        return replace(request, max_tokens=min(self._reply_tokens, self.budget))


async def steadied(model: Model, runtime: Services) -> Model:
    """The model with its fallback, and without the chance that makes a local model's yes or no a toss of a coin."""
    if model.slots:
        model = runtime.model(replace(model.endpoint, extra_body={"temperature": 0, **model.endpoint.extra_body}))
        await model.probe()
    return WithFallback(model, runtime.settings, runtime.model)


async def review(
    fork: Fork,
    model: Model,
    learner: Learner,
    report: Emit,
    *,
    shares_cache: bool,
    may_write: Callable[[], bool] = lambda: True,
    history: Sequence[Message] = (),
    seen: int = 0,
) -> None:
    """What it writes is in `learner.written`. All that it reports is its usage: its words go nowhere.

    Evidence is sought in `history`, the messages as they are stored, of which an earlier review has `seen` so many.
    """
    history = history or fork.messages
    if not (new := await asyncio.to_thread(list, sources_in(history[seen:]))):
        return
    learner.evidence, statements = Evidence(history), await asyncio.to_thread(statements_in, new)
    limits = ReviewSettings.read(learner.settings.config)
    tools = learning_tools(learner)
    opening = await review_message(fork.prefix, learner, statements)
    reply_tokens = min(model.endpoint.max_tokens or MAX_REPLY_TOKENS, MAX_REPLY_TOKENS, model.context_window // 8)
    room = min(model.context_window - tokens_in(opening) - 2 * reply_tokens, limits.token_budget)
    offered = {definition["name"] for definition in fork.prefix.tools}
    if shares_cache and offered & WRITING_TOOLS and fork.tokens <= room:
        tools = [tool for tool in tools if tool.name in offered]
    else:
        definitions = tuple(tool.definition for tool in tools)
        room = min(room * 3 // 4 - tokens_in_prefix(Prefix("", definitions)), MAX_EXCERPT_TOKENS)
        fork = fork.bounded(max(room, 200), recent=100)
        fork = replace(fork, prefix=replace(fork.prefix, tools=definitions))
    scratch = _Capped(fork, opening, reply_tokens, limits.token_budget)

    async def permit(call: ToolCall, action: Action) -> None:
        if not isinstance(action, Learn) or not may_write():
            raise Denied("The review may not do this now.")

    def watch(event: Event) -> None:
        if isinstance(event, UsageReported):
            scratch.budget -= event.usage.total_tokens - (event.usage.cached_tokens or 0)
            report(UsageReported(event.usage, "review"))

    async def ask(question: Question, text: str) -> str:
        reply = await model.reply(scratch.capped(Request(Prefix(question.task), question.about(text))), watch)
        watch(UsageReported(reply.usage))
        return "".join(words(reply.message.text)[:1])

    workspace = Workspace(learner.cwd, learner.settings)
    runner = ToolRunner(tools, workspace, watch, permit)
    try:
        async with asyncio.timeout(limits.timeout):
            end = await run_turn(model, scratch, runner, watch, limits.max_rounds)
            await keep(picked(end.output, statements, loosely=bool(model.slots)), learner, ask, may_write)
    except _OverBudget:
        return
    except TimeoutError:
        limit = f"{limits.timeout:g} s (auxiliary.background_review.timeout)"
        raise UserError(f"The review was stopped at its limit of {limit}.") from None
    finally:
        await workspace.close()
