"""Random keys, pastes, clicks and resizes on every screen, while a model streams odd replies."""

import asyncio
import random
import socket
import subprocess
import tempfile

import pytest
from textual import events
from textual.app import App
from textual.widgets import Static

from agent.llm.local.hub import DEFAULT_MODEL
from agent.session.user_shell import run_user_command
from agent.settings import load_settings
from hermes_tui.screens.setup import SetupScreen
from tests.support.app import running_app
from tests.support.learning import create, put, remember, use
from tests.support.model import Gate, call, say
from tests.support.templates import shelve
from tests.support.waiting import until
from tests.toughness.conftest import SEED, amount
from tests.toughness.fence import fenced_in
from tests.toughness.monkey import COMMANDS, TEXTS, Monkey, odd_reply, odd_text

ROUNDS = range(SEED, SEED + amount(1, 8))
STEPS = amount(4, 60)  # in each place
# How to get to each place, and the widget or screen that shows that one is there.
PLACES = {
    "stream": ("stream", "ChatScreen"),
    "approval": ("approval", "Approval"),
    "question": ("question", "Question"),
    "side panel": ("/btw why?", "SidePanel"),
    "find": ("/find e", "FindBar"),
    "sessions": ("/resume ", "Picker"),
    "models": ("/model ", "Picker"),
    "themes": ("/theme ", "Picker"),
    "rewind": ("/rewind ", "Picker"),
    "restore": ("/undo ", "RestoreScreen"),
    "changes": ("/diff ", "ChangesScreen"),
    "live sessions": ("/switch ", "Picker"),
    "help": ("/help ", "HelpScreen"),
    "templates": ("/templates ", "TemplatesScreen"),
    "extract": ("/extract ", "ExtractScreen"),
    "learned": ("/learned ", "LearningScreen"),
    "memory": ("/memory ", "LearningScreen"),
    "skills": ("/skills ", "LearningScreen"),
}
NEED_WORK = ("rewind", "restore", "changes", "extract")  # these show what a turn has done


class Bare(App, inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False


@pytest.fixture(autouse=True)
def fence(tmp_path, project, model, monkeypatch):
    """A headless app can neither suspend nor start an editor. Whatever follows `!`, a harmless line runs."""
    monkeypatch.chdir(project)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(
        "agent.handle.submit.run_user_command",
        lambda conversation, line, share: run_user_command(conversation, COMMANDS[len(line) % 3], share=share),
    )
    return fenced_in(tmp_path, model.port, COMMANDS)


def test_the_fence_holds(fence, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other, socket.socket() as client, fence:
        for attempt in (
            lambda: (tmp_path.parent / "outside").write_text(""),
            lambda: subprocess.run(["true"]),
            lambda: client.connect(other.getsockname()),
        ):
            with pytest.raises(PermissionError, match="fence"):
                attempt()


async def test_a_press_on_what_has_just_gone(environ, project):
    async with running_app(environ, project) as user:
        await user.chat.mount(label := Static("going"), before=user.chat.prompt)
        await user.see("going")
        x, y = label.region.offset
        with user.app.batch_update():  # so that it is still painted
            await label.remove()
            await user.app.on_event(events.MouseDown(None, x, y, 0, 0, 1, False, False, False, x, y))
        await user.turn("Still there?")


async def calm_down(user, monkey, model):
    """What a user would do to get back to an empty prompt. It must work, whatever went before."""
    app, chat = user.app, user.chat
    model.script = lambda request: say("ok")
    monkey.resize((110, 32))
    for _ in range(60):
        await user.press("f12")
        assert app._exception is None and not app.failure
        is_quiet = not (user.conversation.busy or user.conversation.user_commands or chat.controller.side.is_open)
        if app.screen is chat and chat.focused is chat.prompt and is_quiet and not chat.query("FindBar"):
            chat.prompt.text = ""
            return
        if app.screen is chat and (bars := chat.query("FindBar Input")):
            bars.first().focus()
        await user.press("escape")
        await asyncio.sleep(0.02)
        if app.screen is chat and is_quiet and not chat.query("FindBar"):
            chat.prompt.focus()
    raise AssertionError(f"Esc does not lead back to the prompt\n{user.text}")


async def go_to(place, user, monkey, model):
    line, sign = PLACES[place]
    user.conversation.set_mode("auto")
    if place in NEED_WORK:
        written = ("write_file", {"path": f"file{len(monkey.done)}", "content": "one\n"})
        work = call(written, ("terminal", {"command": COMMANDS[0]}))
        model.script = lambda request: work if request.last.endswith("Work.") else say("ok")
        await user.conversation.ask("Work.")
    user.conversation.set_mode("ask")
    replies = {
        "approval": call(("write_file", {"path": f"asked{len(monkey.done)}", "content": odd_text(monkey.chance)})),
        "question": call(("clarify", {"question": "Which? " + odd_text(monkey.chance), "choices": TEXTS[13:16]})),
        "stream": say("".join(TEXTS), Gate(), piece=60, per_second=100),
    }
    model.script = lambda request: replies.get(place, replies["stream"])
    if place not in ("rewind", "restore", "approval", "question", "stream") and monkey.chance.random() < 0.5:
        monkey.line("carry on meanwhile")
    monkey.line(line)
    await user.wait(lambda: sign in (type(user.app.screen).__name__, *(type(w).__name__ for w in user.chat.query("*"))))
    if place in replies:
        await user.wait(lambda: user.conversation.busy)


@pytest.mark.timeout(amount(180, 900))
@pytest.mark.parametrize("seed", ROUNDS)
async def test_every_place_in_the_app(seed, environ, project, home, model, fence, no_faults):
    put(project / "notes.txt", "one\ntwo\n")
    shelve(home, "check", description="[/bold] 日本語")
    chance, model_chance = random.Random(seed), random.Random(seed)
    with fence:
        async with running_app(environ, project) as user:
            user.app.exit = lambda *arguments, **options: None
            await use(user.conversation, model, remember("Likes [/bold] tea"), create("release"))
            await user.submit("/fork")
            monkey = Monkey(user.app, chance, [command.name for command in user.chat.controller.commands])
            try:
                for place in chance.sample(list(PLACES), len(PLACES)):
                    await calm_down(user, monkey, model)
                    await go_to(place, user, monkey, model)
                    model.script = lambda request: odd_reply(model_chance, 200)
                    monkey.resize((20, 5) if chance.random() < 0.5 else None)
                    for _ in range(STEPS):
                        await monkey.act()
                await calm_down(user, monkey, model)
                await user.turn("Still there?")
            finally:
                print(*monkey.done[-80:], sep="\n")


@pytest.mark.parametrize("seed", ROUNDS)
async def test_set_up(seed, environ, model, fence, monkeypatch, no_faults):
    async def downloads(settings, gguf):  # the real one asks the model hub and conda-forge
        return [DEFAULT_MODEL]

    monkeypatch.setattr("hermes_tui.screens.setup.downloads", downloads)
    settings = load_settings({name: value for name, value in environ.items() if name != "HERMES_MODEL"})
    with fence:
        async with (app := Bare()).run_test() as pilot:
            monkey = Monkey(app, random.Random(seed))
            for _ in range(amount(60, 360)):
                if len(app.screen_stack) == 1:
                    await app.push_screen(SetupScreen(settings, ports={}))
                await monkey.act()
            await pilot.pause()
    load_settings(environ)  # whatever was saved can be read


@pytest.mark.parametrize("seed", ROUNDS)
async def test_odd_replies_spoil_no_session(seed, environ, project, model, fence, no_faults):
    put(project / "notes.txt", "one\ntwo\n")
    chance = random.Random(seed)
    with fence:
        async with running_app(environ, project, mode="auto") as user:
            conversation, dialogs = user.conversation, user.chat.controller.dialogs
            await user.press("ctrl+o")
            for _ in range(amount(10, 60)):
                model.play(odd_reply(chance))
                turn = asyncio.create_task(conversation.ask("Go on."))
                await until(lambda turn=turn: turn.done() or (dialogs.answer_question("1") and False))
                assert "hermes-tui failed" not in user.text
            stored = list(conversation.history)
        async with running_app(environ, project, continue_last=True) as user:
            assert list(user.conversation.history) == stored
            await user.press("ctrl+o", *["pageup"] * 5)
            await user.turn("Still there?")
