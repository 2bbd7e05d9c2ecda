"""Keeps the stored posts of ambient channels the same as those on the server."""

import time
from collections.abc import Sequence

from agent.configuration.home import project_root
from agent.rooms.archive import Overheard
from agent.rooms.keys import Kind, SessionKey, scope_of
from agent.rooms.quoting import spoken
from agent.store.sessions import Session, SessionBusy
from hermes_tui.gateways.mattermost.client import PAGE
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.routing import is_quotable

SINCE_CUT = 1000  # the server cuts its answer to `since` here, and leaves holes


async def store(bot: Context, posts: Sequence[Post]) -> None:
    rows = []
    for post in posts:
        name = await bot.directory.speaker(post)
        place = (post.id, post.channel_id, post.root_id, post.create_at / 1000)
        rows.append(Overheard(*place, post.sender_id, name, spoken(name, post.gist)))
    await bot.archive.add(rows)


async def open_session(bot: Context, kind: Kind, channel: str) -> None:
    """Store the channel's own session, empty, so that `sessions list` shows the id that wakes it."""
    sessions, session_id, now = bot.runtime.store.sessions, SessionKey(kind, channel).id, time.time()
    folders = (str(bot.options.cwd), str(project_root(bot.options.cwd)))
    about = (f"Ambient channel {channel}", bot.options.source, scope_of(session_id))
    try:
        with await sessions.lock(session_id):
            if not await sessions.get(session_id):
                model = bot.runtime.endpoint_named("").model
                await sessions.create(Session(session_id, *about, *folders, model, None, now, now))
    except SessionBusy:
        return  # a run has it, and stores it


async def revise(bot: Context, posts: Sequence[Post]) -> None:
    """Apply these posts' present state to those of them that are stored."""
    for start in range(0, len(posts), PAGE):
        by_id = {post.id: post for post in posts[start : start + PAGE]}
        if deleted := [post.id for post in by_id.values() if post.deleted]:
            await bot.archive.forget(deleted, with_replies=True)
        for stored in await bot.archive.get(list(by_id)):
            post = by_id[stored.post_id]
            if not is_quotable(bot, post):
                await bot.archive.forget([post.id])
            elif (content := spoken(stored.sender_name, post.gist)) != stored.content:
                await bot.archive.replace(stored._replace(content=content))


async def revise_since(bot: Context, channel: str, since: int) -> None:
    """Follow the edits and deletions that no event told of."""
    if not await bot.archive.posts(channel, limit=1):
        return
    changed = await bot.client.posts(channel, since=max(since, 1))
    if len(changed) >= SINCE_CUT:
        stored = await bot.archive.posts(channel)
        changed = await bot.client.posts_back_to(channel, round(stored[0].created_at * 1000) - 1)
        present = {post.id for post in changed}
        await bot.archive.forget([post.post_id for post in stored if post.post_id not in present])
    await revise(bot, changed)
