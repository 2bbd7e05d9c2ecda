"""Windows and prices from the catalogue, where the server gives none."""

import asyncio
import sys

import pytest

from agent.llm import catalogue
from tests.support.model import say


@pytest.mark.parametrize(
    ("url", "model", "window", "input_price"),
    [
        ("https://api.openai.com/v1", "gpt-5-2025-08-07", 272_000, 1.25),
        ("https://api.anthropic.com/v1", "claude-haiku-4-5-20251001", 200_000, 1),
        ("https://gateway.example.com/v1", "anthropic/claude-sonnet-4.5", 200_000, 3),
        ("https://api.x.ai/v1", "grok-4-0709", 256_000, 3),
        ("https://gateway.example.com/v1", "deepseek-chat", None, None),  # anyone may serve that, at any size
        ("https://api.openai.com/v1", "unheard-of", None, None),
    ],
)
def test_what_it_knows(url, model, window, input_price):
    entry = catalogue.entry(url, model)
    assert (entry.get("window"), entry.get("prices", {}).get("input")) == (window, input_price)


async def test_the_server_comes_first_and_the_catalogue_fills_in_the_rest(talk, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices.data_snapshot", None)  # this process must not need it
    talk.server.routes["/v1/models"] = {"data": [{"id": "gpt-4o", "context_length": 50_000}]}
    await talk.use(model="gpt-4o").probe()
    usage = (await talk.ask(say("a", usage=(1000, 100, 600)))).usage
    assert (talk.model.context_window, usage.cost) == (50_000, pytest.approx(0.001 + 0.00075 + 0.001))
    await talk.use(model="o3").probe()
    assert talk.model.context_window == 200_000


async def test_a_model_that_runs_here_never_loads_it(talk, monkeypatch):
    monkeypatch.delattr(asyncio, "create_subprocess_exec")
    await talk.use(model="gpt-oss-120b").probe()
    assert (await talk.ask()).usage.cost is None
