"""Homes that earlier versions wrote. Every later version must open all that is in them."""

import shutil
from pathlib import Path

import pytest

from agent.checkpoints.extension import Checkpoints
from agent.events import TurnCompleted
from agent.messages import ToolMessage, is_summary
from agent.options import Options
from agent.rooms.archive import Archive
from agent.runtime import Runtime
from agent.settings import load_settings
from agent.tools.todo import todos_in
from tests.homes.write_home import PROJECT
from tests.support.app import running_app
from tests.support.learning import journal_of


@pytest.fixture(params=["v1", "a22cf44"])
def old_environ(request, environ, home, model):
    shutil.copytree(Path(__file__).with_name(request.param), home, dirs_exist_ok=True)
    return {name: environ[name] for name in ("PATH", "HOME", "HERMES_TUI_HOME")} | {"MODEL_URL": model.url}


@pytest.fixture
async def old(old_environ):
    async with Runtime(load_settings(old_environ)) as runtime:
        yield runtime


@pytest.fixture
async def tea(old):
    return await old.resume((await old.store.sessions.find("Tea")).id, Options(PROJECT))


async def test_its_sessions_are_found_and_go_on(old, tea, project, model):
    assert [hit.session.title for hit in await old.store.search.sessions("costs")] == ["Tea"]
    worked = {(name, "ok") for name in ("read_file", "patch", "terminal", "todo", "memory", "skill_manage")}
    assert {(m.name, m.outcome) for m in tea.history if isinstance(m, ToolMessage)} == {
        *worked,
        ("read_file", "failed"),
    }
    assert tea.history[1].reasoning == "Look first." and is_summary(tea.history[-1])
    assert todos_in(tea.history)[0].content == "Tell the staff"
    assert set(tea.usage) == {"main", "compaction", "review"}
    await tea.close()
    for title, remembered in (("Tea", "The user had tea repriced."), ("Now the cake", "tea 4")):
        conversation = await old.resume((await old.store.sessions.find(title)).id, Options(project))
        assert isinstance(await conversation.ask("Go on."), TurnCompleted)
        assert remembered.encode() in model.requests[-1].raw


async def test_its_settings_memory_skill_and_template_reach_the_model(old, project, model):
    await (await old.start(Options(project, template="reprice"))).ask("Hello")
    [request] = model.requests
    assert (request.headers["authorization"], old.settings.mode) == ("Bearer not-a-real-key", "edits")
    for text in ("tea shop", "Prices are in prices.txt", "Prefers short answers", "How to release", "tea 4"):
        assert text in request.system
    assert "A mistake" not in request.system


async def test_its_journal_can_be_undone(tea, home):
    entries = await (journal := journal_of(tea)).entries()
    assert sorted((entry.author, entry.kind, entry.status) for entry in entries) == [
        ("review", "memory", "undone"),
        ("review", "user", "applied"),
        ("turn", "memory", "applied"),
        ("turn", "skill", "applied"),
    ]
    for _ in range(3):
        await journal.undo()
    assert not [path for path in home.glob("*/**/*.md") if path.read_text()]


async def test_its_permissions_checkpoints_and_posts_are_there(old, tea):
    assert ["touch" in rule for rule in await tea.approvals.policy.saved_rules()] == [True]
    assert "-tea 3\n+tea 4" in await tea.extension(Checkpoints).session_diff()
    [(channel,)] = await old.store.database.fetch("SELECT DISTINCT channel FROM room_posts")
    [post] = await Archive(old.store.database, retention_days=36_500).posts(channel)
    assert post.content.endswith("Stocktaking is on Friday")


async def test_the_app_shows_it(old_environ, project):
    async with running_app(old_environ, project, size=(120, 60), resume="Tea") as user:
        await user.see("Tea now costs 4 €.", "Tell the staff")
        assert user.app.theme == "light"
        await user.press("up")
        await user.see("/theme light")
