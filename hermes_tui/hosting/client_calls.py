"""The host's side of one connection.

Each line is a tuple in the handle's codec. A client sends `(number, method, arguments, keyword pairs)`: first
`sessions` or `open`, then any method of `SessionHandle`. The host answers `(number, "value" or "error", ...)`. After
`attach` or `watch` it goes on with `(number, "event", event)` until `(number, "end", None)`, or the client's
`unsubscribe`.
"""

import asyncio
import contextlib
import logging
from typing import Any

from agent.common.tasks import Tasks
from agent.errors import UserError
from agent.handle.base import Events, SessionHandle
from agent.handle.codec import CodecError, decode, encode
from agent.handle.local import GuestHandle
from agent.runtime import Runtime

_METHODS = {name for name in vars(SessionHandle) if not name.startswith("_")}
logger = logging.getLogger(__name__)


class ClientCalls:
    def __init__(self, runtime: Runtime, writer: asyncio.StreamWriter, host_tasks: Tasks) -> None:
        """Calls run in `host_tasks`, so that a `/compact` outlives the client that asked for it."""
        self._runtime = runtime
        self._writer = writer
        self._host_tasks = host_tasks
        self._handle: GuestHandle | None = None
        self._streams: dict[int, Events] = {}

    async def serve(self, reader: asyncio.StreamReader) -> None:
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                number, method, arguments, keywords = decode(line)
                if method != "unsubscribe":
                    self._host_tasks.spawn(self._answer(number, method, arguments, dict(keywords)))
                elif stream := self._streams.pop(number, None):
                    stream.close()
        except (CodecError, ValueError, TypeError) as error:
            self._write(encode((0, "error", str(error))))  # a client of another version learns ours from this line
        except ConnectionError:
            logger.info("An attached client has gone")
        finally:
            for stream in self._streams.values():
                stream.close()
            self._writer.close()
            if self._handle:
                await self._handle.close()

    async def _answer(self, number: int, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        stream = None
        try:
            value = await self._call(method, arguments, keywords)
            if method in ("attach", "watch"):
                value, stream = value
                self._streams[number] = stream
            # A long history takes a while to encode. The pause also lets the call's own events go out first.
            line = await asyncio.to_thread(encode, (number, "value", value))
        except UserError as error:
            line = encode((number, "error", str(error)))
        except Exception as error:
            logger.exception("An attached client's %s failed", method)
            line = encode((number, "error", f"The session's process failed: {error!r}. The details are in the log."))
        self._write(line)
        if stream:
            await self._relay(number, stream)

    async def _call(self, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        live = {each.id: each for each in self._runtime.conversations if not each.closed}
        if method == "sessions":
            return tuple(conversation.status for conversation in live.values())
        if method == "open" and arguments[0] in live:
            self._handle = GuestHandle(live[arguments[0]])
            return None
        if not self._handle or self._handle.conversation.closed:
            raise UserError("That session has ended.")
        if method not in _METHODS:
            raise UserError(f"The session's process has no {method}. Use the same version of hermes-tui on both sides.")
        return await getattr(self._handle, method)(*arguments, **keywords)

    async def _relay(self, number: int, stream: Events) -> None:
        """A client that stalls holds up only this task. Its events wait in the subscription, where deltas merge."""
        with contextlib.closing(stream), contextlib.suppress(ConnectionError):
            await self._writer.drain()
            async for event in stream:
                self._write(encode((number, "event", event)))
                await self._writer.drain()
            self._write(encode((number, "end", None)))

    def _write(self, line: str) -> None:
        if not self._writer.is_closing():
            self._writer.write(f"{line}\n".encode())
