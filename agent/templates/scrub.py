"""Takes the secrets out of a call and its result, knowing that they are JSON and whether they show a `.env` file."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from agent.common.files import read_text
from agent.common.redaction import MASK, is_secret_name, is_stand_in, known_secrets, redact
from agent.errors import UserError
from agent.templates.template import too_deep

_ENV_FILE = re.compile(r"(?<![\w)\]])\.env(?:rc)?\b|[\w-]\.env(?:[\"']|$)")
# A whole line, after any line number, file name or diff sign; or one `NAME=value` word of a command.
_SETTING = re.compile(
    r"(?m)^(?:\S{0,200}?[|:]|[ \t]{0,8}\d{1,9}\t|[+-])?[ \t#]{0,8}(?:export )?"
    r"(?P<name>[A-Z_][A-Z0-9_]*+(?= =)|[A-Za-z_]\w*+(?==)) ?= ?"  # `name = value` in lower case is code
    r"(?P<line>\"[^\"]*+\"|[^\r\n]++)"
    r"|(?<![\w-])(?P<word_name>[A-Z][A-Z0-9_]*+)=(?P<word>\"[^\"\n]*+\"|'[^'\n]*+'|[^\s\"'\\;&|]++)"
)


class Scrubber:
    def __init__(self, known: Iterable[str]) -> None:
        self._known = set(known)
        self.count = 0

    def text(self, text: str, *, env_file: bool = False) -> str:
        if env_file:
            text = _SETTING.sub(self._mask_setting, text)
        text, count = redact(text, self._known)
        self.count += count
        return text

    def value(self, value: Any, *, env_file: bool = False, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self.text(name): self.value(item, env_file=env_file, key=name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, env_file=env_file, key=key) for item in value]
        if not isinstance(value, str):
            return value
        if value and is_secret_name(key) and not is_stand_in(value):
            self.count += 1
            return MASK
        return self.text(value, env_file=env_file)

    def call(self, arguments: str, result: str) -> tuple[Any, str]:
        """The decoded arguments and the result's text. JSON is decoded first, since its escapes can hide a secret."""
        env_file = _shows_env_file(arguments, result)
        data = decoded(result)
        clean = self.value(data, env_file=env_file)
        if clean != data:
            result = clean if isinstance(clean, str) else json.dumps(clean, ensure_ascii=False)
        return self.value(decoded(arguments), env_file=env_file), result

    def _mask_setting(self, setting: re.Match[str]) -> str:
        part = "line" if setting["line"] else "word"
        if is_stand_in(setting[part]):
            return setting[0]
        self.count += 1
        return setting[0][: setting.start(part) - setting.start()] + MASK


def decoded(text: str) -> Any:
    """The JSON object or array in `text`, or else the text."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return data if isinstance(data, dict | list) and not too_deep(data) else text


def secrets_shown(arguments: str, result: str) -> set[str]:
    """The values in a `.env` file that a call read or wrote. They may turn up again elsewhere in the session."""
    if not _shows_env_file(arguments, result):
        return set()
    return known_secrets({}, *map(_settings, _strings([decoded(arguments), decoded(result)])))


def secrets_in_folders(*folders: Path) -> set[str]:
    """The values in these folders' `.env` files. This blocks."""
    found: set[str] = set()
    for path in {path for folder in folders for path in folder.glob(".env*")}:
        if path.suffix not in (".example", ".sample", ".template"):
            try:
                found |= known_secrets({}, _settings(read_text(path)))
            except UserError:
                continue  # not a text file that a tool could have shown, such as a virtual environment named .env
    return found


def _shows_env_file(arguments: str, result: str) -> bool:
    return bool(_ENV_FILE.search(arguments) or _ENV_FILE.search(result))


def _settings(text: str) -> dict[str, str]:
    return {
        found["name"] or found["word_name"]: (found["line"] or found["word"]).partition(" #")[0].strip().strip("\"'")
        for found in _SETTING.finditer(text)
    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
