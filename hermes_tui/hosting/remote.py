"""The handle on a session in another process, and the search for such sessions. `client_calls` has the protocol."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from agent.configuration.home import Home
from agent.errors import UserError
from agent.events import Status
from agent.handle.base import SessionHandle
from agent.handle.codec import CodecError, decode, encode
from agent.session.broadcast import Subscription
from hermes_tui.hosting.sockets import MAX_LINE_BYTES, socket_folder

ANSWER_SECONDS = 2  # for a process to list its sessions
_GONE = "The process that held this session has ended."
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LiveSession:
    status: Status
    socket: Path

    async def connect(self) -> SessionHandle:
        connection = await _Connection.open(self.socket)
        try:
            await connection.call("open", self.status.session_id)
        except BaseException:
            await connection.disconnect()
            raise
        return cast(SessionHandle, RemoteHandle(connection))


async def live_sessions(home: Home) -> tuple[list[LiveSession], list[str]]:
    """The sessions of every process with this home, and a sentence about each process that could not tell."""
    found: list[LiveSession] = []
    problems: list[str] = []

    async def ask(path: Path) -> None:
        process = f"hermes-tui process {path.name.partition('-')[0]}"
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                connection = await _Connection.open(path)
                try:
                    found.extend(LiveSession(status, path) for status in await connection.call("sessions"))
                finally:
                    await connection.disconnect()
        except TimeoutError:
            problems.append(f"{process} does not answer. If it is suspended, `fg` brings it back.")
        except CodecError as error:
            problems.append(f"{process}: {error}")
        except UserError:
            logger.info("%s has ended", process)

    paths = await asyncio.to_thread(lambda: list(socket_folder(home).glob("*.sock")))
    await asyncio.gather(*map(ask, paths))
    return sorted(found, key=lambda live: live.status.session_id, reverse=True), problems


class RemoteHandle:
    """Each method of `SessionHandle` is a call of the same name in the other process."""

    def __init__(self, connection: "_Connection") -> None:
        self._connection = connection

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._connection.call, method)

    async def close(self) -> str:
        await self._connection.disconnect()
        return ""


class _RemoteEvents(Subscription):
    def __init__(self, unsubscribe: Callable[[], None]) -> None:
        super().__init__(set())
        self._unsubscribe = unsubscribe

    def close(self) -> None:
        self._unsubscribe()
        super().close()


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._streams: dict[int, _RemoteEvents] = {}
        self._reading = asyncio.create_task(self._read(reader))

    @classmethod
    async def open(cls, path: Path) -> "_Connection":
        try:
            return cls(*await asyncio.open_unix_connection(path, limit=MAX_LINE_BYTES))
        except OSError as error:
            raise UserError(_GONE) from error

    async def call(self, method: str, *arguments: object, **keywords: object) -> Any:
        if self._reading.done():
            raise UserError(_GONE)
        number = next(self._numbers)
        answer = self._answers[number] = asyncio.get_running_loop().create_future()
        stream = None
        if method in ("attach", "watch"):
            stream = self._streams[number] = _RemoteEvents(partial(self._unsubscribe, number))
        self._send(number, method, arguments, tuple(keywords.items()))
        try:
            return (await answer, stream) if stream else await answer
        except BaseException:
            self._unsubscribe(number)
            raise
        finally:
            del self._answers[number]

    async def disconnect(self) -> None:
        self._reading.cancel()
        self._writer.close()
        await asyncio.wait([self._reading])

    def _send(self, *message: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(f"{encode(message)}\n".encode())

    def _unsubscribe(self, number: int) -> None:
        if self._streams.pop(number, None):
            self._send(number, "unsubscribe", (), ())

    async def _read(self, reader: asyncio.StreamReader) -> None:
        failure = UserError(_GONE)
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._receive(*(await asyncio.to_thread(decode, line) if len(line) > 100_000 else decode(line)))
        except CodecError as error:
            failure = error
        except ConnectionError:
            logger.info("A session's process has gone")
        finally:
            self._writer.close()
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_exception(failure)
            for stream in list(self._streams.values()):
                stream.close()

    def _receive(self, number: int, kind: str, value: Any) -> None:
        if not number:
            raise CodecError(value)
        if kind in ("event", "end"):
            if stream := self._streams.get(number):
                stream.put(value) if kind == "event" else stream.close()
        elif (answer := self._answers.get(number)) and not answer.done():
            if kind == "value":
                answer.set_result(value)
            else:
                answer.set_exception(UserError(value))
