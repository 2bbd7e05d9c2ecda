"""One entry of the journal, and the words that describe it."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agent.common.text import one_line, revealed
from agent.learning.edits import Edit, entries_in
from agent.learning.memory import TITLES, lines_only_in
from agent.messages import Json

Kind = Literal["memory", "user", "skill"]
Author = Literal["turn", "review", "user"]
Status = Literal["writing", "applied", "staged", "rejected", "undone"]
_DONE = {"create": "created", "delete": "deleted", "move": "moved"}


@dataclass(frozen=True)
class Entry:
    kind: Kind
    location: Path  # the memory file, or the skill's folder
    action: str
    author: Author
    reason: str
    session_id: str
    scope: str
    status: Status
    created_at: float
    edits: tuple[Edit, ...]
    id: int = 0
    evidence: str = ""  # the words that a review's write rests on

    @property
    def subject(self) -> str:
        if self.kind == "skill":
            return f"Skill '{one_line(self.location.name)}'"
        return TITLES["project" if self.location.name == "PROJECT.md" else self.kind]

    @property
    def headline(self) -> str:
        return f"{self.subject} {_DONE.get(self.action, 'updated')}"

    @property
    def outcome(self) -> str:
        """What the model, and the user watching it, is told of a write."""
        if self.status == "staged":
            return f"Staged as entry {self.id}: it takes effect only if the user says yes in /learned."
        return f"{self.headline}."

    @property
    def summary(self) -> str:
        """One line that tells this entry from the others."""
        if self.kind == "skill":
            file = self.edits[0].path.name
            detail = "" if self.action in _DONE or file.lower() == "skill.md" else f" ({one_line(file)})"
            return f"{self.subject}: {self.action.replace('_', ' ')}{detail}"
        new, old = " · ".join(self.added), " · ".join(self.removed)
        if self.action == "move":
            return f"{self.subject}: moved here: {one_line(new, 120)}"
        change = f"{new} (was: {old})" if new and old else f"+ {new}" if new else f"- {old}"
        return f"{self.subject}: {one_line(change, 120)}"

    @property
    def added(self) -> list[str]:
        """For a write to memory, the facts that it brought."""
        return _new_facts(self.own_edit)

    @property
    def removed(self) -> list[str]:
        return _new_facts(self.own_edit.reversed())

    @property
    def own_edit(self) -> Edit:
        """For a write to memory, the edit at its location. A move also has one where the fact came from."""
        return next((edit for edit in self.edits if edit.path == self.location), self.edits[0])

    @property
    def origin(self) -> str:
        if self.author == "user":
            return "the learning screen"
        room = f" in the room {one_line(self.scope)}" if self.scope else ""
        return f"{'the review of' if self.author == 'review' else 'a turn in'} session {self.session_id}{room}"

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.created_at))

    @property
    def line(self) -> str:
        return f"{self.id:>4}  {self.when}  {self.status:<8}  {self.author:<6}  {self.summary}"

    def details(self) -> str:
        """Control characters are spelled out, since a yes must be to exactly what is shown."""
        about = f"Entry {self.id}, {self.status}, {self.when}\nFrom {self.origin}\nReason: {self.reason}"
        about += f"\nEvidence: “{self.evidence}”" if self.evidence else ""
        return revealed(f"{about}\nAt {self.location}\n\n{self.diff()}").rstrip("\n")

    def diff(self) -> str:
        return "".join(edit.diff(os.path.relpath(edit.path, self.location.parent)) for edit in self.edits)

    def to_json(self) -> Json:
        names = ("id", "created_at", "status", "kind", "action", "summary", "reason", "author", "session_id", "scope")
        files = [
            {"path": str(edit.path), "before": _decoded(edit.before), "after": _decoded(edit.after)}
            for edit in self.edits
        ]
        return {**{name: getattr(self, name) for name in names}, "evidence": self.evidence, "files": files}


def review_line(entries: Sequence[Entry]) -> str:
    """What the user is told of a review's writes; empty when it made none."""
    created = {entry.location for entry in entries if entry.action == "create" and entry.status == "applied"}
    parts = [
        _news(entry)
        for entry in entries
        if entry.action == "create" or entry.status == "staged" or entry.location not in created
    ]
    return f"💾 Self-improvement review: {' · '.join(dict.fromkeys(parts))}" if parts else ""


def _news(entry: Entry) -> str:
    """It names any fact that went, since no check can be sure that the fact was out of date."""
    if entry.status == "staged":
        return f"{entry.subject}: a change waits for your yes in /learned"
    dropped = [] if entry.kind == "skill" else lines_only_in(entry.removed, entry.added)
    shown = one_line("; ".join(dropped), 120).replace("`", "'")  # some front ends read the line as Markdown
    return f"{entry.headline} (dropped `{shown}`)" if dropped else entry.headline


def _new_facts(edit: Edit) -> list[str]:
    before = set(entries_in(edit.before))
    return [fact for fact in entries_in(edit.after) if fact not in before]


def _decoded(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="replace")
