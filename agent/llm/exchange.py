"""One attempt: send a body, and read what comes back into a draft."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from agent.common import safe_json
from agent.llm.chat_reader import read_chat
from agent.llm.failure import BrokenConnection, Failure
from agent.llm.frames import DONE, Frames
from agent.llm.pacing import paced
from agent.llm.partial_reply import PartialReply
from agent.messages import Json

if TYPE_CHECKING:
    from agent.llm.connection import Connection

SILENCE_SECONDS = 600  # between payloads; keep-alive comments do not count
USAGE_SECONDS = 5  # from the finish reason to the usage
CLOSE_SECONDS = 0.2  # from the last payload to the body's end, which lets the connection be used again


async def exchange(connection: "Connection", path: str, body: bytes, draft: PartialReply, *, local: bool) -> None:
    """A local server may take any time to its first token."""
    read: Callable[[Json, PartialReply], None] = read_chat
    if path == "responses":
        from agent.llm.responses_reader import ResponsesReader

        read = ResponsesReader()
    frames, now, done = Frames(), asyncio.get_running_loop().time, False

    def take(payloads: list[Any]) -> None:
        nonlocal done
        for payload in payloads:
            if done := done or payload is DONE:
                draft.seems_whole = True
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
        async with asyncio.timeout(None if local else SILENCE_SECONDS) as timer, connection.open(path, body) as answer:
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
