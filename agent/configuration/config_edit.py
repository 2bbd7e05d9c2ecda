"""Changes `config.yaml` and `.env` and leaves the rest of each as it was, comments included. Writing blocks."""

import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from dotenv.parser import parse_stream

from agent.common.files import explain_os_errors, read_text, write_atomically


def text_of(path: Path) -> str:
    return read_text(path) if path.exists() else ""


def with_value(text: str, keys: Sequence[str], value: Any) -> str:
    """The YAML `text` with the setting at `keys` set to `value`."""
    wanted = _put(yaml.safe_load(text), keys, value)
    ended = text if text.endswith("\n") or not text else f"{text}\n"
    with suppress(yaml.YAMLError):
        if yaml.safe_load(edited := _spliced(ended, yaml.compose(ended), keys, wanted)) == wanted:
            return edited
    return _dumped(wanted)  # flow style or anchors: the values survive, though not the layout


def with_variables(text: str, variables: Mapping[str, str]) -> str:
    kept = "".join(entry.original.string for entry in parse_stream(io.StringIO(text)) if entry.key not in variables)
    lines = [f"{name}={_quoted(value)}\n" for name, value in variables.items()]
    return "".join([kept if kept.endswith("\n") or not kept else f"{kept}\n", *lines])


def save(path: Path, text: str) -> None:
    """If a line of the old file would go, that file is kept beside the new one."""
    if (old := text_of(path)) == text:
        return
    with explain_os_errors("write", path):
        if set(old.splitlines()) - set(text.splitlines()):
            write_atomically(path.with_name(f"{path.name}.bak"), path.read_bytes())
        write_atomically(path, text.encode())


def _put(values: Any, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    values = values if isinstance(values, dict) else {}
    key = _as_spelled(values, keys[0])
    return {**values, key: _put(values.get(key), keys[1:], value)}


def _as_spelled(values: Mapping[Any, Any], key: str) -> Any:
    return next((name for name in values if str(name).lower() == key.lower()), key)


def _spliced(text: str, node: yaml.Node | None, keys: Sequence[str], wanted: Mapping[Any, Any]) -> str:
    """Rewrite the lines of the one entry that changes, in the mapping at `node`."""
    key = _as_spelled(wanted, keys[0])
    entry = _dumped({key: wanted[key]})
    if not isinstance(node, yaml.MappingNode) or not node.value:
        return text + entry
    indent = " " * node.value[0][0].start_mark.column
    for name, value in node.value:
        if name.value == str(key):
            if keys[1:] and isinstance(value, yaml.MappingNode) and not value.flow_style:
                return _spliced(text, value, keys[1:], wanted[key])
            start = name.start_mark.index - name.start_mark.column
            return text[:start] + textwrap.indent(entry, indent) + text[_end_of(text, value) :]
    end = _end_of(text, node) if indent else len(text)
    return text[:end] + textwrap.indent(entry, indent) + text[end:]


def _end_of(text: str, node: yaml.Node) -> int:
    """Just past the node's last line. A block's own end mark lies beyond the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and node.value and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return text.index("\n", node.end_mark.index - 1) + 1


def _dumped(values: Any) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=1000)


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w.,:/@+=-]*", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
