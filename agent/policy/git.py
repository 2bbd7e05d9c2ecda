"""Whether a read-only git command could run something that came with the repository. This blocks."""

import os
import re
import subprocess
from pathlib import Path

from agent.common.programs import git_program
from agent.policy.places import Places, real
from agent.policy.trust import is_trusted

# Settings that name no program, file or other work tree. All else counts against an untrusted repository.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|eol|safecrlf|quotepath|sparsecheckout(cone)?|untrackedcache|hookspath)"
    r"|remote\..*\.(url|pushurl|fetch|push|tagopt|prune|gh-resolved)|submodule\.(.*\.)?(url|active)"
    r"|(branch|user|color|pull|push|fetch|init|gc|advice|rerere|maintenance|commit)\..*"
    r"|lfs\.(repositoryformatversion|.*\.(access|locksverify))"
    r"|extensions\.(objectformat|worktreeconfig|refstorage)"
)
_ADVICE = "Use /trust if this folder is yours."


def objection_to_git(folder: Path, places: Places) -> str:
    try:
        # A folder that the script has yet to make belongs to the repository around it.
        return _objection(next(place for place in (folder, *folder.parents) if os.path.isdir(place)), places)
    except FileNotFoundError:
        return ""  # no git: the command will fail
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"The repository's git settings could not be checked: {error}."


def _objection(folder: Path, places: Places) -> str:
    located = _git(folder, "rev-parse", "--absolute-git-dir", "--git-path", "hooks/post-index-change")
    if located is None:
        return ""  # no repository that git will use
    git_dir, _, hook = located.rstrip("\n").partition("\n")
    # Files outside .git can be edited without a question, and a folder of them can pose as a repository.
    guarded = ".git" in real(Path(git_dir)).parts
    trusted = guarded and is_trusted(places.home, places.project)
    if os.path.lexists(folder / hook) and not (trusted and ".git" in real(folder / hook).parts):
        return f"The repository has a git hook that even `git diff` runs: {hook}."
    if trusted:
        return ""
    if (listing := _git(folder, "config", "--list", "--show-scope", "--name-only", "-z")) is None:
        return f"The repository's git settings could not be read. {_ADVICE}"
    fields = listing.split("\0")
    for scope, key in zip(fields[::2], fields[1::2], strict=False):
        if scope in ("local", "worktree") and not _HARMLESS.fullmatch(key):
            return f"The repository's git setting {key} could run a command. {_ADVICE}"
    if re.search(r"(?m)^160000 ", _git(folder, "ls-files", "--stage", "--", ":/") or ""):
        return f"The repository has submodules, whose git settings could run a command. {_ADVICE}"
    return ""


def _git(folder: Path, *arguments: str) -> str | None:
    done = subprocess.run(
        [git_program(), *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10
    )
    return None if done.returncode else os.fsdecode(done.stdout)
