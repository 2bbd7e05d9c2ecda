"""Rules that allow a command by its first words. This blocks."""

import fnmatch
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from agent.policy.arguments import paths_in
from agent.policy.places import Places
from agent.policy.programs import runs_project_code, stays_within


def length_matched(entry: str, words: Sequence[str]) -> int:
    """How many of the words a rule or an entry of the allowlist fixes; 0 when it does not match. It may hold `*`."""
    try:
        patterns = shlex.split(entry.removesuffix(" *"))
    except ValueError:  # Hermes Agent also keeps descriptions in the allowlist, with stray quotes
        return 0
    if not 0 < len(patterns) <= len(words) or not all(map(_fits, words, patterns)):
        return 0
    return next((n for n, pattern in enumerate(patterns) if n and "*" in pattern), len(patterns))


def _fits(word: str, pattern: str) -> bool:
    return word == pattern or fnmatch.fnmatchcase(word, pattern)


def usual_spelling(words: Sequence[str]) -> list[str]:
    """`.venv/bin/python3 -m pytest` as `pytest`, so that one rule covers each way to start the same tool."""
    if not runs_project_code(words):  # the project's copy of the tool could do more than the one that was allowed
        return list(words)
    program = re.sub(r"^(\./)?(\.?venv|node_modules)/\.?bin/", "", words[0])
    words = [re.sub(r"^python3[.\d]*$", "python", program), *words[1:]]
    is_tool = words[:2] == ["python", "-m"] and words[2:3] in (["pytest"], ["mypy"])
    return words[2:] if is_tool else words


def covers_the_rest(length: int, arguments: Sequence[str], folder: Path, places: Places) -> bool:
    """Whether the words after a prefix keep to the project, and to the program that the prefix names."""
    rest = list(arguments[length:])
    if list(arguments[:2]) == ["git", "commit"]:  # a message names no file, whatever it looks like
        rest = [word for n, word in enumerate(rest) if not (n and _takes_message(rest[:n]))]
    paths = (folder, *paths_in(rest, folder, None))
    return stays_within(length, arguments) and all(
        path.is_relative_to(places.project) and not places.objection_to_editing(path) for path in paths
    )


def _takes_message(before: Sequence[str]) -> bool:
    return all(re.fullmatch(r"-[aqs]+", word) for word in before[:-1]) and bool(re.fullmatch(r"-[aqs]*m", before[-1]))
