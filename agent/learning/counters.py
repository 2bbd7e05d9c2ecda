"""What a session has done since its last review. It is stored, so that it adds up across processes."""

from typing import NamedTuple

from agent.store.database import Database


class Progress(NamedTuple):
    seen: int  # how many of the session's messages a finished review has looked at
    last_id: int | None  # of its last stored message


async def add_to_counters(database: Database, session_id: str, turns: int, rounds: int) -> tuple[int, int]:
    """The session's user turns and tool rounds so far; none for a session that is not stored."""
    rows = await database.execute(
        """INSERT INTO review_counters SELECT id, ?, ? FROM sessions WHERE id = ?
        ON CONFLICT DO UPDATE SET turns = turns + excluded.turns, rounds = rounds + excluded.rounds
        RETURNING turns, rounds""",
        (turns, rounds, session_id),
    )
    return (rows[0]["turns"], rows[0]["rounds"]) if rows else (0, 0)


async def reset_counters(database: Database, session_id: str) -> None:
    await database.execute("DELETE FROM review_counters WHERE session_id = ?", (session_id,))


async def progress_of(database: Database, session_id: str) -> Progress:
    [row] = await database.fetch(
        """SELECT count(*) FILTER (WHERE id <= message_id), max(id)
        FROM messages LEFT JOIN review_marks USING (session_id) WHERE session_id = ? AND undone = 0""",
        (session_id,),
    )
    return Progress(*row)


async def mark_reviewed(database: Database, progress: Progress) -> None:
    await database.execute(
        "INSERT OR REPLACE INTO review_marks SELECT session_id, id FROM messages WHERE id = ?", (progress.last_id,)
    )
