"""Finds all that a shell script needs a yes for. This blocks."""

import contextlib
import fnmatch
import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.common.text import one_line
from agent.policy.actions import RunCommand
from agent.policy.arguments import destination, expand, paths_in, without_git_options
from agent.policy.git import objection_to_git
from agent.policy.places import Places, real
from agent.policy.programs import SHELL_CHANGERS, reader_for, reads_folders, stays_within, task_prefix
from agent.policy.shell import Command, Unclear, parse

MAX_FOLDERS = 8
MAX_RULE_CHARACTERS = 1000
_HARMLESS_VARIABLES = ("LC_ALL=C", "LANG=C", "NO_COLOR=1", "CI=1", "CI=true", "TZ=UTC")


@dataclass(frozen=True)
class Finding:
    reason: str
    rule: str  # what would allow it from now on; empty when nothing can
    granted: bool  # the user has already allowed it
    read_only: bool = False


@dataclass
class CommandJudge:
    action: RunCommand
    places: Places
    granted: Callable[[], frozenset[str]]  # read only when a rule is needed
    allowlist: Sequence[str]
    vet_git: bool

    def examine(self) -> list[Finding]:
        """Nothing, for a script that only reads inside the project."""
        try:
            commands = parse(self.action.command)
            findings = list(self._follow(commands))
        except Unclear as unclear:
            return [self._whole(str(unclear))]
        globbing = {n for n, command in enumerate(commands) if any(w.glob for w in (*command.words, *command.inputs))}
        if any(not finding.read_only and globbing - {n} for n, finding in findings):
            return [self._whole("The command could change the files that its own patterns match.")]
        return [finding for _, finding in findings]

    def _follow(self, commands: list[Command]) -> Iterator[tuple[int, Finding]]:
        folders = [real(self.action.folder)]  # all where the shell may be: a `cd` can be skipped, or run in a subshell
        for index, command in enumerate(commands):
            if (program := command.words[0].text) in SHELL_CHANGERS:
                raise Unclear(f"`{program}` changes the shell itself, so what follows it cannot be judged.")
            if program != "cd":
                yield from ((index, finding) for folder in folders for finding in self._examine(command, folder))
                continue
            targets = [destination(command, folder) for folder in folders]
            certain = index == 0 and not command.feeds and os.access(f"{targets[0]}/.", os.X_OK)
            folders = targets if certain else list(dict.fromkeys(folders + targets))
            if len(folders) > MAX_FOLDERS:
                raise Unclear("The command changes folder too often to follow.")

    def _examine(self, command: Command, folder: Path) -> Iterator[Finding]:
        name = f"`{one_line(command.source, 60)}`"
        yield from self._reading([real(folder / text) for word in command.inputs for text in expand(word, folder)])
        if any(assignment not in _HARMLESS_VARIABLES for assignment in command.assignments):
            yield self._exactly(command, folder, f"{name} sets a variable, which can change what runs.")
            return
        words, where = without_git_options(command.words, folder)
        arguments = [text for word in words for text in expand(word, folder)]
        program = arguments[0]
        reader = reader_for([word.text for word in words]) and reader_for(arguments)
        paths = list(paths_in(arguments[1:], where, reader)) if reader and reader.paths else []
        # Given folders, diff follows the links in them.
        if not reader or self._shadowed(program, folder) or (program == "diff" and any(map(os.path.isdir, paths))):
            yield self._changing(command, folder, f"{name} is not known to be read-only.")
            return
        listed = [real(folder / text) for word in words if word.glob for text in expand(word, folder)]
        yield from self._reading([where, *paths] if reader.paths else listed)
        if reads_folders(arguments) and any(map(self.places.holds_home, (where, *paths))):
            yield Finding(f"{name} could also read hermes-tui's own home.", "", granted=False, read_only=True)
        if program == "git" and self.vet_git and (objection := objection_to_git(where, self.places)):
            yield self._exactly(command, folder, objection)

    def _reading(self, paths: list[Path]) -> Iterator[Finding]:
        for path in dict.fromkeys(paths):
            if str(path) != os.devnull and (objection := self.places.objection_to_reading(path)):
                rule = "".join(self.places.reading_rules(path))
                yield Finding(objection, rule, self.places.granted_reading(path, self.granted()), read_only=True)

    def _changing(self, command: Command, folder: Path, reason: str) -> Finding:
        if (exact := self._exactly(command, folder, reason)).granted:
            return exact
        arguments = [text for word in command.words for text in expand(word, folder)]

        def covered_by(length: int) -> bool:
            """Whether the words after a prefix keep to the project, and to the program that the prefix names."""
            paths = (folder, *paths_in(arguments[length:], folder, None))
            return (
                not any(word.glob for word in command.words[:length])
                and stays_within(length, arguments)
                and all(
                    p.is_relative_to(self.places.project) and not self.places.objection_to_editing(p) for p in paths
                )
            )

        for entry in self.allowlist:
            with contextlib.suppress(ValueError):  # Hermes Agent also keeps descriptions there, with stray quotes
                words = shlex.split(entry.removesuffix(" *"))
                matches = 0 < len(words) <= len(arguments) and all(map(fnmatch.fnmatchcase, arguments, words))
                if matches and covered_by(next((n for n, w in enumerate(words) if n and "*" in w), len(words))):
                    return Finding(reason, "", granted=True)
        if (prefix := task_prefix(arguments)) and covered_by(len(prefix)):
            rule = f"commands starting with: {' '.join(prefix)}"
            return Finding(reason, rule, rule in self.granted())
        return exact

    def _exactly(self, command: Command, folder: Path, reason: str) -> Finding:
        # What `sh` or `xargs rm` does depends on what it is fed, so it is never remembered alone.
        return self._whole(reason) if command.fed else self._finding(command.source, folder, reason)

    def _whole(self, reason: str) -> Finding:
        return self._finding(self.action.command.strip(" \n"), real(self.action.folder), reason)

    def _finding(self, source: str, folder: Path, reason: str) -> Finding:
        project = self.places.project
        inside = folder.is_relative_to(project)
        place = "" if folder == project else f" in {str(folder.relative_to(project) if inside else folder)!r}"
        rule = f"the command{place}: {source}" if len(source) <= MAX_RULE_CHARACTERS else ""
        return Finding(reason, rule, bool(rule and rule in self.granted()) or (inside and source in self.allowlist))

    def _shadowed(self, program: str, folder: Path) -> bool:
        """Whether PATH leads to a program of the project's own, such as .venv/bin/ls."""
        found = shutil.which(program, path=os.pathsep.join(str(folder / entry) for entry in os.get_exec_path()))
        project = self.places.project
        return found is not None and len(project.parts) > 1 and real(Path(found).parent).is_relative_to(project)
