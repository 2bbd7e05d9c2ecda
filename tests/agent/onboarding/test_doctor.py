import pytest

from agent.onboarding.doctor import examine
from agent.settings import load_settings
from agent.store import Store
from tests.support.local import gguf_bytes, search_path
from tests.support.model import call, fail, say

READS = call(("read_file", {"path": "notes.txt"}))


async def findings(environ, **flags):
    found = examine(load_settings(environ, **flags), lambda progress: None)
    return {finding.check: f"{finding.verdict}: {finding.text}" async for finding in found}


def verdicts(found):
    return " ".join(text.partition(":")[0] for text in found.values())


async def test_a_sound_set_up_passes_with_one_request(environ, model):
    model.play(READS)
    found = await findings(environ)
    assert list(found) == ["Settings", "Endpoint", "Tool calling", "Context window", "Database"]
    assert verdicts(found) == "ok ok ok ok ok"
    assert found["Context window"] == "ok: 2,000,000 tokens."
    assert len(model.requests) == 1


async def test_without_a_model_the_database_is_still_checked(environ):
    found = await findings(environ | {"HERMES_MODEL": ""})
    assert verdicts(found) == "failed skipped skipped skipped ok"
    assert "HERMES_MODEL" in found["Settings"]


async def test_a_setting_that_is_read_late_is_checked_now(environ, home):
    (home / "config.yaml").write_text("auxiliary:\n  side_question:\n    provider: typo\n")
    assert "line 3: auxiliary.side_question.provider" in (await findings(environ))["Settings"]


async def test_a_wrong_key_is_named_but_not_shown(environ, model):
    model.script = lambda request: fail(401, f"Bad key {environ['OPENAI_API_KEY']}")
    found = await findings(environ)
    assert verdicts(found) == "ok failed skipped skipped ok"
    assert "API key" in found["Endpoint"] and environ["OPENAI_API_KEY"] not in str(found)


async def test_a_wrong_model_gets_the_servers_list(environ, model):
    model.script = lambda request: fail(404, "No such model")
    assert "does not list typo. It has: scripted" in (await findings(environ, model="typo"))["Endpoint"]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (fail(400, "tools param requires --jinja flag"), "failed: A request with a tool is refused"),
        (say("I cannot."), "failed: Asked to call a tool, the model only said 'I cannot.'"),
        (call(("read_file", "{broken}")), "failed: Asked to call a tool, the model sent a broken call"),
        (say('<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call>'), "warning: "),
    ],
)
async def test_tool_calling_is_told_apart_from_the_endpoint(environ, model, reply, said):
    model.script = lambda request: reply if request.tools else say("Hello")
    found = await findings(environ)
    assert found["Endpoint"].startswith("ok")
    assert found["Tool calling"].startswith(said)


@pytest.mark.parametrize(
    ("routes", "config", "verdict", "cure"),
    [
        ({}, "", "warning", "Set model.context_length"),
        ({}, "model: {context_length: 32000}", "ok", "32,000"),
        (
            {"/api/ps": {"models": [{"name": "scripted", "context_length": 4096}]}},
            "",
            "failed",
            "OLLAMA_CONTEXT_LENGTH",
        ),
        ({"/props": {"total_slots": 1, "default_generation_settings": {"n_ctx": 9000}}}, "", "ok", "waits its turn"),
        (
            {"/props": {"default_generation_settings": {"n_ctx": 9000}}},
            "model: {context_length: 9001}",
            "warning",
            "Lower",
        ),
    ],
)
async def test_the_window(environ, model, home, routes, config, verdict, cure):
    (home / "config.yaml").write_text(config)
    model.context_length, model.routes = None, routes
    model.play(READS)
    said = (await findings(environ))["Context window"]
    assert said.startswith(verdict) and cure in said


@pytest.mark.parametrize("damaged_from", [0, -8192])
async def test_a_damaged_database_is_reported_and_kept(environ, settings, damaged_from):
    async with Store(settings.home):
        pass
    whole = settings.home.database.read_bytes()
    settings.home.database.write_bytes(damaged := whole[:damaged_from].ljust(len(whole), b"\xaa"))
    said = (await findings(environ))["Database"]
    assert said.startswith("failed") and "Move it aside" in said
    assert settings.home.database.read_bytes() == damaged


async def test_a_local_model_is_started_but_never_downloaded(environ, tmp_path, model):
    environ |= {"PATH": search_path(tmp_path / "bin", "llama-server"), "HF_ENDPOINT": model.url}
    assert "Not downloaded yet" in (await findings(environ, local=""))["Endpoint"]
    (gguf := tmp_path / "m.gguf").write_bytes(gguf_bytes())
    found = await findings(environ, local=str(gguf))
    assert found["Endpoint"].startswith("ok: m answers") and found["Context window"] == "ok: 16,384 tokens."
    assert model.other_requests == []


def test_the_command_exits_0_when_all_is_well_and_1_on_any_failure(cli, model):
    model.script = lambda request: READS
    passed = cli("doctor")
    assert (passed.returncode, passed.stdout.count("✓")) == (0, 5), passed.stdout + passed.stderr
    failed = cli("doctor", env={"MATTERMOST_TOKEN": "token"})
    assert failed.returncode == 1
    assert "✗ Mattermost" in failed.stdout and "MATTERMOST_URL" in failed.stdout
