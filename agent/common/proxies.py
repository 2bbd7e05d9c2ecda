"""Sending each request through the proxy that the environment sets for its address."""

import ipaddress
import ssl
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

_LOOPBACK = "127.0.0.0/8, 0.0.0.0, ::1, ::"


class ProxyTransport(httpx2.AsyncBaseTransport):
    """Left to itself, a client opens every proxy that is set, and fails on one that it would never have used."""

    def __init__(self, verify: ssl.SSLContext | None = None, **options: Any) -> None:
        self._options: dict[str, Any] = options | {"verify": verify or httpx2.create_ssl_context()}
        self._by_proxy: dict[str | None, httpx2.AsyncHTTPTransport] = {}
        self._proxies: dict[tuple[str, str, int | None], str | None] = {}  # by server

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        if (server := (url.scheme, url.host, url.port)) not in self._proxies:
            self._proxies[server] = proxy_for(url)
        if (proxy := self._proxies[server]) not in self._by_proxy:
            try:
                self._by_proxy[proxy] = httpx2.AsyncHTTPTransport(proxy=proxy, **self._options)
            except (ValueError, httpx2.InvalidURL):  # whose words can hold the proxy's password
                names = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
                raise httpx2.ProxyError(f"{names} is not an http://, https:// or socks5:// address") from None
        return await self._by_proxy[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()


def proxy_for(url: httpx2.URL) -> str | None:
    """Plain HTTP on this machine never uses one."""
    if url.scheme == "http" and (f".{url.host}".endswith(".localhost") or _in_ranges(url.host, _LOOPBACK)):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()) or _in_ranges(url.host, proxies.get("no", "")):
        return None
    scheme, _, address = proxy.strip().rpartition("://")
    return f"{'socks5' if scheme.lower() == 'socks' else scheme or 'http'}://{address}"  # GNOME writes `socks://`


def _in_ranges(host: str, ranges: str) -> bool:
    """In `NO_PROXY`, `urllib` reads neither IPv6 addresses nor ranges."""
    for entry in ranges.split(","):
        try:
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
        except ValueError:  # one of the two is a name
            continue
    return False
