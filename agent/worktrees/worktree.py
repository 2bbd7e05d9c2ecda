"""Makes a worktree under the project's `.worktrees/`, and removes it when nothing would be lost. This blocks."""

import contextlib
import fcntl
import filecmp
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import BinaryIO

from agent.common.programs import git_program
from agent.common.text import counted, one_line
from agent.configuration.home import project_identity, project_root
from agent.errors import UsageError, UserError

FOLDER = ".worktrees"
_NAME = re.compile(r"(?!.*\.(?:\.|lock$|$))[A-Za-z0-9][A-Za-z0-9._-]{0,59}")  # with the dots that git allows
# Ignored files that a build or an install makes again. Any other may be somebody's work.
_REMADE = {
    *("__pycache__", ".venv", "venv", "node_modules", "target", "build", "dist", ".coverage", ".DS_Store"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".next", ".gradle"),
}


class Worktree:
    def __init__(self, project: Path, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise UsageError(f"{one_line(name)!r} cannot name a worktree. Use up to 60 letters, digits, -, _ and dots.")
        self.project = project_identity(project)
        self.name = name
        self.path = self.project / FOLDER / name
        self.branch = f"worktree-{name}"

    @classmethod
    def around(cls, folder: Path) -> "Worktree | None":
        """The worktree of ours that a folder lies in."""
        root = project_root(folder)
        if root.parent == project_identity(root) / FOLDER and _NAME.fullmatch(root.name):
            worktree = cls(root, root.name)
            return worktree if worktree.mark.exists() else None
        return None

    @property
    def how_to_merge(self) -> str:
        return f"To merge it, commit there, then run: git -C {shlex.quote(str(self.project))} merge {self.branch}"

    def enter(self, folder: Path) -> Path:
        """Make it, from what `folder` has checked out, unless it exists. Returns the twin of `folder` in it."""
        source = project_root(folder)
        if not (source / ".git").exists():
            raise UserError(f"A worktree needs a git repository, and {folder} is in none. Run `git init` first.")
        if not self.path.exists():
            self._make(source)
        elif project_root(self.path) != self.path or project_identity(self.path) != self.project:
            raise UserError(f"{self.path} exists, but is no worktree of this project. Choose another name.")
        twin = self.path / folder.relative_to(source)
        return twin if twin.is_dir() else self.path

    def hold(self) -> BinaryIO:
        """Mark it as in use, until the returned file is closed."""
        file = self.mark.open("rb")
        fcntl.flock(file, fcntl.LOCK_SH)
        return file

    def unsaved_work(self) -> str:
        """What removing it would lose, as a phrase; empty when nothing."""
        everything = ("--no-renames", "--ignored", "--untracked-files=normal", "--ignore-submodules=dirty")
        listed = _git(self.path, "status", "--porcelain", "-z", *everything)
        entries = listed.split("\0")[:-1]
        if changed := [entry for entry in entries if not entry.startswith("!!")]:
            return counted(len(changed), "uncommitted change")
        merged = _git(self.project, "rev-parse", "HEAD").strip()
        tips = ["HEAD", *_git(self.project, "for-each-ref", "--format=%(refname)", f"refs/heads/{self.branch}").split()]
        if commits := int(_git(self.path, "rev-list", "--count", *tips, f"^{merged}", "--")):
            return counted(commits, "unmerged commit")
        ignored = next((entry[3:] for entry in entries if not self._is_replaceable(entry[3:])), "")
        return f"ignored files, such as {one_line(ignored)}" if ignored else ""

    def remove(self, *, losing_work: bool = False) -> None:
        """Raises `UserError` with the reason when it must stay."""
        with self.mark.open("rb") as mark:
            try:
                fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"The worktree {self.name} stays, since a session is using it.") from None
            if not losing_work and (work := self.unsaved_work()):
                raise UserError(f"The worktree {self.path} stays, since it has {work}. {self.how_to_merge}")
            if process := _process_in(self.path):
                raise UserError(f"The worktree {self.name} stays, since process {process} is working in it.")
            _git(self.project, "worktree", "remove", *["--force"] * losing_work, str(self.path))
            if self._has_branch():
                _git(self.project, "branch", "-D" if losing_work else "-d", self.branch)

    @property
    def mark(self) -> Path:
        """In git's own entry for the worktree. It says that we made it, and its lock that a session is in it."""
        entry = os.fsdecode((self.path / ".git").read_bytes()).removeprefix("gitdir:").strip()
        return self.path / entry / "hermes-tui"

    def _has_branch(self) -> bool:
        return bool(_git(self.project, "for-each-ref", f"refs/heads/{self.branch}"))

    def _make(self, source: Path) -> None:
        if not _git(source, "rev-list", "--max-count=1", "--all"):
            raise UserError("A worktree starts from a commit, and this repository has none. Make one first.")
        if self.path.parent.is_symlink():
            raise UserError(f"{self.path.parent} is a link. Remove it, so that worktrees stay inside the project.")
        self.path.parent.mkdir(exist_ok=True)
        if not os.path.lexists(ignore := self.path.parent / ".gitignore"):
            ignore.write_text("*\n")
        if f"worktree {self.path}\0" in _git(source, "worktree", "list", "--porcelain", "-z"):
            _git(source, "worktree", "remove", str(self.path))  # its folder was deleted by hand
        start = [self.branch] if self._has_branch() else ["-b", self.branch, "HEAD"]
        _git(source, "worktree", "add", str(self.path), *start)
        self.mark.touch()
        self._copy_included(source)

    def _copy_included(self, source: Path) -> None:
        """Files that git ignores, such as `.env`, come along if `.worktreeinclude` lists them."""
        if not (source / ".worktreeinclude").is_file():
            return
        untracked = ("ls-files", "-z", "--others", "--ignored")
        listed = _git(source, *untracked, "--exclude-from=.worktreeinclude").split("\0")
        for name in set(listed).intersection(_git(source, *untracked, "--exclude-standard").split("\0")):
            target = self.path / name
            is_file = name and not name.endswith("/")  # else it is a repository of its own
            if is_file and not os.path.lexists(target) and target.resolve().is_relative_to(self.path.resolve()):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source / name, target, follow_symlinks=False)

    def _is_replaceable(self, name: str) -> bool:
        """Whether an ignored file or folder is made again by a build, or is a copy of the main checkout's."""
        ours, theirs = self.path / name, self.project / name
        if ours.name in _REMADE or ours.suffix in (".pyc", ".egg-info") or ours.is_symlink():
            return True
        if ours.is_dir():
            return all(self._is_replaceable(f"{name.rstrip('/')}/{child}") for child in os.listdir(ours))
        return theirs.is_file() and filecmp.cmp(ours, theirs, shallow=False)


def _process_in(folder: Path) -> int:
    """The id of a process, such as the user's shell, whose working folder lies there. Only Linux tells."""
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):  # it has ended, or is somebody else's
            if link.readlink().is_relative_to(folder):
                return int(link.parent.name)
    return 0


def _git(folder: Path, *arguments: str) -> str:
    # Nothing that a confined command could have planted in the project may run here.
    inert = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]
    command = [git_program(), *inert, "-C", str(folder), *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, check=False)
    except FileNotFoundError:
        raise UserError("Worktrees need git. Install it first.") from None
    if done.returncode:
        raise UserError(f"git {arguments[0]} failed: {one_line(os.fsdecode(done.stderr), 300)}")
    return os.fsdecode(done.stdout)
