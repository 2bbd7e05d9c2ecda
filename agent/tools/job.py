"""One child process in a session of its own, so that it has no terminal and all that it starts can be ended."""

import asyncio
import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from agent.policy.actions import Confinement
from agent.tools.capture import Capture

if TYPE_CHECKING:
    from agent.sandbox.layout import Layout

FLOOD_BYTES = 64 * 1024 * 1024
KEPT_REPORT_BYTES = 256 * 1024

# The command starts only once its guard stands, so there is no instant at which it could be orphaned.
# Its errors join its output, which frees that pipe to be descriptor 9, for a shell's reports on its pipelines.
_GATE = 'read -r _ || exit; exec "$@" 9>&2 2>&1'
# The guard's input ends when we die, even by SIGKILL. It then does what `Job.kill` does.
_GUARD = """
while read -r word; do state=$word; done
[ "$state" = released ] && exit
[ "$state" = exited ] && kill -0 "$0" && exit
kill -s KILL -- "-$0"
for file in /proc/[0-9]*/stat; do
    read -r line <"$file" && set -- ${line##*) } && [ "$4" = "$0" ] && kill -s KILL "${line%% *}"
done
"""


class Job(asyncio.SubprocessProtocol):
    def __init__(self, label: str, background: bool, on_output: Callable[[str], None] | None) -> None:
        self.label = label
        self.output = Capture(on_output)
        self.reports = bytearray()
        self.started = time.monotonic()
        self.pid = 0
        self.exit_code: int | None = None
        self.flooded = False
        self.released = False  # nothing of it runs any more
        self.polled = 0  # how much of the output the model has been given
        self.end_told = False  # the model knows that it has ended
        self.stopped_by: Literal["user", "model"] | None = None
        self.confinement: Confinement | None = None
        self.layout: Layout | None = None  # what it sees of the files, when it is confined
        self._background = background
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._left_foreground = asyncio.Event()
        self._transport: asyncio.SubprocessTransport | None = None
        self._guard: asyncio.subprocess.Process | None = None

    async def start(
        self, arguments: Sequence[str], folder: Path, environment: Mapping[str, str], redirection: str = ""
    ) -> None:
        gate = f"{_GATE} {redirection}" + ("" if self._background else " </dev/null")
        try:
            self._transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                *("/bin/sh", "-c", gate, "sh", *arguments),
                cwd=folder,
                env={**environment, "PWD": str(folder)},
                start_new_session=True,
            )
            self.pid = self._transport.get_pid()
            self._guard = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _GUARD, str(self.pid)),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )
        except BaseException:
            self._release()
            raise
        self.stdin.write(b"\n")

    @property
    def state(self) -> str:
        if self.exit_code is None:
            return "running"
        return "stopped" if self.stopped_by else f"exit code {self.exit_code}"

    @property
    def stdin(self) -> asyncio.WriteTransport:
        assert self._transport
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    async def wait(self, seconds: float | None) -> bool:
        """Whether it ended in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._exited.wait()
        if self._exited.is_set():
            with contextlib.suppress(TimeoutError):  # something that it left running may hold the pipe open
                async with asyncio.timeout(0.2):
                    await self._drained.wait()
        return self._exited.is_set()

    async def finish(self, seconds: float | None) -> bool:
        """Wait until it ends or is sent to the background. Running out of time or being cancelled kills it."""
        in_time = False
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._left_foreground.wait()
            in_time = await self.wait(0) or self._left_foreground.is_set()
        finally:
            self.output.end_live()
            if not in_time or self.flooded:
                await self.stop()
        self.release_if_gone()
        return in_time

    def send_to_background(self) -> None:
        self._background = True
        self._left_foreground.set()

    def kill(self) -> None:
        for target in self._survivors():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(target, signal.SIGKILL)

    async def stop(self, by: Literal["user", "model"] | None = None) -> None:
        if self.exit_code is None:
            self.stopped_by = self.stopped_by or by
        self.kill()
        if not self.released and self.pid:
            await self.wait(5)
        self._release()
        if self._guard:
            await self._guard.wait()

    def release_if_gone(self) -> None:
        if self._exited.is_set() and self._drained.is_set() and not self._survivors():
            self._release()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.reports += data
            del self.reports[:-KEPT_REPORT_BYTES]
            return
        self.output.add(data)
        if self.output.size <= FLOOD_BYTES or not self._transport:
            return
        if self._background or self._exited.is_set():
            # It may run on, but not at the cost of a whole core.
            pipe = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))
            pipe.pause_reading()
            asyncio.get_running_loop().call_later(0.05, pipe.resume_reading)
        elif not self.flooded:
            self.flooded = True
            self.kill()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._drained.set()
            self.release_if_gone()

    def process_exited(self) -> None:
        code = (self._transport.get_returncode() if self._transport else None) or 0
        self.exit_code = code if code >= 0 else 128 - code
        self._exited.set()
        self._left_foreground.set()
        self._tell_guard("exited")
        self.release_if_gone()

    def _survivors(self) -> list[int]:
        """Its process group, and the members of its session that left the group, as `timeout` does."""
        if self.released or not self.pid or (self._exited.is_set() and _exists(self.pid)):
            return []  # in the last case, the number now belongs to a stranger
        found = [-self.pid] if _exists(-self.pid) else []
        for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if name.isdigit() and os.getsid(int(name)) == self.pid:
                    found.append(int(name))
        return found

    def _tell_guard(self, state: str) -> None:
        if self._guard and self._guard.stdin and not self._guard.stdin.is_closing():
            self._guard.stdin.write(f"{state}\n".encode())

    def _release(self) -> None:
        self.released = True
        self._tell_guard("released")
        if self._guard and self._guard.stdin:
            self._guard.stdin.close()
        if self._transport:
            self._transport.close()


def _exists(target: int) -> bool:
    try:
        os.kill(target, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
