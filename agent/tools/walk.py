"""The files under a folder that its ignore files let through. This blocks."""

import os
from collections.abc import Container, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from agent.files import MAX_TEXT_BYTES
from agent.home import project_root

IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")  # the later one wins
_NEVER = (".git", ".hg", ".svn")
_Rules = tuple[tuple[int, GitIgnoreSpec], ...]  # each with the length of its folder's path, outermost first


def walk(root: Path, skip: Container[str] = ()) -> Iterator[os.DirEntry[str]]:
    """Files and links, each folder's in order of name. Links are not followed, nor the folders in `skip` entered."""
    return (entry for entry, ignored in survey(root, skip) if not ignored and not entry.is_dir(follow_symlinks=False))


def survey(root: Path, skip: Container[str] = ()) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Every entry that the walk meets, folders too, and whether it is ignored."""
    project = project_root(root)
    everywhere = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    inherited = _rules(project, [everywhere, project / ".git" / "info" / "exclude"])
    for parent in reversed(root.parents):
        if parent.is_relative_to(project):
            inherited += _rules(parent, [parent / name for name in IGNORE_FILES])
    if root != project and _ignored(f"{root}/", inherited):
        inherited = ()  # whoever names an ignored folder wants to see inside it
    pending = [(root, inherited)]
    while pending:
        folder, rules = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError:
            continue  # unreadable, or gone since it was listed
        rules += _rules(folder, [folder / name for name in IGNORE_FILES if name in entries])
        folders = []
        for _, entry in sorted(entries.items()):
            is_folder = entry.is_dir(follow_symlinks=False)
            ignored = entry.name in _NEVER or entry.path in skip or _ignored(entry.path + "/" * is_folder, rules)
            ignored = ignored or (is_folder and not os.access(entry.path, os.R_OK | os.X_OK))
            yield entry, ignored
            if is_folder and not ignored:
                folders.append((Path(entry.path), rules))
        pending += reversed(folders)


def _ignored(path: str, rules: _Rules) -> bool:
    for length, spec in reversed(rules):
        if (verdict := spec.check_file(path[length:]).include) is not None:
            return verdict
    return False


def _rules(folder: Path, files: list[Path]) -> _Rules:
    patterns = []
    for path in files:
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            continue
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for line in file.read(MAX_TEXT_BYTES).split("\n"):
                try:
                    patterns += GitIgnoreSpec.from_lines([line]).patterns
                except ValueError:
                    continue  # git skips a malformed pattern too
    return ((len(os.path.join(folder, "")), GitIgnoreSpec(patterns)),) if patterns else ()
