"""Names of keys as the user has mapped them, for hints and help."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode

from hermes_tui.terminal.keys import keymap_of

_NAMES = {"escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn", "underscore": "_", "minus": "-", "slash": "/"}


def key_name(key: str) -> str:
    return key if len(key) == 1 else "+".join(_NAMES.get(part, part.capitalize()) for part in key.split("+"))


def bindings_of(node: type[DOMNode]) -> Iterator[Binding]:
    """Those that a class and our own base classes declare."""
    for base in node.__mro__:
        if base.__module__.startswith("hermes_tui"):
            yield from (binding for binding in vars(base).get("BINDINGS", ()) if isinstance(binding, Binding))


def keys_for(node: DOMNode, binding: Binding) -> list[str]:
    return [key_name(key) for key in keymap_of(node.app).get(binding.id or "", binding.key).split(",")]


def hints(node: DOMNode, **labels: str) -> Content:
    """`hints(self, close="close")` shows the key of the binding whose id ends in `.close`."""
    bindings = {(binding.id or "").rpartition(".")[2]: binding for binding in bindings_of(type(node))}
    return Content("   ").join(
        Content.assemble((keys_for(node, bindings[name])[0], "$accent"), (f" {label}", "$text-muted"))
        for name, label in labels.items()
        if label
    )
