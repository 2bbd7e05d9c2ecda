"""The files in and around a project that later run unconfined: git's hooks and settings, and ours. This blocks."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from agent.common.programs import git_program

PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
_IN_GIT_FOLDER = ("config", "config.worktree", "commondir", "hooks")


def real(path: Path) -> Path:
    return path if (resolved := os.path.realpath(path)) == str(path) else Path(resolved)  # a new Path is slow to use


def git_folders(project: Path) -> tuple[Path, Path]:
    """The work tree's own git folder, and the one that all work trees of its repository share."""
    own = project / ".git"
    if os.path.isfile(own):
        own = project / _first_line(own).removeprefix("gitdir:").strip()
    return real(own), real(own / _first_line(own / "commondir"))


def outside_git_folder(project: Path) -> Path | None:
    """Where the commits of a linked work tree or a submodule go.

    A `.git` file can name any folder, so this counts only when that folder names the project in return.
    """
    own, shared = git_folders(project)
    if shared.is_relative_to(project):
        return None
    if own.parent == shared / "worktrees" and real(own / _first_line(own / "gitdir")) == project / ".git":
        return shared
    named = git_output(project, os.environ, "config", "--file", str(own / "config"), "core.worktree").strip()
    return own if named and own == shared and real(own / named) == project else None


def protected_paths(project: Path, environ: Mapping[str, str]) -> list[Path]:
    """They need not exist."""
    own, shared = git_folders(project)
    paths = [project / name for name in PROJECT_SETTINGS]
    for folder in dict.fromkeys((own, shared, *_submodules(own))):
        paths += [folder / name for name in _IN_GIT_FOLDER]
    if not (project / ".git").is_dir():
        paths += [project / ".git", own / "gitdir"] if (project / ".git").exists() else []
    if not own.is_dir():
        return paths
    home = environ.get("HOME", "")
    configs = (shared / "config", own / "config.worktree", f"{home}/.gitconfig", f"{home}/.config/git/config")
    stamps = tuple(os.stat(config).st_ctime_ns if os.path.exists(config) else 0 for config in configs)
    return [*paths, *_named_by_git_while(stamps, project, tuple(environ.items()))]


def other_work_trees(project: Path) -> list[Path]:
    """The same files for the repository's other work trees, in which other sessions run."""
    own, shared = git_folders(project)
    paths = [folder / name for folder in shared.glob("worktrees/*") if folder != own for name in _IN_GIT_FOLDER]
    return paths + [tree / name for tree in project.glob(".worktrees/*") for name in (".git", *PROJECT_SETTINGS)]


def _submodules(git_folder: Path) -> Iterator[Path]:
    for folder, below, files in os.walk(git_folder / "modules"):
        if "HEAD" in files:
            below.clear()
            yield Path(folder)
            yield from _submodules(Path(folder))


@lru_cache(maxsize=8)
def _named_by_git_while(stamps: tuple[int, ...], project: Path, environ: tuple[tuple[str, str], ...]) -> list[Path]:
    """Git is asked again only once one of its settings files has changed, since every command waits for this."""
    return list(_named_by_git(project, dict(environ)))


def _named_by_git(project: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """A folder of hooks such as husky's, and settings that are included from elsewhere."""
    query = ("config", "-z", "--show-origin", "--type=path", "--get-regexp", _NAMING_KEYS)
    fields = git_output(project, environ, *query).split("\0")
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = entry.partition("\n")
        base = project if key == "core.hookspath" else (project / origin.removeprefix("file:")).parent
        if value and (path := Path(os.path.normpath(base / value))) != project:
            yield path


_NAMING_KEYS = r"^(core\.hookspath|include\.path|includeif\..*\.path)$"


def git_output(folder: Path, environ: Mapping[str, str], *arguments: str) -> str:
    try:
        done = subprocess.run(
            [git_program(), *arguments],
            cwd=folder,
            env=environ,
            input=b"",
            capture_output=True,
            timeout=10,
        )
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return ""  # without a git that works, nothing of git's runs
    return os.fsdecode(done.stdout)


def _first_line(path: Path) -> str:
    """Empty for what git could not read either. A command may have put anything there."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.readline(4000).partition(b"\0")[0].strip())
