"""What may stand around a command and leave it the same command: `timeout 60`, `CI=1`, `set -e`. This blocks.

Only what is listed here counts as harmless. PATH, LD_PRELOAD, NODE_OPTIONS, GIT_* and all others change what runs.
"""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agent.policy.places import real
from agent.policy.shell import Command

_DURATION = r"[\d.]+[smhd]?"
# Matched against the start of the words, each with a space after it.
_WRAPPER = re.compile(
    rf"timeout (?:(?:-k {_DURATION}|-s \w+|--kill-after={_DURATION}|--signal=\w+|--foreground|--preserve-status) )*"
    rf"{_DURATION} |time (?:-p )?|nice (?:-n ?\d+ )?|stdbuf (?:-[ioe][L0] )+|env "
)
_HARMLESS_VARIABLE = re.compile(
    r"(?:LC_(?:ALL|CTYPE|COLLATE)|LANG)=(?:C|POSIX|(?:C|[a-z]{2}_[A-Z]{2})\.(?i:utf-?8))"
    r"|TZ=[A-Za-z][\w/+-]*|(?:GIT_)?PAGER=(?:cat)?|GIT_TERMINAL_PROMPT=0|PYTHONWARNINGS=[a-z]+"
    r"|(?:CI|NO_COLOR|FORCE_COLOR|CLICOLOR|PY_COLORS|TERM|COLUMNS|LINES|DEBUG|VERBOSE|LOG_LEVEL|NODE_ENV|RAILS_ENV"
    r"|PYTHON(?:UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|FAULTHANDLER|DEVMODE|UTF8|IOENCODING)|NODE_NO_WARNINGS"
    r"|RUST_(?:BACKTRACE|LOG)|CARGO_TERM_COLOR|CGO_ENABLED|GOOS|GOARCH|GOMAXPROCS|OMP_NUM_THREADS)=[\w-]*"
)
_IMPORT_PATHS = ("PYTHONPATH", "MYPYPATH", "NODE_PATH")
_STRICTNESS = re.compile(r"set(?: [-+][eux]+| -[eux]*o (?:pipefail|errexit|nounset))+")
_ENVIRONMENTS = (".venv", "venv", "env")


def unwrapped(command: Command, is_shadowed: Callable[[str], bool]) -> Command:
    """Without its wrappers and harmless variables."""
    words, assignments = command.words, list(command.assignments)
    while wrapper := _WRAPPER.match("".join(f"{word.source} " for word in words[:12])):
        program, rest = words[0].text, words[wrapper[0].count(" ") :]
        variables = []
        while program == "env" and rest and re.match(r"\w+=", rest[0].text) and not rest[0].glob:
            variables.append(rest.pop(0).text)
        if not rest or rest[0].text.startswith("-") or is_shadowed(program):
            break
        words, assignments = rest, assignments + variables
    return replace(command, words=words, assignments=[each for each in assignments if not is_harmless(each)])


def is_harmless(assignment: str) -> bool:
    return _HARMLESS_VARIABLE.fullmatch(assignment) is not None


def is_import_path(assignment: str) -> bool:
    return assignment.partition("=")[0] in _IMPORT_PATHS


def imports_from_project(assignment: str, folder: Path, project: Path) -> bool:
    """Whether it only lets a program import the project's code. That is harmless to one that runs the code anyway."""
    entries = assignment.partition("=")[2].split(":")
    return is_import_path(assignment) and all(real(folder / entry).is_relative_to(project) for entry in entries)


def only_sets_strictness(command: Command) -> bool:
    return _STRICTNESS.fullmatch(command.source) is not None


def activates_environment(command: Command, folder: Path, project: Path) -> bool:
    """Whether it is `source .venv/bin/activate`, for a virtual environment in the project."""
    match command.words:
        case [program, script] if program.text in ("source", ".") and not (script.glob or script.home):
            path = real(folder / script.text)
            environment = path.parent.parent
            is_environment = environment.name in _ENVIRONMENTS or os.path.isfile(environment / "pyvenv.cfg")
            is_activate = script.text.endswith("bin/activate") and path.parts[-2:] == ("bin", "activate")
            return is_activate and is_environment and path.is_relative_to(project) and not command.assignments
    return False
