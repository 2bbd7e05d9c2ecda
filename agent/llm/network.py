"""Telling a server on this machine or its network from a hosted one, and finding the way to it."""

import ipaddress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net"))


def proxy_for(url: str) -> str | None:
    """The proxy that the environment sets for `url`. Plain HTTP on this machine never uses one.

    Left to itself, httpx2 opens every proxy that is set, and fails on one that it would not have used.
    """
    target = urlsplit(url)
    if target.scheme == "http" and is_loopback(target.hostname or ""):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(target.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(target.netloc.rpartition("@")[2]) or _is_exempt_address(target.hostname, proxies):
        return None
    scheme, _, address = proxy.strip().rpartition("://")
    return f"{'socks5' if scheme.lower() == 'socks' else scheme or 'http'}://{address}"  # GNOME writes `socks://`


def _is_exempt_address(host: str | None, proxies: dict[str, str]) -> bool:
    """`urllib` does not read `NO_PROXY`'s IPv6 addresses and ranges."""
    for entry in proxies.get("no", "").split(","):
        try:
            if ipaddress.ip_address(host or "") in ipaddress.ip_network(entry.strip(), strict=False):
                return True
        except ValueError:  # one of the two is a name
            continue
    return False
