"""HTTP requests to a hosted memory service."""

from typing import Any

import httpx2

from agent.common.proxies import ProxyTransport
from agent.common.text import one_line
from agent.errors import UserError
from agent.messages import Json
from agent.settings import Settings

REQUEST_SECONDS = 30


class Service:
    def __init__(self, settings: Settings, url: str, hosted_url: str, key_name: str, scheme: str = "Bearer") -> None:
        """`url` is the user's own server, if any, which may need no key."""
        key = settings.env.text(key_name)
        if not key and not url:
            raise UserError(f"{key_name} is not set. Add it to {settings.home.dotenv}.")
        self._key_name = key_name
        self._client = httpx2.AsyncClient(
            base_url=url or hosted_url,
            headers={"Authorization": f"{scheme} {key}"} if key else {},
            timeout=REQUEST_SECONDS,
            transport=ProxyTransport(),
        )

    async def post(self, path: str, body: Json) -> Any:
        return await self._send(self._client.build_request("POST", path, json=body))

    async def get(self, path: str, query: Json) -> Any:
        return await self._send(self._client.build_request("GET", path, params=query))

    async def close(self) -> None:
        await self._client.aclose()

    async def _send(self, request: httpx2.Request) -> Any:
        host = request.url.host
        try:
            response = await self._client.send(request)
        except httpx2.HTTPError as error:
            raise UserError(f"Cannot reach {host} ({type(error).__name__}). Check its address.") from error
        if response.status_code in (401, 403):
            raise UserError(f"{host} refused the key. Check {self._key_name}.")
        if not response.is_success:
            raise UserError(f"{host} answered HTTP {response.status_code}: {one_line(response.text, 200)}")
        try:
            return response.json()
        except ValueError:
            raise UserError(f"{host} did not answer in JSON. Check its address.") from None
