"""Stored sessions as the browser lists them: each with its tool mix and success rate."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from agent.store import Store
from agent.store.sessions import Session
from agent.templates.classify import tool_mix
from agent.templates.template import TaskType


@dataclass(frozen=True)
class SessionRow:
    session: Session
    mix: Sequence[tuple[TaskType, int]]
    successes: int

    @property
    def success_rate(self) -> float:
        return self.successes / max(1, sum(count for _, count in self.mix))


async def session_rows(store: Store, query: str, limit: int) -> list[SessionRow]:
    """The newest sessions, or with a query the newest that match it."""
    if query:
        sessions: Sequence[Session] = [hit.session for hit in await store.search.sessions(query, limit=limit)]
    else:
        sessions = await store.sessions.list(limit=limit)
    rows = await store.database.fetch(
        f"""SELECT session_id, tool_name, count(*), total(outcome = 'ok') FROM messages
        WHERE role = 'tool' AND undone = 0 AND session_id IN ({", ".join("?" * len(sessions))}) GROUP BY 1, 2""",
        [session.id for session in sessions],
    )
    tools: defaultdict[str, Counter[str]] = defaultdict(Counter)
    successes: Counter[str] = Counter()
    for session_id, tool, calls, ok in rows:
        tools[session_id][tool or ""] += calls
        successes[session_id] += int(ok)
    return [SessionRow(session, tool_mix(tools[session.id].elements()), successes[session.id]) for session in sessions]
