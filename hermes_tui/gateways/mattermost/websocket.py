"""The server's event stream, kept open for good."""

import asyncio
import json
import logging
from collections.abc import Callable

import aiohttp

from agent.messages import Json
from hermes_tui.gateways.mattermost.client import Client
from hermes_tui.gateways.mattermost.transport import ApiError, Transport, back_off

HEARTBEAT_SECONDS = 20  # finds a connection that died without closing
log = logging.getLogger(__name__)


class EventStream:
    """Calls `on_event` for each event, and `on_gap` wherever some may be missing.

    Neither may wait: the server drops a client that reads slowly.
    """

    def __init__(self, transport: Transport, on_event: Callable[[str, Json], None], on_gap: Callable[[], None]) -> None:
        self._transport = transport
        self._on_event = on_event
        self._on_gap = on_gap
        self._socket: aiohttp.ClientWebSocketResponse | None = None
        self._connection_id = ""
        self._next_number = 0
        self._failures = 0

    async def run(self) -> None:
        while True:
            try:
                reason = await self._listen()
            except aiohttp.WSServerHandshakeError as error:
                reason = f"HTTP {error.status}; a proxy must pass WebSocket upgrades on"
                if error.status == 429:
                    self._transport.slow_down(error.headers or {})
            except (aiohttp.ClientError, OSError) as error:
                reason = str(error) or "no answer in time"
            delay = back_off(self._failures)
            self._failures += 1
            log.warning("The connection is down (%s). Trying again in %.1f s.", reason, delay)
            await asyncio.sleep(delay)

    async def watch_account(self, client: Client, me: Json, seconds: float) -> None:
        """Disabling the bot stops its events for good but leaves the socket open. Only its user record tells."""
        changed_at = me.get("update_at")
        while True:
            await asyncio.sleep(seconds)
            try:
                now = (await client.user("me", attempts=1)).get("update_at")
            except ApiError as error:
                if error.status == 401 and changed_at != "refused":
                    log.error("The server now refuses the token. Enable the bot, or restart it with a new token.")
                    changed_at = "refused"
                continue  # any other failure is the socket's to report
            if now != changed_at:
                changed_at, self._connection_id, self._failures = now, "", 0
                if self._socket is not None:
                    await self._socket.close()

    async def _listen(self) -> str:
        """Read one connection to its end, and say why it ended."""
        resume = {"connection_id": self._connection_id, "sequence_number": str(self._next_number)}
        await self._transport.wait_for_turn()
        async with self._transport.session.ws_connect(
            f"{self._transport.base}/websocket",
            params=resume if self._connection_id else None,
            heartbeat=HEARTBEAT_SECONDS,
            timeout=aiohttp.ClientWSTimeout(ws_close=2),
        ) as socket:
            self._socket = socket
            if self._connection_id:
                self._on_gap()  # a resumed connection gets no `hello`
                await socket.send_json({"seq": 1, "action": "ping"})  # so only this reply shows that it works
            heard = False
            async for message in socket:
                if message.type is not aiohttp.WSMsgType.TEXT:
                    continue
                if not self._read(message.data):
                    self._connection_id = ""
                    return "an event is missing or unreadable"
                heard, self._failures = True, 0
            if not heard:
                self._connection_id = ""  # it may be the attempt to resume that the server dislikes
            return f"closed with code {socket.close_code}"

    def _read(self, text: str) -> bool:
        try:
            frame = json.loads(text)
            if "event" not in frame:
                return True  # a reply to us, which uses up no number
            name, data, number = frame["event"], dict(frame.get("data") or {}), int(frame["seq"])
        except (ValueError, TypeError, KeyError):
            return False
        if name == "hello":
            self._connection_id = data.get("connection_id") or ""
            self._on_gap()
        elif number != self._next_number:
            return False
        self._next_number = number + 1
        self._on_event(name, data)
        return True
