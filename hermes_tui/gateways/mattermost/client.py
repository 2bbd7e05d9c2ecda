"""The REST calls that the bot makes, and the check that its address and token work."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from agent.common.text import one_line
from agent.errors import UserError
from agent.messages import Json
from agent.settings import Settings
from hermes_tui.gateways.mattermost.posts import KEY_PROP, Post, posts_in
from hermes_tui.gateways.mattermost.settings import read_bot_settings
from hermes_tui.gateways.mattermost.transport import ApiError, Transport, back_off

PAGE = 200  # the server's cap
POST_ATTEMPTS = 12  # about two minutes, which outlasts a server's restart
OLD_POST_LIMIT = 4000


def _path(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts)


class Client:
    def __init__(self, transport: Transport) -> None:
        self._json = transport.json
        self._fetch = transport.fetch
        self._may_post_quietly = True  # only a bot may, and the token can be a person's

    async def _get(self, *parts: str, attempts: int = 3, **params: Any) -> Json:
        found: Json = await self._json("GET", _path(*parts), attempts=attempts, params=params)
        return found

    async def user(self, user_id: str, attempts: int = 3) -> Json:
        return await self._get("users", user_id, attempts=attempts)

    async def channels(self) -> list[Json]:
        try:
            return await self._json("GET", "/users/me/channels") or []
        except ApiError as error:
            if error.status != 404:
                raise
            return []  # a server may say "none" that way

    async def post_limit(self) -> int:
        """The longest post, in code points. A server that does not say gets the limit of the oldest ones."""
        with suppress(ApiError, KeyError, ValueError):
            return int((await self._get("config", "client", format="old"))["MaxPostSize"])
        return OLD_POST_LIMIT

    async def post(self, post_id: str) -> Post:
        return Post.parse(await self._get("posts", post_id, attempts=1))

    async def posts(self, channel_id: str, **selection: Any) -> list[Post]:
        return posts_in(await self._get("channels", channel_id, "posts", **selection))

    async def pages_after(self, channel_id: str, post_id: str) -> AsyncIterator[list[Post]]:
        """A channel's posts after one of them, oldest first. Pages overlap."""
        page = 0
        while posts := await self.posts(channel_id, after=post_id, page=page, per_page=PAGE):
            yield posts
            if len(posts) < PAGE:
                return
            # `after` compares times strictly, so going on from the last post would skip others of its millisecond.
            earlier = [post for post in posts if post.create_at < posts[-1].create_at]
            post_id, page = (earlier[-1].id, 0) if earlier else (post_id, page + 1)

    async def posts_back_to(self, channel_id: str, time: int) -> list[Post]:
        """A channel's posts after a time, oldest first, for when no post marks the place."""
        pages = [await self.posts(channel_id, page=0, per_page=PAGE)]
        while len(pages[-1]) == PAGE and pages[-1][0].create_at > time:
            pages.append(await self.posts(channel_id, page=len(pages), per_page=PAGE))
        return list({post.id: post for page in reversed(pages) for post in page if post.create_at > time}.values())

    async def thread(self, root_id: str) -> list[Post]:
        """A thread's posts, oldest first."""
        found: dict[str, Post] = {}
        start: Json = {}
        while True:
            listing = await self._get("posts", root_id, "thread", perPage=PAGE, direction="down", **start)
            fresh = [post for post in posts_in(listing) if post.id not in found]
            found |= {post.id: post for post in fresh}
            if not (fresh and listing.get("has_next")):
                return sorted(found.values(), key=lambda post: post.create_at)
            last = max(fresh, key=lambda post: (post.create_at, post.id))
            start = {"fromCreateAt": last.create_at, "fromPost": last.id}

    async def create_post(self, post: Json, key: str, *, quiet: bool = False, maybe_sent: bool = False) -> Post:
        """Post once, however often the request has to be sent."""
        body = post | {"pending_post_id": key, "props": post["props"] | {KEY_PROP: key}}
        params = {"silent": "true"} if quiet and self._may_post_quietly else {}
        failures = 0
        while True:
            try:
                # The server forgets `pending_post_id` after 30 s or a restart, so look before sending again.
                if (failures or maybe_sent) and (sent := await self._find(post, key)):
                    return sent
                return Post.parse(await self._json("POST", "/posts", attempts=1, json=body, params=params))
            except ApiError as error:
                if params and error.status == 403:
                    sent = await self.create_post(post, key)
                    self._may_post_quietly = False
                    return sent
                if not error.passing or failures + 1 == POST_ATTEMPTS:
                    raise
            await asyncio.sleep(back_off(failures))
            failures += 1

    async def _find(self, post: Json, key: str) -> Post | None:
        root = post.get("root_id")
        try:
            posts = await (self.thread(root) if root else self.posts(post["channel_id"], per_page=PAGE))
        except ApiError as error:
            if error.passing:
                raise
            return None  # the thread is gone, as sending will now report
        return next((sent for sent in posts if sent.key == key), None)

    async def patch_post(self, post_id: str, message: str) -> None:
        await self._json("PUT", _path("posts", post_id, "patch"), attempts=2, json={"message": message})

    async def typing(self, user_id: str, channel_id: str, root_id: str) -> None:
        body = {"channel_id": channel_id} | ({"parent_id": root_id} if root_id else {})
        await self._fetch("POST", _path("users", user_id, "typing"), attempts=1, json=body)

    async def react(self, user_id: str, post_id: str, emoji: str) -> None:
        await self._json("POST", "/reactions", json={"user_id": user_id, "post_id": post_id, "emoji_name": emoji})

    async def reactions(self, post_id: str) -> list[Json]:
        return await self._json("GET", _path("posts", post_id, "reactions")) or []

    async def file_info(self, file_id: str) -> Json:
        return await self._get("files", file_id, "info")

    async def download(self, file_id: str) -> bytes:
        return await self._fetch("GET", _path("files", file_id))

    async def upload(self, channel_id: str, name: str, data: bytes) -> str:
        uploaded = await self._json("POST", "/files", params={"channel_id": channel_id, "filename": name}, data=data)
        return str(uploaded["file_infos"][0]["id"])


async def sign_in(client: Client, url: str) -> Json:
    """The bot's own user record. The socket cannot test a token: it accepts a bad one, and closes later."""
    advice = "Set MATTERMOST_URL to the address that you open in a browser, without a team or a channel."
    try:
        me = await client.user("me", attempts=2)
    except ApiError as error:
        if error.status == 401:
            raise UserError(
                f"{url} refused the token: {error}. Set MATTERMOST_TOKEN to the bot's access token "
                "(not the token's id), and check that the bot is enabled."
            ) from error
        problem = f"Cannot reach Mattermost at {url}" if error.passing else f"{url} is not a Mattermost server"
        raise UserError(f"{problem}: {error}. {advice}") from error
    if not isinstance(me, dict) or not {"id", "username"} <= me.keys():
        raise UserError(f"{url} is not a Mattermost server: its answer names no user. {advice}")
    return me


async def check(settings: Settings) -> str:
    """A line about the account. Raises `UserError` for a wrong address or token."""
    bot = read_bot_settings(settings)
    transport = Transport(bot)
    async with transport.session:
        me = await sign_in(Client(transport), bot.url)
    return " ".join([f"Signed in to {bot.url} as @{one_line(me['username'])}.", *bot.warnings()])
