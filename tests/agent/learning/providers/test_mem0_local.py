"""The real mem0 library and a real embedded Qdrant. Only the model and the embeddings are scripted."""

import json
import os
import zlib

import pytest

from agent.errors import UserError
from agent.learning.providers.base import Turn
from agent.learning.providers.mem0 import Mem0
from agent.learning.providers.mem0_local import library_config
from agent.settings import load_settings
from tests.support.model import ScriptedModel, say


def embeddings(request):
    def vector(text):
        buckets = {zlib.crc32(word.strip("?.").encode()) % 64 for word in text.lower().split()}
        return [float(n in buckets) for n in range(64)]

    data = [{"index": n, "embedding": vector(text)} for n, text in enumerate(request.body["input"])]
    return {"object": "list", "data": data, "model": "embedder"}


def settings_for(tmp_path, url, **more):
    variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "main-key", "HERMES_MODEL": "scripted", "MEM0_MODE": "oss"}
    places = {"HERMES_TUI_HOME": str(tmp_path / "h"), "HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    return load_settings(variables | places | more)


async def test_a_fact_is_recalled_after_a_restart_and_goes_to_no_other_server(tmp_path):
    with ScriptedModel() as model, ScriptedModel() as openrouter:
        model.routes["/v1/embeddings"] = embeddings
        model.script = lambda request: say(json.dumps({"memory": [{"text": "The cat is called Miso"}]}))
        settings = settings_for(tmp_path, model.url, OPENROUTER_API_KEY="other", OPENROUTER_API_BASE=openrouter.url)

        first, rival, later = Mem0(settings), Mem0(settings), Mem0(settings)
        try:
            await first.start()
            await first.sync(Turn("My cat is called Miso", "one", "ada"), "A fine name.")
            with pytest.raises(UserError, match="Another hermes-tui has mem0's store open"):
                await rival.start()
            await first.shutdown()

            await later.start()
            assert await later.recall(Turn("What is the cat called?", "two", "ada")) == "- The cat is called Miso"
            assert await later.recall(Turn("What is the cat called?", "two", "room-1")) == ""
        finally:
            for provider in (first, rival, later):
                await provider.shutdown()

    assert "My cat is called Miso" in model.requests[0].last
    assert model.requests[0].headers["authorization"] == "Bearer main-key"
    assert openrouter.requests == openrouter.other_requests == []
    assert not (tmp_path / ".mem0").exists()
    assert not (settings.home.path / "mem0" / "migrations_qdrant").exists()  # made only with telemetry on


def test_the_main_key_is_not_given_to_another_embedding_server(tmp_path):
    (tmp_path / "h").mkdir()
    embedder = {"config": {"openai_base_url": "http://embedder.invalid/v1", "model": "small"}}
    (tmp_path / "h" / "config.yaml").write_text(json.dumps({"memory": {"mem0": {"oss": {"embedder": embedder}}}}))
    config = library_config(settings_for(tmp_path, "http://main.invalid/v1"), tmp_path)
    assert config["llm"]["config"]["api_key"] == "main-key"
    assert config["embedder"]["config"] == {**embedder["config"], "api_key": "none"}
