"""Stored sessions and template files for tests of templates."""

import json

from agent.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from agent.store.sessions import Session
from agent.templates.library import Library
from agent.templates.template import Example, Template

NOON = 1774958400.0


def exchange(tool, arguments, result, outcome="ok"):
    text = result if isinstance(result, str) else json.dumps(result)
    call = ToolCall("call_0", tool, json.dumps(arguments))
    return [AssistantMessage(calls=(call,)), ToolMessage("call_0", tool, text, outcome)]


def ran(command, output="done", outcome="ok"):
    return exchange("terminal", {"command": command}, {"output": output, "exit_code": 0, "error": None}, outcome)


def session(*exchanges, request="Fix the failing tests"):
    return [UserMessage(request), *(message for pair in exchanges for message in pair)]


async def store_session(store, session_id, title, *exchanges, project="/code/shop", at=NOON):
    stored = Session(session_id, title, "cli", "", str(project), str(project), "scripted", None, at, at)
    await store.sessions.create(stored, session(*exchanges, request=title))


def shelve(home, name, kind="terminal", command="make check", created_at=NOON, **fields):
    example = Example("terminal", {"command": command}, '{"output": "12 passed", "exit_code": 0}', 1)
    template = Template(name, kind, (example,), created_at=created_at, **fields)
    Library(home / "session-templates").add(template)
    return template
