"""The model client's functions of earlier releases, in terms of what took their place."""

from agent.llm import catalogue, discovery
from agent.llm.connection import Connection
from agent.llm.exchange import stream_reply
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import chat, responses


async def exchange(connection: Connection, path: str, body: bytes, draft: PartialReply, *, local: bool) -> None:
    await stream_reply(connection, responses.FORMAT if path == "responses" else chat.FORMAT, body, draft, local=local)


def usual_window(model: str) -> int:
    return catalogue.entry("", model).get("window") or discovery.DEFAULT_WINDOW
