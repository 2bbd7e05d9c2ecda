"""Hears each post once and in order, from the socket or, after a gap, over REST."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from agent.errors import UserError
from agent.messages import Json
from agent.rooms.keys import Kind
from hermes_tui.gateways.mattermost import ambient
from hermes_tui.gateways.mattermost.client import PAGE
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.ledger import Call, Cursor
from hermes_tui.gateways.mattermost.poster import root_for
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.routing import call_in, is_quotable, kind_of
from hermes_tui.gateways.mattermost.transport import ApiError, back_off

MAX_WAITING = 20_000  # events; beyond that they are dropped, and fetched once there is time
OVERLAP_MS = 10_000  # events can overtake each other, so a catch-up starts this far before the last one heard
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _News:
    event: str  # posted, changed or gap
    post: Post | None = None


class Intake:
    def __init__(self, bot: Context, answer: Callable[[Call], None]) -> None:
        self.caught_up = asyncio.Event()
        self._bot = bot
        self._answer = answer
        self._news: asyncio.Queue[_News] = asyncio.Queue()
        self._overflowed = False
        self._kinds: dict[str, Kind] = {}
        self._behind: set[str] | None = None  # channels whose cursor must wait for a catch-up; None for all
        self._with_session: set[str] = set()
        self._failures = 0
        self._retry: asyncio.TimerHandle | None = None

    def note_gap(self) -> None:
        self._news.put_nowait(_News("gap"))

    def note_post(self, event: str, data: Json) -> None:
        if not self._overflowed and self._news.qsize() >= MAX_WAITING:
            self._overflowed = True
            self.note_gap()
        if not self._overflowed:
            post = Post.parse(json.loads(data["post"]))
            if event == "posted":
                self._kinds[post.channel_id] = kind_of(data.get("channel_type", ""))
                self._bot.directory.note_name(post, data.get("sender_name"))
                self._news.put_nowait(_News("posted", post))
            elif post.user_id != self._bot.user_id or event == "post_deleted":
                self._news.put_nowait(_News("changed", replace(post, deleted=event == "post_deleted")))

    async def run(self) -> None:
        while True:
            batch = [await self._news.get()]
            batch += [self._news.get_nowait() for _ in range(min(self._news.qsize(), PAGE))]
            for event, run in groupby(batch, lambda news: news.event):
                posts = [news.post for news in run if news.post]
                try:
                    if event == "posted":
                        await self._hear(posts, live=True)
                    elif event == "changed":
                        await ambient.revise(self._bot, posts)
                    else:
                        await self._catch_up()
                except Exception as error:
                    if not isinstance(error, UserError):  # one odd answer from the server must not end the bot
                        log.exception("Cannot take in posts")
                    self._behind = None
                    self._try_again(str(error))

    def _try_again(self, problem: str) -> None:
        log.warning("Some posts are still to be caught up: %s", problem)
        if self._retry:
            self._retry.cancel()  # or each reconnection would add its own chain of retries
        self._retry = asyncio.get_running_loop().call_later(back_off(self._failures), self.note_gap)
        self._failures += 1

    async def _catch_up(self) -> None:
        bot, problem = self._bot, ""
        self._behind, self._overflowed = None, False
        bot.directory.forget_people()
        listed = await bot.client.channels()
        self._kinds |= {channel["id"]: kind_of(channel["type"]) for channel in listed}
        last_posts = {c["id"]: c.get("last_post_at") or 0 for c in listed if self._is_allowed(c["id"])}
        cursors = await bot.ledger.cursors(list(last_posts))
        self._behind = set(last_posts)
        await self._open_sessions(self._behind & bot.settings.rooms.ambient_channels)
        for channel, last_post_at in last_posts.items():
            try:
                await self._catch_up_in(channel, cursors[channel], last_post_at)
                self._behind.remove(channel)
            except ApiError as error:
                if error.status not in (403, 404):  # those mean that the bot has just been removed from it
                    problem = f"{error}, in channel {channel}."
        self.caught_up.set()
        if problem:
            self._try_again(problem)
        else:
            self._failures = 0

    async def _catch_up_in(self, channel: str, cursor: Cursor, last_post_at: int) -> None:
        bot = self._bot
        start = max(cursor.reached - OVERLAP_MS, bot.ledger.first_start)
        await ambient.revise_since(bot, channel, start)
        if last_post_at <= max(cursor.checked, start):
            return
        listens = channel in bot.settings.rooms.ambient_channels
        start = max(start, int(1000 * (bot.archive.oldest_kept if listens else bot.settings.oldest_answered)))
        found = False
        if anchor := await bot.ledger.last_heard_by(channel, start):
            async for page in bot.client.pages_after(channel, anchor):
                found = True
                await self._hear([post for post in page if post.create_at > start], live=False)
        if not found:  # an anchor that the server has purged gives an empty answer, not an error
            posts = await bot.client.posts_back_to(channel, start)
            for first in range(0, len(posts), PAGE):
                await self._hear(posts[first : first + PAGE], live=False)
        if time.time() * 1000 - last_post_at > OVERLAP_MS:  # until then, a post of that time may still be being saved
            await bot.ledger.mark_checked(channel, last_post_at)

    async def _hear(self, posts: Sequence[Post], *, live: bool) -> None:
        bot, calls, overheard = self._bot, [], []
        posts = await bot.ledger.unheard([post for post in posts if self._is_allowed(post.channel_id)])
        for post in posts:
            if post.user_id == bot.user_id and post.webhook is None:
                continue
            in_time = live or post.create_at / 1000 > bot.settings.oldest_answered
            if in_time and (call := await call_in(bot, post, self._kinds[post.channel_id])):
                calls.append(call)
                # Here and not later, since a follow-up may be next in this very batch.
                if not call.command and (root := root_for(bot, call.key)):
                    await bot.ledger.follow(post.channel_id, root)
            elif post.channel_id in bot.settings.rooms.ambient_channels and is_quotable(bot, post):
                overheard.append(post)
        if overheard:
            await ambient.store(bot, overheard)
            await self._open_sessions({post.channel_id for post in overheard})
        if posts:
            behind = self._behind if live else ()
            gapless = [] if behind is None else [post for post in posts if post.channel_id not in behind]
            await bot.ledger.record(posts, calls, gapless)
        for call in calls:
            self._answer(call)

    async def _open_sessions(self, channels: set[str]) -> None:
        for channel in channels - self._with_session:
            await ambient.open_session(self._bot, self._kinds[channel], channel)
            self._with_session.add(channel)

    def _is_allowed(self, channel: str) -> bool:
        return self._bot.settings.allows_channel(channel, direct=self._kinds[channel] == "dm")
