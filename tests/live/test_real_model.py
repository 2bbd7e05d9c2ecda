"""The installed app, in tmux, on a real model. Name the model in one of two ways:

    HERMES_TUI_LIVE=1 OPENAI_BASE_URL=http://127.0.0.1:8080/v1 HERMES_MODEL=name pytest -s tests/live
    HERMES_TUI_LIVE=1 HERMES_TUI_LIVE_GGUF=model.gguf pytest -s tests/live

HERMES_TUI_LIVE_COMMAND names a `hermes-tui` that is installed elsewhere.
"""

import json
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.conftest import COMMAND

pytestmark = [pytest.mark.live, pytest.mark.timeout(3600)]
PROGRAM = os.environ.get("HERMES_TUI_LIVE_COMMAND", COMMAND)
SECONDS = 1500  # a model on a busy processor reads its first request for many minutes
REQUEST = "Read the file notes.txt and tell me what is for breakfast."


class Terminal:
    def __init__(self, socket, environ, folder):
        self.tmux = ["tmux", "-u", "-f", os.devnull, "-S", socket]
        self.environ, self.folder = environ, folder

    def run(self, *words):
        return subprocess.run([*self.tmux, *words], env=self.environ, capture_output=True, text=True).stdout

    def start(self, *flags):
        """The shell stays, so that what the app prints as it ends can be read."""
        self.run("kill-session", "-t", "app")
        command = f"{shlex.join([PROGRAM, *flags])}; echo exit status $?; read line"
        self.run("start-server", ";", "set", "-s", "exit-empty", "off")
        self.run("new-session", "-d", "-s", "app", "-x", "120", "-y", "40", "-c", str(self.folder), command)

    def enter(self, text):
        self.run("send-keys", "-l", text)
        self.shows(text)
        self.run("send-keys", "Enter")

    def until(self, condition):
        deadline = time.monotonic() + SECONDS
        while not condition(screen := self.run("capture-pane", "-p")):
            assert time.monotonic() < deadline and "exit status" not in screen, screen
            time.sleep(0.5)
        return screen

    def shows(self, text):
        return self.until(lambda screen: text in screen)


@pytest.fixture
def terminal(home):
    # A greedy model does the same on every run. The cap ends a small one's rambling.
    (home / "config.yaml").write_text("model: {max_tokens: 120, extra_body: {temperature: 0}}\nagent: {max_turns: 4}\n")
    # Short paths: a socket needs one, and a small model miscopies a long one.
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "work")).mkdir()
        terminal = Terminal(f"{folder}/tmux", {**os.environ, "HERMES_TUI_HOME": str(home)}, project)
        yield terminal
        terminal.run("kill-server")


def stored_messages(terminal):
    def sessions(*words):
        return json.loads(subprocess.check_output([PROGRAM, "sessions", *words], env=terminal.environ))

    [session] = sessions("list", "--json")
    return [message for message in sessions("export", session["id"])["messages"] if message["role"] != "system"]


def finish_turn(terminal, request):
    terminal.enter(request)
    terminal.until(lambda screen: "Esc stops" in screen)
    screen = terminal.until(lambda screen: "Esc stops" not in screen)
    print(screen)
    assert "yes, once" not in screen, "the model asked for something that needs approval"
    terminal.enter("/quit")
    terminal.shows("exit status 0")
    return screen


def test_it_calls_a_tool_answers_and_resumes(terminal):
    (terminal.folder / "notes.txt").write_text("Breakfast is marmalade.\n")
    gguf = os.environ.get("HERMES_TUI_LIVE_GGUF")
    flags = ["--tools", "read_file,search_files", *(["--local", os.path.abspath(gguf)] if gguf else [])]

    terminal.start(*flags)
    terminal.shows("% context")
    screen = finish_turn(terminal, REQUEST)
    assert "✓ read_file" in "\n".join(line.partition("▌")[2] for line in screen.splitlines()), "not in the sidebar"
    first = stored_messages(terminal)
    assert any(message["role"] == "tool" and "marmalade" in message["content"] for message in first)
    assert first[-1]["role"] == "assistant" and "marmalade" in first[-1]["content"].lower()

    terminal.start("-c", *flags)
    terminal.shows(REQUEST)
    finish_turn(terminal, "What is for breakfast, again?")
    second = stored_messages(terminal)
    print(json.dumps(second, indent=1))
    assert second[: len(first)] == first
    assert second[-1]["role"] == "assistant" and "marmalade" in second[-1]["content"].lower()
