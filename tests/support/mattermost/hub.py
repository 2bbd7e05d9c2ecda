"""The stand-in's WebSocket: both ways to log in, numbered events, resuming, and the limit on a slow reader."""

import asyncio
import json
import re
import secrets
import time
from collections import deque
from contextlib import suppress

from aiohttp import WSMsgType, web

SEND_QUEUE = 256
REPLAYABLE = 128


def new_id():
    return secrets.token_hex(13)


class Connection:
    def __init__(self, user_id):
        self.id = new_id()
        self.user_id = user_id
        self.waiting = asyncio.Queue()
        self.sent = deque(maxlen=REPLAYABLE)
        self.number = 0
        self.transport = None  # None while it is inactive
        self.deaf = False

    def replay_from(self, number):
        """The events that the client missed, or None when they are no longer known."""
        missed = [frame for frame in self.sent if frame["seq"] >= number]
        return missed if number == self.number - len(missed) else None


class Hub:
    def __init__(self, world):
        self.world = world
        self.connections = {}
        self.sockets = {}
        self.login_seconds = 5
        self.hellos = 0
        self.resumes = 0

    def broadcast(self, event, data, channel, omit=None, personal=None):
        scope = {"channel_id": channel["id"], "team_id": "", "user_id": "", "omit_users": omit and {omit: True}}
        for connection in list(self.connections.values()):
            waiting = connection.waiting.qsize()
            if connection.user_id not in channel["members"] or connection.user_id == omit or connection.deaf:
                continue
            if waiting >= SEND_QUEUE:
                del self.connections[connection.id]
                if connection.transport:
                    connection.transport.abort()
            elif event != "typing" or waiting < SEND_QUEUE // 2:
                own = personal(connection.user_id) if personal else {}
                connection.waiting.put_nowait({"event": event, "data": data | own, "broadcast": scope})

    def of(self, user_id):
        return [connection for connection in self.connections.values() if connection.user_id == user_id]

    async def drop(self, user_id, code=None, forget=True):
        """Close a user's sockets with a close frame, or with none as a dying proxy does."""
        for connection in self.of(user_id):
            if forget:
                self.connections.pop(connection.id, None)
            if connection.transport and code:
                await self.sockets[connection.transport].close(code=code)
            elif connection.transport:
                connection.transport.abort()

    async def serve(self, request):
        socket = web.WebSocketResponse(max_msg_size=8 * 1024, heartbeat=60, timeout=1)
        await socket.prepare(request)
        transport = request.transport
        self.sockets[transport] = socket
        try:
            with suppress(ConnectionError, ValueError, TimeoutError):
                await self._talk(request, socket)
            await socket.close()
        finally:
            del self.sockets[transport]
        return socket

    async def _talk(self, request, socket):
        user = self.world.user_for(request.headers.get("Authorization", "").removeprefix("Bearer "))
        query, replies = request.query, []
        if user is None:
            query = {}  # only a login by header can resume
            challenge = json.loads(await socket.receive_str(timeout=self.login_seconds))
            if not (user := self.world.user_for(challenge.get("data", {}).get("token"))):
                return
            replies = [{"status": "OK", "seq_reply": challenge["seq"]}]
        connection, missed = self._connection(user["id"], query)
        connection.transport = request.transport
        writer = None
        try:
            for frame in missed + replies:
                await socket.send_json(frame)
            writer = asyncio.create_task(self._write(connection, socket))
            async for message in socket:
                if message.type is not WSMsgType.TEXT:
                    return
                if reply := self._act(user, json.loads(message.data)):
                    await socket.send_json(reply)
        finally:
            connection.transport = None
            if writer:
                writer.cancel()

    def _connection(self, user_id, query):
        if wanted := query.get("connection_id"):
            if not re.fullmatch("[a-z0-9]{26}", wanted):
                raise ValueError("malformed id")
            number, old = int(query.get("sequence_number", "")), self.connections.get(wanted)
            if old and old.user_id == user_id and not old.transport and (missed := old.replay_from(number)) is not None:
                self.resumes += 1
                return old, missed
        connection = Connection(user_id)
        self.connections[connection.id] = connection
        self.hellos += 1
        data = {"connection_id": connection.id, "server_version": "11.0.0", "server_hostname": "stand-in"}
        return connection, [self._numbered(connection, {"event": "hello", "data": data, "broadcast": {}})]

    def _numbered(self, connection, event):
        connection.sent.append(event | {"seq": connection.number})
        connection.number += 1
        return connection.sent[-1]

    async def _write(self, connection, socket):
        with suppress(ConnectionError):
            while True:
                await socket.send_json(self._numbered(connection, await connection.waiting.get()))

    def _act(self, user, frame):
        action, reply = frame.get("action"), {"status": "OK", "seq_reply": frame.get("seq", 0)}
        if action == "authentication_challenge":
            return None
        if reply["seq_reply"] <= 0:
            return reply | {"status": "FAIL", "error": {"id": "api.web_socket_router.bad_seq.app_error"}}
        if action == "ping":
            return reply | {"data": {"text": "pong", "version": "11.0.0", "server_time": int(time.time() * 1000)}}
        if action == "user_typing":
            self.world.typing(user, frame["data"])
            return reply
        return reply | {"status": "FAIL", "error": {"id": "api.web_socket_router.bad_action.app_error"}}
