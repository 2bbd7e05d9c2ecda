import json
import types
import typing
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.commands.base import Command
from agent.events import Event, TextDelta
from agent.handle.base import Snapshot
from agent.handle.codec import CodecError, decode, encode

TEXT = st.text(st.characters(), max_size=5) | st.sampled_from(["type", "json", "\ud800", "\n"])
JSON = st.recursive(
    TEXT | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4
)


def values_of(kind):
    """Built from the annotations, so that a new event or field is covered without a word here."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return st.builds(kind, **{field.name: values_of(hints[field.name]) for field in fields(kind)})
    if origin in (types.UnionType, typing.Union):
        return st.one_of(*map(values_of, arguments))
    if origin is tuple:
        return st.lists(values_of(arguments[0]), max_size=2).map(tuple)
    if origin in (dict, Mapping):
        return st.dictionaries(TEXT, JSON, max_size=2)
    return {str: TEXT, float: st.floats(allow_nan=False)}.get(kind, st.from_type(kind))


@settings(max_examples=3)
@given(st.tuples(*map(values_of, (*typing.get_args(Event), Snapshot))))
def test_every_event_and_snapshot_comes_back_whole(values):
    line = encode(values)
    assert repr(decode(line)) == repr(values) and line.isascii() and "\n" not in line


def test_a_command_passes_without_its_code():
    command = Command("model", "Switch", usage="[NAME]", aliases=("models",))
    assert decode(encode(command)) == command


@pytest.mark.parametrize(
    "line",
    [
        encode(TextDelta("a")).replace('"version": 1', '"version": 2'),
        encode(TextDelta("a")).replace("TextDelta", "Popen"),
        encode(TextDelta("a")).replace('"text"', '"colour"'),
        json.dumps([1]),
        "{",
        "[" * 100_000,
    ],
    ids=["version", "type", "field", "shape", "cut off", "deep"],
)
def test_what_it_cannot_read_is_named(line):
    with pytest.raises(CodecError, match="same version"):
        decode(line)
