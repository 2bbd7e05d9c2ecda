"""What one conversation knows of the chat that it belongs to."""

import re

from agent.extension import Host
from agent.messages import UserMessage
from agent.rooms.archive import Archive
from agent.rooms.keys import SessionKey
from agent.rooms.outbox import Letter, Outbox
from agent.rooms.quoting import newest_that_fit, quotation
from agent.rooms.search import channel_search_tool, posted_at, with_posts
from agent.rooms.settings import read_room_settings
from agent.tools.base import Tool
from agent.tools.session_search import session_search_tool

_HABITS = """\
## This chat
You are answering in a Mattermost {place}, not in a terminal.
- To ask something, end your turn with the question.
- To attach a file or an image from the working folder, put `MEDIA:path` on a line of its own in your answer."""
_SHARED = "channel that several people read; each message begins with its sender's [username]"
_QUOTED_THROUGH = re.compile(r'^<channel_posts through="(\d{1,18})">$', re.MULTILINE)
_FEWEST_TOKENS_A_POST = 3


class Room:
    def __init__(self, conversation: Host, key: SessionKey) -> None:
        self._conversation = conversation
        self._key = key
        self._settings = read_room_settings(conversation.settings)
        self._archive = Archive(conversation.runtime.store.database, self._settings.retention_days)

    @property
    def token_budget(self) -> int:
        """For one quotation."""
        return min(self._settings.ambient_tokens, self._conversation.model.context_window // 4)

    def prompt(self) -> str:
        habits = _HABITS.format(place="direct message" if self._key.kind == "dm" else _SHARED)
        return f"{habits}\n\n{self._settings.channel_prompts.get(self._key.channel, '')}".strip()

    async def tools(self) -> list[Tool]:
        """In a channel that is listened to. Its `session_search` takes the place of the usual one."""
        conversation, channel = self._conversation, self._key.channel
        if channel not in self._settings.ambient_channels and not await self._archive.posts(channel, limit=1):
            return []
        sessions = session_search_tool(conversation.runtime.store, conversation.id, conversation.options.scope)
        return [with_posts(sessions, self._archive, channel), channel_search_tool(self._archive, channel)]

    async def overheard(self, beside: str = "") -> str:
        """The recent ambient posts that the model has not seen, in its history or in the context `beside`."""
        # The history itself tells how far it has been brought, which stays true through undo and compaction.
        contexts = [
            message.context for message in self._conversation.history.for_model if isinstance(message, UserMessage)
        ]
        seen = max((int(mark) for text in [*contexts, beside] for mark in _QUOTED_THROUGH.findall(text)), default=0)
        budget = self.token_budget
        posts, through = await self._archive.newer_than(self._key.channel, seen, budget // _FEWEST_TOKENS_A_POST + 1)
        fitting = newest_that_fit((post.content for post in posts), budget)
        if not (quoted := [post for post in fitting if f"\n{post}\n" not in beside]):
            return ""
        span = f"{posted_at(posts[len(fitting) - 1], 'minutes')} to {posted_at(posts[0], 'minutes')}"
        older = " channel_search finds older ones." if len(fitting) < len(posts) else ""
        about = f"Posts made or edited in this channel, {span}.{older}"
        return quotation("channel_posts", about, quoted, f' through="{through}"')

    async def post(self, text: str) -> None:
        await Outbox(self._conversation.runtime.store.database).add(Letter.to(self._key.id, text))
