import json
import sys

import pytest

from agent.commands import registry
from agent.errors import UserError
from hermes_tui.screens.chat.actions import ACTIONS
from tests.support.model import ScriptedModel, call, say
from tests.support.templates import NOON, ran, store_session


def texts(request):
    return [message["content"] for message in request.messages[1:]]


def test_every_command_has_a_distinct_name_and_something_to_do():
    names = [name for command in registry.BUILT_IN for name in (command.name, *command.aliases)]
    assert len(names) == len(set(names))
    assert all(command.action in ACTIONS if command.action else command.run for command in registry.BUILT_IN)


async def test_completion_help_and_mistakes(open_app, model):
    async with open_app() as user:
        user.type("/hel")
        await user.see("List the commands")
        await user.press("tab", "enter")
        await user.see("Commands", "/btw [QUESTION]")
        await user.press("escape", "f1")
        await user.see("chat.sidebar")
        await user.press("escape")
        await user.submit("/modle x")
        await user.see("Did you mean /mode")
        assert user.chat.prompt.text == "/modle x"
        await user.press("ctrl+u")
        await user.turn("/tmp is full")
    assert [request.last for request in model.requests] == ["/tmp is full"]


async def test_model_reasoning_and_mode_change_mid_session(open_app, model, home):
    model.routes["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "large-one"}]}
    with ScriptedModel() as other:
        (home / "config.yaml").write_text(
            f"providers:\n  lab: {{base_url: '{other.url}', model: tiny, prices: {{input: 1000, output: 1000}}}}\n"
        )
        async with open_app() as user:
            await user.turn("one")
            await user.submit("/model")
            await user.see("large-one", "lab:tiny")
            await user.submit("large")
            await user.see("Now using large-one")
            await user.submit("/reasoning high")
            await user.see("large-one high")
            await user.press("shift+tab", "shift+tab", "shift+tab")
            await user.see("plan mode")
            await user.turn("two")
            await user.submit("/model lab:tiny")
            await user.turn("three")
            await user.see("of 128k · $")
    assert (model.requests[1].body["model"], model.requests[1].body["reasoning_effort"]) == ("large-one", "high")
    assert model.requests[1].last.startswith("[Plan mode") and model.requests[1].system == model.requests[0].system
    assert other.requests[0].headers["authorization"] is None and texts(other.requests[0])[0] == "one"


async def test_title_fork_retry_export_new_and_resume(open_app, model, project):
    model.play(say("about penguins"), say("first try"), say("second try"))
    async with open_app() as user:
        await user.turn("birds", "about penguins")
        await user.submit("/title Bird talk")
        await user.submit("/fork")
        await user.wait(lambda: user.conversation.title == "Bird talk (fork)")
        await user.submit("/status")
        await user.see("You are now in a copy", f"Session   {user.conversation.id}")
        await user.turn("more", "first try")
        await user.submit("/retry")
        await user.see("second try", "Ask anything")
        assert "first try" not in user.text and texts(model.requests[2]) == ["birds", "about penguins", "more"]
        await user.submit("/export out.json")
        await user.see("Saved to")
        await user.submit("/export out.json")
        await user.see("File exists")
        await user.submit("/new")
        await user.turn("fresh")
        assert texts(model.requests[3]) == ["fresh"]

        await user.submit("/resume")
        await user.see("Bird talk (fork)", "second try")
        await user.press("down")
        await user.lose_sight_of("second try")
        user.type("second")
        await user.see("second try")
        await user.press("enter")
        await user.wait(lambda: user.conversation.title == "Bird talk (fork)")
    assert json.loads((project / "out.json").read_text())["messages"][-1]["content"] == "second try"


async def test_rewind_shows_the_diff_first_and_restores_what_a_command_changed(open_app, model, project):
    (project / "a.txt").write_text("before\n")
    model.play(say("ok"), call(("terminal", {"command": "echo after > a.txt"})))
    async with open_app(mode="auto") as user:
        await user.turn("talk")
        await user.turn("change it")
        (project / "mine.txt").write_text("my own later work")
        await user.submit("/diff")
        await user.see("What this session changed: 1 file, +1 −1", "- before", "+ after")
        await user.press("escape")
        await user.lose_sight_of("What this session changed")
        await user.press("escape", "escape")
        await user.see("Go back to before", "message 2 of 2")
        await user.press("enter")
        await user.see("Restore 1 file too?", "+ before")
        assert (project / "a.txt").read_text() == "after\n"
        await user.press("y")
        await user.see("restored 1 file")
        assert user.chat.prompt.text == "change it" and len(user.conversation.history) == 2
        await user.press("ctrl+u")
        await user.submit("/undo")
        await user.wait(lambda: user.chat.prompt.text == "talk")
    assert [(project / name).read_text() for name in ("a.txt", "mine.txt")] == ["before\n", "my own later work"]


async def test_compact_keeps_the_transcript(open_app, model):
    async with open_app() as user:
        for word in ("first", "second", "third"):
            await user.turn(word)
        await user.submit("/compact")
        await user.see("Compacted the conversation", "first")
        await user.lose_sight_of("Compacting")


async def test_the_theme_and_keys_come_from_the_config(open_app, home):
    (home / "config.yaml").write_text("# mine\ndisplay:\n  theme: Light\nkeymap:\n  chat.btw: F5\n")
    async with open_app() as user:
        assert user.app.theme == "light"
        await user.press("f5")
        await user.see("Side question")
        await user.press("escape")
        await user.submit("/theme")
        await user.see("Choose a theme")
        await user.submit("nord")
        await user.wait(lambda: "theme: nord" in (home / "config.yaml").read_text())
        assert user.app.theme == "nord" and (home / "config.yaml").read_text().startswith("# mine")


async def test_a_mistake_in_the_keymap_names_its_line(open_app, home):
    (home / "config.yaml").write_text(
        "keymap:\n  chat.sidbar: f9\n  chat.btw: [Ctrl+X, esc]\n  restore.files: '?'\n"
        "  prompt.undo: alt+underscore,ctrl+shift+f7,ctrl+space\n  chat.find: question_mark\n"
    )
    async with open_app(size=(250, 30)) as user:
        await user.see("line 2: keymap.chat.sidbar names no action. Perhaps you meant chat.sidebar.")
        await user.see("line 3: keymap.chat.btw has 'esc', which is no key")
        assert user.text.count("keymap.") == 2


async def test_the_model_hears_when_plan_mode_ends_also_on_a_retry(open_app, model):
    async with open_app(mode="plan") as user:
        await user.turn("plan it")
        await user.submit("/mode edits")
        await user.turn("/retry")
        await user.submit("/mode plan")
        await user.turn("plan more")
        await user.submit("/mode edits")
        await user.turn("do it")
        await user.turn("/init")
    retried, _, ended, later = (request.last for request in model.requests[1:])
    assert retried == "plan it" and ended.startswith("[Plan mode has ended") and later.startswith("Look through")


async def test_an_unknown_theme_names_its_line(open_app, home):
    (home / "config.yaml").write_text("display:\n  theme: neon\n")
    with pytest.raises(UserError, match=r"line 2: display\.theme must be one of"):
        async with open_app():
            pass


async def test_skills_and_prompt_files_are_commands_and_the_learning_screen_opens(open_app, model, home):
    (skill := home / "skills" / "deploy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: deploy\ndescription: Ship it\n---\nRun the ship script.\n")
    (home / "prompts").mkdir()
    (home / "prompts" / "explain.md").write_text("Explain $ARGUMENTS simply.")
    async with open_app() as user:
        await user.turn("/deploy to staging")
        await user.turn("/explain monads")
        await user.submit("/skills")
        await user.see("Ship it")
    assert "Run the ship script." in model.requests[0].last and "to staging" in model.requests[0].last
    assert model.requests[1].last.endswith("Explain monads simply.")


async def test_a_projects_mcp_server_starts_only_once_the_folder_is_trusted(open_app, project):
    server = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"clock": server}}))
    async with open_app() as user:
        await user.see("/trust")
        await user.turn("one")
        assert not user.conversation.toolbox.get("mcp__clock__get_current_time")
        await user.submit("/trust")
        await user.submit("/new")
        await user.wait(lambda: not user.conversation.history)
        await user.turn("two")
        await user.submit("/mcp")
        await user.see("clock", "2 tools")


@pytest.fixture
async def three_sessions(runtime, project):
    for age, title in enumerate(["newest", "wanted second", "wanted third"]):
        await store_session(runtime.store, f"s{age}", title, ran(f"make {title}"), project=project, at=NOON - age)


@pytest.mark.parametrize("keys", ["third", [*"wanted", "down"]])
async def test_keys_in_one_burst_act_on_what_was_typed_before_them(open_app, three_sessions, home, keys):
    async with open_app() as user:
        await user.press("ctrl+t")
        await user.see("newest")
        user.burst([*keys, "enter"])
        await user.see("1 of 1 call")
        user.burst(["tab", *"named", "enter"])
        (saved,) = await user.wait(lambda: list((home / "session-templates").glob("*.json")))
    assert saved.name == "terminal_named.json" and json.loads(saved.read_text())["source_session"] == "s2"


async def test_keys_in_one_burst_choose_among_a_pickers_results(open_app, three_sessions):
    async with open_app() as user:
        await user.submit("/resume")
        await user.see("newest")
        user.burst([*"wanted", "down", "enter"])
        await user.wait(lambda: user.conversation.history)
        assert user.conversation.id == "s2"


async def test_ctrl_s_enter_makes_a_template_and_ctrl_t_starts_from_it(open_app, model, home):
    model.play(call(("terminal", {"command": "echo built"})))
    async with open_app() as user:
        await user.turn("build the docs")
        await user.press("ctrl+s", "enter")
        await user.wait(lambda: list((home / "session-templates").glob("*.json")) and user.app.screen is user.chat)
        await user.press("ctrl+t")
        await user.see("Templates", "build the docs")
        await user.press("escape")
        await user.wait(lambda: user.app.screen is user.chat)
        await user.submit("/new")
        await user.turn("build the docs again")
    assert "## Session Seed: TERMINAL workflow pattern" in model.requests[-1].system
