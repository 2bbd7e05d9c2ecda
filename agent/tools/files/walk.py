"""The files under a folder that its ignore files let through. This blocks."""

import contextlib
import os
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from agent.common.files import MAX_TEXT_BYTES
from agent.configuration.home import project_root

IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")  # the later one wins
_NEVER = (".git", ".hg", ".svn")
_MAX_WILDCARDS = 6  # each one more multiplies the time that a pattern can take
_Rules = tuple["_IgnoreRules", ...]  # outermost first
Verdicts = dict[str, tuple[object, list[tuple[os.DirEntry[str], bool]]]]  # by folder, with all that they depend on


def walk(root: Path, skip: Container[str] = ()) -> Iterator[os.DirEntry[str]]:
    """Files and links, each folder's in order of name. Links are not followed, nor the folders in `skip` entered."""
    return (entry for entry, ignored in survey(root, skip) if not ignored and not entry.is_dir(follow_symlinks=False))


def survey(
    root: Path, skip: Container[str] = (), earlier: Verdicts | None = None
) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Every entry that the walk meets, folders too, and whether it is ignored.

    To repeat a survey, pass the same `earlier`. Every folder is still listed, but only changed ones are judged.
    """
    project = project_root(root)
    everywhere = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    inherited = _rules(project, [everywhere, project / ".git" / "info" / "exclude"])
    for parent in reversed(root.parents):
        if parent.is_relative_to(project):
            inherited += _rules(parent, [parent / name for name in IGNORE_FILES])
    if root != project and _ignored(str(root), root.name, is_folder=True, rules=inherited):
        inherited = ()  # whoever names an ignored folder wants to see inside it
    pending = [(str(root), inherited)]
    while pending:
        folder, rules = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            continue  # unreadable, or gone since it was listed
        if own := [Path(folder, name) for name in IGNORE_FILES if name in entries]:
            rules += _rules(Path(folder), own)
        folders = {name for name, entry in entries.items() if entry.is_dir(follow_symlinks=False)}
        closed = {name for name in folders if not os.access(entries[name].path, os.R_OK | os.X_OK)}
        grounds = (rules, list(entries), folders, closed)
        if earlier and folder in earlier and earlier[folder][0] == grounds:
            verdicts = earlier[folder][1]
        else:
            left_out = closed.union(_NEVER)
            verdicts = [
                (entry, name in left_out or entry.path in skip or _ignored(entry.path, name, name in folders, rules))
                for name, entry in sorted(entries.items())
            ]
            if earlier is not None:
                earlier[folder] = grounds, verdicts
        yield from verdicts
        if folders:
            pending += [(entry.path, rules) for entry, out in reversed(verdicts) if entry.name in folders and not out]


class _IgnoreRules:
    """One folder's patterns. As in git, they are matched against the entry alone, and the last match wins."""

    def __init__(self, folder: Path, lines: tuple[str, ...]) -> None:
        self._start = len(os.path.join(folder, ""))
        self._patterns = [pattern for line in reversed(lines) if (pattern := _pattern(line))]
        # Nearly every path matches nothing, which two joined expressions tell sooner.
        joined = ("|".join(p.regex.pattern for p in self._patterns if p.by_path == kind) for kind in (False, True))
        self._any_name, self._any_path = (re.compile(source).fullmatch for source in joined)

    def verdict(self, path: str, name: str) -> bool | None:
        relative = path[self._start :]
        if not (self._any_name(name) or self._any_path(relative)):
            return None
        return next(p.ignores for p in self._patterns if p.regex.fullmatch(relative if p.by_path else name))


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    by_path: bool  # else it is matched against the name
    ignores: bool  # else it lets back in


def _pattern(line: str) -> _Pattern | None:
    """None for a comment, and for a malformed pattern, which git skips too."""
    if len(re.findall(r"\*+", line)) > _MAX_WILDCARDS:
        return None
    with contextlib.suppress(ValueError, re.error):
        # To git, `dir/**` is what lies in the folder, and not the folder.
        for pattern in GitIgnoreSpec.from_lines([re.sub(r"/\*\*(?=/? *$)", "/**/*", line)]).patterns:
            if pattern.regex:
                source = re.sub(r"\(\?P<\w+>", "(?:", pattern.regex.pattern)
                regex = re.compile(source if source.startswith("^") else f".*{source}")
                return _Pattern(regex, "/" in line.rstrip("/ "), bool(pattern.include))
    return None


def _ignored(path: str, name: str, is_folder: bool, rules: _Rules) -> bool:
    slash = "/" * is_folder
    for folder_rules in reversed(rules):
        if (verdict := folder_rules.verdict(path + slash, name + slash)) is not None:
            return verdict
    return False


def _rules(folder: Path, files: list[Path]) -> _Rules:
    lines = []
    for path in files:
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
                lines += file.read(MAX_TEXT_BYTES).split("\n")
    return (_compiled(folder, tuple(lines)),) if lines else ()


@lru_cache(maxsize=2048)  # so the same lines also give the same object, which `survey` compares
def _compiled(folder: Path, lines: tuple[str, ...]) -> _IgnoreRules:
    return _IgnoreRules(folder, lines)
