import json
from dataclasses import replace

import pytest

from agent.context import small_model
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.model import call, say


@pytest.mark.parametrize(
    ("tools", "offered"), [(None, ["terminal", "read_file", "write_file", "patch"]), (("todo",), ["todo"])]
)
async def test_a_small_model_gets_a_short_prompt_and_few_tools(environ, home, project, model, tools, offered):
    (home / "config.yaml").write_text("agent: {small_model: true}")
    (project / "AGENTS.md").write_text("Use tabs.")
    model.play(call(("patch", {"path": "AGENTS.md", "old_string": "tabs", "new_string": "spaces"})), say("Done."))
    async with Runtime(load_settings(environ)) as runtime:
        await (await runtime.start(Options(project, mode="auto", tools=tools))).ask("Change it")
    first = model.requests[0]
    assert [tool["function"]["name"] for tool in first.body["tools"]] == offered
    assert small_model.HABITS in first.system and "Use tabs." in first.system
    assert first.body["messages"][-1]["content"] == "Change it" and "timeout" not in json.dumps(first.body)
    assert (project / "AGENTS.md").read_text() == ("Use tabs." if tools else "Use spaces.")


def test_only_a_local_smollm_counts_as_small_unasked(environ):
    settings = load_settings(environ)
    pairs = [("local", "SmolLM3-Q4_K_M"), ("local", "Qwen3-4B"), ("", "smollm3")]
    endpoints = [replace(settings.endpoint, provider=provider, model=name) for provider, name in pairs]
    assert [small_model.is_small(settings, endpoint) for endpoint in endpoints] == [True, False, False]
