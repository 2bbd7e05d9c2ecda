"""A program written against a release keeps working."""

import json
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

from hermes_moved.table import NAMES
from tests.released import surface

RELEASED = json.loads(Path(__file__).with_name("a22cf44.json").read_text())
# Where the method behind an attribute of an instance is defined.
FORWARDED = {
    "extensions.each": "agent.session.extensions:Extensions.each",
    "asked.meant": "agent.events:QuestionAsked.meant",
}


def accepts(now, then):
    """Whether every call that fitted the parameters `then` fits those of `now`."""
    now, then = now.split(), then.split()
    in_order = [name.rstrip("=") for name in then if not name.startswith("*")]
    if [name.rstrip("=") for name in now if not name.startswith("*")][: len(in_order)] != in_order:
        return False
    had_default = {name.strip("*="): name.endswith("=") for name in then}
    has_default = {name.strip("*="): name.endswith("=") for name in now}
    required = {name.strip("*") for name in now if not (name.endswith("=") or name.startswith(("**", "...")))}
    return had_default.keys() <= has_default.keys() and all(had_default.get(name) is False for name in required)


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b= *c=", True),
        ("a= b= c= *d=", True),
        ("a b *c=", False),
        ("b= a *c=", False),
        ("a *b= *c=", False),
        ("a b=", False),
        ("a b= *c= *d", False),
    ],
)
def test_what_counts_as_a_break(now, fits):
    assert accepts(now, "a b= *c=") == fits


def function(holder, member):
    """A method under an old name is a property that leads to the new one."""
    owners = getattr(holder, "__mro__", ())
    places = (NAMES.get(owner.__module__, {}).get(f"{owner.__name__}.{member}") for owner in owners)
    place = next(filter(None, places), member)
    other, _, name = FORWARDED.get(place, place).rpartition(":")
    return attrgetter(name)(import_module(other) if other else holder)


def breaks(module_name, names):
    module = import_module(module_name)
    for name, then in names.items():
        owner, _, member = name.rpartition(".")
        holder = getattr(module, owner, None) if owner else module
        if not hasattr(holder, member):
            if not (owner and holder and member in surface.fields(holder)):
                yield f"{module_name}: {name} is gone"
        elif then is not None and not accepts(now := surface.parameters(function(holder, member)), then):
            yield f"{module_name}: {name}({then}) is now ({now})"


def test_names_and_signatures():
    assert [problem for name, names in RELEASED["modules"].items() for problem in breaks(name, names)] == []


@pytest.mark.parametrize("part", [surface.flags, surface.routes, surface.commands])
def test_flags_routes_and_commands(part):
    assert set(RELEASED[part.__name__]) - set(part()) == set()


def test_json_events():
    assert surface.json_events() == RELEASED["json_events"]
