"""Each hosted provider against its stand-in, and each stand-in against its vendor's SDK."""

import asyncio

import pytest

from agent.errors import UserError
from agent.learning.providers.base import Turn
from agent.learning.providers.honcho import Honcho
from agent.learning.providers.mem0 import Mem0
from agent.learning.providers.supermemory import Supermemory
from agent.settings import load_settings
from tests.support.memory_services import KEY, HonchoStandIn, Mem0StandIn, SupermemoryStandIn


def use_mem0_sdk(url):
    from mem0 import MemoryClient

    client = MemoryClient(api_key=KEY, host=url)
    client.add([{"role": "user", "content": "I ride a tandem"}], user_id="sdk")
    return client.search("bicycle", filters={"user_id": "sdk"}, top_k=3)["results"][0]["memory"]


def use_honcho_sdk(url):
    import honcho

    client = honcho.Honcho(api_key=KEY, base_url=url, workspace_id="hermes", max_retries=0)
    peer = client.peer("sdk")
    client.session("one").add_messages([peer.message("I ride a tandem")])
    return peer.context(search_query="bicycle", search_top_k=3).representation


def use_supermemory_sdk(url):
    import supermemory

    client = supermemory.Supermemory(api_key=KEY, base_url=url)
    assert client.add("sdk", content="I ride a tandem", id="one").status == "queued"
    assert client.profile("sdk").profile.static[0].memory == "Has a profile"
    return client.search("sdk", query="bicycle", limit=3).results[0].chunk


SERVICES = pytest.mark.parametrize(
    ("provider_class", "stand_in", "url_name", "use_sdk"),
    [
        (Mem0, Mem0StandIn, "MEM0_HOST", use_mem0_sdk),
        (Honcho, HonchoStandIn, "HONCHO_BASE_URL", use_honcho_sdk),
        (Supermemory, SupermemoryStandIn, "SUPERMEMORY_BASE_URL", use_supermemory_sdk),
    ],
    ids=["mem0", "honcho", "supermemory"],
)


def make(provider_class, tmp_path, url_name, url, key):
    key_name = f"{provider_class.__name__.upper()}_API_KEY"
    return provider_class(load_settings({"HERMES_TUI_HOME": str(tmp_path / "h"), url_name: url, key_name: key}))


@SERVICES
async def test_we_send_what_the_vendors_sdk_sends(provider_class, stand_in, url_name, use_sdk, tmp_path, monkeypatch):
    monkeypatch.setenv("MEM0_TELEMETRY", "False")
    monkeypatch.setenv("MEM0_DIR", str(tmp_path / "mem0"))
    async with stand_in() as service:
        provider = make(provider_class, tmp_path, url_name, service.url, KEY)
        await provider.sync(Turn("My cat is called Miso", "odd:session/id", "ada"), "A fine name.")
        assert "Miso" in await provider.recall(Turn("What is my cat called?", "later", "ada"))
        assert await provider.recall(Turn("What is my cat called?", "later", "another")) == ""
        await provider.shutdown()
        ours = set(service.requests)

        service.requests.clear()
        assert await asyncio.to_thread(use_sdk, service.url) == "I ride a tandem"
        assert ours <= set(service.requests)


@SERVICES
async def test_a_wrong_or_missing_key_names_its_variable(provider_class, stand_in, url_name, use_sdk, tmp_path):
    with pytest.raises(UserError, match="_API_KEY is not set"):
        make(provider_class, tmp_path, url_name, "", "")
    async with stand_in() as service:
        provider = make(provider_class, tmp_path, url_name, service.url, "wrong")
        with pytest.raises(UserError, match=r"refused the key\. Check \w+_API_KEY"):
            await provider.recall(Turn("hello", "one", "ada"))
        await provider.shutdown()
