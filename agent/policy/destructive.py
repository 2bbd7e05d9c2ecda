"""Which parts of a script destroy something, and whether a checkpoint could bring it back. This blocks.

It catches slips, not malice: a program can delete a file without its command line saying so.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.common.programs import git_program
from agent.policy.places import real
from agent.policy.skim import Glimpse, skim

_HISTORY = "It can destroy git history"
_REMOTE = "It destroys what is kept elsewhere"
# Each pattern is matched against the start of a command's words, joined by spaces.
_LASTING = {
    r"git push\b(?!.* (-n|--dry-run)\b).* (-[a-z]*[fd][a-z]*\b|--(force|delete|mirror|prune)|[+:]\S)": (
        "It overwrites or deletes history on the remote"
    ),
    r"git clean\b(?!.* (-[a-zA-Z]*n|--dry-run)).* -[a-z]*([xX]|ff)": "It deletes files that git ignores",
    r"git stash (drop|clear)\b": "It deletes stashed work",
    r"git branch\b(.* -[a-z]*[DM]|(?=.* (-[a-z]*f|--force)).* (-[a-z]*d|--delete))": "It can drop an unmerged branch",
    r"git worktree remove\b.* (-f|--force)|git submodule deinit\b.* (-f|--force)": "It deletes uncommitted work",
    r"git (filter-branch|filter-repo|prune( |$)|reflog (expire|delete)|update-ref\b.* -d|gc\b.* --prune=)": _HISTORY,
    r"gh (repo|release) delete|(npm|pnpm|yarn) unpublish|(terraform|tofu|pulumi) destroy|kubectl delete": _REMOTE,
    r"aws s3 (rm|rb)|dropdb|docker (volume (rm|prune)|system prune|compose down.* (-v|--volumes))": _REMOTE,
    r"mkfs|dd .*of=/dev/(?!null|std)": "It overwrites a device",
}
_DISCARDING = (
    r"git (reset\b.* --hard|clean\b(?!.* (-[a-zA-Z]*n|--dry-run))|restore\b(?!.* --staged)"
    r"|(checkout|switch)\b.* (--|\.|-f|--force|--discard-changes)( |$))"
)
_DELETERS = ("rm", "unlink", "shred", "truncate")
# Ignored files that a build, an install or a test run makes again.
_REBUILT = re.compile(
    r"node_modules|\.?venv|build|_build|dist|target|out|bin|obj|site|vendor|htmlcov|\.?coverage.*|\.?te?mp|logs?"
    r"|\.(tox|nox|next|nuxt|turbo|gradle|eggs|hypothesis|nyc_output|DS_Store)|.*cache_*"
    r"|.*\.(egg-info|py[co]|o|a|so|class|log|out|tmp|test|lock|tsbuildinfo)"
)


@dataclass(frozen=True)
class Harm:
    source: str  # the part of the script that does it
    effect: str  # a sentence
    lasting: bool  # no checkpoint can restore what it destroys
    paths: tuple[Path, ...] = ()  # those that it names


def harms(script: str, folder: Path, project: Path) -> list[Harm]:
    """Those that last come first."""
    found = (harm for command in skim(script, real(folder)) for harm in _harms(command, real(project)))
    return sorted(dict.fromkeys(found), key=lambda harm: not harm.lasting)


def beyond_restoring(script: str, folder: Path, project: Path) -> str:
    """What the script destroys that no checkpoint can restore, as a sentence. Empty when there is nothing."""
    return next((harm.effect for harm in harms(script, folder, project) if harm.lasting), "")


def _harms(command: Glimpse, project: Path) -> Iterator[Harm]:
    def lasting(effect: str) -> Harm:
        return Harm(command.source, f"{effect}, which no checkpoint can restore.", lasting=True)

    line = " ".join(word[:200].replace(" ", "_") for word in _without_git_options(command.words)[:200])
    if effect := next((effect for pattern, effect in _LASTING.items() if re.match(pattern, line)), ""):
        yield lasting(effect)
    elif re.match(_DISCARDING, line):
        yield Harm(command.source, "It discards uncommitted changes.", lasting=False)

    program, *rest = command.words
    operands = [word for word in rest if word and not word.startswith("-")]
    if program == "find" and ("-delete" in rest or ("-exec" in rest and "rm" in rest)):
        picks = any(re.fullmatch(r"-i?(name|path|regex)|-empty", word) for word in rest)
        names_git = ".git" in rest and not {"-prune", "-not", "!"}.intersection(rest)
        operands = [".git"] if names_git else [] if picks else operands[:1]
    elif program == "mv":
        operands = [word for word in operands[:-1] if ".git" in Path(word).parts]
    elif program not in (*_DELETERS, ">"):
        return
    paths = [path for word in operands for path in command.paths(word) if os.path.lexists(path)]
    if program == ">":  # writing over an output of one's own is everyday work
        paths = [path for path in paths if ".git" in path.parts or path.name.startswith(".env")]
    if loss := _loss(paths, project):
        yield lasting(f"It {'overwrites' if program == '>' else 'removes'} {loss}")
    elif program not in ("mv", ">"):
        yield Harm(command.source, "It deletes files.", lasting=False, paths=tuple(paths))


def _without_git_options(words: Sequence[str]) -> Sequence[str]:
    at = 1
    while words[0] == "git" and at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in ("-C", "-c", "--git-dir", "--work-tree") else 1
    return [words[0], *words[at:]]


def _loss(paths: list[Path], project: Path) -> str:
    """The first of these that checkpoints do not hold, in words."""
    inside = []
    for path in paths:
        if project.is_relative_to(path):
            return "the whole project"
        if not path.is_relative_to(project):
            if not any(path.is_relative_to(real(Path(temporary))) for temporary in (tempfile.gettempdir(), "/tmp")):
                return f"{path}, outside the project"
            continue
        relative = path.relative_to(project)
        if ".git" in relative.parts:
            if path.suffix != ".lock":
                return f"git's own records in {relative}"
        elif not any(map(_REBUILT.fullmatch, relative.parts)):
            if os.path.isdir(path / ".git") and not os.path.islink(path):
                return f"the repository in {relative}"
            inside.append(relative)
    return f"{ignored}, an ignored path" if (ignored := _first_ignored(inside, project)) else ""


def _first_ignored(paths: list[Path], project: Path) -> str:
    if not paths:
        return ""
    # Without the index, git runs nothing that the repository's settings name.
    check = [git_program(), "-c", "core.fsmonitor=false", "check-ignore", "--no-index", "--stdin", "-z"]
    try:
        done = subprocess.run(
            check, cwd=project, input=b"\0".join(map(os.fsencode, paths)), capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""  # without git, nothing is known to be ignored
    return os.fsdecode(done.stdout.partition(b"\0")[0])
