"""Building a request's body from each message's JSON, which is encoded only once."""

import json
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import chain, groupby, repeat, takewhile
from typing import Any, cast

from agent.common.text import well_formed
from agent.llm.dialect import Dialect
from agent.messages import AssistantMessage, Image, Json, Message, ToolMessage

CACHE_MARK = {"type": "ephemeral"}
IMAGE_LEFT_OUT = "[An image was left out: this model takes none.]"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def encoded(value: Any) -> bytes:
    return well_formed(_encode(value)).encode()


def body_of(fields: Json, key: str, items: list[bytes]) -> bytes:
    """`fields` and then `key: items` as JSON. The list is last, so that a longer history keeps the body's start."""
    fields = {name: value for name, value in fields.items() if value is not None and name != key}
    return b"".join((encoded(fields)[:-1], b',"%s":[' % key.encode(), b",".join(items), b"]}"))


def request_ends(messages: Sequence[Message]) -> set[int]:
    """Where this request ends, to write the cache, and where the one before it ended, to read it."""
    last = len(messages) - 1
    reply = next((n for n in range(last, 0, -1) if isinstance(messages[n], AssistantMessage)), 0)
    return {n for n in (reply - 1, last) if n >= 0 and not isinstance(messages[n], AssistantMessage)}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def wire_id(call_id: str, dialect: Dialect) -> str:
    """A call's id in a shape that the endpoint takes, whichever provider made it."""
    if not (dialect.short_ids or dialect.anthropic):
        return call_id
    shape = "[A-Za-z0-9]{9}" if dialect.short_ids else "[A-Za-z0-9_-]+"
    return call_id if re.fullmatch(shape, call_id) else _digest(call_id)


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:9]


def _is_empty(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and not (message.calls or message.text.strip())


def sendable(messages: Sequence[Message]) -> Iterator[Message]:
    """The history with each round's results in the order of its calls, since many chat templates pair by position."""
    places: dict[str, int] = {}
    for are_results, run in groupby(_repaired(messages), lambda message: isinstance(message, ToolMessage)):
        if are_results:
            yield from sorted(cast("Iterator[ToolMessage]", run), key=lambda result: places.get(result.call_id, 0))
            continue
        for message in run:
            if isinstance(message, AssistantMessage):
                places = {call.id: place for place, call in enumerate(message.calls)}
            yield message


def _repaired(messages: Sequence[Message]) -> Iterator[Message]:
    """Without empty replies, and with no call id twice: an imported history can have both."""
    seen: set[str] = set()
    renamed: dict[str, list[str]] = {}
    for position, message in enumerate(messages):
        if isinstance(message, AssistantMessage):
            if _is_empty(message):
                continue
            ids = [call.id for call in message.calls]
            known, renamed = len(seen), {}
            seen.update(ids)
            if len(seen) != known + len(ids):
                calls = [replace(call, id=_digest(f"{position}.{n}")) for n, call in enumerate(message.calls)]
                for old, call in zip(ids, calls, strict=True):
                    renamed.setdefault(old, []).append(call.id)
                message = replace(message, calls=tuple(calls))
        elif renamed and isinstance(message, ToolMessage) and renamed.get(message.call_id):
            message = replace(message, call_id=renamed[message.call_id].pop(0))
        yield message


class MessageCache:
    """Keeps each message's JSON while the message lives. Messages hold dicts, so they are found by identity."""

    def __init__(self, convert: Callable[[Message], Iterable[Json]]) -> None:
        self._convert = convert
        self._json: dict[int, bytes] = {}
        self._call_ids: dict[int, list[str]] = {}
        self._answered_ids: dict[int, str] = {}
        self._irregular: set[int] = set()  # empty replies, and results with images
        self._watches: dict[int, object] = {}

    def __call__(self, message: Message) -> bytes:
        if (key := id(message)) not in self._json:
            self._json[key] = b",".join(map(encoded, self._convert(message)))
            self._watches[key] = weakref.ref(message, partial(self._forget, key))
            if isinstance(message, AssistantMessage) and message.calls:
                self._call_ids[key] = [call.id for call in message.calls]
            elif _is_empty(message) or (isinstance(message, ToolMessage) and message.images):
                self._irregular.add(key)
            elif isinstance(message, ToolMessage):
                self._answered_ids[key] = message.call_id
        return self._json[key]

    def regular(self, messages: Sequence[Message]) -> list[bytes] | None:
        """Each message's JSON, or None if the history needs `sendable`. Only new messages cost a step of Python."""
        keys = list(map(id, messages))
        items = list(takewhile(bool, map(self._json.get, keys, repeat(b""))))
        items += map(self, messages[len(items) :])
        call_ids = list(chain.from_iterable(filter(None, map(self._call_ids.get, keys))))
        irregular = self._irregular and not self._irregular.isdisjoint(keys)
        in_order = call_ids == list(filter(None, map(self._answered_ids.get, keys)))
        return items if in_order and not irregular and len(set(call_ids)) == len(call_ids) else None

    def _forget(self, key: int, _: object) -> None:
        del self._json[key], self._watches[key]
        self._call_ids.pop(key, None)
        self._answered_ids.pop(key, None)
        self._irregular.discard(key)
