"""Turns a tool's request into a journal entry: checked, and then applied or staged for the user's yes."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agent.common.redaction import find_secret, known_secrets, redact
from agent.common.text import one_line
from agent.errors import UserError
from agent.learning import memory, skill_edits
from agent.learning.consent import needs_consent
from agent.learning.edits import Edit
from agent.learning.entry import Entry, Kind
from agent.learning.learner import Learner
from agent.learning.overlap import covers
from agent.messages import Json


async def checked_memory(learner: Learner, arguments: Json) -> tuple[memory.MemoryFile, str]:
    """The file that a write belongs in, and for a review's write the evidence that was found for it."""
    file = learner.files[arguments["target"]]
    if not learner.evidence:
        return file, ""
    quotes, from_call = [], False
    for operation in memory.operations_in(arguments):
        quote, claim = operation.get("evidence") or arguments.get("evidence"), memory.content_of(operation)
        source = await asyncio.to_thread(learner.evidence.source_of, quote, claim, about_user=file.target == "user")
        quotes.append(str(quote))
        from_call |= source.is_call
    # A call shows only what works in this project.
    return learner.files.get("project", file) if from_call else file, " … ".join(dict.fromkeys(quotes))


async def write_memory(
    learner: Learner,
    file: memory.MemoryFile,
    arguments: Json,
    evidence: str = "",
    *,
    ask: bool = False,
    by_line: bool = False,
) -> tuple[Entry | None, list[str]]:
    """The journal's entry, or None when nothing changed, and what the file now holds.

    With `by_line`, a change is to one line, even of an entry that the agent wrote whole.
    """
    operations = memory.operations_in(arguments)
    _refuse_secrets(learner, *map(memory.content_of, operations))
    journal = learner.journal
    async with journal.locked(file.kind, file.path):
        edit = await asyncio.to_thread(Edit.of, file.path, None)
        after = before = await asyncio.to_thread(file.read)
        history = await journal.rows.applied_at(file.path) if any("\n" in entry for entry in before) else []
        own = set() if by_line else _added_by(history)
        try:
            for operation in operations:
                after = memory.apply(after, operation, own)
            file.check_fits(before, after)
        except UserError as error:
            raise UserError(f"{error} Nothing was changed. It now holds:\n{memory.DELIMITER.join(before)}") from None
        if after == before:
            return None, before
        if learner.evidence:  # a true quote must be no licence to drop a fact about something else
            grounds = "\n".join([evidence, *memory.lines_only_in(after, before)])
            ask = ask or not all(covers(grounds, line) for line in memory.lines_only_in(before, after))
        action = "update" if len(operations) > 1 else operations[0].get("action") or "add"
        edits = [replace(edit, after=memory.render(after))]
        entry = await _commit(
            learner, _entry(learner, file.kind, file.path, action, edits, arguments, evidence), ask=ask
        )
        return entry, before if entry.status == "staged" else after


async def write_skill(learner: Learner, arguments: Json) -> Entry | None:
    texts = [arguments.get(key) or "" for key in ("content", "new_string", "file_content")]
    await asyncio.to_thread(_refuse_secrets, learner, *texts)
    home, quote, from_call = learner.settings.home, "", False
    if learner.evidence:
        quote = arguments.get("evidence", "")
        source = await asyncio.to_thread(learner.evidence.source_of, quote, "\n".join(texts), about_user=False)
        from_call = source.is_call
    target = arguments.get("target") or ("project" if learner.author == "review" else "global")
    root = home.project_skills(learner.cwd) if from_call or target == "project" else home.skills
    async with learner.journal.locked("skill", root):
        folder, edits = await asyncio.to_thread(skill_edits.plan, arguments, await learner.skills(), root)
        if all(edit.before == edit.after for edit in edits):
            return None
        entry = _entry(learner, "skill", folder, arguments["action"], edits, arguments, quote)
        # What worked in one project reaches a skill of every project only with the user's yes.
        return await _commit(learner, entry, ask=from_call and not folder.is_relative_to(root))


def _added_by(history: Sequence[Entry]) -> set[str]:
    """What the agent wrote whole. A typed list in which it changed one line is still the user's."""
    added: set[str] = set()
    for entry in history:
        typed = {line for fact in entry.removed if fact not in added for line in fact.split("\n")}
        added |= {fact for fact in entry.added if typed.isdisjoint(fact.split("\n"))}
    return added


def _refuse_secrets(learner: Learner, *texts: str) -> None:
    known = known_secrets(learner.settings.environ, learner.settings.dotenv)
    if kind := find_secret("\n".join(texts), known):
        raise UserError(f"Refused: the text holds a secret ({kind}). Say where it is kept, never its value.")


def _entry(
    learner: Learner, kind: Kind, location: Path, action: str, edits: Sequence[Edit], arguments: Json, evidence: str
) -> Entry:
    known = known_secrets(learner.settings.environ, learner.settings.dotenv)
    reason = one_line(redact(arguments.get("reason") or "", known)[0], 200) or learner.reason
    source = (learner.author, reason, learner.session_id, learner.scope)
    quote = one_line(redact(evidence, known)[0], 400)
    return Entry(kind, location, action, *source, "staged", time.time(), tuple(edits), evidence=quote)


async def _commit(learner: Learner, entry: Entry, *, ask: bool = False) -> Entry:
    journal = learner.journal
    if staged := ask or await needs_consent(learner, entry):
        for waiting in await journal.rows.with_status("staged"):
            if waiting.edits == entry.edits:
                raise UserError(f"That change already waits for the user's yes, as entry {waiting.id}.")
    saving = asyncio.create_task(journal.rows.save(entry) if staged else journal.write(entry))
    try:
        return await asyncio.shield(saving)
    finally:
        # Even when we are cancelled, a write that has begun ends under its lock, and is reported.
        learner.written.append(await saving)
