"""The rows of the learning screen's three tabs. Building them reads files, so do it in a thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from textual.content import Content

from agent.common.files import read_text
from agent.common.text import one_line
from agent.errors import UserError
from agent.learning.entry import Entry, Status
from agent.learning.memory import MemoryFile, memory_files
from agent.learning.skills import find_skills
from agent.settings import Settings

MUTED = "$text-muted"
_SCOPES = {"memory": "global", "user": "global · you", "project": "this project"}
_STATUS_STYLES: dict[Status, str] = {"staged": "$accent", "applied": "$success"}


@dataclass(frozen=True)
class Row:
    label: Content
    entry: Entry | None = None  # what undo acts on, and whose diff is shown
    title: str = ""  # with `text`, what is shown when there is no entry
    text: str = ""
    fact_in: MemoryFile | None = None  # the file of which `text` is an entry
    folder: Path | None = None  # of the skill
    other_scope: MemoryFile | Path | None = None  # where a move takes the fact or the skill


HISTORY = Row(Content.styled("\nHistory", f"bold {MUTED}"))  # a heading, which the cursor skips


def journal_rows(entries: Sequence[Entry]) -> list[Row]:
    """A row for each entry, with those that wait for a yes first."""
    return [_entry_row(entry) for entry in sorted(entries, key=lambda entry: entry.status != "staged")]


def memory_rows(settings: Settings, entries: Sequence[Entry], project: Path | None = None) -> list[Row]:
    """Each fact, with the entry that brought it; then the entries that no fact stands for."""
    entries = [entry for entry in entries if entry.kind != "skill" and not entry.scope]
    applied = [entry for entry in reversed(entries) if entry.status == "applied"]
    sources = {(entry.location, fact): entry for entry in applied for fact in entry.added}
    rows, files = [], memory_files(settings, cwd=project)
    for file in files.values():
        try:
            facts = file.read()
        except UserError as error:
            rows.append(_problem_row(str(error), file.path.parent))
            continue
        title = f"{file.path.name} · {file.usage(facts)}"
        other = files.get("memory" if file.target == "project" else "project")
        for fact in facts:
            label = Content.assemble((f"{_SCOPES[file.target]:<15}", MUTED), one_line(fact, 300))
            rows.append(Row(label, sources.get((file.path, fact)), title, fact, file, other_scope=other))
    return _with_other_entries(rows, entries)


def skill_rows(settings: Settings, project: Path, entries: Sequence[Entry]) -> list[Row]:
    """Each skill, with its latest change; then the entries that no skill stands for."""
    entries = [entry for entry in entries if entry.kind == "skill"]
    latest = {entry.location: entry for entry in reversed(entries) if entry.status == "applied"}
    catalogue, learned_here = find_skills(settings, project), settings.home.project_skills(project)
    rows = [_problem_row(problem, settings.home.skills) for problem in catalogue.problems]
    for name, skill in catalogue.skills.items():
        label = Content.assemble(
            (f"{skill.source:<15}", MUTED), f"/{name}  ", (one_line(skill.description, 300), MUTED)
        )
        other = None
        if skill.folder.is_relative_to(settings.home.skills):  # the rest are not ours to move
            other = (
                (settings.home.skills if skill.source == "project" else learned_here)
                / skill.category
                / skill.folder.name
            )
        text = read_text(skill.path)
        rows.append(Row(label, latest.get(skill.folder), str(skill.path), text, folder=skill.folder, other_scope=other))
    return _with_other_entries(rows, entries)


def _with_other_entries(rows: list[Row], entries: Sequence[Entry]) -> list[Row]:
    shown = {row.entry.id for row in rows if row.entry}
    staged = [_entry_row(entry) for entry in entries if entry.status == "staged"]
    earlier = [_entry_row(entry) for entry in entries if entry.status != "staged" and entry.id not in shown]
    return [*staged, *rows, *([HISTORY] if rows and earlier else []), *earlier]


def _entry_row(entry: Entry) -> Row:
    status = (f"{entry.status:<10}", _STATUS_STYLES.get(entry.status, MUTED))
    summary = (entry.summary, "" if entry.status in _STATUS_STYLES else MUTED)
    return Row(Content.assemble((f"{entry.id:<4} ", MUTED), status, summary), entry)


def _problem_row(problem: str, folder: Path) -> Row:
    label = Content.assemble((f"{'broken':<15}", "$error"), one_line(problem.removeprefix(f"{folder}/"), 300))
    return Row(label, title="Not in use", text=problem)
