"""HTTP to a Mattermost server: errors, the rate limit, and retries for what is safe to send again."""

import asyncio
import json
import random
import time
from collections.abc import Mapping
from typing import Any

import aiohttp

from agent.common.text import one_line
from agent.errors import UserError
from hermes_tui.gateways.mattermost.settings import BotSettings

ATTEMPTS = 5
MAX_REFUSALS = 100  # of one request, with 429
TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=30)


class ApiError(UserError):
    def __init__(self, message: str, status: int = 0, error_id: str = "") -> None:
        super().__init__(message)
        self.status = status  # 0: no answer
        self.error_id = error_id

    @property
    def passing(self) -> bool:
        """Whether trying again may help. The request may then have taken effect, too."""
        return self.status in (0, 408, 429) or (self.status >= 500 and self.status != 501)


def back_off(failures: int) -> float:
    return min(0.25 * 2.0 ** min(failures, 10), 20) * random.uniform(0.75, 1.25)


class Transport:
    def __init__(self, settings: BotSettings) -> None:
        self.base = f"{settings.url}/api/v4"
        self._not_before = 0.0
        self.session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {settings.token}"},
            # The server prefers its session cookie to the token, and then demands a CSRF header.
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=settings.proxy or None,
            timeout=TIMEOUT,
        )

    async def json(self, method: str, path: str, *, attempts: int = ATTEMPTS, **request: Any) -> Any:
        body = await self.fetch(method, path, attempts=attempts, **request)
        try:
            return json.loads(body)
        except ValueError:
            raise ApiError("the answer is not JSON", 200) from None

    async def fetch(self, method: str, path: str, *, attempts: int = ATTEMPTS, **request: Any) -> bytes:
        for failures in range(attempts - 1):
            try:
                return await self._send(method, path, request)
            except ApiError as error:
                if not error.passing:
                    raise
            await asyncio.sleep(back_off(failures))
        return await self._send(method, path, request)

    def slow_down(self, headers: Mapping[str, str]) -> None:
        """Hold back every request for as long as a 429 says: the limit counts them all together."""
        seconds = headers.get("Retry-After") or headers.get("X-RateLimit-Reset") or ""
        wait = min(int(seconds), 300) if seconds.isdecimal() else 1
        self._not_before = max(self._not_before, time.monotonic() + max(wait, 0.1))

    async def wait_for_turn(self) -> None:
        while (wait := self._not_before - time.monotonic()) > 0:  # noqa: ASYNC110 (another 429 may move the time)
            await asyncio.sleep(wait)

    async def _send(self, method: str, path: str, request: Mapping[str, Any]) -> bytes:
        for _ in range(MAX_REFUSALS):
            await self.wait_for_turn()
            try:
                async with self.session.request(method, self.base + path, allow_redirects=False, **request) as response:
                    body = await response.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                raise ApiError(one_line(str(error), 200) or "no answer in time") from error
            if response.status < 300:
                return body
            if response.status != 429:
                break
            self.slow_down(response.headers)  # the handler never ran, so any method may be sent again
        raise _refusal(response, body)


def _refusal(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    if location := response.headers.get("Location"):
        return ApiError(f"it redirects to {one_line(location, 200)}", response.status)
    try:
        error = json.loads(body)
        message, error_id = one_line(error["message"], 200).rstrip("."), error["id"]
    except (ValueError, TypeError, KeyError):
        message, error_id = response.reason or "refused", ""
    return ApiError(f"{message} (HTTP {response.status})", response.status, error_id)
