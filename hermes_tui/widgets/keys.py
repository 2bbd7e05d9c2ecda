"""Keys as the user has mapped them: their names, for hints and help, and their actions."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode

from hermes_tui.terminal.keys import keymap_of

_NAMES = {"escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn", "underscore": "_", "minus": "-", "slash": "/"}


def key_name(key: str) -> str:
    return key if len(key) == 1 else "+".join(_NAMES.get(part, part.capitalize()) for part in key.split("+"))


def bindings_of(node: type[DOMNode]) -> Iterator[Binding]:
    """The bindings that a class and our own base classes declare."""
    for base in node.__mro__:
        if base.__module__.startswith("hermes_tui"):
            yield from (binding for binding in vars(base).get("BINDINGS", ()) if isinstance(binding, Binding))


def keys_for(node: DOMNode, binding: Binding) -> list[str]:
    return [key_name(key) for key in keymap_of(node.app).get(binding.id or "", binding.key).split(",")]


def action_for(node: DOMNode, key: str) -> str:
    """What the key does in this widget itself, if anything. A binding that the user has moved wins over a default."""
    moved = keymap_of(node.app)
    bound = [each for each in bindings_of(type(node)) if key in moved.get(each.id or "", each.key).split(",")]
    return max(bound, key=lambda binding: binding.id in moved).action if bound else ""


def hints(node: DOMNode, **labels: str) -> Content:
    """`hints(self, close="close")` shows the key of the binding whose id ends in `.close`."""
    bindings = {(binding.id or "").rpartition(".")[2]: binding for binding in bindings_of(type(node))}
    return Content("   ").join(
        Content.assemble((keys_for(node, bindings[name])[0], "$accent"), (f" {label}", "$text-muted"))
        for name, label in labels.items()
        if label
    )
