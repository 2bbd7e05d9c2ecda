import time
from contextlib import asynccontextmanager

import pytest
from textual.app import App

from agent.options import Options
from hermes_tui.screens.learning import LearningScreen
from hermes_tui.theme import DARK, LIGHT
from tests.support.learning import change, create, journal_of, patch, put, put_skill, remember, review, use
from tests.support.waiting import until


@asynccontextmanager
async def showing(conversation, tab="learned", size=(80, 24), theme=DARK):
    async with (app := App()).run_test(size=size) as pilot:
        app.register_theme(theme)
        app.theme = theme.name
        await app.push_screen(LearningScreen(conversation.runtime, conversation.project, tab))
        yield pilot


async def shows(pilot, *texts):
    def screen():
        return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())

    await until(lambda: all(text in screen() for text in texts), screen)


@pytest.fixture
async def learned(runtime, model, project, home):
    conversation = await runtime.start(Options(project, session_id="20260314_120000_a1b2c3"))
    put_skill(home / "skills", "release", body="1. Run the tests.\n2. Tag the commit.\n3. Upload the wheel.")
    put_skill(project / ".agents" / "skills", "migrate", description="Write and check a database migration")
    put(home / "skills" / "notes" / "SKILL.md", "")
    await use(conversation, model, remember("The shop's tests run with npm test"), create("profile"))
    await use(conversation, model, change("npm", "The shop's tests run with pnpm test"))
    await journal_of(conversation).undo(2)
    fix = patch("release", "Run the tests.", "Run the tests with --frozen.")
    fix[1]["reason"] = "The release failed twice on a stale lock file"
    fact = remember("Prefers short answers", "user", reason="Asked for them twice", evidence="keep answers short")
    fix[1]["evidence"] = "always release with --frozen"
    await review(conversation, model, fact, fix, said="Please keep answers short, and always release with --frozen.")
    noon = time.mktime((2026, 3, 14, 12, 0, 0, 0, 0, -1))
    await runtime.store.database.execute("UPDATE learning_journal SET created_at = ?", (noon,))
    return conversation


@pytest.mark.parametrize(("size", "theme"), [((80, 24), DARK), ((120, 32), LIGHT)], ids=["small", "wide"])
async def test_the_three_tabs(learned, snapshot_screen, size, theme):
    async with showing(learned, size=size, theme=theme) as pilot:
        for name, key, text in (
            ("learned", "home", "y accept   n reject"),
            ("memory", "right", "d forget"),
            ("skills", "right", "/migrate"),
        ):
            await pilot.press(key)
            await shows(pilot, text, "global · you" if name == "memory" else "--frozen")
            await pilot.pause()
            await pilot.app.screen.query_one("DiffView").highlighted()
            await pilot.pause()
            snapshot_screen(pilot.app, name)


async def test_one_key_accepts_undoes_redoes_and_rejects(learned, home):
    skill = home / "skills" / "release" / "SKILL.md"
    original = skill.read_bytes()
    async with showing(learned) as pilot:
        await shows(pilot, "--frozen")
        for key, status, changed in (("n", "rejected", False), ("r", "applied", True), ("u", "undone", False)):
            await pilot.press(key)
            await shows(pilot, f"5    {status}")
            assert (skill.read_bytes() != original) is changed


async def test_a_fact_is_forgotten_and_brought_back(learned, home):
    notes = put(home / "memories" / "MEMORY.md", "\ufeff[bold]Typed\x1b[2J[/] by hand\r\n")
    async with showing(learned, "memory") as pilot:
        await shows(pilot, "[bold]Typed[/] by hand", "\\x1b[2J")
        await pilot.press("d")
        await shows(pilot, "Removed by you")
        assert notes.read_bytes() == b""
        await pilot.press("u")
        await until(lambda: notes.read_bytes().endswith(b"by hand\r\n"))


async def test_one_key_moves_a_fact_or_a_skill_to_this_project_and_back(conversation, model, home):
    notes, places = put(home / "memories" / "MEMORY.md", "Typed\nby hand"), conversation.settings.home
    script = put(home / "skills" / "ship" / "scripts" / "go.sh", "true")
    put_skill(home / "skills", "ship")
    async with showing(conversation, "memory") as pilot:
        await shows(pilot, "global         Typed", "m move")
        await pilot.press("m")
        await shows(pilot, "this project   Typed")
        assert (notes.read_text(), places.project_notes(conversation.cwd).read_text()) == ("", "Typed\nby hand")
        await pilot.press("m")
        await shows(pilot, "global         Typed")
        await pilot.press("right")
        await shows(pilot, "home           /ship")
        await pilot.press("m")
        await shows(pilot, "project        /ship")
        assert not (home / "skills" / "ship").exists()
        await pilot.press("u")
        await shows(pilot, "home           /ship")
    assert script.read_text() == "true" and notes.read_text() == "Typed\nby hand"
    assert not any(places.project_skills(conversation.cwd).iterdir())


async def test_an_undo_that_would_discard_an_edit_says_so(conversation, model, home):
    await use(conversation, model, remember("Likes tea"))
    put(home / "memories" / "MEMORY.md", "Likes green tea")
    async with showing(conversation) as pilot:
        await pilot.press("u")
        await shows(pilot, "Cannot undo entry 1: memories/MEMORY.md was edited since")


async def test_older_entries_load_at_the_end_of_the_list(learned, monkeypatch):
    monkeypatch.setattr("hermes_tui.screens.learning.PAGE", 3)
    async with showing(learned) as pilot:
        await pilot.press("end")
        await shows(pilot, "1    applied")


async def test_it_is_safe_when_empty_and_tiny(conversation, model):
    async with showing(conversation) as pilot:
        await shows(pilot, "Nothing has been learned yet")
        await pilot.press("u", "y", "d", "pagedown", "left")
        await shows(pilot, "There are no skills yet")
        await use(conversation, model, create("ship"))
        await pilot.resize_terminal(20, 5)
        await pilot.press("right", "pagedown", "escape")
        assert not isinstance(pilot.app.screen, LearningScreen)
