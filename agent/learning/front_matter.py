"""The YAML block between `---` lines at the top of a Markdown file."""

import re

from agent.configuration.config import Section
from agent.errors import UserError

MAX_CHARACTERS = 20_000
_RULE = re.compile(r"^---[^\S\n]*$", re.MULTILINE)


def split_front_matter(text: str, source: str) -> tuple[Section | None, str]:
    """The block, with every value as text, and the body. The block is None when the file has none."""
    if not (opening := _RULE.match(text, len(text) - len(text.lstrip()))):
        return None, text.strip()
    if not (closing := _RULE.search(text, opening.end())):
        raise UserError(f"{source}: the front matter is never closed. Add a `---` line below it.")
    if closing.start() > MAX_CHARACTERS:
        raise UserError(f"{source}: the front matter is over {MAX_CHARACTERS:,} characters. Shorten it.")
    import yaml

    try:
        values = yaml.load(text[: closing.start()], yaml.BaseLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{source}, line {line}: {error.problem}. Quote a value that has `: ` or brackets.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{source}: the front matter is not valid YAML. Mend it.") from error
    if not isinstance(values, dict):
        raise UserError(f"{source}: the front matter must be `name: value` lines.")
    return Section(values, source), text[closing.end() :].strip()
