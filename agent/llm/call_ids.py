"""Keeping tool call ids distinct within a session, though a server may omit or reuse them."""

import os
from collections import OrderedDict
from dataclasses import replace

from agent.llm.base import Request
from agent.messages import AssistantMessage, ToolCall

REMEMBERED = 10_000


class CallIds:
    def __init__(self) -> None:
        self._issued: OrderedDict[tuple[str, str], None] = OrderedDict()  # a compacted history no longer shows them

    def distinct(self, calls: list[ToolCall], request: Request) -> tuple[ToolCall, ...]:
        """Our own ids are nine letters and digits, the one shape that every provider accepts."""
        if not calls:
            return ()
        session, made = request.cache_key, []
        used = {call.id for each in request.messages if isinstance(each, AssistantMessage) for call in each.calls}
        for call in calls:
            while (
                not (call.id.strip() and call.id.isprintable()) or call.id in used or (session, call.id) in self._issued
            ):
                call = replace(call, id=os.urandom(5).hex()[:9])
            used.add(call.id)
            made.append(call)
            if session:
                self._issued[session, call.id] = None
        while len(self._issued) > REMEMBERED:
            self._issued.popitem(last=False)
        return tuple(made)
