"""Changing a request's tools, images and signed thinking to what an endpoint takes, in any wire format.

Only what is sent changes. The stored prefix and history stay whole, for the next model.
"""

import asyncio
import json
import zlib
from dataclasses import replace

from agent.llm import schemas
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.messages import AssistantMessage, Image, Json, Message, Prefix, ToolMessage, UserMessage

IMAGE_REFUSED = "[An image was left out: the provider refused it.]"


class Fitter:
    """Fits requests to one dialect, and remembers the costly parts."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._given = self._fitted = Prefix("")  # the last request's prefix
        self._scaled: dict[Image, Image] = {}

    async def fit(self, request: Request) -> Request:
        dialect = self._dialect
        if request.prefix != self._given:
            self._given = request.prefix
            self._fitted = replace(request.prefix, tools=self._tools(request.prefix.tools))
        request = replace(request, prefix=self._fitted)
        if dialect.image_side or dialect.heavy_images or dialect.refused_images:
            request = replace(request, messages=await self._with_fitted_images(request))
        if dialect.binds_thinking or dialect.stale_replies:
            request = replace(request, messages=_without_stale_thinking(request, dialect))
        return request

    def _tools(self, tools: tuple[Json, ...]) -> tuple[Json, ...]:
        dialect = self._dialect
        kept = [tool for tool in tools if tool["name"] not in dialect.refused_tools]
        if 0 < dialect.max_tools < len(kept):
            kept = sorted(kept, key=is_foreign)[: dialect.max_tools]
        return tuple(map(self._tool, kept))

    def _tool(self, tool: Json) -> Json:
        if not (self._dialect.plain_schemas or tool["name"] in self._dialect.plain_tools):
            return tool | {"parameters": schemas.with_object_root(tool.get("parameters", {}))}
        parameters = schemas.plain(tool.get("parameters", {}))
        if "properties" not in parameters:  # Gemini wants a tool without arguments to have no schema
            return {key: value for key, value in tool.items() if key != "parameters"}
        return tool | {"parameters": parameters}

    async def _with_fitted_images(self, request: Request) -> list[Message]:
        messages, scaled = list(request.messages), dict[Image, Image]()
        for position, message in enumerate(messages):
            if isinstance(message, AssistantMessage) or not message.images:
                continue
            kept = [image for image in message.images if image not in self._dialect.refused_images]
            for image in kept:
                scaled[image] = self._scaled.get(image) or await asyncio.to_thread(self._scale, image)
            if (images := tuple(scaled[image] for image in kept)) != message.images:
                note = f"\n{IMAGE_REFUSED}" if len(kept) < len(message.images) else ""
                messages[position] = replace(message, images=images, text=message.text + note)
        self._scaled = scaled or self._scaled
        return messages

    def _scale(self, image: Image) -> Image:
        from agent.llm.pictures import scaled

        return scaled(image, self._dialect.image_side, lighten=image in self._dialect.heavy_images)


def is_foreign(tool: Json) -> bool:
    return bool(tool["name"].startswith("mcp_"))


def images_in(request: Request) -> list[Image]:
    """Oldest first."""
    return [image for each in request.messages if isinstance(each, UserMessage | ToolMessage) for image in each.images]


def binding(request: Request) -> int:
    """A checksum of the start of a request.

    Claude's signature on a thinking block covers the prefix and all earlier messages. A history only grows, until a
    compaction gives it another first message or a fork other tools, so its start tells whether signatures still hold.
    """
    opening = request.messages[0].text if request.messages else ""
    return zlib.crc32(json.dumps([request.prefix.system, request.prefix.tools, opening], default=str).encode())


def bound(message: AssistantMessage, request: Request) -> AssistantMessage:
    """The reply to `request`, with a note of the place in which its signed thinking is valid."""
    if not message.replay:
        return message
    return replace(message, replay={**message.replay, "bound_to": [binding(request), len(request.messages)]})


def reply_key(message: AssistantMessage) -> int:
    """Identifies a reply's replayed reasoning within this process."""
    return hash(repr((message.replay, [call.replay for call in message.calls])))


def _without_stale_thinking(request: Request, dialect: Dialect) -> list[Message]:
    start, messages = binding(request), list(request.messages)
    for position, message in enumerate(messages):
        if isinstance(message, AssistantMessage) and message.replay:
            moved = message.replay.get("bound_to") not in (None, [start, position])
            if moved or (dialect.stale_replies and reply_key(message) in dialect.stale_replies):
                messages[position] = replace(message, replay={})
    return messages
