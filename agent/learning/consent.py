"""Which writes wait for the user's yes."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from agent.learning.edits import Edit, read_bytes
from agent.learning.entry import Entry
from agent.learning.learner import Learner
from agent.learning.skills import files_in


async def needs_consent(learner: Learner, entry: Entry) -> bool:
    if entry.kind != "skill":
        return learner.settings.config.section("memory").flag("write_approval", default=False)
    if learner.scope or learner.settings.config.section("skills").flag("write_approval", default=False):
        return True
    # A skill tool must be no way around the approval that a file outside the home would need.
    if not await asyncio.to_thread(_inside, entry.edits, learner.settings.home.skills):
        return True
    if learner.author != "review" or entry.action == "create":
        return False
    if any(edit.after is None for edit in entry.edits):
        return True
    history = await learner.journal.rows.applied_at(entry.location)
    return not await asyncio.to_thread(_is_the_reviews_own, entry.location, history)


def _inside(edits: Sequence[Edit], folder: Path) -> bool:
    return all(edit.path.resolve().is_relative_to(folder.resolve()) for edit in edits)


def _is_the_reviews_own(folder: Path, history: Sequence[Entry]) -> bool:
    """Whether the review's entries alone, replayed from the skill's creation, give what the folder holds."""
    creations = [index for index, entry in enumerate(history) if entry.action == "create"]
    if not creations:
        return False
    expected: dict[Path, bytes | None] = {}
    for entry in history[creations[-1] :]:
        if entry.author != "review" or any(edit.before != expected.get(edit.path) for edit in entry.edits):
            return False
        expected |= {edit.path: edit.after for edit in entry.edits}
    return set(files_in(folder)) <= set(expected) and all(read_bytes(path) == data for path, data in expected.items())
