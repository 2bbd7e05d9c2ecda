"""The block between `---` lines at the top of a Markdown file."""

import re
from typing import Any

from agent.configuration.config import Section
from agent.errors import UserError

MAX_CHARACTERS = 20_000
_RULE = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"^([A-Za-z][\w-]*):(?=\s)", re.MULTILINE)


def split_front_matter(text: str, source: str, *, strict: bool = False) -> tuple[Section | None, str]:
    """The block, with every value as text, and the body. The block is None when the file has none.

    Many published files are not valid YAML, as in `description: Use when: always` or `paths: **/*.py`.
    Unless `strict`, such a value is taken as it is written.
    """
    if not (opening := _RULE.match(text, len(text) - len(text.lstrip()))):
        return None, text.strip()
    if not (closing := _RULE.search(text, opening.end())):
        raise UserError(f"{source}: the front matter is never closed. Add a `---` line below it.")
    if closing.start() > MAX_CHARACTERS:
        raise UserError(f"{source}: the front matter is over {MAX_CHARACTERS:,} characters. Shorten it.")
    block = text[: closing.start()]
    try:
        values = _as_yaml(block, source)
    except UserError:
        if strict or not (values := _key_by_key(block)):
            raise
    return Section(values, source), text[closing.end() :].strip()


def described(header: Section | None, body: str) -> str:
    """The file's description, or else its first line."""
    description = header.get("description") if header else None
    if isinstance(description, list):  # YAML's reading of `[Brief summary]`
        description = ", ".join(map(str, description))
    return str(description or body.partition("\n")[0].lstrip("# ")).strip()


def _as_yaml(block: str, source: str) -> dict[str, Any]:
    import yaml

    try:
        values = yaml.load(block, yaml.BaseLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{source}, line {line}: {error.problem}. Quote a value that has `: ` or brackets.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{source}: the front matter is not valid YAML. Mend it.") from error
    if not isinstance(values, dict):
        raise UserError(f"{source}: the front matter must be `name: value` lines.")
    return values


def _key_by_key(block: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    _, *parts = _KEY.split(block)
    for key, written in zip(parts[::2], parts[1::2], strict=True):
        try:
            value = _as_yaml(f"{key}:{written}", "")[key]
        except UserError:
            lines = [line.strip() for line in written.strip().splitlines() if line.strip()]
            is_list = all(line.startswith("- ") for line in lines)
            value = [line[2:].strip(" \"'") for line in lines] if is_list else " ".join(lines)
        values.setdefault(key, value)
    return values
