"""Serves this process's sessions on a Unix socket, also once it has detached. The protocol loads with a client."""

import asyncio
import contextlib
import logging
import os
import socket
import time
from pathlib import Path

from agent.common.programs import Watcher
from agent.common.tasks import Tasks
from agent.errors import UserError
from agent.runtime import Runtime
from hermes_tui.hosting.sockets import MAX_LINE_BYTES, is_confined, socket_folder

_LOOK_SECONDS = 1
logger = logging.getLogger(__name__)


class SessionHost:
    """`async with SessionHost(runtime)`. Where no socket can be made, the process goes on without one."""

    def __init__(self, runtime: Runtime) -> None:
        self.path: Path | None = None
        self.problem = ""  # why there is no socket
        self._runtime = runtime
        self._server: asyncio.Server | None = None
        self._sweeper: Watcher | None = None
        self._tasks = Tasks()

    async def __aenter__(self) -> "SessionHost":
        try:
            listener, self.path = await asyncio.to_thread(self._listen)
            self._server = await asyncio.start_unix_server(self._accept, sock=listener, limit=MAX_LINE_BYTES)
            self._sweeper = Watcher('read -r _ || rm -f "$0"', self.path)
        except (UserError, OSError) as error:
            self.problem = f"Other processes cannot attach to this one. {error}"
            logger.warning("%s", self.problem)
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._server and self.path:
            self._server.close()
            self.path.unlink(missing_ok=True)
        await self._tasks.close()
        if self._sweeper:
            await asyncio.to_thread(self._sweeper.dismiss)

    def _listen(self) -> tuple[socket.socket, Path]:
        folder = socket_folder(self._runtime.settings.home)
        for other in folder.glob("*.sock"):
            _remove_if_stale(other)
        path = folder / f"{os.getpid()}-{os.urandom(2).hex()}.sock"
        listener = socket.socket(socket.AF_UNIX)
        try:
            # It takes its name only once it listens, or another process could take it for a stale one.
            listener.bind(str(early := path.with_suffix(".new")))
            early.chmod(0o600)
            listener.listen()
            early.rename(path)
        except OSError:
            listener.close()
            raise
        return listener, path

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from hermes_tui.hosting.client_calls import ClientCalls

        if is_confined(writer.get_extra_info("socket")):
            writer.close()
        else:
            self._tasks.spawn(ClientCalls(self._runtime, writer, self._tasks).serve(reader))


def _remove_if_stale(path: Path) -> None:
    """A power cut leaves sockets behind."""
    with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(FileNotFoundError, BlockingIOError):
        probe.setblocking(False)  # noqa: FBT003
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()


def idle_seconds(runtime: Runtime) -> float:
    return 60 * runtime.settings.config.section("detach").number("idle_minutes", 30, minimum=0)


async def serve_until_idle(runtime: Runtime) -> None:
    """Close each session that nobody has watched and that has done nothing for a while. Returns when none is left."""
    limit = idle_seconds(runtime)
    used_at: dict[str, float] = {}
    while runtime.conversations:
        for conversation in list(runtime.conversations):
            in_use = conversation.has_background_work or conversation.workspace.running_jobs
            if in_use or conversation.feed.is_watched or conversation.id not in used_at:
                used_at[conversation.id] = time.monotonic()
            elif time.monotonic() > used_at[conversation.id] + limit:
                await conversation.close()
        await asyncio.sleep(_LOOK_SECONDS)
