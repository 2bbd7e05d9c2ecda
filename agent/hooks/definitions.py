"""Reads hooks as Claude Code and Hermes Agent write them. The event's name tells which of the two a hook is for."""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent.common.files import read_text
from agent.common.programs import system_program
from agent.configuration.config import Section
from agent.errors import UserError
from agent.hooks.places import Source

CLAUDE_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure"),
    *("Notification", "SubagentStart", "SubagentStop", "Stop", "PreCompact", "PostCompact", "SessionEnd"),
)
HERMES_EVENTS = (
    *("on_session_start", "pre_llm_call", "pre_tool_call", "pre_approval_request", "post_tool_call"),
    *("subagent_start", "subagent_stop", "pre_verify", "post_llm_call", "on_session_end", "on_session_finalize"),
)
MAX_HOOKS = 200
_EVENTS = {event.lower(): event for event in (*CLAUDE_EVENTS, *HERMES_EVENTS)}
_CLAUDE_TIMEOUTS = {"UserPromptSubmit": 30, "SessionEnd": 1.5}


@dataclass(frozen=True)
class Hook:
    event: str
    command: str  # as it is written
    arguments: tuple[str, ...]  # what is started
    matcher: str
    timeout: float
    source: Source
    file: Path = field(compare=False)
    condition: str = ""  # Claude Code's `if`, such as `Bash(git *)`
    in_background: bool = False
    fails_closed: bool = False  # a guard whose failure refuses the call

    @property
    def is_hermes(self) -> bool:
        return self.event in HERMES_EVENTS

    def matches(self, names: Collection[str]) -> bool:
        """`names` is empty for an event that has nothing to match. A slip in letter case must not turn a guard off."""
        if not names or self.matcher in ("", "*"):
            return True
        if self.is_hermes:
            return any(re.fullmatch(self.matcher, name, re.IGNORECASE) for name in names)
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            wanted = {name.strip() for name in re.split("[|,]", self.matcher.lower())}
            return any(name.lower() in wanted for name in names)
        return any(re.search(self.matcher, name, re.IGNORECASE) for name in names)


def read_hooks(config: Section, config_file: Path, files: Mapping[Path, Source]) -> tuple[list[Hook], list[str]]:
    """The hooks, and a line for each that cannot run. One mistake leaves the others be. This blocks."""
    problems: list[str] = []
    hooks = list(_hooks_in(config, config_file, "config", problems))
    turned_off: set[Source] = set()
    for path, source in files.items():
        try:
            settings = _read_json(path)
            if settings.flag("disableAllHooks", default=False):
                # A project's file has no say over the user's own guards.
                turned_off |= {source, "project"}
            hooks += _hooks_in(settings, path, source, problems)
        except UserError as error:
            problems.append(f"{error} Its hooks do not run.")
    hooks = [hook for hook in dict.fromkeys(hooks) if hook.source not in turned_off]
    if len(hooks) > MAX_HOOKS:
        problems.append(f"There are {len(hooks):,} hooks. Only the first {MAX_HOOKS} run.")
    return hooks[:MAX_HOOKS], problems


def _read_json(path: Path) -> Section:
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} holds a value that is too large or too deeply nested.") from error
    if not isinstance(document, dict):
        raise UserError(f'{path} must have the form {{"hooks": {{"EVENT": […]}}}}.')
    return Section(document, str(path))


def _hooks_in(settings: Section, file: Path, source: Source, problems: list[str]) -> Iterator[Hook]:
    try:
        events = settings.section("hooks")
    except UserError as error:
        problems.append(str(error))
        return
    for written in events:
        try:
            groups = events.sections(written)
            if groups and written.lower() not in _EVENTS:
                raise events.error(written, "is not an event that happens here, so its hooks do not run")
            entries = [(group, entry) for group in groups for entry in _entries(group)]
        except UserError as error:
            problems.append(str(error))
            continue
        for group, entry in entries:
            try:
                yield _hook(_EVENTS[written.lower()], group, entry, file, source)
            except UserError as error:
                problems.append(str(error))


def _entries(group: Section) -> list[Section]:
    """Claude Code lists hooks under their matcher. Hermes Agent writes the two side by side."""
    return [group] if group.get("hooks") is None else group.sections("hooks")


def _hook(event: str, group: Section, entry: Section, file: Path, source: Source) -> Hook:
    if (kind := entry.text("type", default="command")).lower() != "command":
        raise entry.error("type", f"is {kind!r}. Only hooks of type `command` run here")
    if not (command := entry.text("command")):
        raise entry.error("command", "is missing")
    matcher = group.text("matcher")
    try:
        re.compile("" if matcher == "*" else matcher)
    except re.error as error:
        raise group.error("matcher", f"is not a regular expression: {error}") from None
    if event in HERMES_EVENTS:
        try:
            arguments = shlex.split(os.path.expanduser(command))
        except ValueError as error:
            raise entry.error("command", f"cannot be split into words: {error}") from None
        timeout = min(entry.number("timeout", 60) or 60, 300)
    else:
        if isinstance(words := entry.get("args"), list):
            command = shlex.join(arguments := [command, *map(str, words)])
        else:
            arguments = [system_program("bash") or "/bin/sh", "-c", command]
        timeout = entry.number("timeout", 0) or _CLAUDE_TIMEOUTS.get(event, 600)
    in_background = entry.flag("async", default=False)
    hook = Hook(event, command, tuple(arguments), matcher, timeout, source, file, entry.text("if"), in_background)
    fails_closed = entry.flag("fail_closed", default=entry.flag("failClosed", default=False))
    return replace(hook, fails_closed=fails_closed and event == "pre_tool_call")
