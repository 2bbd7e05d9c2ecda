"""Asking a `ScriptedModel` through the real client, without a conversation around it."""

import base64
import io
import json

import PIL.Image

from agent.configuration.endpoints import Endpoint
from agent.events import Notice, ReasoningDelta, Retrying, TextDelta
from agent.llm.base import Request
from agent.llm.client import open_model
from agent.llm.dialect import first_guess
from agent.llm.wire.chat import ChatWriter
from agent.messages import AssistantMessage, Image, Prefix, ToolCall, ToolMessage, UserMessage
from tests.support.model import DONE, chunk

LS = {
    "name": "ls",
    "description": "List files",
    "parameters": {"type": "object", "properties": {"p": {"type": "string"}, "depth": {"type": "integer"}}},
}
PREFIX = Prefix("Be brief.", (LS,))
HELLO = UserMessage("hello")


class Talk:
    def __init__(self, server):
        self.server = server
        self.events = []
        self.opened = []
        self.use()

    def use(self, **fields):
        self.model = open_model(Endpoint(**{"base_url": self.server.url, "model": self.server.name} | fields))
        self.opened.append(self.model)
        return self.model

    async def ask(self, *replies, history=(HELLO,), prefix=PREFIX, **options):
        self.server.play(*replies)
        return await self.model.reply(Request(prefix, history, **options), self.events.append)

    def _of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def streamed(self):
        return "".join(event.text for event in self._of(TextDelta))

    @property
    def thought(self):
        return "".join(event.text for event in self._of(ReasoningDelta))

    @property
    def retries(self):
        return self._of(Retrying)

    @property
    def notices(self):
        return [event.text for event in self._of(Notice)]

    @property
    def sent(self):
        return self.server.requests[-1]


def fragments(*calls, finish="tool_calls"):
    """A stream with one tool call fragment a chunk."""
    return [*(chunk(tool_calls=[call]) for call in calls), chunk(finish), DONE]


def fragment(name=None, arguments=None, **fields):
    return fields | {"function": {"name": name, "arguments": arguments}}


def calls_of(reply):
    return [(call.name, call.parsed()) for call in reply.message.calls]


def tool_round(call_id="call_1", **result):
    return [
        AssistantMessage(calls=(ToolCall(call_id, "ls", "{}"),)),
        ToolMessage(call_id, "ls", "a.txt", "ok", **result),
    ]


def picture(width=8, height=8):
    PIL.Image.new("RGB", (width, height), "teal").save(data := io.BytesIO(), "PNG")
    return Image("image/png", base64.b64encode(data.getvalue()).decode())


def body_for(base_url, history=(HELLO,), model="m", cap=0, **options):
    """What would be sent to a hosted provider. Nothing is."""
    endpoint = Endpoint(base_url, model)
    return json.loads(ChatWriter(endpoint, first_guess(endpoint)).body(Request(PREFIX, history, **options), cap))
