"""MEMORY.md, USER.md and each project's PROJECT.md: lists of short entries, in Hermes Agent's format."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agent.common.files import read_text
from agent.common.text import one_line, printable
from agent.errors import UserError
from agent.messages import Json
from agent.settings import Settings

Target = Literal["memory", "user", "project"]
TITLES = {"memory": "Memory", "user": "User profile", "project": "Project notes"}
DELIMITER = "\n§\n"
_DELIMITER_AS_TYPED = re.compile(r"^[^\S\n]*§[^\S\n]*$", re.MULTILINE)


@dataclass(frozen=True)
class MemoryFile:
    target: Target
    path: Path
    limit: int
    enabled: bool

    @property
    def title(self) -> str:
        return TITLES[self.target]

    @property
    def kind(self) -> Literal["memory", "user"]:
        """To the journal, a project's notes are memory in another place."""
        return "user" if self.target == "user" else "memory"

    def read(self) -> list[str]:
        return parse(read_text(self.path)) if self.path.exists() else []

    def usage(self, entries: Sequence[str]) -> str:
        return f"{size(entries):,}/{self.limit:,} characters"

    def check_fits(self, before: Sequence[str], after: Sequence[str]) -> None:
        """A file that is already too long may still shrink."""
        if size(after) > max(self.limit, size(before)):
            raise UserError(
                f"{self.path.name} would hold {size(after):,} characters, over its limit of {self.limit:,}. "
                "Shorten, merge or remove entries first."
            )


def memory_files(settings: Settings, scope: str = "", cwd: Path | None = None) -> dict[Target, MemoryFile]:
    """The operator's two files and the notes on the project around `cwd`, or a chat room's own two."""
    config = settings.config.section("memory")
    folder = settings.home.memories / "rooms" / room_name(scope) if scope else settings.home.memories
    notes = config.integer("memory_char_limit", 2200, minimum=1), config.flag("memory_enabled", default=True)
    profile = config.integer("user_char_limit", 1375, minimum=1), config.flag("user_profile_enabled", default=True)
    files: dict[Target, MemoryFile] = {
        "memory": MemoryFile("memory", folder / "MEMORY.md", *notes),
        "user": MemoryFile("user", folder / "USER.md", *profile),
    }
    if cwd and not scope:
        files["project"] = MemoryFile("project", settings.home.project_notes(cwd), *notes)
    return files


def room_name(scope: str) -> str:
    """A name for a chat room that is safe as a folder and as an id at a service."""
    import hashlib

    return f"room-{hashlib.sha256(scope.encode()).hexdigest()[:16]}"


def parse(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, _DELIMITER_AS_TYPED.split(text)))))


def render(entries: Sequence[str]) -> bytes:
    return DELIMITER.join(entries).encode()


def size(entries: Sequence[str]) -> int:
    return len(DELIMITER.join(entries))


def lines_only_in(entries: Sequence[str], others: Sequence[str]) -> list[str]:
    known = {line for entry in others for line in entry.splitlines()}
    return [line for entry in entries for line in entry.splitlines() if line.strip() and line not in known]


def operations_in(arguments: Json) -> list[Json]:
    operations = arguments.get("operations") or [arguments]
    for operation in operations:
        if not isinstance(operation, dict) or not all(
            isinstance(operation.get(key) or "", str) for key in ("action", "content", "old_text")
        ):
            raise UserError("Each operation must be an object with action, content and old_text as text.")
    return list(operations)


def content_of(operation: Json) -> str:
    return printable(operation.get("content") or "").strip()


def apply(entries: Sequence[str], operation: Json, own: Container[str]) -> list[str]:
    """`entries` after one operation. `own` holds the entries that the agent wrote."""
    action, content = operation.get("action") or "add", content_of(operation)
    if action not in ("add", "replace", "remove"):
        raise UserError(f"action must be add, replace or remove, not {action!r}.")
    if action != "remove" and not content:
        raise UserError(f"{action} needs content.")
    if _DELIMITER_AS_TYPED.search(content):
        raise UserError("A line with only § separates entries. Add each entry on its own.")
    if action == "add":
        return list(entries) if _holds(entries, content) else [*entries, content]

    old = (operation.get("old_text") or "").strip()
    index = _find(entries, old)
    entry, others = entries[index], [*entries[:index], *entries[index + 1 :]]
    new = "" if action == "remove" or _holds(others, content) else content
    if entry not in own:
        # People type one fact a line, with no § between them, so only the lines that were quoted change.
        start = entry.index(old)
        head, tail = entry[:start].rpartition("\n")[0], entry[start + len(old) :].partition("\n")[2]
        new = "\n".join(filter(None, (head, new, tail))).strip()
    return list(dict.fromkeys(filter(None, [*entries[:index], new, *entries[index + 1 :]])))


def _find(entries: Sequence[str], old: str) -> int:
    if not old:
        raise UserError("old_text is needed: a few words that only one entry contains.")
    if old in entries:
        return entries.index(old)
    matches = [index for index, entry in enumerate(entries) if old in entry]
    if len(matches) != 1:
        count = f"{len(matches)} entries contain" if matches else "No entry contains"
        raise UserError(f"{count} {one_line(old)!r}. Quote words that only one entry contains.")
    return matches[0]


def _holds(entries: Sequence[str], fact: str) -> bool:
    """Whether the fact is there as an entry or as a line of one, whatever its case, spacing or final stop."""

    def plain(text: str) -> str:
        return " ".join(text.casefold().split()).removeprefix("- ").rstrip(".!")

    return plain(fact) in {plain(part) for entry in entries for part in (entry, *entry.split("\n"))}
