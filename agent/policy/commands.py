"""Finds all that a shell script needs a yes for. This blocks."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agent.common.text import one_line
from agent.policy import wrappers
from agent.policy.actions import RunCommand
from agent.policy.arguments import destination, expand, paths_in, without_git_options
from agent.policy.destructive import beyond_restoring
from agent.policy.git import objection_to_git
from agent.policy.places import Places, real
from agent.policy.prefixes import covers_the_rest, length_matched, usual_spelling
from agent.policy.programs import (
    READERS,
    SHELL_CHANGERS,
    is_probe,
    reader_for,
    reads_folders,
    runs_project_code,
    task_prefix,
)
from agent.policy.saved import EXACT_RULE, PREFIX_RULE
from agent.policy.shell import Command, Unclear, parse

MAX_FOLDERS = 8
MAX_RULE_CHARACTERS = 1000
_INTERPRETER = re.compile(r"(?:python[\d.]*|node|ruby|perl|bash|sh|zsh)(?: -| -s)?")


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
        exported: list[str] = []
        plain = [wrappers.unwrapped(command, lambda name: self._shadowed(name, folders[0])) for command in commands]
        runs_code = any(runs_project_code([word.text for word in command.words]) for command in plain)
        for index, (written, command) in enumerate(zip(commands, plain, strict=True)):
            program, *rest = (word.text for word in command.words)
            if wrappers.only_sets_strictness(command):
                continue
            if (
                program == "export"
                and rest
                and all(wrappers.is_harmless(v) or wrappers.is_import_path(v) for v in rest)
            ):
                exported += filter(wrappers.is_import_path, rest)
            elif all(wrappers.activates_environment(command, folder, self.places.project) for folder in folders):
                # The script is the project's code, so it adds nothing to a test run, which is judged in its turn.
                reason = "`source` runs the environment's script."
                yield from ((index, self._exactly(command, folder, reason)) for folder in folders if not runs_code)
            elif program in SHELL_CHANGERS and not is_probe([program, *rest]):
                raise Unclear(f"`{program}` changes the shell itself, so what follows it cannot be judged.")
            elif program == "cd":
                targets = [destination(written, folder) for folder in folders]
                certain = index == 0 and not command.feeds and os.access(f"{targets[0]}/.", os.X_OK)
                folders = targets if certain else list(dict.fromkeys(folders + targets))
                if len(folders) > MAX_FOLDERS:
                    raise Unclear("The command changes folder too often to follow.")
            else:
                if exported and program not in (*READERS, "git"):
                    command = replace(command, assignments=exported + command.assignments, fed=True)
                yield from ((index, finding) for folder in folders for finding in self._examine(command, folder))

    def _examine(self, command: Command, folder: Path) -> Iterator[Finding]:
        yield from self._reading([real(folder / text) for word in command.inputs for text in expand(word, folder)])
        words, where = without_git_options(command.words, folder)
        arguments = [text for word in words for text in expand(word, folder)]
        program = arguments[0]
        reader = reader_for([word.text for word in words]) and reader_for(arguments)
        paths = list(paths_in(arguments[1:], where, reader)) if reader and reader.paths else []
        follows_links = program == "diff" and any(map(os.path.isdir, paths))
        if not reader or command.assignments or follows_links or self._shadowed(program, folder):
            yield self._changing(command, folder)
            return
        listed = [real(folder / text) for word in words if word.glob for text in expand(word, folder)]
        yield from self._reading([where, *paths] if reader.paths else listed)
        if reads_folders(arguments) and any(map(self.places.holds_home, (where, *paths))):
            yield Finding(f"`{program}` could also read hermes-tui's own home.", "", granted=False, read_only=True)
        if program == "git" and reader.paths and self.vet_git and (objection := objection_to_git(where, self.places)):
            yield self._exactly(command, folder, objection)

    def _reading(self, paths: list[Path]) -> Iterator[Finding]:
        for path in dict.fromkeys(paths):
            if str(path) != os.devnull and (objection := self.places.objection_to_reading(path)):
                rule = "".join(self.places.reading_rules(path))
                yield Finding(objection, rule, self.places.granted_reading(path, self.granted()), read_only=True)

    def _changing(self, command: Command, folder: Path) -> Finding:
        arguments = [text for word in command.words for text in expand(word, folder)]
        variables = command.assignments
        if runs_project_code(arguments):
            variables = [v for v in variables if not wrappers.imports_from_project(v, folder, self.places.project)]
        reason = self._why(arguments, variables, folder, fed=command.fed and not command.assignments)
        if (exact := self._exactly(command, folder, reason)).granted:
            return exact

        def covered_by(length: int) -> bool:
            is_literal = not any(word.glob for word in command.words[:length])
            return length > 0 and is_literal and covers_the_rest(length, arguments, folder, self.places)

        # A variable that can change what runs is part of the prefix, value and all.
        setting = "".join(f"{shlex.quote(variable)} " for variable in variables)
        rules = [rule.removeprefix(PREFIX_RULE) for rule in self.granted() if rule.startswith(PREFIX_RULE)]
        if rules and beyond_restoring(shlex.join(arguments), folder, self.places.project):
            rules = []
        entries = [entry.removeprefix(setting) for entry in (*self.allowlist, *rules) if entry.startswith(setting)]
        task = task_prefix(arguments)
        is_known_task = bool(task) and any(usual_spelling(task) == usual_spelling(e.split(" ")) for e in entries)
        if any(covered_by(length_matched(entry, arguments)) for entry in entries):
            return Finding(reason, "", granted=True)
        if covered_by(len(task)) and len(setting) < MAX_RULE_CHARACTERS:
            return Finding(reason, f"{PREFIX_RULE}{setting}{' '.join(task)}", granted=is_known_task)
        return exact

    def _why(self, arguments: list[str], variables: list[str], folder: Path, *, fed: bool) -> str:
        """It names the program alone, since the command is shown beside it."""
        name = f"`{one_line(arguments[0], 40)}`"
        if variables:
            return f"It sets {one_line(variables[0].partition('=')[0], 40)}, which can change what runs."
        if runs_project_code(arguments):
            return "It runs the project's code."
        if fed and _INTERPRETER.fullmatch(" ".join(arguments)):
            return f"{name} runs the script that it is fed, which can do anything."
        if reader_for(arguments) and self._shadowed(arguments[0], folder):
            return f"Here {name} is a program of the project's own."
        if arguments[0] in READERS:
            return f"With these arguments {name} is not known to be read-only."
        return (
            "This git command is not known to be read-only."
            if name == "`git`"
            else f"{name} is not known to be read-only."
        )

    def _exactly(self, command: Command, folder: Path, reason: str) -> Finding:
        if command.fed:  # what `sh` or `xargs rm` does depends on what it is fed, so it is never remembered alone
            return self._whole(reason)
        as_written = self._finding(command.source, folder, reason)
        if as_written.granted or command.assignments or command.inputs:
            return as_written
        return self._finding(" ".join(word.source for word in command.words), folder, reason)

    def _whole(self, reason: str) -> Finding:
        return self._finding(self.action.command.strip(" \n"), real(self.action.folder), reason)

    def _finding(self, source: str, folder: Path, reason: str) -> Finding:
        project = self.places.project
        inside = folder.is_relative_to(project)
        place = "" if folder == project else f" in {str(folder.relative_to(project) if inside else folder)!r}"
        rule = f"{EXACT_RULE}{place}: {source}" if len(source) <= MAX_RULE_CHARACTERS else ""
        return Finding(reason, rule, bool(rule and rule in self.granted()) or (inside and source in self.allowlist))

    def _shadowed(self, program: str, folder: Path) -> bool:
        """Whether PATH leads to a program of the project's own, such as .venv/bin/ls."""
        found = shutil.which(program, path=os.pathsep.join(str(folder / entry) for entry in os.get_exec_path()))
        project = self.places.project
        if found is None or len(project.parts) == 1 or not real(Path(found).parent).is_relative_to(project):
            return False
        target = real(Path(found))  # a virtual environment's python is a link to the real one
        return target.is_relative_to(project) or not (program.startswith("python") and target.name.startswith("python"))
