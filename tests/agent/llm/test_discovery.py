"""Context windows, slots, prices, and prompts that a server cuts silently."""

import pytest

from agent.llm.base import ModelError
from agent.messages import UserMessage
from tests.support.model import fail, respond, say


@pytest.mark.parametrize(
    "key", ["context_length", "context_window", "max_context_length", "max_input_tokens", "max_model_len"]
)
async def test_the_window_is_read_from_the_model_list(talk, key):
    talk.server.routes["/v1/models"] = {"data": [{"id": "other", key: 1}, {"id": "m", key: 32768}]}
    model = talk.use(model="m:nitro")
    await model.probe()
    asked = len(talk.server.other_requests)
    await model.probe()
    assert (model.context_window, len(talk.server.other_requests)) == (32768, asked)


async def test_llama_server_tells_the_window_of_a_slot(talk):
    talk.server.routes["/props"] = {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 2}
    await talk.model.probe()
    await talk.ask()
    await talk.ask()
    assert (talk.model.context_window, talk.model.slots) == (4096, 2)
    assert talk.notices == [
        "The model's context window is only 4,096 tokens. Start llama-server with a larger --ctx-size."
    ]


async def test_ollama_is_asked_again_once_the_model_is_loaded(talk):
    talk.server.context_length = None
    talk.server.routes |= {"/api/ps": {"models": []}, "/api/show": {"parameters": "stop x\nnum_ctx    16384"}}
    await talk.model.probe()
    assert talk.model.context_window == 16384
    talk.server.routes["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
    await talk.model.probe()
    assert (talk.model.context_window, talk.model.slots) == (4096, 1)


async def test_lm_studio_tells_the_loaded_window_not_the_largest(talk):
    talk.server.context_length = None
    loaded = [{"id": "scripted", "config": {"context_length": 4096}}]
    talk.server.routes["/api/v1/models"] = {"models": [{"max_context_length": 262144, "loaded_instances": loaded}]}
    await talk.model.probe()
    assert talk.model.context_window == 4096


@pytest.mark.parametrize("answer", [fail(500), respond("<html>"), {"data": [7, {"id": []}]}, [[]]])
async def test_a_server_that_cannot_say_leaves_the_setting_or_the_usual_window(talk, answer):
    talk.server.routes = dict.fromkeys(["/v1/models", "/props", "/api/ps", "/api/v1/models"], answer)
    models = [talk.use(), talk.use(context_length=999)]
    for model in models:
        await model.probe()
    assert [model.context_window for model in models] == [128_000, 999]


async def test_models_are_listed_or_the_reason_is_given(talk):
    assert await talk.model.list_models() == ["scripted"]
    talk.server.routes["/v1/models"] = fail(401, "Bad key")
    with pytest.raises(ModelError, match="Bad key"):
        await talk.model.list_models()


async def test_cost_is_the_servers_then_the_users_then_the_lists(talk):
    answer = say("a", usage=(1000, 100, 600))
    assert (await talk.ask(answer)).usage.cost is None
    pricing = {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000005"}
    talk.server.routes["/v1/models"] = {"data": [{"id": "scripted", "pricing": pricing}]}
    await talk.model.probe()
    assert (await talk.ask(answer)).usage.cost == pytest.approx(0.0008 + 0.0003 + 0.001)
    await talk.use(prices={"output": 20}).probe()
    assert (await talk.ask(answer)).usage.cost == pytest.approx(0.0008 + 0.0003 + 0.002)
    assert (await talk.ask(say("a", usage={"prompt_tokens": 1, "cost": 0.5}))).usage.cost == 0.5


@pytest.mark.parametrize(
    ("counts", "warned"), [((4000, 5100), False), ((4000, 3990), True), ((2000, 2000), True), ((10, 10), False)]
)
async def test_a_silent_cut_gets_one_warning(talk, counts, warned):
    history = [UserMessage("word" * 4000), UserMessage("word" * 1000)]
    for length, counted in enumerate(counts, 1):
        await talk.ask(say("a", usage=(counted, 1)), history=history[:length])
    assert ["cut the prompt" in notice for notice in talk.notices] == [True] * warned
