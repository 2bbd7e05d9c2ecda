"""The HTTP proxy through which a confined command reaches the network. It does not look inside TLS."""

import asyncio
import base64
import contextlib
import ipaddress
import re
import socket
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import SplitResult, unquote, urlsplit

from agent.sandbox.gate import Gate
from agent.sandbox.sockets import Stream, is_loopback, join, pour

CONNECT_SECONDS = 30
ADDRESS_SECONDS = 30  # for how long a look-up is used again
_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_REQUEST = re.compile(r"([A-Z-]+) ([!-~]+) (HTTP/1\.[01])")
_OURS_TO_SET = ("connection:", "proxy-", "keep-alive:", "host:")


class Refusal(Exception):
    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def proxy_variables(port: int) -> dict[str, str]:
    names = [*_VARIABLES, *map(str.upper, _VARIABLES)]
    # These beat a proxy in the tools' own files, which a confined command could not reach.
    names += ["npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY"]
    direct = dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1,0.0.0.0")
    return dict.fromkeys(names, f"http://127.0.0.1:{port}") | direct | {"NODE_USE_ENV_PROXY": "1"}


class Proxy:
    def __init__(
        self, gate: Gate, environ: Mapping[str, str], loopback: Callable[[int], Awaitable[socket.socket]]
    ) -> None:
        """`environ` may name the user's own proxy. `loopback` connects to a port as a confined command would."""
        self._gate = gate
        self._loopback = loopback
        self._addresses: dict[str, tuple[list[str], float]] = {}
        self._looking_up: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._theirs = {
            name.removesuffix("_proxy"): value
            for name in (*_VARIABLES, "no_proxy")
            if (value := environ.get(name) or environ.get(name.upper()))
        }

    async def handle(self, client: Stream) -> None:
        try:
            await self._forward(client)
        except Refusal as refusal:
            if not refusal.status.startswith("403"):  # the gate has told of its own
                self._gate.note(f"The sandbox's proxy says: {refusal}")
            body = f"hermes-tui's sandbox: {refusal}\n".encode()
            head = f"HTTP/1.1 {refusal.status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            client[1].write(head.encode() + body)

    async def _forward(self, client: Stream) -> None:
        method, url, version, headers = await _read_request(client[0])
        host, port, is_tunnel = url.hostname or "", url.port or 80, method == "CONNECT"
        if not is_loopback(host) and not await self._gate.admits(host, port):  # before a look-up, which carries data
            raise Refusal("403 Refused by the sandbox", f"{host} is not allowed.")
        theirs = self._their_proxy("https" if is_tunnel else "http", host, port)
        try:
            server = await (_open_proxy(theirs) if theirs else self._open(host, port))
        except (OSError, ValueError) as error:
            place = "your own proxy" if theirs else f"{host}:{port}"
            raise Refusal("502 Bad Gateway", f"Cannot reach {place}: {str(error) or 'it timed out'}.") from error
        with contextlib.closing(server[1]):
            if is_tunnel and not theirs:
                client[1].write(b"HTTP/1.1 200 Connected\r\n\r\n")
                await join(client, server)
                return
            path = url._replace(scheme="", netloc="").geturl() or "/"
            target = url.netloc if is_tunnel else url.geturl() if theirs else path
            lines = [f"{method} {target} {version}", f"Host: {url.netloc}", *headers, *_login(theirs)]
            lines += [] if is_tunnel else ["Connection: close"]
            server[1].write("\r\n".join([*lines, "", ""]).encode("latin-1"))
            await (_one_exchange(client, server, headers, is_tunnel=is_tunnel) if theirs else join(client, server))

    def _their_proxy(self, scheme: str, host: str, port: int) -> SplitResult | None:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        address = self._theirs.get(scheme) or self._theirs.get("all")
        if not address or is_loopback(host) or proxy_bypass_environment(f"{host}:{port}", self._theirs):
            return None
        return urlsplit(address if "://" in address else f"http://{address}")

    async def _open(self, host: str, port: int) -> Stream:
        """A name is looked up once, so that it cannot pass as one address and then lead to another."""
        addresses = [host] if is_loopback(host) else await self._addresses_of(host)
        if any(map(is_loopback, addresses)):
            return await asyncio.open_connection(sock=await self._loopback(port))
        if any(map(is_link_local, addresses)) and not self._gate.is_listed(host, port):
            raise OSError("it is a link-local address, where clouds hand out credentials")
        for address in addresses[:-1]:
            with contextlib.suppress(OSError):  # the last one's failure is reported
                return await asyncio.wait_for(asyncio.open_connection(address, port), 5)
        return await asyncio.wait_for(asyncio.open_connection(addresses[-1], port), CONNECT_SECONDS)

    async def _addresses_of(self, host: str) -> list[str]:
        """An installer opens dozens of connections at once, and a look-up for each would swamp the resolver."""
        async with self._looking_up[host]:
            addresses, expires = self._addresses.get(host, ([], 0.0))
            if time.monotonic() > expires:
                found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
                addresses = [str(entry[4][0]) for entry in found]
                self._addresses[host] = addresses, time.monotonic() + ADDRESS_SECONDS
            return addresses


def is_link_local(address: str) -> bool:
    return ipaddress.ip_address(address.removeprefix("::ffff:") if "." in address else address).is_link_local


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, SplitResult, str, list[str]]:
    try:
        first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        if not (request := _REQUEST.fullmatch(first)) or any("\n" in line or "\r" in line for line in headers):
            raise ValueError("it is not HTTP")
        method, target, version = request.groups()
        url = urlsplit(f"http://{target}" if method == "CONNECT" else target)
        if url.scheme != "http" or not re.fullmatch(r"[\w.:-]{1,253}", url.hostname or ""):
            raise ValueError("it names no host")
        if url.port is None and method == "CONNECT":
            raise ValueError("it names no port")
    except (ValueError, asyncio.LimitOverrunError) as error:
        raise Refusal("400 Bad Request", f"Cannot read the request: {error}.") from error
    url = url._replace(netloc=url.netloc.rpartition("@")[2])
    return method, url, version, [line for line in headers if not line.lower().startswith(_OURS_TO_SET)]


async def _open_proxy(proxy: SplitResult) -> Stream:
    if proxy.scheme not in ("http", "https"):
        raise ValueError(f"only an http:// or https:// proxy can be used, not {proxy.scheme}://")
    is_secure = proxy.scheme == "https"
    opening = asyncio.open_connection(proxy.hostname, proxy.port or (443 if is_secure else 80), ssl=is_secure or None)
    return await asyncio.wait_for(opening, CONNECT_SECONDS)


def _login(proxy: SplitResult | None) -> list[str]:
    if not proxy or not proxy.username:
        return []
    login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
    return [f"Proxy-Authorization: Basic {login}"]


async def _one_exchange(client: Stream, proxy: Stream, headers: list[str], *, is_tunnel: bool) -> None:
    """The user's proxy would take a second request on this connection to any host, so none is passed on."""
    if is_tunnel:
        client[1].write(answer := await proxy[0].readuntil(b"\r\n\r\n"))
        if re.match(rb"HTTP/1\.[01] 2", answer):
            await join(client, proxy)
        return
    if any(line.lower().startswith("transfer-encoding") for line in headers):
        raise Refusal("411 Length Required", "Through your own proxy, a plain HTTP request must state its length.")
    lengths = [int(found[1]) for line in headers if (found := re.fullmatch(r"(?i)content-length: *(\d{1,15}) *", line))]
    left = min(lengths, default=0)
    while left and (data := await client[0].read(min(left, 256 * 1024))):
        proxy[1].write(data)
        await proxy[1].drain()
        left -= len(data)
    await pour(proxy[0], client[1])
