"""An ambient channel's stored posts, as part of that channel's own session."""

from agent.messages import UserMessage
from agent.rooms.archive import Archive
from agent.rooms.keys import parse_key
from agent.rooms.settings import read_room_settings
from agent.settings import Settings
from agent.store.database import Database


async def overheard_in(session_id: str, database: Database, settings: Settings) -> list[UserMessage]:
    """Empty for any other session."""
    if not (key := parse_key(session_id)) or key.tail:
        return []
    posts = await Archive(database, read_room_settings(settings).retention_days).posts(key.channel)
    return [UserMessage(post.content, sender_id=post.sender_id, sender_name=post.sender_name) for post in posts]
