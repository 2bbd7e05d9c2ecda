"""What was queued or half typed when a session was closed. It returns to the prompt when the session is opened."""

from collections.abc import Iterable

from agent.common.text import well_formed
from agent.store.database import Database


async def keep(database: Database, session_id: str, texts: Iterable[str]) -> None:
    """Does nothing if the session is not stored."""
    for text in filter(str.strip, texts):
        await database.execute(
            "INSERT INTO unsent SELECT NULL, id, ? FROM sessions WHERE id = ?", (well_formed(text), session_id)
        )


async def take(database: Database, session_id: str) -> list[str]:
    """In the order in which they were kept. Each is given only once."""
    if not await database.fetch("SELECT 1 FROM unsent WHERE session_id = ?", (session_id,)):
        return []  # the usual case, which need not wait for other writers
    rows = await database.execute("DELETE FROM unsent WHERE session_id = ? RETURNING id, text", (session_id,))
    return [text for _, text in sorted(map(tuple, rows))]
