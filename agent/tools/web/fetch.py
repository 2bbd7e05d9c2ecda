"""Fetches a page within limits, as text. An address that is not public needs a yes, at every redirect."""

import asyncio
import ipaddress
import json
import re
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import httpx2

from agent.common.programs import run_program
from agent.common.proxies import ProxyTransport, proxy_for
from agent.common.text import one_line
from agent.errors import ToolError
from agent.llm.network import is_local
from agent.policy.actions import Action, Opaque

MAX_BYTES = 5_000_000
MAX_REDIRECTS = 8
SECONDS = 30
_HEADERS = {"user-agent": "Mozilla/5.0 (compatible; hermes-tui)", "accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_TRANSLATED = ipaddress.ip_network("64:ff9b::/96")  # NAT64: the last four bytes are the real address
CONVERT_SECONDS = 30


@dataclass(frozen=True)
class Page:
    url: str
    media_type: str
    charset: str | None
    body: bytes


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        ip = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _TRANSLATED else ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


async def send(method: str, url: httpx2.URL, *, proxied: bool, **options: Any) -> tuple[httpx2.Response, bytes]:
    """One request, with no redirect followed and no cookie kept."""
    body = bytearray()
    try:
        verify = await asyncio.to_thread(httpx2.create_ssl_context)
        transport = ProxyTransport(verify) if proxied else httpx2.AsyncHTTPTransport(verify=verify)
        async with (
            asyncio.timeout(SECONDS),
            httpx2.AsyncClient(transport=transport, timeout=httpx2.Timeout(None, connect=10)) as client,
            client.stream(method, url, **options) as response,
        ):
            async for piece in response.aiter_bytes():
                body += piece
                if len(body) > MAX_BYTES:
                    raise ToolError(f"The answer is over the limit of {MAX_BYTES // 1_000_000} MB.")
    except TimeoutError:
        raise ToolError(f"No whole answer came in {SECONDS} s.") from None
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        raise Unreachable(f"Could not connect: {str(error) or 'timed out'}.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"The request failed: {str(error) or type(error).__name__}.") from error
    return response, bytes(body)


def has_proxy(url: httpx2.URL) -> bool:
    return not is_local(url.host) and proxy_for(url) is not None


class Unreachable(ToolError):
    pass


class Fetcher:
    def __init__(self, permit: Callable[[Action], Awaitable[None]]) -> None:
        self._permit = permit

    async def page(self, address: str) -> Page:
        url, allowed = _checked(address if "://" in address else f"https://{address.strip()}"), set[str]()
        for hop in range(MAX_REDIRECTS + 1):
            addresses = await _resolve(url)
            place = f"{url.scheme}://{url.netloc.decode()}"
            if (private := [each for each in addresses if not is_public(each)]) and place not in allowed:
                how = "Follow a redirect to" if hop else "Fetch"
                description = f"{how} an address on this machine or a private network ({private[0]})."
                await self._permit(Opaque(description, str(url), f"web_extract {place}", read_only=True))
                allowed.add(place)
            response, body = await _get(url, addresses)
            if not response.has_redirect_location:
                if not response.is_success:
                    raise ToolError(f"HTTP {response.status_code} {response.reason_phrase}")
                media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                return Page(str(url), media_type, response.charset_encoding, body)
            url = _checked(response.headers["location"], url)
        raise ToolError(f"More than {MAX_REDIRECTS} redirects.")


def _checked(address: str, base: httpx2.URL | None = None) -> httpx2.URL:
    try:
        url = base.join(address) if base else httpx2.URL(address.strip())
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536:
            return url
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"Not a valid address: {error}") from error
    raise ToolError("Only http and https addresses with a host can be read. For a file, use read_file.")


async def _resolve(url: httpx2.URL) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        if has_proxy(url):
            return []  # behind some proxies, only the proxy can look public names up
        raise ToolError(f"Cannot find {url.host}: {error.strerror}.") from error
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def _get(url: httpx2.URL, addresses: list[str]) -> tuple[httpx2.Response, bytes]:
    if has_proxy(url):
        return await send("GET", url, proxied=True, headers=_HEADERS)
    # Connect to the very addresses that were judged: a second look-up could give others.
    pinned = {
        "headers": _HEADERS | {"host": url.netloc.decode()},
        "extensions": {"sni_hostname": url.raw_host.decode()},
    }
    *others, last = sorted(addresses, key=lambda address: ":" in address)[:4]
    for address in others:
        try:
            return await send("GET", url.copy_with(host=address), proxied=False, **pinned)
        except Unreachable:
            continue
    return await send("GET", url.copy_with(host=last), proxied=False, **pinned)


async def readable(page: Page) -> tuple[str, str]:
    if "html" in page.media_type or (not page.media_type and page.body.lstrip().startswith(b"<")):
        return await _converted(page)
    try:
        text = page.body.decode(page.charset or "utf-8", "replace")
    except (LookupError, ValueError):
        text = page.body.decode(errors="replace")
    if "\0" in text or re.match("(image|audio|video|font)/(?!svg)|application/pdf", page.media_type):
        raise ToolError(f"This is not text but {page.media_type or 'binary data'}. Download it with terminal.")
    return "", text.removeprefix("\ufeff")


async def _converted(page: Page) -> tuple[str, str]:
    """In a process, which can be stopped: broken HTML can keep the parser busy for hours."""
    program = (sys.executable, "-E", "-P", "-m", "agent.tools.web.markdown", str(CONVERT_SECONDS))
    process = await run_program(*program, given=b"%s\n%s" % (json.dumps([page.url, page.charset]).encode(), page.body))
    if process.returncode == -signal.SIGALRM:
        raise ToolError(f"The page's HTML could not be read in {CONVERT_SECONDS} s.")
    if process.returncode:
        reason = one_line(process.stderr[-200:].decode(errors="replace"), 200)
        raise ToolError(f"The page's HTML could not be read: {reason}")
    title, text = json.loads(process.stdout)
    return one_line(title, 200), text
