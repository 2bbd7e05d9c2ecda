"""What still needs a yes when a command runs in the sandbox, or wants to leave it. This blocks."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agent.policy.actions import Confinement, RunCommand
from agent.policy.destructive import beyond_restoring
from agent.policy.places import Places, real
from agent.policy.skim import Glimpse, skim

# Each pattern is matched against the start of a command's words, joined by spaces.
_GIT = r"git( -[cC] \S+| --\S+)*"
_CHANGES = re.compile(
    r"(rm|rmdir|mv|cp|ln|touch|mkdir|chmod|chown|truncate|install|patch) |(sed|perl) (.* )?-[a-zA-Z]*i|find .* -delete"
    rf"|{_GIT} (add|am|apply|checkout|cherry-pick|clean|commit|merge|mv|pull|push|rebase|reset|restore|revert|rm|stash"
    r"|switch)\b|(pip3?|uv|poetry|npm|pnpm|yarn|cargo|go)( pip)? (add|install|i|ci|remove|uninstall|publish|get)( |$)"
    r"|(curl|wget|gh|ssh|scp|psql|mysql|redis-cli|kubectl|docker) "
)
_SETS_GIT = re.compile(rf"{_GIT} config (?!.*(--get|--list|-l\b))(?!get|list)(-\S+ )*[^-\s]\S* \S|pre-commit install")
_LOOPBACK = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)")


def questions(action: RunCommand, confinement: Confinement, places: Places) -> Iterator[tuple[str, str]]:
    """Each as a reason and the rule that would answer it, which is empty when none can."""
    if loss := beyond_restoring(action.command, action.folder, places.project):
        yield loss, ""
    if "loopback" in confinement.unguarded:
        for port in _LOOPBACK.findall(action.command):
            yield "This sandbox cannot guard the services on this machine.", f"network: localhost:{port}"
    for command in skim(action.command, real(action.folder)) if confinement.unguarded else ():
        for gap in confinement.unguarded:
            if what := _passes_through(gap, command, places):
                yield f"This sandbox cannot guard {what}.", ""


def plainly_changes(action: RunCommand, places: Places) -> bool:
    """Plan mode refuses these outright, which is clearer than failing on a read-only project."""
    return any(
        _CHANGES.match(" ".join(command.words))
        or any(path.is_relative_to(places.project) for path in _written(command))
        for command in skim(action.command, real(action.folder))
    ) or bool(beyond_restoring(action.command, action.folder, places.project))


def _passes_through(gap: str, command: Glimpse, places: Places) -> str:
    """It goes by the command's text, so a program can still do these unasked."""
    program, line = command.words[0], " ".join(command.words)
    match gap:
        case "settings" if _SETS_GIT.match(line) or any(_is_setting(path, places) for path in _written(command)):
            return "git's and the project's hooks and settings"
        case "permissions" if program in ("chmod", "chown", "chgrp", "touch", "setfacl", "setfattr"):
            outside = [path for path in _operands(command) if not real(path).is_relative_to(places.project)]
            return next((f"the permissions and times of {path}" for path in outside if os.path.exists(path)), "")
        case "listening" if re.search(r"\b0\.0\.0\.0\b", line) and program not in ("grep", "rg", "curl", "sed", "git"):
            return "a server that listens beyond this machine"
        case "signals" if program in ("kill", "pkill", "killall"):
            return "signals to your other programs"
    return ""


def _is_setting(path: Path, places: Places) -> bool:
    return path.is_relative_to(places.project) and path.suffix != ".lock" and bool(places.objection_to_editing(path))


def _written(command: Glimpse) -> list[Path]:
    writes = command.words[0] in (">", ">>", "tee") or _CHANGES.match(" ".join(command.words))
    return _operands(command) if writes and command.words[0] != "git" else []


def _operands(command: Glimpse) -> list[Path]:
    return [path for word in command.words[1:] if word[:1] not in ("", "-", "$") for path in command.paths(word)]
