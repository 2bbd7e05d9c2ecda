"""Proxy variables as desktops and users set them."""

import os

import httpx2
import pytest

from agent.common.proxies import proxy_for
from agent.llm.base import ModelError
from agent.tools.web.fetch import send

HOSTED = "https://models.example/v1"
GOOD = "http://proxy.example:3128"


@pytest.fixture
def proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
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


async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(talk, proxies):
    proxies(ALL_PROXY="socks4://me:hunter2@127.0.0.1:1080")
    talk.use(base_url=HOSTED)
    with pytest.raises(ModelError, match="HTTPS_PROXY or ALL_PROXY is not") as raised:
        await talk.ask(retry=False)
    assert "hunter2" not in str(raised.value)
