"""What a session has done since its last review. It is stored, so that it adds up across processes."""

from agent.store.database import Database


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
