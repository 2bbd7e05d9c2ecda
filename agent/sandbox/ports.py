"""Joins a network namespace's loopback to the host's, port by port.

What listens inside is offered on the host's loopback, for the user's browser. What listens on the host is offered
inside, behind a question.
"""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from agent.common.tasks import Tasks
from agent.sandbox.gate import Gate
from agent.sandbox.sockets import DIAGNOSIS, Stream, connected, family_of, join, listeners, serve

MakeSocket = Callable[[int, int, int], Awaitable[socket.socket]]
MAX_PORTS = 128  # in each direction; each takes two of our file descriptors


async def host_socket(family: int, kind: int, protocol: int) -> socket.socket:
    return socket.socket(family, kind, protocol)


class Side:
    """One of the two loopbacks."""

    def __init__(self, make: MakeSocket, diagnosis: socket.socket) -> None:
        self.make = make
        self.diagnosis = diagnosis
        self.services: dict[int, str] = {}  # the address of each port that is not one of ours
        self.doors: dict[int, list[asyncio.Server]] = {}  # where we listen for the other side
        self.ours: set[int] = set()  # their inodes

    def look(self) -> None:
        found = listeners(self.diagnosis)
        self.ours &= {each.inode for each in found}
        self.services = {each.port: each.address for each in reversed(found) if each.inode not in self.ours}

    async def listen(self, address: str, port: int) -> socket.socket:
        made = await self.make(family_of(address), socket.SOCK_STREAM, 0)
        try:
            made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            made.bind((address, port))
            made.listen()
        except OSError:
            made.close()
            raise
        self.ours.add(os.fstat(made.fileno()).st_ino)
        return made

    async def connect(self, port: int) -> socket.socket:
        address = self.services.get(port, "127.0.0.1")
        return await connected(await self.make(family_of(address), socket.SOCK_STREAM, 0), (address, port))


class Ports:
    def __init__(self, inside: Side, gate: Gate) -> None:
        self.inside = inside
        self._host = Side(host_socket, socket.socket(*DIAGNOSIS))
        self._gate = gate
        self._connections = Tasks()
        self._lock = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._lock:
            self.inside.look()
            self._host.look()
            await self._offer(self._host, self.inside)
            await self._offer(self.inside, self._host)

    async def close(self) -> None:
        for side in (self.inside, self._host):
            side.diagnosis.close()
            for door in (door for doors in side.doors.values() for door in doors):
                door.close()
        await self._connections.close()

    async def _offer(self, source: Side, side: Side) -> None:
        wanted = set(sorted(source.services.keys() - side.services.keys())[:MAX_PORTS])
        for port in side.doors.keys() - wanted:
            for door in side.doors.pop(port):
                door.close()
        for port in wanted - side.doors.keys():
            side.doors[port] = []
            for address in ("127.0.0.1", "::1"):
                with contextlib.suppress(OSError):  # no IPv6, or the port is not ours to take
                    bound = await side.listen(address, port)
                    side.doors[port].append(await serve(bound, partial(self._carry, source, port), self._connections))

    async def _carry(self, source: Side, port: int, client: Stream) -> None:
        if port in source.services and (source is self.inside or await self._gate.admits("localhost", port)):
            await join(client, await asyncio.open_connection(sock=await source.connect(port)))
