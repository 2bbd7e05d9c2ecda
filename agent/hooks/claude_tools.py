"""Our calls and messages as Claude Code's hooks expect them: its tools' names and fields, and its transcript file."""

import json
import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from agent.common.safe_json import mapping, mappings, number, parsed, string
from agent.messages import AssistantMessage, Json, Message, ToolCall, ToolMessage

# Our tool: its name there, and the fields that have another name there.
_TOOLS = {
    "terminal": ("Bash", {"background": "run_in_background", "outside_sandbox": "dangerouslyDisableSandbox"}),
    "read_file": ("Read", {"path": "file_path"}),
    "write_file": ("Write", {"path": "file_path"}),
    "patch": ("Edit", {"path": "file_path"}),
    "search_files": ("Grep", {"file_glob": "glob"}),
    "web_extract": ("WebFetch", {}),
    "web_search": ("WebSearch", {}),
    "delegate_task": ("Agent", {"goal": "prompt", "agent": "subagent_type"}),
    "todo": ("TodoWrite", {}),
    "skill_view": ("Skill", {"name": "skill"}),
    "clarify": ("AskUserQuestion", {}),
}
_OLDER_NAMES = {"Agent": "Task", "Edit": "MultiEdit"}
_FILE_IN_A_PATCH = re.compile(r"^\*\*\* *(Add|Update|Delete|Move) (?:File|to): *(\S.*)", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class ToolUse:
    name: str
    input: Json

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, _OLDER_NAMES.get(self.name, self.name)

    def fits(self, rule: str, project: Path) -> bool:
        """Whether a rule such as `Bash(git *)` or `Edit(src/**)` is about this use."""
        name, _, pattern = rule.removesuffix(")").partition("(")
        if name not in self.names and (name, self.name) != ("Edit", "Write"):
            return False
        if path := string(self.input.get("file_path")):
            from pathspec import GitIgnoreSpec

            if pattern.startswith(("~/", "//")):
                return fnmatchcase(path, os.path.expanduser(pattern.replace("//", "/", 1)))
            spec = GitIgnoreSpec.from_lines([pattern.removeprefix("./") or "*"])
            return spec.match_file(os.path.relpath(path, project))
        if not pattern or "command" not in self.input:
            return True
        parts = re.split(r"[;&|\n()`]+", string(self.input["command"]))
        commands = [re.sub(r"^(\w+=\S*\s+)*", "", part.strip()) for part in parts]
        pattern = pattern.replace(":*", " *")
        return any(fnmatchcase(each, pattern) or fnmatchcase(f"{each} ", pattern) for each in commands)


def as_tool_uses(call: ToolCall, cwd: Path) -> list[ToolUse]:
    """One for each file, address or task in the call, since Claude Code's tools take one at a time."""
    name, renamed = _TOOLS.get(call.name, (call.name, {}))
    arguments = call.parsed()
    if name == "Grep" and arguments.get("target") == "files":
        name = "Glob"
    elif name == "Bash" and (seconds := number(arguments.get("timeout"))):
        arguments["timeout"] = round(seconds * 1000)
    parts = [(name, arguments)]
    if name == "Edit" and (arguments.get("mode") == "patch" or not arguments.get("old_string")):
        parts = _files_in(string(arguments.get("patch"))) or parts
    elif name == "WebFetch" and (urls := _listed(arguments.get("urls"))):
        parts = [(name, {"url": url}) for url in urls]
    elif name == "Agent" and (tasks := mappings(_listed(arguments.get("tasks")))):
        parts = [(name, task) for task in tasks]
    uses = []
    for name, ours in parts:
        fields = {renamed.get(key, key): value for key, value in ours.items() if value is not None}
        if renamed and "file_path" in fields and "path" in ours:
            fields["file_path"] = os.path.normpath(cwd / os.path.expanduser(str(ours["path"])))
        uses.append(ToolUse(name, fields))
    return uses


def as_our_arguments(call: ToolCall, new_input: Json) -> Json:
    """The arguments that a hook's `updatedInput` stands for."""
    name, renamed = _TOOLS.get(call.name, (call.name, {}))
    ours = {theirs: our for our, theirs in renamed.items()}
    arguments = {ours.get(key, key): value for key, value in new_input.items()}
    if name == "Bash" and (milliseconds := number(arguments.get("timeout"))):
        arguments["timeout"] = milliseconds / 1000
    elif name == "WebFetch" and "url" in arguments:
        arguments["urls"] = [arguments.pop("url")]
    return arguments


def as_tool_response(use: ToolUse, result: ToolMessage) -> Json:
    response = mapping(parsed(result.text)) | {"success": result.outcome == "ok"}
    if use.name == "Bash":
        return response | {"stdout": response.get("output", ""), "stderr": "", "interrupted": False}
    return response | ({"filePath": use.input["file_path"]} if "file_path" in use.input else {})


def _listed(value: object) -> list[object]:
    """Small models quote a list, and the tool takes that too, so a guard must see through it."""
    value = parsed(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else []


def _files_in(patch: str) -> list[tuple[str, Json]]:
    _, *found = _FILE_IN_A_PATCH.split(patch.replace("\r\n", "\n").replace("\r", "\n"))
    parts: list[tuple[str, Json]] = []
    for verb, header, body in zip(found[::3], found[1::3], found[2::3], strict=True):
        old, new = ("\n".join(line[1:] for line in body.split("\n") if line[:1] in (" ", mark)) for mark in "-+")
        for path in map(str.strip, header.split(" -> ")):
            if verb.lower() == "add":
                parts.append(("Write", {"path": path, "content": f"{new}\n"}))
            else:
                parts.append(("Edit", {"path": path, "old_string": old, "new_string": new}))
    return parts


class Transcript:
    """The file that a hook finds at `transcript_path`: the conversation as JSON lines."""

    def __init__(self, path: Path, cwd: Path) -> None:
        self.path = path
        self._cwd = cwd
        self._written: Sequence[Message] = ()
        self._writing = threading.Lock()

    def update(self, messages: Sequence[Message]) -> None:
        """Adds what is new, unless a rewind has made the file wrong. This blocks."""
        with self._writing:
            goes_on = self.path.exists() and messages[: len(self._written)] == self._written
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if goes_on else os.O_TRUNC)
            with open(os.open(self.path, flags, 0o600), "w", encoding="ascii") as file:
                for message in messages[len(self._written) if goes_on else 0 :]:
                    role = "assistant" if isinstance(message, AssistantMessage) else "user"
                    line = {"type": role, "message": {"role": role, "content": self._content(message)}}
                    file.write(json.dumps(line, separators=(",", ":")) + "\n")
            self._written = messages

    def _content(self, message: Message) -> str | list[Json]:
        if isinstance(message, ToolMessage):
            failed = message.outcome != "ok"
            return [
                {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text, "is_error": failed}
            ]
        if not isinstance(message, AssistantMessage):
            return message.text
        blocks: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
        for call in message.calls:
            for use in as_tool_uses(call, self._cwd):
                blocks.append({"type": "tool_use", "id": call.id, "name": use.name, "input": use.input})
        return blocks
