"""What the bot has heard and still owes, kept on disk so that each post is handled once across restarts."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from agent.rooms.keys import SessionKey
from agent.store.database import Database
from hermes_tui.gateways.mattermost.posts import Post

REMEMBERED_MS = 86_400_000  # how far behind a channel's cursor a post is still known to have been heard


@dataclass(frozen=True)
class Call:
    """A post that is owed an answer."""

    post: Post
    key: SessionKey
    sender: str
    command: tuple[str, str] | None = None


class Cursor(NamedTuple):
    reached: int
    checked: int


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._followed: dict[str, set[str]] = {}
        self.first_start = 0

    async def load(self, newest_post_at: int) -> None:
        """At the very first start, everything up to `newest_post_at` is history and is left alone."""
        await self._database.execute("INSERT OR IGNORE INTO room_cursors VALUES ('', ?1, ?1)", (newest_post_at,))
        self.first_start = (await self.cursors([]))[""].reached
        for root_id, channel in await self._database.fetch("SELECT root_id, channel FROM room_threads"):
            self._followed.setdefault(channel, set()).add(root_id)

    async def cursors(self, channels: Sequence[str]) -> dict[str, Cursor]:
        """A channel without one was joined after the last catch-up, so it starts there."""
        async with self._database.transaction() as transaction:
            await transaction.executemany(
                "INSERT OR IGNORE INTO room_cursors SELECT ?, max(checked), 0 FROM room_cursors",
                [(channel,) for channel in channels],
            )
        return {row[0]: Cursor(*row[1:]) for row in await self._database.fetch("SELECT * FROM room_cursors")}

    async def mark_checked(self, channel: str, last_post_at: int) -> None:
        await self._database.execute(
            "UPDATE room_cursors SET checked = ?1, reached = max(reached, ?1) WHERE channel = ?2",
            (last_post_at, channel),
        )

    async def last_heard_by(self, channel: str, time: int) -> str | None:
        rows = await self._database.fetch(
            "SELECT post_id FROM room_heard WHERE channel = ? AND create_at <= ? ORDER BY create_at DESC LIMIT 1",
            (channel, time),
        )
        return rows[0][0] if rows else None

    async def unheard(self, posts: Sequence[Post]) -> list[Post]:
        by_id = {post.id: post for post in posts}
        sql = f"SELECT post_id FROM room_heard WHERE post_id IN ({','.join('?' * len(by_id))})"
        heard = {row[0] for row in await self._database.fetch(sql, list(by_id))}
        return [post for post in by_id.values() if post.id not in heard]

    async def record(self, posts: Sequence[Post], calls: Sequence[Call], gapless: Sequence[Post]) -> None:
        """Cursors move on to the `gapless` posts. Commands are not kept: a side question must leave no trace."""
        async with self._database.transaction() as transaction:
            await transaction.executemany(
                "INSERT OR IGNORE INTO room_heard VALUES (?, ?, ?)", [(p.id, p.channel_id, p.create_at) for p in posts]
            )
            await transaction.executemany(
                "INSERT OR IGNORE INTO room_calls (post_id, call) VALUES (?, ?)",
                [(call.post.id, json.dumps(asdict(call))) for call in calls if not call.command],
            )
            await transaction.executemany(
                "INSERT INTO room_cursors VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET reached = max(reached, ?2)",
                list({post.channel_id: post.create_at for post in gapless}.items()),
            )

    async def prune(self) -> None:
        await self._database.execute(
            "DELETE FROM room_heard"
            " WHERE create_at < (SELECT reached - ? FROM room_cursors WHERE channel = room_heard.channel)",
            (REMEMBERED_MS,),
        )

    async def owed(self) -> list[tuple[Call, bool]]:
        """Each unanswered call, and whether work on it had begun."""
        rows = await self._database.fetch("SELECT call, started FROM room_calls ORDER BY rowid")
        calls = [(json.loads(call), bool(started)) for call, started in rows]
        return [(Call(Post(**c["post"]), SessionKey(*c["key"]), c["sender"]), started) for c, started in calls]

    async def mark_started(self, post_id: str) -> None:
        await self._database.execute("UPDATE room_calls SET started = 1 WHERE post_id = ?", (post_id,))

    async def settle(self, post_id: str) -> None:
        await self._database.execute("DELETE FROM room_calls WHERE post_id = ?", (post_id,))

    def followed_in(self, channel: str) -> set[str]:
        return self._followed.get(channel, set())

    async def follow(self, channel: str, root_id: str) -> None:
        if root_id not in self.followed_in(channel):
            await self._database.execute("INSERT OR IGNORE INTO room_threads VALUES (?, ?)", (root_id, channel))
            self._followed.setdefault(channel, set()).add(root_id)

    async def leave(self, channel: str, root_id: str) -> None:
        self.followed_in(channel).discard(root_id)
        await self._database.execute("DELETE FROM room_threads WHERE root_id = ?", (root_id,))
