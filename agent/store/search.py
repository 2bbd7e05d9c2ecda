"""Full-text search over every stored message."""

import re
from dataclasses import dataclass

from agent.common.text import one_line, well_formed
from agent.store.database import Database
from agent.store.rows import spaced
from agent.store.sessions import SESSION_COLUMNS, Session

MAX_WORDS = 32
_PAGE = 2000


@dataclass(frozen=True)
class Hit:
    session: Session
    position: int  # of the session's newest matching message; 0 for a match in the title
    snippet: str


def match_expression(query: str) -> str:
    """All of the words, the last one as a prefix. Each is quoted, so none is read as FTS5 syntax."""
    phrases = [" ".join(re.findall(r"[^\W_]+", spaced(word))) for word in query.split()[:MAX_WORDS]]
    expression = " ".join(f'"{phrase}"' for phrase in phrases if phrase)
    return f"{expression}*" if expression else ""


class MessageSearch:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def sessions(self, query: str, *, scope: str | None = None, limit: int = 50) -> list[Hit]:
        """Sessions whose title or messages match, newest first. With `scope`, only that scope's."""
        if not (query := well_formed(query).replace("\0", " ").strip()):
            return []
        hits = await self._in_messages(query, scope, limit)
        titled = await self._database.fetch(
            f"""SELECT {SESSION_COLUMNS} FROM sessions
            WHERE instr(lower(title), lower(:query)) AND (:scope IS NULL OR scope = :scope)
            ORDER BY +updated_at DESC LIMIT :limit""",
            {"query": query, "scope": scope, "limit": limit},
        )
        for row in titled:
            hits.setdefault(row["id"], Hit(Session(*row), 0, one_line(row["title"])))
        return sorted(hits.values(), key=lambda hit: -hit.session.updated_at)[:limit]

    async def _in_messages(self, query: str, scope: str | None, limit: int) -> dict[str, Hit]:
        # Ranking would score every match of a common word. Walking back from the newest can stop early.
        hits: dict[str, Hit] = {}
        before = 2**62
        while (expression := match_expression(query)) and len(hits) < limit:
            rows = await self._database.fetch(
                f"""WITH page AS (
                    SELECT messages.id, session_id FROM messages_fts
                    CROSS JOIN messages ON messages.id = messages_fts.rowid
                    WHERE messages_fts MATCH :expression AND messages_fts.rowid < :before AND undone = 0
                    AND (:scope IS NULL OR :scope = (SELECT scope FROM sessions WHERE id = session_id))
                    ORDER BY messages_fts.rowid DESC LIMIT {_PAGE}
                ), found AS (
                    SELECT max(id) AS newest, min(id) AS oldest, count(*) AS matches FROM page GROUP BY session_id
                    ORDER BY newest DESC LIMIT :limit
                )
                SELECT oldest, matches, position, text, search_text, {SESSION_COLUMNS} FROM found
                JOIN messages ON messages.id = newest JOIN sessions ON sessions.id = session_id""",
                {"expression": expression, "before": before, "scope": scope, "limit": limit},
            )
            for row in rows:
                text = row["text"] or row["search_text"] or ""
                hits.setdefault(row["id"], Hit(Session(*row[5:]), row["position"], _snippet(text, query)))
            if sum(row["matches"] for row in rows) < _PAGE:
                break
            before = min(row["oldest"] for row in rows)
        return hits


def _snippet(text: str, query: str) -> str:
    found = re.search(re.escape(query.split()[0]), text, re.IGNORECASE)
    start = max(0, found.start() - 30) if found else 0
    return ("…" if start else "") + one_line(text[start : start + 400].replace("\\n", " "), 160)
