"""Reads `config.yaml` and `.env` into values of a checked type, with errors that name the file and the line."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from agent.common.files import read_text
from agent.errors import UserError

Word = TypeVar("Word", bound=str)
MAX_DEPTH = 32
MAX_VALUES = 100_000  # YAML aliases let a small file stand for an enormous one
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Section:
    """One mapping of settings. Keys match in any letter case, and an empty value counts as unset."""

    def __init__(
        self, values: Mapping[Any, Any], source: str = "", path: str = "", lines: Mapping[str, int] | None = None
    ) -> None:
        self.values = values
        self._folded = {str(key).lower(): value for key, value in values.items()}
        self._source = source
        self._path = path
        self._lines = lines or {}

    def __iter__(self) -> Iterator[str]:
        return map(str, self.values)

    def get(self, key: str) -> Any:
        value = self.values.get(key, self._folded.get(key.lower()))
        return None if isinstance(value, str) and not value.strip() else value

    def error(self, key: str, problem: str) -> UserError:
        line = self._lines.get(f"{self._path}{key}".lower())
        place = f"{self._source}, line {line}: " if line else f"{self._source}: " if self._source else ""
        return UserError(f"{place}{self._path}{key} {problem}.")

    def section(self, key: str) -> "Section":
        value = self.get(key)
        if value is not None and not isinstance(value, Mapping):
            raise self.error(key, "must be a mapping: put its `name: value` lines below it, indented")
        return Section(value or {}, self._source, f"{self._path}{key}.", self._lines)

    def sections(self, key: str) -> list["Section"]:
        items = self.get(key) or []
        if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
            raise self.error(key, "must be a list of mappings")
        return [Section(item, self._source, f"{self._path}{key}.{n}.", self._lines) for n, item in enumerate(items)]

    def text(self, *keys: str, default: str = "") -> str:
        """The first of `keys` that is set."""
        for key in keys:
            if isinstance(value := self.get(key), Mapping | list):
                raise self.error(key, "must be a single value")
            if value is not None:
                return str(value).strip()
        return default

    def word(self, key: str, choices: Sequence[Word], default: Word) -> Word:
        # YAML reads a bare `off` as false.
        value = "off" if self.get(key) is False else self.text(key, default=default).lower()
        for choice in choices:
            if choice == value:
                return choice
        raise self.error(key, f"must be one of {', '.join(filter(None, choices))}, not {value!r}")

    def flag(self, key: str, default: bool) -> bool:
        if (value := self.text(key, default=str(default)).lower()) not in _TRUTH:
            raise self.error(key, f"must be true or false, not {value!r}")
        return _TRUTH[value]

    def number(self, key: str, default: float, minimum: float = 0, maximum: float = 1e12) -> float:
        value = self.text(key, default=str(default))
        try:
            number = float(value)
        except ValueError:
            raise self.error(key, f"must be a number, not {value!r}") from None
        if not minimum <= number <= maximum:
            bounds = f"at least {minimum:g}" if number < minimum else f"at most {maximum:g}"
            raise self.error(key, f"must be {bounds}, not {value}")
        return number

    def integer(self, key: str, default: int, minimum: int = 0, maximum: float = 1e12) -> int:
        if not (number := self.number(key, default, minimum, maximum)).is_integer():
            raise self.error(key, f"must be a whole number, not {number}")
        return int(number)

    def items(self, key: str) -> tuple[str, ...]:
        """A list, or one text with commas between the items."""
        value = self.get(key)
        parts = value if isinstance(value, list) else self.text(key).split(",")
        return tuple(item for part in parts if part is not None and (item := str(part).strip()))

    def texts(self) -> dict[str, str]:
        return {key: self.text(key) for key in self}


def read_dotenv(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for entry in parse_stream(io.StringIO(read_text(path))):
        if entry.error or (entry.key and entry.value is None):
            text = entry.original.string
            line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UserError(f"{path}, line {line}: expected NAME=value. Mend the line or remove it.")
        if entry.key and entry.value is not None:
            values[entry.key] = entry.value
    return values


def read_config(path: Path, environ: Mapping[str, str]) -> Section:
    """The file's settings, with `${NAME}` replaced from `environ` where it is set."""
    if not path.exists():
        return Section({}, str(path))
    import yaml

    lines: dict[str, int] = {}
    visited = iter(range(MAX_VALUES))

    def prepare(node: yaml.Node, name: str, depth: int) -> None:
        if depth > MAX_DEPTH or next(visited, None) is None:
            raise RecursionError
        if isinstance(node, yaml.ScalarNode):
            node.value = re.sub(r"\$\{(\w+)\}", lambda found: environ.get(found[1], found[0]), node.value)
        elif isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                prepare(item, f"{name}{index}.", depth + 1)
        else:
            seen = set()
            for key, value in node.value:
                if (label := str(key.value)) in seen and label != "<<":
                    raise yaml.MarkedYAMLError(problem=f"{name}{label} is set twice", problem_mark=key.start_mark)
                seen.add(label)
                lines[f"{name}{label}".lower()] = key.start_mark.line + 1
                prepare(value, f"{name}{label}.", depth + 1)

    try:
        loader = yaml.SafeLoader(read_text(path))
        if (root := loader.get_single_node()) is not None:
            prepare(root, "", 0)
        values = None if root is None else loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = f" ({error.context}, begun on line {error.context_mark.line + 1})" if error.context_mark else ""
        raise UserError(f"{path}, line {line}: {error.problem}{begun}. Mend it; indent with spaces.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    except RecursionError:
        raise UserError(f"{path} is nested over {MAX_DEPTH} deep or holds over {MAX_VALUES:,} values.") from None
    if values is not None and not isinstance(values, Mapping):
        raise UserError(f"{path}, line 1: expected `name: value` lines, such as `model: NAME`.")
    return Section(values or {}, str(path), lines=lines)
