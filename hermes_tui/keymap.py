"""Checks `keymap` in the config against the real bindings, since Textual ignores what it does not know."""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from difflib import get_close_matches
from importlib import import_module

from textual.dom import DOMNode

import hermes_tui
from agent.configuration.config import Section
from hermes_tui.terminal.keys import KEY_NAMES
from hermes_tui.widgets.keys import bindings_of

_MODIFIERS = re.compile(r"^(?:(?:ctrl|alt|shift|super|meta|hyper)\+)*")


def binding_classes() -> list[type[DOMNode]]:
    """Every screen and widget that has keys. It imports them all, so it blocks."""
    names = (module.name for module in pkgutil.walk_packages(hermes_tui.__path__, "hermes_tui."))
    modules = [import_module(name) for name in names if name.split(".")[1] in ("app", "screens", "widgets")]
    found = (kind for module in modules for kind in vars(module).values() if inspect.isclass(kind))
    return [kind for kind in dict.fromkeys(found) if issubclass(kind, DOMNode) and any(bindings_of(kind))]


def problems(keymap: Section) -> Iterator[str]:
    known = {binding.id or "" for kind in binding_classes() for binding in bindings_of(kind)}
    for name in keymap:
        if name.lower() not in known:
            near = get_close_matches(name.lower(), known, 1)
            advice = f"Perhaps you meant {near[0]}" if near else "/keys lists the names"
            yield str(keymap.error(name, f"names no action. {advice}"))
        for key in keymap.items(name):
            if not _is_key(key.lower()):
                yield str(keymap.error(name, f"has {key!r}, which is no key. Write one like f5, ctrl+x or escape"))


def _is_key(key: str) -> bool:
    bare = _MODIFIERS.sub("", key)
    return len(bare) == 1 or bare in KEY_NAMES
