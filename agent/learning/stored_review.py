"""Reviews a session as the database has it. The session is not opened, so it may be open elsewhere."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agent.context.fork import Fork
from agent.context.system_prompt import base_prompt
from agent.errors import UserError
from agent.events import Event, UsageReported
from agent.extension import Services
from agent.learning.counters import mark_reviewed, progress_of, reset_counters
from agent.learning.entry import review_line
from agent.learning.learner import Learner
from agent.learning.review import review, steadied
from agent.learning.schedule import NOT_IN_PLAN_MODE, ON_REQUEST
from agent.messages import Prefix, Usage, as_sent, tokens_in, tokens_in_prefix
from agent.store.history import model_view
from agent.store.sessions import Session


async def review_stored(
    runtime: Services, session: Session, cwd: Path, only: tuple[str, ...] | None, announce: Callable[[str], None]
) -> bool:
    """Whether it saved anything. `announce` gets its line, also when it fails or is interrupted after a write."""
    settings, sessions = runtime.settings, runtime.store.sessions
    if settings.mode == "plan":
        raise UserError(NOT_IN_PLAN_MODE)
    progress = await progress_of(runtime.store.database, session.id)
    history = await sessions.messages(session.id)
    if not (messages := model_view(history)):
        raise UserError("There is nothing to review yet.")
    prefix = await sessions.prefix(session.id) or Prefix(await base_prompt(settings, cwd))
    prefix = replace(prefix, tools=tuple(tool for tool in prefix.tools if only is None or tool["name"] in only))
    messages = [as_sent(message, prefix) for message in messages]
    fork = Fork.of(prefix, messages, {}, session.id, sum(map(tokens_in, messages)) + tokens_in_prefix(prefix))
    main = settings.require_endpoint()
    endpoint = settings.auxiliary("background_review", main)
    model = runtime.model(endpoint)
    await model.probe()  # its window decides how much of the history is sent
    model = await steadied(model, runtime)
    learner = Learner(runtime, session, cwd, "review", ON_REQUEST)
    spent: list[Usage] = []

    def meter(event: Event) -> None:
        if isinstance(event, UsageReported):
            spent.append(event.usage)

    try:
        await review(fork, model, learner, meter, shares_cache=endpoint == main, history=history, seen=progress.seen)
        await mark_reviewed(runtime.store.database, progress)
    finally:
        if line := review_line(learner.written):
            announce(line)
        for usage in spent:
            await sessions.add_usage(session.id, {"review": usage})
    await reset_counters(runtime.store.database, session.id)
    return bool(line)
