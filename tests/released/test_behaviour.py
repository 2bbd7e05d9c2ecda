"""What a program written against a release relies on, beyond names and signatures."""

from importlib import import_module
from unittest import mock

import pytest

from agent.messages import SURROUNDINGS
from agent.options import Options
from agent.store.export import session_json, session_markdown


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
