import base64
import os

import pytest

from agent.onboarding.setup import USUAL_PORTS
from tests.support.app import starting_app
from tests.support.model import say


@pytest.fixture
def program(tmp_path, environ, monkeypatch):
    """Puts a shell script at the front of PATH."""
    (folder := tmp_path / "bin").mkdir()
    environ["PATH"] = f"{folder}{os.pathsep}{environ['PATH']}"
    monkeypatch.setenv("PATH", environ["PATH"])

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return write


async def test_every_newline_key_makes_the_prompt_grow(open_app, model):
    async with open_app() as user:
        height = user.chat.prompt.size.height
        await user.press(
            "a", "shift+enter", "b", "ctrl+j", "c", "alt+enter", "d", "ctrl+enter", "e", "\\", "enter", "f"
        )
        await user.wait(lambda: user.chat.prompt.size.height == height + 5)
        await user.turn("")
    assert [request.last for request in model.requests] == ["a\nb\nc\nd\ne\nf"]


async def test_files_and_commands_complete_from_a_few_of_their_letters(open_app, model, project):
    (project / "src").mkdir()
    (project / "src" / "url_decoder.py").write_text("STRICT = True")
    (project / "src" / "url_decoder.log").touch()
    (project / ".ignore").write_text("*.log")
    async with open_app() as user:
        user.type("/cpct")
        await user.see("Summarise older messages")
        await user.press("ctrl+u", *"see @udcd")
        await user.see("src/url_decoder.py")
        assert "decoder.log" not in user.text
        await user.press("tab")
        await user.turn("please", "[attached: src/url_decoder.py]")
    assert "STRICT = True" in model.requests[0].last and "see @src/url_decoder.py please" in model.requests[0].last


async def test_an_image_on_the_clipboard_reaches_the_model(open_app, model, program):
    program("wl-paste", r"printf '\211PNG\r\n\032\n pixels'")
    async with open_app() as user:
        await user.press("ctrl+v")
        await user.wait(lambda: ".png" in user.chat.prompt.text)
        await user.turn("what is this?")
    assert b"data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n pixels") in model.requests[0].raw


async def test_selecting_copies_through_osc_52_and_tmux(open_app, model, environ, program, tmp_path, monkeypatch):
    buffer = tmp_path / "buffer"
    program("tmux", f'{{ echo "$@"; cat; }} > {buffer}.new && mv {buffer}.new {buffer}')
    environ |= {"TMUX": "set", "SSH_CONNECTION": "set"}
    model.play(say("Take these words only."))
    async with open_app() as user:
        written = []
        monkeypatch.setattr(user.app._driver, "write", written.append)
        await user.turn("go", "these words")
        await user.drag_over("these words")
        await user.see("Copied")
        await user.wait(buffer.exists)
    assert buffer.read_text() == "load-buffer -w -\nthese words"
    assert f"\x1b]52;c;{base64.b64encode(b'these words').decode()}\a" in written


async def test_the_first_run_leads_into_a_chat(environ, project, model, monkeypatch):
    for name in list(USUAL_PORTS):
        monkeypatch.delitem(USUAL_PORTS, name)
    monkeypatch.setitem(USUAL_PORTS, "Ollama", model.port)
    model.routes["/v1/models"] = {"data": [{"id": "small"}, {"id": "large"}]}
    bare = {name: environ[name] for name in ("HOME", "HERMES_TUI_HOME", "PATH")}
    async with starting_app(bare, project, prompt="hello") as user:
        await user.see("Ollama")
        await user.press("enter")
        await user.see("small", "large")
        await user.submit("lar")
        await user.see("❯ hello", "ok", "large · ")
    assert model.requests[-1].body["model"] == "large" and model.requests[-1].last == "hello"
