from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from textual import events
from textual.app import App
from textual.widgets import Static

from agent.templates.commands import command_of
from agent.templates.evidence import Evidence
from agent.templates.extract import Candidate
from agent.templates.library import Library
from agent.templates.render import render
from agent.templates.template import Example
from hermes_tui.screens.templates.browser import TemplatesScreen
from hermes_tui.screens.templates.extract import EditScreen, ExtractScreen
from hermes_tui.screens.templates.rows import call_row
from hermes_tui.theme import DARK, LIGHT
from tests.support.templates import NOON, exchange, ran, shelve, store_session
from tests.support.waiting import until

SHOP = "/code/shop"


@pytest.fixture
async def stocked(runtime, home):
    await store_session(
        runtime.store,
        "tests",
        "Fix the failing checkout tests",
        ran("pytest", "pytest: command not found", "failed"),
        ran("uv run pytest -x", "1 failed, 41 passed: test_checkout.py::test_tax"),
        exchange("read_file", {"path": "shop/tax.py"}, {"content": "1|RATE = 0.19"}),
        ran("uv run pytest -x", "42 passed"),
        ran("git push --force", "", "denied"),
        ran("psql postgres://app:hunter22@db/shop -c 'select count(*) from orders'", "1204"),
        at=NOON + 7200,
    )
    search = exchange("web_search", {"query": "vat rates"}, "Standard rate: 19%")
    await store_session(runtime.store, "vat", "Look up VAT rates", search, project="/code/notes", at=NOON + 60)
    await store_session(runtime.store, "chat", "Explain closures")
    shelve(home, "release", command="make dist", created_at=NOON + 1, project=SHOP, description="Build and publish")
    shelve(home, "plots", "code", description="Plot a CSV file")


class Host(App):
    # Opaque, or a dialog's snapshot would depend on when the blank screen behind it was drawn.
    CSS = "Dialog { background: $background !important; }"

    def __init__(self, theme):
        super().__init__()
        self.first, self.results = None, []
        self.register_theme(theme)
        self.theme = theme.name

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.screen._compositor.render_strips())

    async def shows(self, *texts):
        await until(lambda: all(text in self.text for text in texts), lambda: self.text)


@asynccontextmanager
async def showing(make, size=(80, 24), theme=DARK):
    async with (app := Host(theme)).run_test(size=size) as pilot:
        app.first = make()
        await app.push_screen(app.first, app.results.append)
        yield app, pilot


@pytest.fixture
def browser(runtime):
    return lambda: TemplatesScreen(runtime, Path(SHOP))


@pytest.fixture
def shelf(home):
    return lambda: {template.name: template for template in Library(home / "session-templates").read().templates}


@pytest.mark.parametrize(("size", "theme"), [((80, 24), DARK), ((130, 40), LIGHT)], ids=["small", "wide"])
async def test_the_browser(stocked, browser, shelf, snapshot_screen, size, theme):
    async with showing(browser, size, theme) as (app, pilot):
        await app.shows("67% ok · 5 terminal, 1 file", "2026-03-31 14:00 · shop", "Session Seed", "Enter extract")
        await pilot.pause()
        snapshot_screen(app)
        await pilot.press("tab")
        await app.shows("not proven", "unseeded  2 sessions · 67% of 6 calls ok", "r rename", "Esc close")
        assert app.first.preview.query_one(Static).content.plain.endswith("\n\n" + render(shelf()["release"]))
        await pilot.pause()
        snapshot_screen(app, "templates")
        await pilot.press("down", "enter")
        assert await until(lambda: app.results) == ["plots"]


async def test_search_extract_and_filter(stocked, browser, shelf):
    async with showing(browser) as (app, pilot):
        await pilot.press(*"stand")
        await until(lambda: "checkout" not in app.text and "Session Seed: RESEARCH" in app.text)
        await pilot.press("enter")
        await app.shows("1 of 1 call")
        await pilot.press("enter")
        await app.shows("vat-rates  research", "r rename", "0 secrets redacted")
        assert shelf()["vat-rates"].project == "/code/notes"
        await pilot.press("right")
        await until(lambda: "plots  code" in app.text and "vat-rates  research" not in app.text)
        await pilot.press("right")
        await app.shows("No file templates")
        await pilot.press("slash", "z")
        await app.shows("No session matches “standz”")
        await pilot.press("enter", "escape")
        assert await until(lambda: app.results) == [None]


async def test_rename_describe_delete_and_undo(stocked, browser, shelf):
    async with showing(browser) as (app, pilot):
        await app.shows("release")
        await pilot.press("tab", "r")
        await app.shows("Rename release")
        await pilot.press(*"plots", "enter")
        await app.shows("already exists")
        await pilot.press("2", "enter")
        await app.shows("plots2  terminal", "e edit")
        await pilot.press("e")
        await until(lambda: isinstance(app.screen, EditScreen) and app.screen.focused)
        await pilot.press(*"[/b]", "enter")
        await until(lambda: app.screen is app.first and "[/b]" in app.text)
        before = shelf()
        assert before["plots2"].description == "[/b]"
        for gone in ("plots2", "plots"):
            await pilot.press("d")
            await app.shows(f"Deleted {gone}.", "u undoes it")
        assert not shelf()
        await pilot.press("u", "u", "u")
        await until(lambda: shelf() == before)


async def test_empty_states_say_what_to_do_and_a_broken_file_is_named(browser, home):
    (home / "session-templates").mkdir()
    (home / "session-templates" / "code_[bad].json").write_text("{")
    async with showing(browser) as (app, pilot):
        await app.shows("No sessions yet. Press Esc", "No templates yet. Choose", "code_[bad].json, line 1")
        await pilot.press("down", "enter", "tab", "enter", "r", "e", "d", "u", "pagedown")
        assert app.screen is app.first


async def test_more_sessions_come_as_the_cursor_nears_the_end(runtime, browser):
    for number in range(30):
        await store_session(runtime.store, str(number), f"Task {number}", at=NOON - number)
    async with showing(browser) as (app, pilot):
        await app.shows("Task 0")
        app.first.sessions.options.highlighted = 19
        await pilot.press("down")
        await until(lambda: app.first.sessions.options.option_count == 30)
        assert app.first.sessions.current.title == "Task 20"


async def test_hostile_text_on_a_tiny_screen(runtime, home, browser):
    hostile = "[/x] \x1b]52;c;aGk=\x07[@click=app.quit]go"
    await store_session(runtime.store, "s", hostile, exchange(hostile, {"a": hostile}, hostile), project=hostile)
    shelve(home, "odd", command=hostile, description=hostile, project=hostile)
    async with showing(browser, (20, 5)) as (app, pilot):
        await until(lambda: app.first.sessions.current)
        await pilot.press("enter")
        await until(lambda: isinstance(app.screen, ExtractScreen))
        for seen in ("[x] [/x] [@click=app.quit]go", "odd  terminal"):
            await pilot.resize_terminal(100, 30)
            await app.shows(seen)
            assert "\x1b" not in app.text
            await pilot.resize_terminal(20, 5)
            await pilot.press("escape")


async def test_enter_alone_saves_what_is_proposed(stocked, runtime, shelf):
    async with showing(lambda: ExtractScreen(runtime, "tests")) as (app, pilot):
        await pilot.press("enter")
        assert await until(lambda: app.results) == ["fix-failing-checkout"]
        assert [note.message for note in app._notifications] == [
            "Saved template fix-failing-checkout (terminal): 2 examples, 1 secret redacted."
        ]
    assert len(shelf()["fix-failing-checkout"].examples) == 2


async def test_the_calls_the_name_and_the_type_can_be_changed(stocked, runtime, shelf, snapshot_screen):
    async with showing(lambda: ExtractScreen(runtime, "tests")) as (app, pilot):
        await app.shows("2 of 6 calls", "file dump", "failed", "repeat", "denied", "Space tick")
        await pilot.pause()
        snapshot_screen(app)
        await pilot.press("down", "down", "space", "down", "space")
        await until(lambda: app.screen.types.value == "file")
        await pilot.press("space", "tab", *"../x", "enter")
        await app.shows("cannot name a template")
        await pilot.press("ctrl+u", *"tax", "tab", "right", "enter")
        await until(lambda: app.results)
    saved = shelf()["tax"]
    assert saved.task_type == "browser"
    assert [example.turn_index for example in saved.examples] == [5, 7, 11]


@pytest.mark.parametrize(("session_id", "advice"), [("chat", "no tool calls"), ("unsaved", "no messages yet")])
async def test_a_session_with_nothing_to_extract(stocked, runtime, shelf, session_id, advice):
    async with showing(lambda: ExtractScreen(runtime, session_id)) as (app, pilot):
        await app.shows(advice)
        await pilot.press("space", "enter", "escape")
        assert await until(lambda: app.results) == [None]
    assert len(shelf()) == 2


@pytest.mark.parametrize("dialog", ["rename", "extract"])
async def test_enter_does_not_overtake_a_name_that_arrives_with_it(stocked, runtime, dialog):
    async def accept(name):
        pass

    def make():
        return EditScreen("Rename", "old", accept) if dialog == "rename" else ExtractScreen(runtime, "tests")

    async with showing(make) as (app, pilot):
        await app.shows("old" if dialog == "rename" else "redacted")
        await pilot.press("tab")
        for key in [*"quicklytypedname", "enter"]:
            app.post_message(events.Key(key, key if len(key) == 1 else None))
        assert await until(lambda: app.results) == ["quicklytypedname"]


async def test_a_command_that_failed_since_is_marked_as_stale(stocked, browser, runtime):
    command = command_of("terminal", {"command": "make dist"})
    await Evidence(runtime.store.database).record_run("tests", command, passed=False)
    async with showing(browser) as (app, pilot):
        await pilot.press("tab")
        await app.shows("release  terminal  stale", "Stale, it failed when last run: make dist")
        assert "code  stale" not in app.text


async def test_the_arrows_alone_reach_the_name_and_the_type(stocked, runtime, shelf):
    async with showing(lambda: ExtractScreen(runtime, "tests")) as (app, pilot):
        await app.shows("2 of 6 calls")
        await pilot.press(*["down"] * 7, "right", "up", *"tax", "enter")
        await until(lambda: app.results)
    assert shelf()["tax"].task_type != "terminal"


def test_a_call_to_tick_reads_as_it_does_in_the_conversation():
    example = Example("patch", {"mode": "patch", "patch": "*** Begin Patch\n*** Update File: a.py\n-x\n+y"}, "")
    assert call_row(Candidate(example, 0, "one-off"), ticked=False, width=60).plain.split()[2:] == [
        "patch",
        "a.py",
        "one-off",
    ]
