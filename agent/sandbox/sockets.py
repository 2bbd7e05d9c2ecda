"""Finding what listens on a loopback, and joining two connections."""

import asyncio
import contextlib
import ipaddress
import os
import socket
import struct
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from agent.common.tasks import Tasks

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
DIAGNOSIS = (16, socket.SOCK_RAW, 4)  # the arguments for a NETLINK_SOCK_DIAG socket; see sock_diag(7)
_BY_FAMILY, _DUMP, _ERROR, _DONE, _LISTENING = 20, 0x301, 2, 3, 1 << 10


@dataclass(frozen=True)
class Listener:
    address: str  # where to connect
    port: int
    inode: int


def is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address == "localhost" or address.endswith(".localhost")
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return parsed.is_loopback or parsed.is_unspecified


def listeners(diagnosis: socket.socket) -> list[Listener]:
    """Those on the loopback of the network that `diagnosis` belongs to. /proc/net/tcp takes fifty times as long."""
    found = []
    for family, size, loopback in ((socket.AF_INET, 4, "127.0.0.1"), (socket.AF_INET6, 16, "::1")):
        request = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, _LISTENING)
        diagnosis.send(struct.pack("=IHH8x", 16 + len(request), _BY_FAMILY, _DUMP) + request)
        for record in _records(diagnosis):
            packed, port, inode = record[8 : 8 + size], int.from_bytes(record[4:6]), struct.unpack("=I", record[68:72])
            if is_loopback(address := socket.inet_ntop(family, packed) if any(packed) else loopback):
                found.append(Listener(address.removeprefix("::ffff:"), port, *inode))
    return found


def _records(diagnosis: socket.socket) -> Iterator[bytes]:
    while data := diagnosis.recv(65536):
        while data:
            length, kind = struct.unpack_from("=IH", data)
            if kind in (_ERROR, _DONE):
                if code := -struct.unpack_from("=i", data, 16)[0]:
                    raise OSError(code, f"The kernel does not list its sockets: {os.strerror(code)}")
                return
            yield data[16:length]
            data = data[(length + 3) & ~3 :]


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


async def connected(plain: socket.socket, address: str | tuple[str, int]) -> socket.socket:
    plain.setblocking(False)  # noqa: FBT003
    try:
        await asyncio.get_running_loop().sock_connect(plain, address)
    except BaseException:
        plain.close()
        raise
    return plain


async def serve(bound: socket.socket, handle: Callable[[Stream], Awaitable[None]], tasks: Tasks) -> asyncio.Server:
    """Each connection is handled in one of `tasks`, and closed afterwards."""

    async def run(client: Stream) -> None:
        # Either end may hang up at any time, which the other end learns in the same way.
        with contextlib.closing(client[1]), contextlib.suppress(OSError, EOFError):
            await handle(client)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.spawn(run((reader, writer)))

    return await asyncio.start_server(accept, sock=bound)


async def join(client: Stream, server: Stream) -> None:
    """Until the server has said all."""
    sending = asyncio.create_task(pour(client[0], server[1]))
    try:
        await pour(server[0], client[1])
    finally:
        sending.cancel()
        server[1].close()


async def pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(256 * 1024):
            sink.write(data)
            await sink.drain()
        if sink.can_write_eof():
            sink.write_eof()
    except OSError:
        sink.close()
