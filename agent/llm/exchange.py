"""One attempt at a request: send its body, cut the answer into JSON payloads, and pass them to the reader."""

import asyncio
import codecs
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from agent.common import safe_json
from agent.llm.failure import BrokenConnection, Failure
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import WireFormat

if TYPE_CHECKING:
    from agent.llm.connection import Connection

SILENCE_SECONDS = 600  # between payloads; keep-alive comments do not count
USAGE_SECONDS = 5  # from the finish reason to the usage
CLOSE_SECONDS = 0.2  # from the last payload to the body's end, which lets the connection be used again
MAX_EVENT_BYTES = 16_000_000
MAX_STREAM_BYTES = 256_000_000
DONE = "[DONE]"
TICK_SECONDS = 0.010
UNPACED_READS = 8  # the first words show at once
BACKLOG_BYTES = 16_000  # the largest batch that is waited for
_CAN_PACE = sys.platform == "linux"  # where lowering the mark is known to wake a reader that waits


async def stream_reply(
    connection: "Connection", wire: WireFormat, body: bytes, draft: PartialReply, *, local: bool
) -> None:
    """Send `body` and read the answer into `draft`. A local server may take any time to its first token."""
    read, frames = wire.reader(), Frames()
    now = asyncio.get_running_loop().time
    done = False

    def take(payloads: list[Any]) -> None:
        nonlocal done
        for payload in payloads:
            if payload is DONE:
                done = draft.seems_whole = True
                return
            for each in safe_json.mappings(payload):
                read(each, draft)

    def ended() -> bool:
        return done or bool(draft.finish_reason)

    async def follow(pieces: Any, timer: asyncio.Timeout) -> None:
        async with aclosing(pieces):
            async for piece in pieces:
                if done or not (payloads := frames.feed(piece)):
                    continue
                take(payloads)
                if ended():
                    timer.reschedule(now() + (CLOSE_SECONDS if done else USAGE_SECONDS))
                elif (draft.size or not local) and (timer.when() or 0) < now() + SILENCE_SECONDS * 0.99:
                    timer.reschedule(now() + SILENCE_SECONDS)

    try:
        async with (
            asyncio.timeout(None if local else SILENCE_SECONDS) as timer,
            connection.open(wire.path, body) as answer,
        ):
            with paced(answer.extensions["network_stream"], lambda: not ended()):
                await follow(answer.aiter_bytes(), timer)
        if not done:
            take(frames.finish())
    except TimeoutError:
        if not ended():
            raise Failure(f"the server sent nothing for {SILENCE_SECONDS:g} s", attempts=2) from None
    except BrokenConnection:
        if not ended():
            raise
    draft.flush()


class Frames:
    """Cuts a body into JSON payloads, whether it is an event stream, JSON lines or one document."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._line: list[str] = []  # the pieces of a line that has not ended
        self._data: list[str] = []  # the lines of an event whose JSON takes more than one
        self._other: list[str] = []  # lines of no event: one JSON document, or a web page
        self._event = ""
        self._held = self._received = 0
        self._found = False

    def feed(self, data: bytes) -> list[Any]:
        self._received += len(data)
        self._held += len(data)
        if self._held > MAX_EVENT_BYTES or self._received > MAX_STREAM_BYTES:
            raise Failure("the server's answer has no end", attempts=1)
        *lines, rest = self._decoder.decode(data).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        if lines and self._line:
            lines[0] = "".join((*self._line, lines[0]))
            self._line.clear()
        if rest:
            self._line.append(rest)
        return [payload for line in lines if (payload := self._read(line)) is not None]

    def finish(self) -> list[Any]:
        payloads = self.feed(b"\n\n")
        if not (text := "\n".join(self._other).strip()):
            return payloads
        if isinstance(document := safe_json.parsed(text), dict | list):
            return [*payloads, document]
        if not self._found and not text.startswith("{"):
            advice = "Check the address, which usually ends in /v1."
            raise Failure(f"the answer is not a model's reply: {Failure.from_body(text)}", advice=advice, attempts=1)
        return payloads

    def _read(self, line: str) -> Any:
        if line.startswith("data:"):
            if (line := line[5:].strip()) == DONE:
                return DONE
            if (payload := self._parse(line)) is None:
                self._data.append(line)
            return payload
        if not line:
            text, self._data = "\n".join(self._data), []
            payload, self._event = self._parse(text) if text else None, ""
            return payload
        if line.startswith("event:"):
            self._event = line[6:].strip()
        elif line.startswith("error:"):  # older llama-server builds
            return {"error": safe_json.parsed(line[6:]) or line[6:]}
        elif line[0] == "{" and not self._other and (payload := self._parse(line)) is not None:
            return payload
        elif not line.startswith((":", "id:", "retry:")):
            self._other.append(line)
        return None

    def _parse(self, text: str) -> Any:
        payload = safe_json.parsed(text)
        if self._event == "error" and not safe_json.at(payload, "error"):
            payload = {"error": payload or text}
        if not isinstance(payload, dict | list):
            return None
        self._held, self._found = 0, True
        return payload


@contextmanager
def paced(stream: Any, flowing: Callable[[], bool]) -> Iterator[None]:
    """Read a fast stream in batches, since waking for a chunk costs about four times what parsing it does.

    The kernel is asked to wake us only once most of a tick's usual bytes have come, and a timer ends the wait if they
    do not. So a burst, such as the end of a reply, is read at once, and so is whatever TLS has already taken in.
    `stream` is a response's `network_stream`.
    """
    loop, connection = asyncio.get_running_loop(), stream.get_extra_info("socket")
    reads, received, smallest, began = 0, 0, BACKLOG_BYTES, 0.0

    def wake_at(size: int) -> None:
        with suppress(OSError):  # it has closed, which the read reports
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

    async def read(max_bytes: int, timeout: float | None = None) -> bytes:
        nonlocal reads, received, smallest, began
        timer = None
        if reads > UNPACED_READS and flowing() and _CAN_PACE:
            batch = min(0.75 * TICK_SECONDS * received / (loop.time() - began), BACKLOG_BYTES)
            if batch > smallest:
                wake_at(int(batch))
                timer = loop.call_later(TICK_SECONDS, wake_at, 1)
        try:
            data: bytes = await type(stream).read(stream, max_bytes, timeout)
        finally:
            if timer:
                timer.cancel()
                wake_at(1)
        reads, received, smallest = reads + 1, received + len(data), min(smallest, len(data))
        began = began or loop.time()
        return data

    stream.read = read
    try:
        yield
    finally:
        if vars(stream).get("read") is read:  # else the connection already serves another request
            del stream.read
