"""An ambient channel's stored posts, as part of that channel's own session."""

import math

from agent.common.text import one_line
from agent.messages import UserMessage
from agent.rooms.archive import Archive
from agent.rooms.keys import PREFIX, parse_key
from agent.rooms.settings import read_room_settings
from agent.settings import Settings
from agent.store import Store
from agent.store.database import Database
from agent.store.search import Hit


async def overheard_in(session_id: str, database: Database, settings: Settings) -> list[UserMessage]:
    """Empty for any other session."""
    if not (key := parse_key(session_id)) or key.tail:
        return []
    posts = await Archive(database, read_room_settings(settings).retention_days).posts(key.channel)
    return [UserMessage(post.content, sender_id=post.sender_id, sender_name=post.sender_name) for post in posts]


async def channels_that_heard(query: str, store: Store, settings: Settings) -> list[Hit]:
    """The own sessions of the channels that have a stored post with all of these words."""
    archive, words = Archive(store.database, read_room_settings(settings).retention_days), query.casefold().split()
    hits = []
    for (session_id,) in await store.database.fetch("SELECT id FROM sessions WHERE id GLOB ?", (f"{PREFIX}*",)):
        if words and (key := parse_key(session_id)) and not key.tail:
            best = await archive.search(key.channel, query, 1, math.inf)
            matches = best and all(word in best[0].content.casefold() for word in words)
            if matches and (session := await store.sessions.get(session_id)):
                hits.append(Hit(session, 0, one_line(best[0].content)))
    return hits
