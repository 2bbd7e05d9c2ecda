"""Confinement by Landlock and seccomp, which need no namespaces and nothing installed.

Landlock only grants, so hiding a place means granting all that stands beside it. See the kernel's landlock.rst.
"""

import asyncio
import contextlib
import ctypes
import os
import socket
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from agent.sandbox import seccomp
from agent.sandbox.caches import Caches
from agent.sandbox.connections import Connections
from agent.sandbox.gate import Gate
from agent.sandbox.layout import Layout, lineage
from agent.sandbox.mechanisms import Mechanism, Unavailable, own_script
from agent.settings import Settings

_EXECUTE, _WRITE, _READ, _LIST, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_EVERY_RIGHT = (1 << 15) - 1  # those of version 3
_FILE_RIGHTS = _EXECUTE | _WRITE | _READ | _TRUNCATE
_SIGNAL_SCOPE = 2  # since version 6
_RIGHTS = {"read": _EXECUTE | _READ, "write": _EVERY_RIGHT & ~_MAKE_DEVICES}
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "shm")  # multiprocessing keeps its locks in the last


class Landlock(Mechanism):
    name = "Landlock"

    def __init__(self, settings: Settings, folder: Path, gate: Gate) -> None:
        super().__init__(settings, folder, gate)
        self._version = ctypes.CDLL(None).syscall(*map(ctypes.c_long, (444, 0, 0, 1)))
        self.gaps = ("settings", "permissions", "listening", *(("signals",) if self._version < 6 else ()))
        self._stack = contextlib.AsyncExitStack()

    @property
    def busy(self) -> bool:
        return self._connections.busy

    async def start(self, caches: Caches) -> None:
        if self._version < 3:  # before that, any file could be truncated
            raise Unavailable("it needs Linux 6.2 or later, with Landlock turned on")
        await asyncio.to_thread((self.folder / "filter").write_bytes, seccomp.without_namespaces())
        self._connections = Connections(self.gate, self.temporary)
        self._stack.push_async_callback(self._connections.close)
        # Each launcher sends its filter's listener here. No confined command can make a datagram socket.
        inbox = self._stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        inbox.bind(str(self.folder / "listeners"))
        loop = asyncio.get_running_loop()
        loop.add_reader(inbox, self._take_listener, inbox)
        self._stack.callback(loop.remove_reader, inbox)

    def command(self, arguments: Sequence[str], folder: Path, layout: Layout) -> list[str]:
        layout = replace(layout, places=dict(layout.places))
        layout.add([Path("/dev")], "hidden")  # the user's terminals, and for root the disks
        layout.add([self.temporary, *(Path("/dev", name) for name in _DEVICES)], "write")
        scopes = _SIGNAL_SCOPE if self._version >= 6 else 0
        numbers = (*(seccomp.CALLS[name] for name in ("prctl", "capset", "seccomp")), _EVERY_RIGHT, scopes)
        grants = [str(part) for grant in _grants(layout) for part in grant]
        return [*own_script("launcher.py"), str(self.folder), *map(str, numbers), *grants, "--", *arguments]

    def unguarded(self, layout: Layout) -> list[Path]:
        return layout.protected + layout.watched

    async def connect(self, port: int) -> socket.socket:
        return await self._connections.to_port(port)

    async def proxy_socket(self) -> socket.socket:
        bound = await super().proxy_socket()
        self._connections.own.add(os.fstat(bound.fileno()).st_ino)
        return bound

    async def close(self) -> None:
        await self._stack.aclose()

    def _take_listener(self, inbox: socket.socket) -> None:
        for descriptor in socket.recv_fds(inbox, 1, 1)[1]:
            os.set_inheritable(descriptor, False)  # noqa: FBT003
            self._connections.supervise(descriptor)


def _grants(layout: Layout) -> Iterator[tuple[int, str]]:
    yield _LIST, "/"  # else `ls ~` would fail. So the names in a hidden folder can be seen
    hidden = {str(path) for path, access in layout.places.items() if access == "hidden"}
    holding = {str(parent) for path in layout.places if str(path) in hidden for parent in lineage(path)[1:]}

    def around_hidden(path: str) -> Iterator[tuple[int, str]]:
        if path in holding:
            with contextlib.suppress(OSError), os.scandir(path) as entries:  # what we cannot list stays hidden
                for entry in entries:
                    if entry.path not in hidden and not entry.is_symlink():
                        yield from around_hidden(entry.path)
        else:
            yield _RIGHTS["read"], path

    yield from around_hidden("/")
    for path, access in layout.places.items():
        if access == "read":
            yield from around_hidden(os.path.realpath(path))
        elif access == "write":
            yield _RIGHTS["write"] & (_EVERY_RIGHT if path.is_dir() else _FILE_RIGHTS), str(path)
