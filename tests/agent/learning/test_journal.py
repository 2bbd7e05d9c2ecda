import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.errors import UserError
from agent.learning.edits import Conflict, Edit
from agent.learning.journal import Journal
from agent.settings import load_settings
from agent.store import Store
from tests.support.learning import change, create, journal_of, manage, patch, put, put_skill, remember, use
from tests.support.model import call

STEPS = "one\ntwo\nthree\nfour\nfive"


async def test_an_entry_has_before_after_reason_and_session(conversation, model):
    await use(
        conversation, model, remember("Uses npm"), ("memory", {**change("npm", "Uses pnpm")[1], "reason": "Said so"})
    )
    newest, first = await journal_of(conversation).entries()
    assert (newest.edits[0].before, newest.edits[0].after) == (b"Uses npm", b"Uses pnpm")
    assert (newest.reason, newest.session_id, newest.author) == ("Said so", conversation.id, "turn")
    assert first.edits[0].before is None and first.reason
    assert "-Uses npm\n+Uses pnpm" in newest.diff()


async def test_undoing_an_older_memory_entry_keeps_what_came_later(conversation, model, home):
    journal, notes = journal_of(conversation), home / "memories" / "MEMORY.md"
    await use(conversation, model, remember("a"), remember("b"), change("a"), remember("c"))
    put(notes, notes.read_text() + "\r\n§\r\nby hand\r\n")
    await journal.undo(3)
    await journal.undo(2)
    assert notes.read_text().split("\n§\n") == ["a", "c", "by hand"]
    with pytest.raises(UserError, match="Entry 2 is undone"):
        await journal.undo(2)
    await journal.accept(2)
    assert notes.read_text().split("\n§\n") == ["a", "b", "c", "by hand"]


async def test_undo_is_refused_where_the_same_fact_was_edited_since(conversation, model, home):
    await use(conversation, model, remember("likes tea"))
    notes = put(home / "memories" / "MEMORY.md", "likes tea, with milk")
    with pytest.raises(Conflict, match="edited since"):
        await journal_of(conversation).undo(1)
    assert notes.read_text() == "likes tea, with milk"


async def test_undoing_a_patch_keeps_an_edit_elsewhere_and_refuses_one_on_the_same_line(conversation, model, home):
    journal, path = journal_of(conversation), home / "skills" / "ship" / "SKILL.md"
    await use(conversation, model, create("ship", STEPS), patch("ship", "one", "ONE"), patch("ship", "three", "3"))
    put(path, path.read_text().replace("five", "five, by hand").replace("3", "3, by hand"))
    await journal.undo(2)
    for number in (3, 1):
        with pytest.raises(Conflict):
            await journal.undo(number)
    assert path.read_text().endswith("one\ntwo\n3, by hand\nfour\nfive, by hand\n")


async def test_a_deleted_skill_comes_back_whole_and_a_created_one_leaves_nothing(conversation, model, home):
    folder = put_skill(home / "skills", "old").parent
    put(folder / "assets" / "logo.png", b"\x89PNG\0\xff")
    put(folder / "scripts" / "run.sh", "#!/bin/sh\r\n").chmod(0o750)

    def state():
        return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in folder.parent.rglob("*")}

    before = state()
    await use(conversation, model, manage("delete", "old"), create("new"))
    assert not folder.exists()
    await journal_of(conversation).undo()
    await journal_of(conversation).undo()
    assert state() == before


async def test_write_approval_stages_everything_until_a_yes(configured, model, home):
    conversation = await configured({"memory": {"write_approval": True}, "skills": {"write_approval": True}})
    journal = journal_of(conversation)
    results = await use(conversation, model, remember("a"), remember("b"), create("ship"), remember("a"))
    assert "Staged as entry 1" in results[0]["message"] and "already waits" in results[3]["error"]
    assert not list(home.rglob("*.md"))
    await journal.accept(2)
    await journal.accept(1)
    await journal.reject(3)
    assert [path.read_text() for path in home.rglob("*.md")] == ["a\n§\nb"]
    await journal.undo(1)
    assert (home / "memories" / "MEMORY.md").read_text() == "b"


async def test_accepting_keeps_to_the_limit(configured, model):
    conversation = await configured({"memory": {"write_approval": True, "memory_char_limit": 10}})
    await use(conversation, model, remember("aaaaaa"), remember("bbbbbb"))
    await journal_of(conversation).accept(1)
    with pytest.raises(UserError, match="over its limit of 10"):
        await journal_of(conversation).accept(2)


async def test_a_write_that_fails_leaves_no_entry(conversation, model, home, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("agent.learning.edits.write_atomically", full_disk)
    [result] = await use(conversation, model, remember("a"))
    assert "No space left" in result["error"]
    assert await journal_of(conversation).entries() == []


@pytest.mark.parametrize("dies_in", ["Edit.write", "JournalRows.mark"], ids=["before-the-file", "after-the-file"])
async def test_a_process_that_dies_in_a_write_loses_nothing(environ, project, home, model, conversation, dies_in):
    notes = put(home / "memories" / "MEMORY.md", "old")
    model.play(call(remember("new")))
    program = f"""import os; from hermes_tui.cli import main; from agent.learning.journal import Edit, JournalRows
{dies_in} = lambda *arguments: os._exit(9)
main(["-p", "Go.", "--tools", "memory"])"""
    died = subprocess.run([sys.executable, "-c", program], env=environ, cwd=project, stdin=subprocess.DEVNULL)
    assert died.returncode == 9
    put(notes, notes.read_text() + "\n§\nby hand")

    await conversation.ask("Hello.")
    assert "old\n§\nnew\n§\nby hand" in model.requests[-1].system
    await journal_of(conversation).undo()
    assert notes.read_text() == "old\n§\nby hand"


async def test_a_copied_home_undoes_its_own_files(conversation, model, home, tmp_path):
    await use(conversation, model, remember("a"))
    copy = load_settings({"HERMES_TUI_HOME": str(shutil.copytree(home, tmp_path / "copy"))})
    async with Store(copy.home) as store:
        await Journal(copy, store.database).undo()
    assert (home / "memories" / "MEMORY.md").exists() and not (copy.home.memories / "MEMORY.md").exists()


EDITS = st.lists(st.tuples(st.integers(0, 8), st.sampled_from(["insert", "change", "delete"])), min_size=1, max_size=3)


@given(EDITS, EDITS)
@settings(max_examples=150)
def test_undo_never_discards_a_later_edit(ours, theirs):
    def edited(lines, edits, mark):
        lines = list(lines)
        for number, (place, how) in enumerate(edits):
            lines[place : place + (how != "insert")] = [] if how == "delete" else [f"{mark}{number}\n".encode()]
        return lines

    before = [f"line{n}\n".encode() for n in range(9)]
    after = edited(before, ours, "ours")
    current = edited(after, theirs, "theirs")
    with tempfile.TemporaryDirectory() as folder:
        edit = Edit(put(Path(folder, "SKILL.md"), b"".join(current)), b"".join(before), b"".join(after))
        try:
            undone = set(edit.reversed().rebased(is_memory=False).after.splitlines(keepends=True))
        except Conflict:
            return
    assert set(current) - set(after) <= undone
    assert not undone & (set(after) - set(current))
    assert not undone & (set(after) - set(before))
