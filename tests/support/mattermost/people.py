"""Simulated people. They use only the public API, as a client does, so they work against a real server too."""

import asyncio
import json
import secrets

import aiohttp

from tests.support.waiting import SECONDS


async def until(condition, seconds=SECONDS):
    """The first true value of `condition()`, which here may be a coroutine function."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.01)


class Person:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.events = []
        self._listener = None

    async def __aenter__(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = aiohttp.ClientSession(headers=headers, cookie_jar=aiohttp.DummyCookieJar())
        me = await self.call("GET", "/users/me")
        self.id, self.name = me["id"], me["username"]
        return self

    async def __aexit__(self, *_):
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])
        await self.http.close()

    async def call(self, method, path, body=None, **request):
        async with self.http.request(method, f"{self.url}/api/v4{path}", json=body, **request) as response:
            assert response.ok, await response.text()
            return await response.json() if response.content_type == "application/json" else await response.read()

    async def listen(self):
        async def read():
            async with self.http.ws_connect(f"{self.url}/api/v4/websocket") as socket:
                async for message in socket:
                    self.events.append(message.json())

        self._listener = asyncio.create_task(read())
        await until(lambda: self.events)

    def heard(self, event, field=None):
        """The data of each event of a kind, or one field of it that holds JSON."""
        found = [frame["broadcast"] | frame["data"] for frame in self.events if frame.get("event") == event]
        return [json.loads(data[field]) for data in found] if field else found

    async def create_channel(self, team_id, *members):
        name = f"test-{secrets.token_hex(6)}"
        channel = await self.call(
            "POST", "/channels", {"team_id": team_id, "name": name, "display_name": name, "type": "P"}
        )
        for member in members:
            await self.call("POST", f"/channels/{channel['id']}/members", {"user_id": member.id})
        return channel["id"]

    async def direct_channel(self, *others):
        kind = "direct" if len(others) == 1 else "group"
        return (await self.call("POST", f"/channels/{kind}", [self.id, *(other.id for other in others)]))["id"]

    async def say(self, channel_id, text, under=None, files=None, **fields):
        """Type a message. As in every client, one that begins with a slash never becomes a post."""
        if text.startswith("/"):
            command = {"channel_id": channel_id, "command": text}
            async with self.http.post(f"{self.url}/api/v4/commands/execute", json=command):
                return None
        file_ids = []
        for name, data in (files or {}).items():
            uploaded = await self.call("POST", "/files", params={"channel_id": channel_id, "filename": name}, data=data)
            file_ids.append(uploaded["file_infos"][0]["id"])
        root_id = (under["root_id"] or under["id"]) if under else ""
        body = {"channel_id": channel_id, "message": text, "root_id": root_id, "file_ids": file_ids}
        return await self.call("POST", "/posts", body | fields)

    async def edit(self, post, text):
        await self.call("PUT", f"/posts/{post['id']}/patch", {"message": text})

    async def delete(self, post):
        await self.call("DELETE", f"/posts/{post['id']}")

    async def react(self, post, emoji):
        await self.call("POST", "/reactions", {"user_id": self.id, "post_id": post["id"], "emoji_name": emoji})

    async def create_webhook(self, channel_id, title):
        """Returns a function that posts through it."""
        hook = await self.call("POST", "/hooks/incoming", {"channel_id": channel_id, "display_name": title})

        async def post(**payload):
            async with self.http.post(f"{self.url}/hooks/{hook['id']}", json=payload) as response:
                assert response.ok

        return post
