"""`hermes-tui login` and `logout`. Neither contacts a provider to save a key."""

import asyncio
import os
import re
from argparse import Namespace

import pytest

from agent.errors import UserError
from agent.settings import load_settings
from hermes_tui.subcommands import login, logout
from tests.support.accounts import browse, sign_in_services
from tests.support.waiting import until


@pytest.fixture
def keyboard():
    """Stands in for descriptor 0."""
    usual, (reading, writing) = os.dup(0), os.pipe()
    os.dup2(reading, 0)
    with open(writing, "w", buffering=1) as keys:
        yield keys
    os.dup2(usual, 0)
    os.close(usual)
    os.close(reading)


@pytest.fixture
def run(home):
    def run(command, provider, **environ):
        return command.run(Namespace(provider=provider), load_settings({"HERMES_TUI_HOME": str(home), **environ}))

    return run


@pytest.mark.parametrize(
    ("provider", "typed"),
    [("groq", "gsk-1\n"), ("Groq", "\ufeffexport GROQ_API_KEY='gsk-1'\r\n"), (None, "8\ngsk-1"), (None, "groq\ngsk-1")],
)
async def test_a_key_is_saved_owner_only_and_logout_removes_every_copy(run, keyboard, home, capsys, provider, typed):
    for name in (".env", ".env.bak"):
        (home / name).write_text("# Mine\nGROQ_API_KEY=gsk-old\nOTHER=1\n")
    keyboard.write(typed)
    keyboard.close()
    await run(login, provider)
    assert load_settings({"HERMES_TUI_HOME": str(home)}).providers["groq"].api_key == "gsk-1"
    assert (home / ".env").stat().st_mode & 0o077 == 0
    await run(logout, "groq", GROQ_API_KEY="exported")
    assert [(home / name).read_text() for name in (".env", ".env.bak")] == ["# Mine\nOTHER=1\n"] * 2
    shown = "".join(capsys.readouterr())
    assert "console.groq.com/keys" in shown and "still set in your environment" in shown and "gsk" not in shown


@pytest.mark.parametrize(
    ("provider", "environ", "told"),
    [
        ("claude", {}, "Use one of chatgpt, openrouter, anthropic"),
        ("groq", {}, "No key was given"),
        ("groq", {"GROQ_API_KEY": "k"}, "set in your environment"),
        ("groq", {"OPENAI_BASE_URL": "https://api.groq.com/openai/v1", "OPENAI_API_KEY": "k"}, "is used there"),
        ("openai", {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}, "would be sent to that server"),
    ],
)
async def test_a_key_that_would_not_be_used_is_not_saved(run, keyboard, home, provider, environ, told):
    keyboard.close()
    with pytest.raises(UserError, match=told):
        await run(login, provider, **environ)
    assert not (home / ".env").exists()


@pytest.mark.parametrize("key", ["sk-or-issued", "sk-or-pasted"])
async def test_over_ssh_the_address_or_a_key_is_pasted(run, keyboard, home, model, monkeypatch, capsys, key):
    async with sign_in_services(model, monkeypatch):
        signing_in = asyncio.create_task(run(login, "openrouter", SSH_CONNECTION="1"))
        page = await until(lambda: re.search(r"http\S+", capsys.readouterr().err))
        address = await browse(page[0], same_machine=False)
        keyboard.write(f"a slip\n{address if key == 'sk-or-issued' else key}\n")
        assert await signing_in == 0
    assert (home / ".env").read_text() == f"OPENROUTER_API_KEY={key}\n"
