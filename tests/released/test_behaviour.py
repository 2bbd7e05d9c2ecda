"""What a program written against a release relies on, beyond names and signatures."""

import os
import subprocess
import sys
from importlib import import_module
from unittest import mock

import psutil
import pytest

from agent.messages import SURROUNDINGS
from agent.options import Options
from agent.store.export import session_json, session_markdown
from hermes_tui import piped_input
from tests.support.waiting import blocking_until


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("agent.llm.remote", "agent.llm.negotiation", "MAX_CORRECTIONS"),
        ("agent.prompt", "agent.context.instructions", "MAX_CONTEXT_FILE_BYTES"),
        ("agent.side_question", "agent.messages", "NOTHING_RUN"),
        ("agent.tools.mcp.link", "agent.tools.mcp.listing", "MAX_TOOLS"),
        ("agent.tools.mcp.link", "agent.tools.mcp.transport", "MAX_EVENT_BYTES"),
        ("agent.tools.runner", "agent.tools.runner", "LATEST_OUTPUT_CHARACTERS"),
    ],
)
def test_a_constant_set_through_its_old_path_reaches_the_code_that_uses_it(old, new, name):
    old, new = import_module(old), import_module(new)
    before = getattr(new, name)
    with mock.patch.object(old, name, 3):
        assert (getattr(old, name), vars(new)[name]) == (3, 3)
    assert (getattr(old, name), vars(new)[name]) == (before, before)


async def test_an_export_holds_what_was_said_and_not_the_surroundings(runtime, model, project):
    model.context_length = 8000
    conversation = await runtime.start(Options(project))
    typed = [f"topic{number} " + "word " * 600 for number in range(12)]
    for text in typed:
        await conversation.ask(text)
    history = conversation.history
    assert any(message.text.startswith(SURROUNDINGS) for message in history)  # told again after a compaction
    exported = session_json(history.session, history)["messages"]
    assert [message["content"] for message in exported if message["role"] == "user"] == typed
    assert session_markdown(history.session, history).count("## You\n") == len(typed)


def test_the_usual_window_of_a_family_is_still_told():
    usual_window = import_module("agent.llm.discovery").usual_window
    assert [usual_window(name) for name in ("Claude-X", "google/gemini-9", "other")] == [200_000, 1_000_000, 128_000]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every pipe is waited for")
@pytest.mark.parametrize(
    ("writer", "read"),
    [
        (["sh", "-c", "read go; echo late"], "late"),
        (["sh", "-c", "exec 7>&1 >/dev/null; read go; echo late >&7"], "late"),
        (["sleep", "600"], ""),
    ],
)
def test_a_slow_pipeline_is_waited_for(monkeypatch, writer, read):
    with subprocess.Popen(writer, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        blocking_until(lambda: psutil.Process(process.pid).name() == writer[0])
        monkeypatch.setattr(sys, "stdin", process.stdout)
        monkeypatch.setattr(piped_input, "STDIN_SECONDS", 0)
        monkeypatch.setattr(piped_input, "note", lambda text: os.write(process.stdin.fileno(), b"go\n"))
        try:
            assert piped_input.read_piped_input(expected=False) == read
        finally:
            process.kill()
