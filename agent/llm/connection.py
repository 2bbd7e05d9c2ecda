"""HTTP to one endpoint, through the `openai` package's client. Whatever goes wrong comes out as a `Failure`."""

import asyncio
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import anyio._backends._asyncio  # noqa: F401
import httpcore2  # noqa: F401  (both would otherwise load during the first request, on the event loop)
import httpx2

from agent.common import safe_json
from agent.common.proxies import ProxyTransport
from agent.configuration.endpoints import Endpoint
from agent.llm.dialect import first_guess
from agent.llm.failure import BrokenConnection, Failure
from agent.llm.sdk import APIConnectionError, AsyncOpenAI, Omit
from agent.llm.wire import wire_format

CONNECT_SECONDS = 4
MAX_ERROR_BYTES = 64_000
MAX_DOCUMENT_BYTES = 16_000_000
_PACKAGE_HEADERS = ("accept", "content-type", "user-agent", "x-stainless-")


class Connection:
    """Sends requests to one endpoint. Making one can read certificates from disk, so do that in a thread."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._url = urlsplit(endpoint.base_url)
        wire = wire_format(first_guess(endpoint))
        self.models_path = wire.models
        ours = wire.headers(endpoint.api_key.strip())
        ours |= {name.lower(): value.strip() for name, value in endpoint.extra_headers.items()}
        if not all(text.isascii() and text.isprintable() for header in ours.items() for text in header):
            advice = "Paste it again, without line breaks or typographic characters."
            raise Failure("the API key or an extra header cannot be sent as it is", advice=advice, attempts=1)
        try:
            transport = ProxyTransport(
                verify=None if self._url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # trusts none
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=60),
            )
            http = httpx2.AsyncClient(transport=transport, event_hooks={"response": [_raise_for_status]})
            timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
            self._client = AsyncOpenAI(
                api_key="unused", base_url=endpoint.base_url, http_client=http, max_retries=0, timeout=timeout
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            advice = "Check the address, and the proxy and certificate variables (HTTPS_PROXY, SSL_CERT_FILE)."
            raise Failure(str(error), advice=advice, attempts=1) from error
        # Or the first request would wait for `uname`, only to name the system in a header.
        self._client._platform = "MacOS" if sys.platform == "darwin" else "Linux"  # noqa: SLF001
        # The package makes headers of OPENAI_* variables, which are not meant for this endpoint.
        ambient = [name.lower() for name in ("authorization", *self._client.default_headers)]
        self._headers: dict[str, str | Omit] = {n: Omit() for n in ambient if not n.startswith(_PACKAGE_HEADERS)}
        self._headers |= ours

    @asynccontextmanager
    async def open(self, path: str, body: bytes | None = None) -> AsyncIterator[httpx2.Response]:
        """GET, or POST `body`. A path that starts with a slash lies beside the endpoint's `/v1`, not under it."""
        base = self._url.path.rstrip("/")
        path, _, query = (base.removesuffix("/v1") + path if path[0] == "/" else f"{base}/{path}").partition("?")
        url = self._url._replace(path=path, query="&".join(filter(None, (self._url.query, query)))).geturl()
        options: Any = {"headers": self._headers}
        try:
            if body is None:
                response = await self._client.get(url, cast_to=httpx2.Response, options=options, stream=True)
            else:
                response = await self._client.post(  # type: ignore[type-var]
                    url, cast_to=httpx2.Response, content=body, options=options, stream=True
                )
            assert isinstance(response, httpx2.Response)
            try:
                yield response
            finally:
                await response.aclose()
        except (APIConnectionError, httpx2.HTTPError, ssl.SSLError) as error:
            raise _network_failure(error) from None

    async def fetch(self, path: str, body: bytes | None = None, timeout: float = 10) -> Any:
        """One JSON document; None if the answer is something else."""
        try:
            async with asyncio.timeout(timeout), self.open(path, body) as response:
                content = await _read(response, MAX_DOCUMENT_BYTES)
        except TimeoutError:
            raise Failure(f"no answer in {timeout:g} s") from None
        if len(content) > 100_000:
            return await asyncio.to_thread(safe_json.parsed, content)
        return safe_json.parsed(content)

    async def close(self) -> None:
        await self._client.close()


async def _read(response: httpx2.Response, limit: int) -> bytes:
    content = bytearray()
    async for piece in response.aiter_bytes():
        content += piece
        if len(content) > limit:
            break
    return bytes(content)


async def _raise_for_status(response: httpx2.Response) -> None:
    """Turn an HTTP error into a `Failure` before the package sees it, which would read its body without a limit."""
    if response.is_success:
        return
    if response.is_redirect:
        target = response.headers.get("location", "").partition("?")[0]
        advice = "Redirects are not followed, so that the key stays with its host. Set base_url to the right address."
        raise Failure(f"redirected to {target}", response.status_code, advice=advice)
    try:
        async with asyncio.timeout(5):
            text = (await _read(response, MAX_ERROR_BYTES)).decode(errors="replace")
    except (TimeoutError, httpx2.HTTPError):
        text = ""  # the status still says what happened
    body = safe_json.parsed(text) or text.strip() or response.reason_phrase
    raise Failure.from_body(body, response.status_code, response.headers)


def _network_failure(error: BaseException) -> Failure:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)

    def found(*kinds: type[BaseException]) -> BaseException | None:
        return next((link for link in chain if isinstance(link, kinds)), None)

    advice = "Check that the server is running and that the address is right."
    detail = str(found(httpx2.HTTPError) or error) or "closed by the server"
    if found(httpx2.ConnectTimeout):
        return Failure(f"could not connect in {CONNECT_SECONDS} s", advice=advice, attempts=2)
    if found(httpx2.ConnectError) and "[SSL" in detail:
        advice = "Check whether the address should start with http://, or name the certificate in SSL_CERT_FILE."
        return Failure(f"could not connect securely: {detail}", advice=advice, attempts=1)
    if found(httpx2.ProxyError):
        advice = "Check the proxy variables: HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY."
        return Failure(f"could not connect through the proxy: {detail}", advice=advice, attempts=3)
    if found(httpx2.ConnectError):
        detail = "connection refused" if found(ConnectionRefusedError) else detail
        return Failure(f"could not connect: {detail}", advice=advice, attempts=3)
    return BrokenConnection(f"the connection broke: {detail}")
