"""Proxy variables as desktops and users set them."""

import asyncio

import httpx2
import pytest

from agent.common.proxies import proxy_for
from agent.llm.base import ModelError
from agent.tools.web.fetch import send

HOSTED = "https://models.example/v1"
GOOD = "http://proxy.example:3128"


@pytest.fixture
def proxies(monkeypatch):
    return lambda **variables: [monkeypatch.setenv(*variable) for variable in variables.items()]


@pytest.mark.parametrize(
    ("variables", "url", "chosen"),
    [
        ({}, HOSTED, None),
        ({"HTTPS_PROXY": GOOD, "ALL_PROXY": "socks://gateway:1080/"}, HOSTED, GOOD),
        ({"all_proxy": "socks://gateway:1080/"}, HOSTED, "socks5://gateway:1080/"),
        ({"HTTPS_PROXY": "proxy.example:3128"}, HOSTED, GOOD),
        ({"HTTP_PROXY": GOOD}, HOSTED, None),
        ({"ALL_PROXY": GOOD, "NO_PROXY": "::1, [::1], .example"}, HOSTED, None),
        ({"ALL_PROXY": GOOD, "NO_PROXY": "fc00::/7,10.0.0.0/8"}, "http://10.1.2.3:8000/v1", None),
        ({"ALL_PROXY": GOOD, "NO_PROXY": "fc00::/7,10.0.0.0/8"}, HOSTED, GOOD),
        ({"ALL_PROXY": GOOD}, "http://localhost:8080/v1", None),
    ],
)
def test_the_proxy_for_an_address(proxies, variables, url, chosen):
    proxies(**variables)
    assert proxy_for(httpx2.URL(url)) == chosen


@pytest.mark.parametrize("unused", ["socks://127.0.0.1:1080/", "socks4://127.0.0.1:1080"])
async def test_a_proxy_that_is_not_used_does_no_harm(talk, proxies, unused):
    """MoonshotAI/kimi-cli#404. The scripted server is the proxy here, and is asked for the whole address."""
    proxy = talk.server.url.removesuffix("/v1")
    proxies(HTTP_PROXY=proxy, ALL_PROXY=unused)
    talk.use(base_url="http://models.example/v1")
    assert (await talk.ask("through")).message.text == "through"
    assert talk.sent.path == "http://models.example/v1/chat/completions"
    await send("GET", httpx2.URL("http://pages.example/a"), proxied=True)
    assert talk.server.other_requests[-1].path == "http://pages.example/a"


async def test_a_socks_proxy_carries_a_reply(talk, proxies):
    asked = []

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def socks5(reader, writer):
        """RFC 1928, without authentication. Every name leads to the scripted server."""
        await reader.readexactly(3)
        writer.write(b"\5\0")
        length = (await reader.readexactly(5))[-1]
        asked.append((await reader.readexactly(length + 2))[:-2])
        writer.write(b"\5\0\0\1" + bytes(6))
        from_server, to_server = await asyncio.open_connection("127.0.0.1", talk.server.port)
        await asyncio.gather(copy(reader, to_server), copy(from_server, writer))
        ended.set()

    ended = asyncio.Event()
    async with await asyncio.start_server(socks5, "127.0.0.1", 0) as proxy:
        proxies(ALL_PROXY=f"socks://127.0.0.1:{proxy.sockets[0].getsockname()[1]}/")
        talk.use(base_url="http://models.example/v1")
        assert (await talk.ask("through")).message.text == "through" and asked == [b"models.example"]
        await talk.model.close()
        await ended.wait()


async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(talk, proxies):
    proxies(ALL_PROXY="socks4://me:hunter2@127.0.0.1:1080")
    talk.use(base_url=HOSTED)
    with pytest.raises(ModelError, match="HTTPS_PROXY or ALL_PROXY is not") as raised:
        await talk.ask(retry=False)
    assert "hunter2" not in str(raised.value)
