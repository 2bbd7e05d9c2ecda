"""Answers pass through the outbox, so that neither an outage nor a restart loses or doubles one."""

import asyncio
import logging

from agent.errors import UserError
from agent.rooms.keys import SessionKey, parse_key
from agent.rooms.outbox import Letter, Outbox
from hermes_tui.gateways.mattermost.attachments import attach
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.poster import Poster
from hermes_tui.gateways.mattermost.transport import ApiError

POLL_SECONDS = 1  # another process has no way to tell us of a letter
log = logging.getLogger(__name__)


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
