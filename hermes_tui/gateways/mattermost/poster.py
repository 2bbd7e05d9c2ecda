"""The one place where anything is sent to a chat, so that all of it lands under one root and pings nobody."""

import asyncio
import logging
import os
from collections.abc import Sequence
from typing import Literal

from agent.errors import UserError
from agent.rooms.archive import Letter, Outbox
from agent.rooms.keys import SessionKey, parse_key
from hermes_tui.gateways.mattermost.attachments import attach
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.posts import KIND_PROP, Post
from hermes_tui.gateways.mattermost.splitting import as_posts
from hermes_tui.gateways.mattermost.transport import ApiError

PostKind = Literal["answer", "command", "approval", "progress", "note"]
FILES_A_POST = 5
ROOT_IS_GONE = "_The thread that this answers is gone._"
_BAD_ROOT = ("api.post.create_post.root_id.app_error", "api.post.create_post.channel_root_id.app_error")
POLL_SECONDS = 1  # another process has no way to tell us of a letter
log = logging.getLogger(__name__)


def root_for(bot: Context, key: SessionKey) -> str:
    return key.tail if bot.settings.threaded else ""


class Poster:
    def __init__(self, bot: Context, key: SessionKey) -> None:
        self.channel = key.channel
        self.root = root_for(bot, key)
        self._bot = bot
        self._root_is_gone = False

    async def answer(self, text: str, file_ids: Sequence[str], key: str, *, maybe_sent: bool) -> None:
        """Raises `ApiError`. Only an answer outlives its thread: it then goes to the channel, with a note."""
        try:
            await self._send(text, "answer", self.root, key, file_ids, maybe_sent)
        except ApiError as error:
            if error.error_id not in _BAD_ROOT:
                raise
            await self._send(f"{ROOT_IS_GONE}\n\n{text}", "answer", "", f"{key}-top", file_ids, maybe_sent)

    async def say(self, text: str, kind: PostKind) -> Post | None:
        """The last post made, or None when the text could not be posted. Progress and notes notify nobody."""
        if self._root_is_gone:
            return None
        try:
            return await self._send(text, kind, self.root, os.urandom(12).hex())
        except ApiError as error:
            self._root_is_gone = error.error_id in _BAD_ROOT
            log.warning("Cannot post in channel %s: %s.", self.channel, error)
            return None

    async def edit(self, post: Post, text: str) -> None:
        """Raises `ApiError`. What does not fit one post is left out."""
        await self._bot.client.patch_post(post.id, (await self._parts(text))[0])

    async def typing(self) -> None:
        try:
            await self._bot.client.typing(self._bot.user_id, self.channel, self.root)
        except ApiError as error:
            log.debug("Cannot show typing: %s.", error)

    async def _parts(self, text: str) -> list[str]:
        return await asyncio.to_thread(as_posts, text, self._bot.post_limit)

    async def _send(
        self, text: str, kind: PostKind, root: str, key: str, file_ids: Sequence[str] = (), maybe_sent: bool = False
    ) -> Post | None:
        # The server fetches links for previews, so a misled model could leak data through one.
        props = {KIND_PROP: kind} | ({} if self._bot.settings.link_previews else {"unsafe_links": "true"})
        parts: list[tuple[str, Sequence[str]]] = [(part, ()) for part in await self._parts(text)]
        for start in range(0, len(file_ids), FILES_A_POST):
            message = parts.pop()[0] if parts and not start else ""
            parts.append((message, file_ids[start : start + FILES_A_POST]))
        sent = None
        for number, (message, files) in enumerate(parts):
            post = {"channel_id": self.channel, "message": message, "props": props}
            optional = {"root_id": root, "file_ids": list(files)}
            sent = await self._bot.client.create_post(
                post | {name: value for name, value in optional.items() if value},
                f"{self._bot.user_id}:{key}-{number}",
                quiet=kind in ("progress", "note"),
                maybe_sent=maybe_sent,
            )
        return sent


class Deliveries:
    def __init__(self, bot: Context) -> None:
        self._bot = bot
        self._outbox = Outbox(bot.runtime.store.database)
        self._in_hand: set[str] = set()

    async def send(self, key: SessionKey, text: str, settling: list[str]) -> None:
        """`settling` are the posts that this answers."""
        letter = Letter.to(key.id, text)
        self._in_hand.add(letter.key)
        try:
            await self._outbox.add(letter)
            for post_id in settling:
                await self._bot.ledger.settle(post_id)
            await self._deliver(letter, maybe_sent=False)
        finally:
            self._in_hand.remove(letter.key)

    async def run(self) -> None:
        """Post what was left over, and what runs in other processes have answered."""
        while True:
            try:
                in_hand = set(self._in_hand)
                for letter in await self._outbox.waiting():
                    if letter.key not in in_hand | self._in_hand:
                        await self._deliver(letter, maybe_sent=True)
            except UserError as error:
                log.error("%s", error)
            await asyncio.sleep(POLL_SECONDS)

    async def _deliver(self, letter: Letter, *, maybe_sent: bool) -> None:
        key = parse_key(letter.session_id)
        try:
            if key and self._bot.settings.allows_channel(key.channel, direct=key.kind == "dm"):
                text, file_ids = await attach(self._bot, key.channel, letter.text)
                await Poster(self._bot, key).answer(text, file_ids, letter.key, maybe_sent=maybe_sent)
            else:
                log.warning("Not posting the answer in %s: MATTERMOST_ALLOWED_CHANNELS lacks it.", letter.session_id)
        except ApiError as error:
            if error.passing or error.status == 401:
                log.debug("The answer in %s waits: %s.", letter.session_id, error)
                return
            log.error("The answer in %s cannot be posted: %s. `sessions export` shows it.", letter.session_id, error)
        await self._outbox.remove(letter)
