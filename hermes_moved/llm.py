"""The model client's functions of earlier releases, in terms of what took their place."""

from agent.llm import discovery
from agent.llm.connection import Connection
from agent.llm.exchange import stream_reply
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import chat, responses

_WINDOWS = {"gpt-4.1": 1_000_000, "gpt-5": 272_000, "gpt-6": 272_000, "claude": 200_000, "gemini": 1_000_000}


async def exchange(connection: Connection, path: str, body: bytes, draft: PartialReply, *, local: bool) -> None:
    await stream_reply(connection, responses.FORMAT if path == "responses" else chat.FORMAT, body, draft, local=local)


def usual_window(model: str) -> int:
    return next((window for family, window in _WINDOWS.items() if family in model.lower()), discovery.DEFAULT_WINDOW)
