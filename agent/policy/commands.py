"""Finds all that a shell script needs a yes for. This blocks."""

import contextlib
import fnmatch
import glob
import itertools
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.actions import RunCommand
from agent.policy.git import objection_to_git
from agent.policy.places import Places, real
from agent.policy.programs import Reader, reader_for, stays_within, task_prefix
from agent.policy.shell import Command, Unclear, Word, parse
from agent.text import one_line

MAX_GLOB_MATCHES = 2000
MAX_FOLDERS = 8
MAX_RULE_CHARACTERS = 1000
_HARMLESS_VARIABLES = ("LC_ALL=C", "LANG=C", "NO_COLOR=1", "CI=1", "CI=true", "TZ=UTC")
_STARTING_WITH = "commands starting with: "


@dataclass(frozen=True)
class Finding:
    reason: str
    rule: str  # what would allow it from now on; empty when nothing can
    granted: bool  # the user has already allowed it
    read_only: bool = False


class CommandJudge:
    def __init__(self, places: Places, granted: frozenset[str], allowlist: Sequence[str], *, vet_git: bool) -> None:
        self._places = places
        self._granted = granted
        self._allowlist = allowlist
        self._vet_git = vet_git

    def examine(self, action: RunCommand) -> list[Finding]:
        """Nothing, for a script that only reads inside the project."""
        start = real(action.folder)
        try:
            findings: list[Finding] = []
            folders = [start]  # all in which the shell may be by now: a `cd` can be skipped, or run in a subshell
            for index, command in enumerate(parse(action.command)):
                if command.words[0].text == "cd":
                    targets = [_destination(command, folder) for folder in folders]
                    certain = index == 0 and not command.piped and os.access(f"{targets[0]}/.", os.X_OK)
                    folders = targets if certain else list(dict.fromkeys(folders + targets))
                    if len(folders) > MAX_FOLDERS:
                        raise Unclear("The command changes folder too often to follow.")
                else:
                    findings += [finding for folder in folders for finding in self._examine(command, folder)]
            return findings
        except Unclear as unclear:
            return [self._exactly(action.command.strip(" \n"), start, str(unclear))]

    def _examine(self, command: Command, folder: Path) -> Iterator[Finding]:
        arguments = [text for word in command.words for text in _expand(word, folder)]
        name = f"`{one_line(command.source, 60)}`"
        yield from self._reading([real(folder / text) for word in command.inputs for text in _expand(word, folder)])
        if any(assignment not in _HARMLESS_VARIABLES for assignment in command.assignments):
            yield self._exactly(command.source, folder, f"{name} sets a variable, which can change what runs.")
            return
        plain, where = _without_git_options(arguments, folder)
        reader = None if command.words[0].glob or self._shadowed(plain[0], folder) else reader_for(plain)
        paths = list(_paths(plain[1:], where, reader)) if reader and reader.paths else []
        if reader is None or (plain[0] == "diff" and any(map(os.path.isdir, paths))):  # there it follows links
            yield self._changing(command, arguments, folder, f"{name} is not known to be read-only.")
            return
        yield from self._reading([where, *paths] if reader.paths else [])
        roots = [path for path in paths if os.path.lexists(path)] or ([] if command.piped else [where])
        if reader.descends and self._places.private.is_relative_to(where) and _recursive(plain):
            roots.append(where)
        if reader.descends and _recursive(plain) and any(map(self._places.private.is_relative_to, roots)):
            yield Finding(f"{name} would also read hermes-tui's own home.", "", granted=False, read_only=True)
        if plain[0] == "git" and self._vet_git and (objection := objection_to_git(where, self._places)):
            yield self._exactly(command.source, folder, objection)

    def _reading(self, paths: list[Path]) -> Iterator[Finding]:
        for path in dict.fromkeys(paths):
            if str(path) != os.devnull and (objection := self._places.objection_to_reading(path)):
                rule = "".join(self._places.reading_rules(path))
                yield Finding(objection, rule, self._places.granted_reading(path, self._granted), read_only=True)

    def _changing(self, command: Command, arguments: list[str], folder: Path, reason: str) -> Finding:
        exact = self._exactly(command.source, folder, reason)
        if exact.granted:
            return exact

        def covered_by(length: int) -> bool:
            return stays_within(length, arguments) and all(
                path.is_relative_to(self._places.project) and not self._places.objection_to_editing(path)
                for path in (folder, *_paths(arguments[length:], folder, None))
            )

        for entry in self._allowlist:
            with contextlib.suppress(ValueError):  # Hermes Agent also keeps descriptions there, with stray quotes
                words = shlex.split(entry.removesuffix(" *"))
                matches = 0 < len(words) <= len(arguments) and all(map(fnmatch.fnmatchcase, arguments, words))
                if matches and covered_by(next((n for n, w in enumerate(words) if n and "*" in w), len(words))):
                    return Finding(reason, "", granted=True)
        if (prefix := task_prefix(arguments)) and covered_by(len(prefix)):
            rule = _STARTING_WITH + " ".join(prefix)
            return Finding(reason, rule, rule in self._granted)
        return exact

    def _exactly(self, source: str, folder: Path, reason: str) -> Finding:
        project = self._places.project
        inside = folder.is_relative_to(project)
        place = "" if folder == project else f" in {str(folder.relative_to(project) if inside else folder)!r}"
        rule = f"the command{place}: {source}" if len(source) <= MAX_RULE_CHARACTERS else ""
        return Finding(reason, rule, bool(rule and rule in self._granted) or (inside and source in self._allowlist))

    def _shadowed(self, program: str, folder: Path) -> bool:
        """Whether PATH leads to a program of the project's own, such as .venv/bin/ls."""
        search = os.pathsep.join(str(folder / entry) for entry in os.get_exec_path())
        found = shutil.which(program, path=search)
        project = self._places.project
        return bool(found) and len(project.parts) > 1 and real(Path(found or "").parent).is_relative_to(project)


def _expand(word: Word, folder: Path) -> list[str]:
    """What bash makes of a word. A match such as `--output=x` is then judged as the option that it would be."""
    home = os.path.expanduser("~")
    text = home + word.text[1:] if word.home else word.text
    if not word.glob:
        return [text]
    parts = [part for part in word.glob.split("/") if "*" in part or "?" in part]
    if len(parts) > 3 or any(part.startswith(".") and not part.strip(".*?") for part in parts):  # `.*` can match `..`
        raise Unclear(f"The pattern {one_line(word.text)} could match too much to judge.")
    pattern = glob.escape(home) + word.glob[1:] if word.home else word.glob
    matches = list(itertools.islice(glob.iglob(pattern.replace("?", "*"), root_dir=folder), MAX_GLOB_MATCHES + 1))
    if len(matches) > MAX_GLOB_MATCHES:
        raise Unclear(f"The pattern {one_line(word.text)} matches too many files to judge.")
    if "?" in word.text or any(match.startswith("-") for match in matches):
        # The locale decides what ? matches and how matches are ordered, and so which of them are options.
        if any(match.startswith("-") for match in matches):
            raise Unclear(f"The pattern {one_line(word.text)} matches a file whose name looks like an option.")
        return [text, *sorted(matches)]
    return sorted(matches) or [text]


def _destination(command: Command, folder: Path) -> Path:
    words = command.words
    if len(words) != 2 or words[1].glob or words[1].text[:1] in "-" or command.assignments or command.inputs:
        raise Unclear("The command changes folder in a way that cannot be followed.")
    target = folder / _expand(words[1], folder)[0]
    if Path(os.path.normpath(target)) != real(target):  # after that, the shell's `..` is no longer the system's
        raise Unclear("The command changes folder through a symbolic link.")
    return real(target)


def _without_git_options(arguments: list[str], folder: Path) -> tuple[list[str], Path]:
    while arguments[0] == "git":
        match arguments[1:]:
            case ["--no-pager", *rest]:
                arguments = ["git", *rest]
            case ["-C", target, *rest]:
                arguments, folder = ["git", *rest], real(folder / target)
            case _:
                break
    return arguments, folder


def _recursive(arguments: list[str]) -> bool:
    options = [word for word in arguments[1:] if word.startswith("-")]
    return arguments[0] == "rg" or any(set(option) & set("rd") for option in options)


def _paths(arguments: Sequence[str], folder: Path, reader: Reader | None) -> Iterator[Path]:
    """Every path that the arguments could name, values of options such as `-fFILE` and `--file=FILE` included."""
    may_be_pattern = bool(reader and reader.pattern)
    for previous, argument in itertools.pairwise(["", *arguments]):
        guesses: list[str] = []
        if not argument.startswith("-"):
            guesses = (
                [argument] if may_be_pattern or (reader and previous.startswith("-") and len(argument) < 2) else []
            )
            if not guesses:
                yield real(folder / argument)
            may_be_pattern = False
        elif not argument.startswith("--"):
            guesses = [argument, *(argument[n:] for n in range(2, min(len(argument), 64)) if argument[1:n].isalnum())]
        else:
            guesses = [argument]
        if "=" in argument:
            guesses.append(argument.partition("=")[2])
        for guess in guesses:
            # A reader can only read what exists. Another program might create it.
            if (
                reader is None
                or (guess != "/" or not previous.startswith("-d") and argument != "-d/")
                and os.path.lexists(folder / guess)
            ):
                yield real(folder / guess)
