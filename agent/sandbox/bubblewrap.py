"""Confinement by Linux's namespaces, through bubblewrap.

One holder keeps a network and a process table for the conversation, so that a command can fetch from, and end, a
server that an earlier one started. Each command joins those and gets mounts of its own.
"""

import asyncio
import contextlib
import fcntl
import itertools
import json
import os
import re
import shlex
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from agent.common.programs import system_program
from agent.configuration.home import Home
from agent.sandbox import seccomp
from agent.sandbox.caches import Caches
from agent.sandbox.gate import Gate
from agent.sandbox.layout import TMP, Access, Layout, lineage
from agent.sandbox.mechanisms import Mechanism, Unavailable, own_script
from agent.sandbox.ports import Ports, Side
from agent.sandbox.protected import real
from agent.sandbox.sockets import DIAGNOSIS
from agent.settings import Settings

_HOLDER = (
    "--unshare-user --unshare-net --unshare-pid --unshare-ipc --as-pid-1 --cap-drop ALL --dev-bind / / --proc /proc"
)
_JOIN = "--user --net --pid --mount --ipc --preserve-credentials"
# Its own user namespace keeps a command out of the holder, which sees every file. Root could write /proc/sys.
_COMMAND = "--unshare-user --cap-drop ALL --seccomp 8"
_DEVICES = "--dev /dev --proc /proc --ro-bind /proc/sys /proc/sys"
_SESSION_SOCKET = re.compile(r"/\d+-[0-9a-f]{4}\.new$")  # as hermes_tui.hosting first names one
_NOT_INSTALLED = "it is not installed. Install the package bubblewrap, or let `/sandbox fetch` download it"


def find_bubblewrap(settings: Settings) -> str | None:
    """The system's, else the one that `/sandbox fetch` brought."""
    fetched = Home.find(settings.environ).path / "engines/bwrap"  # not a trial's scratch home
    return system_program("bwrap") or (str(fetched / "bin/bwrap") if (fetched / ".complete").exists() else None)


class Bubblewrap(Mechanism):
    name = "bubblewrap"
    gaps = ("new", "late")

    def __init__(self, settings: Settings, folder: Path, gate: Gate) -> None:
        super().__init__(settings, folder, gate)
        self.temporary_name = TMP
        self.redirection = f"8<{shlex.quote(str(folder / 'filter'))}"
        self._bwrap, self._nsenter = find_bubblewrap(settings) or "", system_program("nsenter") or ""
        self._pid = 0
        self._asking = threading.Lock()
        self._stack = contextlib.AsyncExitStack()

    @property
    def busy(self) -> bool:
        try:
            return any(name.isdigit() and name != "1" for name in os.listdir(f"/proc/{self._pid}/root/proc"))
        except OSError:
            return False  # the holder has gone, and all with it

    async def start(self, caches: Caches) -> None:
        if not self._bwrap or not self._nsenter:
            raise Unavailable("`nsenter` is not installed" if self._bwrap else _NOT_INSTALLED)
        await asyncio.to_thread((self.folder / "filter").write_bytes, seccomp.in_namespaces())
        await asyncio.to_thread((self.folder / "empty").mkdir)
        try:
            diagnosis = await self._hold(await asyncio.to_thread(self._layers, caches))
        except Unavailable:  # layers need bubblewrap 0.11, and a file system that can carry them
            self.covered = []
            diagnosis = await self._hold([])
        self._ports = Ports(Side(self._socket, diagnosis), self.gate)
        self._stack.push_async_callback(self._ports.close)

    def command(self, arguments: Sequence[str], folder: Path, layout: Layout) -> list[str]:
        join = [self._nsenter, "--target", str(self._pid), *_JOIN.split()]
        confine = [self._bwrap, *_COMMAND.split(), *self._mounts(layout), "--chdir", str(folder)]
        return [*join, *confine, "--", *arguments]

    def unguarded(self, layout: Layout) -> list[Path]:
        mounted = set(_guardable(layout))
        return [path for path in layout.protected if not {path, path.parent} & mounted] + layout.watched

    def mounted_files(self, layout: Layout) -> list[Path]:
        return [path for path in _guardable(layout) if os.path.isfile(path)]

    async def connect(self, port: int) -> socket.socket:
        await self.refresh()
        return await self._ports.inside.connect(port)

    async def proxy_socket(self) -> socket.socket:
        return await self._ports.inside.listen("127.0.0.1", 0)

    async def refresh(self) -> None:
        if self._holder.returncode is not None:
            raise Unavailable("its first process was ended")
        await self._ports.refresh()

    async def close(self) -> None:
        await self._stack.aclose()

    def _layers(self, caches: Caches) -> list[str]:
        """They outlast the session. No two sessions may share one, so each takes the first set that is free."""
        self.covered, arguments = caches.to_cover(), []
        for number in itertools.count(1):
            (layers := caches.folder / f"layers-{number}").mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._stack.enter_context((layers / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
        for cache in self.covered:
            upper, work = (layers / quote(str(cache), safe="")[-200:] / part for part in ("upper", "work"))
            upper.mkdir(parents=True, exist_ok=True)
            work.mkdir(exist_ok=True)
            arguments += ["--overlay-src", str(cache), "--overlay", str(upper), str(work), str(cache)]
        return arguments

    async def _hold(self, layers: list[str]) -> socket.socket:
        """Returns a socket that lists the listeners inside."""
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._line.settimeout(20)
        with theirs:
            self._holder = holder = await asyncio.create_subprocess_exec(
                *(self._bwrap, *_HOLDER.split(), *layers, "--info-fd", "1", *own_script("holder.py")),
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd="/",
                env={},
                start_new_session=True,
            )
        self._stack.push_async_callback(holder.communicate)
        self._stack.callback(self._line.close)
        assert holder.stdout and holder.stderr
        try:
            self._pid = json.loads(await holder.stdout.readuntil(b"}"))["child-pid"]
            return await self._socket(*DIAGNOSIS)
        except (OSError, EOFError) as error:
            self._line.close()
            raise Unavailable((await holder.stderr.read()).decode(errors="replace").strip() or str(error)) from error

    async def _socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        def ask() -> socket.socket:
            with self._asking:
                self._line.send(bytes((family, kind, protocol)))
                descriptors = socket.recv_fds(self._line, 1, 1)[1]
            if not descriptors:
                raise OSError("The sandbox could not make a socket")
            os.set_inheritable(descriptors[0], False)  # noqa: FBT003
            return socket.socket(family, kind, protocol, descriptors[0])

        return await asyncio.to_thread(ask)

    def _mounts(self, layout: Layout) -> Iterator[str]:
        places: dict[Path, Access] = dict(layout.places)
        places |= dict.fromkeys(_guardable(layout), "read")
        places |= {path: "hidden" for path in _host_sockets(layout) if layout.access(path) != "hidden"}
        # A mount point cannot be renamed, but the folders above it could be, and would take it along.
        above = {parent for path, access in places.items() if access != "write" for parent in lineage(path)[1:]}
        places |= {parent: "write" for parent in above if layout.access(parent) == "write"}
        yield from ("--bind" if places.pop(Path("/"), "") == "write" else "--ro-bind", "/", "/", *_DEVICES.split())
        holding = {parent for path, access in places.items() if access != "hidden" for parent in lineage(path)}
        emptied = []
        for path, access in replace(layout, places=places).in_order():
            if access != "hidden":
                yield from ("--bind" if access == "write" else "--ro-bind", str(path), str(path))
            elif path == TMP:
                yield from ("--bind", str(self.temporary), str(TMP))
            elif layout.access(path.parent) == "hidden":
                continue
            elif path in holding:
                yield from ("--tmpfs", str(path))
                emptied += ["--remount-ro", str(path)]
            else:
                yield from ("--ro-bind", str(self.folder / "empty") if path.is_dir() else os.devnull, str(path))
        yield from emptied


def _guardable(layout: Layout) -> Iterator[Path]:
    """A mount needs something to lie over. Over all of `.claude`, it also stops new files there."""
    for path in layout.protected:
        path = path.parent if path.parent.name == ".claude" and real(path.parent) == path.parent else path
        if os.path.exists(path) and real(path) == path:
            yield path


def _host_sockets(layout: Layout) -> Iterator[Path]:
    """A read-only mount does not stop a connection, so each is covered. Confined commands' own are not listed here."""
    rows = (row.split(maxsplit=7) for row in Path("/proc/net/unix").read_bytes().splitlines()[1:])
    for name in {os.fsdecode(row[7]) for row in rows if len(row) == 8 and not row[7].startswith(b"@")}:
        with contextlib.suppress(OSError):  # what we cannot reach, no command can
            if (path := layout.project / name).is_socket():
                yield real(path)
            elif _SESSION_SOCKET.search(name):
                continue  # it refuses confined clients itself
            elif name.startswith("/") and layout.access(path) != "hidden":  # it was renamed once it listened
                yield from (real(other) for other in path.parent.iterdir() if other.is_socket())
