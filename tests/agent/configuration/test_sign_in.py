"""Signing in to OpenRouter and ChatGPT, and using a plan, against the stand-ins."""

import asyncio
import json
import sys

import pytest

from agent.configuration.sign_in import chatgpt, openrouter
from agent.errors import UserError
from agent.events import TurnCompleted, TurnFailed
from agent.onboarding import accounts as keys
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.accounts import PLAN_MODELS, browse, sign_in_services
from tests.support.model import fail

SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}
CALLED = {"type": "function_call", "call_id": "c1", "namespace": "agent", "name": "todo", "arguments": "{}"}


def completed(item):
    return [{"type": "response.completed", "response": {"output": [item]}}]


@pytest.fixture
async def accounts(model, monkeypatch):
    async with sign_in_services(model, monkeypatch) as accounts:
        yield accounts


@pytest.fixture
def file(home):
    return home / "auth/chatgpt.json"


async def here(url, callback):
    await browse(url)


async def over_ssh(url, callback):
    address = await browse(url, same_machine=False)
    with pytest.raises(UserError, match="not the address of this sign-in"):
        callback.paste("http://127.0.0.1:1455/auth/callback?code=a&state=another")
    callback.paste(f" '{address[7:40]}\r\n{address[40:]}'\n")


def token(file):
    return asyncio.to_thread(chatgpt.access_token, file)


@pytest.mark.parametrize("guide", [here, over_ssh])
async def test_openrouter_issues_a_key(accounts, guide, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1")  # as GNOME writes it, and not for this address
    assert await openrouter.sign_in(guide) == "sk-or-issued"


async def test_chatgpt_registers_once_and_logout_leaves_no_token(accounts, file, environ):
    await chatgpt.sign_in(file, here)
    access = await token(file)
    assert access in accounts.access
    assert [path.stat().st_mode & 0o077 for path in (file, file.parent)] == [0, 0]
    said = await asyncio.to_thread(keys.log_out, load_settings(environ), keys.provider_named("ChatGPT"))
    assert said == "Signed out of ChatGPT." and not accounts.refresh and access not in file.read_text()
    await chatgpt.sign_in(file, over_ssh)
    first, second = accounts.pages
    assert (first["agent_name_hint"], second["client_id"]) == ("hermes-tui", "oaiapp_1")
    assert first["ext_agent_host_id"] == second["ext_agent_host_id"]
    accounts.is_down = True
    assert "not revoked" in await asyncio.to_thread(chatgpt.sign_out, file) and not chatgpt.is_signed_in(file)


@pytest.mark.parametrize(
    ("fault", "value", "told"),
    [
        ("declines", True, "not granted: access_denied"),
        ("scope", "openid", "plan was not allowed"),
        ("signer", "wrong", "Signature verification failed"),
        ("claims", {"aud": "another"}, "Audience"),
        ("claims", {"nonce": "another"}, "another sign-in"),
        ("is_down", True, "HTTP 503"),
    ],
)
async def test_a_sign_in_that_is_not_sound_stores_no_token(accounts, file, fault, value, told):
    setattr(accounts, fault, value)
    with pytest.raises(UserError, match=told):
        await chatgpt.sign_in(file, over_ssh)
    assert "tokens" not in json.loads(file.read_text())


async def test_several_processes_spend_the_refresh_token_once(accounts, file):
    accounts.lifetime = 1
    await chatgpt.sign_in(file, here)
    accounts.lifetime = 3600
    program = (
        "import pathlib, sys; from agent.configuration.sign_in import chatgpt; chatgpt.ISSUER = sys.argv[1];"
        "print(flush=True); input(); print(chatgpt.access_token(pathlib.Path(sys.argv[2])))"
    )
    pipe, command = asyncio.subprocess.PIPE, (sys.executable, "-c", program, accounts.url, str(file))
    children = [await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe) for _ in range(3)]
    for child in children:
        await child.stdout.readline()  # all are at the starting line
    ends = await asyncio.gather(*(child.communicate(b"\n") for child in children))
    assert {output.decode().strip() for output, _ in ends} == {await token(file)} and accounts.refreshes == 1


async def test_an_outage_keeps_the_tokens_and_a_revocation_ends_them(accounts, file):
    accounts.lifetime = 100
    await chatgpt.sign_in(file, here)
    accounts.is_down = True
    assert await token(file) in accounts.access  # due for renewal, but still good
    accounts.is_down, accounts.refresh = False, set()
    with pytest.raises(UserError, match="sign-in has ended"):
        await token(file)
    assert not chatgpt.is_signed_in(file)


@pytest.mark.parametrize("tokens", ['{"access": "a"', '{"access": "a", "refresh": "r", "expires_at": "soon"}}', "[]}"])
async def test_a_damaged_file_is_mended_by_the_next_sign_in(accounts, file, tokens):
    file.parent.mkdir()
    file.write_text('{"client_id": "oaiapp_1", "tokens": ' + tokens)
    with pytest.raises(UserError, match="not signed in"):
        await token(file)
    await chatgpt.sign_in(file, here)
    assert await token(file) in accounts.access


async def test_a_turn_runs_on_the_plan(accounts, file, model, environ, home, project):
    (home / "config.yaml").write_text("model: {provider: chatgpt, default: gpt-6-sol, max_tokens: 99}")
    bare = {name: environ[name] for name in ("HOME", "HERMES_TUI_HOME")}
    with pytest.raises(UserError, match="login chatgpt"):
        load_settings(bare)
    await chatgpt.sign_in(file, here)
    await asyncio.to_thread(chatgpt.sign_out, file)
    settings = load_settings(bare)
    model.routes["/v1/models"], model.script = PLAN_MODELS, accounts.on_plan(completed(SAID))
    async with Runtime(settings) as runtime:
        conversation = await runtime.start(Options(project, background_work=False))
        assert "login chatgpt" in (await conversation.ask("hi")).error and not model.requests
        await chatgpt.sign_in(file, here)
        model.play(accounts.on_plan(completed(CALLED)))
        assert (await conversation.ask("hi")).output == "Hi"
        assert CALLED in model.requests[-1].body["input"]
        assert await conversation.model.list_models() == ["gpt-6-sol"]
        await conversation.model.probe()
        assert conversation.model.context_window == 272_001

        accounts.access.clear()
        assert isinstance(await conversation.ask("again"), TurnCompleted) and accounts.refreshes == 1
        assert conversation.status.usage.cost is None
        model.play(fail(429, {"error": {"code": "subscription_sharing_usage_limit_exceeded"}}))
        end = await conversation.ask("more")
        assert isinstance(end, TurnFailed) and "settings/usage" in end.error


def test_the_plans_token_goes_to_no_other_server(environ, home, file):
    file.parent.mkdir()
    file.touch()
    (home / "config.yaml").write_text("model: {provider: chatgpt, default: m}")
    assert load_settings(environ).endpoint.token_file is None  # OPENAI_BASE_URL is set
    (home / "config.yaml").write_text("model: {provider: chatgpt, default: m, base_url: 'http://127.0.0.1:1/v1'}")
    assert load_settings({"HERMES_TUI_HOME": str(home)}).endpoint.token_file is None
