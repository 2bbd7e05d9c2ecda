"""Makes connections for commands that share the host's network. See seccomp_unotify(2).

Landlock can tell ports apart, but not hosts, and not a command's own server from the user's. So seccomp stops each
`connect`. Letting it go on would let another thread swap the address, so we connect, and hand over our socket.
"""

import asyncio
import contextlib
import errno
import fcntl
import os
import select
import socket
import struct
from pathlib import Path

from agent.common.tasks import Tasks
from agent.sandbox.gate import Gate
from agent.sandbox.seccomp import CALLS
from agent.sandbox.sockets import DIAGNOSIS, connected, family_of, is_loopback, listeners

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_REQUEST = struct.Struct("=QI4xi12x3Q24x")  # its id, the thread, the call, and three arguments
_GO_ON = _REPLACE = 1


class Connections:
    def __init__(self, gate: Gate, temporary: Path) -> None:
        self.own: set[int] = set()  # the inodes of sockets on which confined commands, or we for them, listen
        self._gate = gate
        self._temporary = temporary
        self._diagnosis = socket.socket(*DIAGNOSIS)
        self._filters: set[int] = set()  # one for each command that has a process left
        self._answering = Tasks()

    @property
    def busy(self) -> bool:
        return any(not _state(each) & select.POLLHUP for each in self._filters)

    def supervise(self, descriptor: int) -> None:
        self._filters.add(descriptor)
        asyncio.get_running_loop().add_reader(descriptor, self._receive, descriptor)

    async def to_port(self, port: int, address: str = "") -> socket.socket:
        if not (found := [each for each in listeners(self._diagnosis) if each.port == port]):
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
        if any(each.inode not in self.own for each in found) and not await self._gate.admits("localhost", port):
            raise PermissionError(errno.EACCES, "The port is not allowed")
        address = address or found[0].address
        made = socket.socket(family_of(address))
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # the options on the command's own socket are lost
        return await connected(made, (address, port))

    async def close(self) -> None:
        for descriptor in list(self._filters):
            self._forget(descriptor)
        await self._answering.close()
        self._diagnosis.close()

    def _forget(self, descriptor: int) -> None:
        asyncio.get_running_loop().remove_reader(descriptor)
        self._filters.remove(descriptor)
        os.close(descriptor)

    def _receive(self, descriptor: int) -> None:
        if (state := _state(descriptor)) & select.POLLIN:
            with contextlib.suppress(FileNotFoundError):  # the caller was killed
                request = _REQUEST.unpack(fcntl.ioctl(descriptor, _RECEIVE, bytes(_REQUEST.size)))
                self._answering.spawn(self._answer(os.dup(descriptor), *request))
        elif state & select.POLLHUP:
            self._forget(descriptor)

    async def _answer(self, line: int, request: int, thread: int, call: int, number: int, at: int, size: int) -> None:
        code, flags, number = errno.EACCES, 0, number & 0x7FFFFFFF
        try:
            if call == CALLS["listen"]:
                code, flags = 0, _GO_ON
                with contextlib.suppress(OSError):  # then its server counts as a stranger's
                    self.own.add(os.stat(f"/proc/{thread}/fd/{number}").st_ino)
                return
            address, opened_as = await asyncio.to_thread(_read_call, thread, number, at, size)
            with await self._connect(address, thread) as made:
                made.setblocking(not opened_as & os.O_NONBLOCK)
                order = struct.pack("=QIIII", request, _REPLACE, made.fileno(), number, opened_as & os.O_CLOEXEC)
                await asyncio.to_thread(fcntl.ioctl, line, _ADD_DESCRIPTOR, order)
            code = 0
        except OSError as error:
            code = error.errno or errno.EACCES
        finally:
            with contextlib.suppress(FileNotFoundError):  # the caller was killed
                fcntl.ioctl(line, _SEND, struct.pack("=QqiI", request, 0, -code, flags))
            os.close(line)

    async def _connect(self, address: bytes, thread: int) -> socket.socket:
        family, port = struct.unpack_from("=H", address)[0], int.from_bytes(address[2:4])
        if family == socket.AF_UNIX:
            return await self._to_unix_socket(os.fsdecode(address[2:].partition(b"\0")[0]), thread)
        if family not in (socket.AF_INET, socket.AF_INET6):
            raise OSError(errno.EAFNOSUPPORT, "Not a kind of address that the sandbox knows")
        host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        if not is_loopback(host):
            raise OSError(errno.ENETUNREACH, "Only the proxy leads out")
        return await self.to_port(port, host)

    async def _to_unix_socket(self, name: str, thread: int) -> socket.socket:
        """Only one in the private temporary folder. It is held open, so that no link can be swapped in."""
        place = os.open(os.path.join(f"/proc/{thread}/cwd", name), os.O_PATH)
        try:
            held = f"/proc/self/fd/{place}"
            if not name or not Path(os.readlink(held)).is_relative_to(self._temporary):
                raise PermissionError(errno.EACCES, "The socket is not the sandbox's own")
            return await connected(socket.socket(socket.AF_UNIX), held)
        finally:
            os.close(place)


def _read_call(thread: int, descriptor: int, at: int, size: int) -> tuple[bytes, int]:
    """The address that a thread gave to `connect`, and the flags of its socket."""
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        address = os.pread(memory.fileno(), min(size & 0xFFFF, 128), at % 2**56)
    flags = Path(f"/proc/{thread}/fdinfo/{descriptor}").read_text().split("flags:")[1].split()[0]
    return address.ljust(128, b"\0"), int(flags, 8)


def _state(descriptor: int) -> int:
    (watch := select.poll()).register(descriptor)
    return next((state for _, state in watch.poll(0)), 0)
