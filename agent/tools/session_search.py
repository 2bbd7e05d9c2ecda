"""The `session_search` tool. It sees only sessions of its own scope, so chat rooms and the operator stay apart."""

import re
import time
from collections import Counter

from agent.common.text import clipped, counted
from agent.errors import ToolError
from agent.messages import Json
from agent.store import Store
from agent.store.search import Hit
from agent.store.sessions import Session
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

MAX_SESSIONS = 10
MAX_WINDOW = 20
_CANDIDATES = 50
_NUMBER = {"type": "integer"}


def session_search_tool(store: Store, own_id: str, scope: str) -> Tool:
    async def run(arguments: Json, context: ToolContext) -> ToolResult:
        if session_id := arguments.get("session_id"):
            if (session := await store.sessions.get(session_id)) is None or session.scope != scope:
                raise ToolError(f"No session has the id {session_id!r}.")
            window = max(1, min(arguments.get("window") or 5, MAX_WINDOW))
            wanted = ({"around_message_id": window} | arguments)["around_message_id"]
            middle = max(0, min(wanted, session.message_count))
            messages = await _around(store, session, middle, window, 2000)
            return ToolResult({"success": True, **_about(session), "messages": messages}, session.title)

        limit = max(1, min(arguments.get("limit") or 3, MAX_SESSIONS))
        if query := (arguments.get("query") or "").strip():
            hits = await _search(store, query, own_id, scope)
            if arguments.get("sort") == "oldest":
                hits.sort(key=lambda hit: hit.session.updated_at)
            results = [
                {**_about(hit.session), "snippet": hit.snippet, "match_message_id": hit.position}
                | {"messages": await _around(store, hit.session, hit.position, 1, 500)}
                for hit in hits[:limit]
            ]
        else:
            recent = await store.sessions.list(scope=scope, limit=limit + 1)
            results = [_about(session) for session in recent if session.id != own_id][:limit]
        return ToolResult({"success": True, "results": results}, counted(len(results), "session"))

    return Tool(
        "session_search",
        "Search past conversations by a few words, or read one by session_id.",
        parameters(
            query={"type": "string"},
            limit=_NUMBER,
            sort={"type": "string", "enum": ["newest", "oldest"]},
            session_id={"type": "string"},
            around_message_id=_NUMBER,
            window=_NUMBER,
        ),
        run,
        "search",
        parallel=True,
    )


async def _search(store: Store, query: str, own_id: str, scope: str) -> list[Hit]:
    """Sessions with all the words in one message or, failing that, those with the most of them anywhere."""

    async def others(words: str) -> list[Hit]:
        hits = await store.search.sessions(words, scope=scope, limit=_CANDIDATES)
        return [hit for hit in hits if hit.session.id != own_id]

    if hits := await others(query):
        return hits
    words = sorted(dict.fromkeys(re.findall(r"\w{3,}", query.lower())), key=len, reverse=True)[:8]
    hits = [hit for found in sorted([await others(word) for word in words], key=len) for hit in found]
    by_rarest_word = {hit.session.id: hit for hit in reversed(hits)}
    return [by_rarest_word[session_id] for session_id, _ in Counter(hit.session.id for hit in hits).most_common()]


def _about(session: Session) -> Json:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated_at))
    return {"session_id": session.id, "title": session.title, "when": when, "message_count": session.message_count}


async def _around(store: Store, session: Session, middle: int, window: int, characters: int) -> list[Json]:
    rows = await store.database.fetch(
        "SELECT position, role, text FROM messages"
        " WHERE session_id = ? AND undone = 0 AND position BETWEEN ? AND ? AND text != '' ORDER BY position",
        (session.id, middle - window, middle + window),
    )
    return [{"id": position, "role": role, "content": clipped(text, characters)} for position, role, text in rows]
