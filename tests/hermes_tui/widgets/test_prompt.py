import os
import random
from contextlib import asynccontextmanager, nullcontext

import pytest
from textual import events

from hermes_tui.widgets.prompt.box import Prompt
from hermes_tui.widgets.prompt.history import History
from tests.support.waiting import until
from tests.support.widgets import hosted, painted, rows

COMMANDS = [("model", "[name]", "Switch the model"), ("mode", "", "Approvals"), ("compact", "", "Summarise")]


class Typist:
    def __init__(self, pilot, prompt):
        self.pilot, self.app, self.prompt = pilot, pilot.app, prompt

    async def burst(self, *keys):
        """Text and `<named>` keys, all queued before any is handled, as one read from a terminal gives them."""
        for key in keys:
            if isinstance(key, events.Paste):
                self.app.post_message(key)
            elif key.startswith("<"):
                self.app.post_message(events.Key(key[1:-1], None))
            else:
                for character in key:
                    self.app.post_message(events.Key(character, character))
        self.app.post_message(events.Key("f12", None))
        await until(lambda: "f12" in self.app.unhandled_keys)
        self.app.unhandled_keys.remove("f12")


@pytest.fixture
def typing(home, project):
    @asynccontextmanager
    async def start(size=(40, 24)):
        prompt = Prompt(home / "history.jsonl", project)
        prompt.commands = COMMANDS
        async with hosted(prompt, size) as pilot:
            await until(lambda: prompt.has_focus)
            yield Typist(pilot, prompt)

    return start


def program(folder, name, script, monkeypatch):
    (path := folder / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


async def test_a_burst_of_keys_is_handled_in_order(typing):
    async with typing() as user:
        await user.burst("onx", "<backspace>", "e", "<enter>", "<enter>", "wo", "<home>", "t", "<enter>", "你好　👩‍💻")
        await user.burst("<backspace>", "<enter>", "next")
        assert (user.app.sent, user.prompt.text) == (["one", "two", "你好　"], "next")


async def test_every_newline_key_grows_the_prompt(typing):
    async with typing() as user:
        user.prompt.placeholder = "Ask [anything]"
        assert rows(user.prompt)[1] == "❯ Ask [anything]"
        await user.burst("a", "<shift+enter>", "b", "<ctrl+j>", "c", "<alt+enter>", "d\\", "<enter>", "word " * 8)
        wrapped = ["❯ a", "  b", "  c", "  d", "  " + "word " * 6 + "word", "  word"]
        await until(lambda: rows(user.prompt)[1:-1] == wrapped, lambda: painted(user.prompt))
        await user.burst("<enter>")
        assert user.app.sent == ["a\nb\nc\nd\n" + "word " * 8]
        await until(lambda: len(rows(user.prompt)) == 3)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        (["<left>", "<ctrl+u>"], "one\n"),
        (["<ctrl+u>"] * 3, ""),
        (["<ctrl+w>", "<ctrl+a>", "<ctrl+y>"], "one\na/btwo "),
        (["<alt+backspace>", "<alt+b>", "<ctrl+k>"], "one\ntwo "),
        (["<up>", "!", "<ctrl+d>"], "one!two a/b"),
        (["<ctrl+u>", "<ctrl+underscore>", "<ctrl+underscore>"], "one\ntwo"),
    ],
)
async def test_editing_keys(typing, keys, text):
    async with typing() as user:
        await user.burst("one", "<ctrl+j>", "two a/b", *keys)
        assert user.prompt.text == text


async def test_the_screen_gets_its_keys_and_a_binding_can_be_moved(typing):
    keys = ["escape", "ctrl+d", "pageup", "ctrl+home", "ctrl+b", "ctrl+f", "ctrl+o", "ctrl+t", "ctrl+z", "f2"]
    async with typing() as user:
        await user.burst(*(f"<{key}>" for key in keys), "/m", "<escape>")
        assert user.app.unhandled_keys == keys
        user.app.set_keymap({"prompt.send": "f5"})
        await user.burst("<enter>", "x", "<f5>")
        assert user.app.sent == ["/mx"]


async def test_history_is_shared_survives_a_torn_line_and_keeps_the_draft(typing, home):
    async with typing() as user:
        user.prompt.remember("first\nof two")
        await until(History(home / "history.jsonl").read)
    with (home / "history.jsonl").open("a") as file:
        file.write('"cut sh')
    async with typing() as user:
        other = History(home / "history.jsonl")
        other.add("/mode")
        other.save()
        await user.burst("not remembered", "<enter>", "draft", "<up>")
        assert user.prompt.text == "/mode"
        await user.burst(" edited", "<up>", "<down>")
        assert user.prompt.text == "/mode edited"
        await user.burst("<up>", "<up>", "<up>")
        assert user.prompt.text == "first\nof two"
        await user.burst(*["<down>"] * 4)
        assert user.prompt.text == "draft"
    assert (home / "history.jsonl").stat().st_mode & 0o777 == 0o600


async def test_history_search(typing):
    async with typing() as user:
        for text in ("fix the Parser", "run tests", "parser docs"):
            user.prompt.remember(text)
        await user.burst("draft", "<ctrl+r>", "zzz", "<enter>", "<escape>")
        assert user.prompt.text == "draft"
        await user.burst("<ctrl+r>", "pars", "<ctrl+r>", "<enter>")
        assert (user.prompt.text, user.app.sent) == ("fix the Parser", [])


async def test_history_that_cannot_be_saved_says_so(typing, home):
    (home / "history.jsonl").mkdir()
    async with typing() as user:
        user.prompt.remember("kept")
        await until(lambda: any("Cannot save" in note.message for note in user.app._notifications))
        await user.burst("<up>")
        assert user.prompt.text == "kept"


async def test_commands_complete_and_a_whole_one_is_sent(typing):
    async with typing() as user:
        await user.burst("/mo")
        await until(
            lambda: rows(user.prompt)[:2] == ["  /model [name]  Switch the model", "  /mode          Approvals"]
        )
        await user.burst("de", "<enter>", "/cpt", "<enter>", "now", "<enter>", "/mo", "<down>", "<tab>")
        assert (user.app.sent, user.prompt.text) == (["/mode", "/compact now"], "/mode ")


async def test_files_complete_and_ignore_files_are_obeyed(typing, project):
    for name in ("src/lease_store.py", "src/my notes.md", "build/lease.o", "lease.log"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).touch()
    (project / ".gitignore").write_text("build/\n*.log\n")
    async with typing() as user:
        await user.burst("see @lease")
        await until(lambda: rows(user.prompt)[0] == "  src/lease_store.py")
        assert len(user.prompt.menu.choices) == 1
        await user.burst("<enter>", "@mnts", "<tab>", "me@src", "<tab>")
        assert user.prompt.text == 'see @src/lease_store.py @"src/my notes.md" me@src'
        user.prompt.text = ""
        await user.burst("@lease.log")
        await until(lambda: rows(user.prompt)[0] == "  lease.log")
        await user.burst("<enter>", "@../proj", "<tab>")
        assert (user.app.sent, user.prompt.text) == (["@lease.log"], "@../project/")


async def test_pastes_arrive_whole_and_long_ones_fold(typing):
    long = "".join(f"\tline {n}\r\n" for n in range(500))
    async with typing() as user:
        await user.burst(events.Paste("一\r二\x1b[31m\r\n"), events.Paste(long), events.Paste("x" * 2000))
        await until(lambda: "[paste #1: 500 lines]" in painted(user.prompt))
        await user.burst("<backspace>", "<left>", ">", "<enter>")
        assert user.app.sent == ["一\n二\n>" + long.replace("\r", "")]


async def test_a_dropped_or_copied_image_becomes_a_mention(typing, project, home, monkeypatch):
    (image := project / "my shot.png").touch()
    program(home, "wl-paste", r"printf '\211PNG data'", monkeypatch)
    async with typing() as user:
        for pasted in (f"'{image}' ", str(image).replace(" ", "\\ "), image.as_uri()):
            await user.burst("see", events.Paste(pasted), "<enter>")
        await user.burst(events.Paste("it's /absent.png"), "<enter>", "<ctrl+v>")
        assert user.app.sent == [f'see @"{image}" '] * 3 + ["it's /absent.png"]
        [saved] = (home / "images").iterdir()
        assert (user.prompt.text, saved.read_bytes()) == (f"@{saved} ", b"\x89PNG data")


@pytest.mark.parametrize(("status", "text"), [(0, "draft, edited"), (1, "draft")])
async def test_the_external_editor(typing, home, monkeypatch, status, text):
    program(home, "edit", f'printf ", $1\\r\\n" >> "$2"; exit {status}', monkeypatch)
    monkeypatch.setenv("VISUAL", "edit edited")
    async with typing() as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)  # a headless app has no terminal to hand over
        await user.burst("draft", "<ctrl+g>")
        await user.prompt.workers.wait_for_complete()
        assert user.prompt.text == text


async def test_random_keys_at_any_size_keep_the_cursor_in_view(typing):
    chance = random.Random(2)
    names = (
        "left right up down home end backspace delete ctrl+j ctrl+w ctrl+k ctrl+y ctrl+r escape enter ctrl+underscore"
    )
    keys = [*(f"<{name}>" for name in names.split()), "/m", " @", "中文", "some words ", "e\u0301"]
    async with typing() as user:
        for size in ((20, 5), (4, 2), (80, 24), (9, 11), (20, 5)):
            await user.pilot.resize_terminal(*size)
            await user.burst(*chance.choices(keys, k=60), events.Paste("a\n" * 30), "<escape>", " Z")
            await until(lambda: "Z" in painted(user.prompt) or size == (4, 2), lambda: painted(user.prompt))  # noqa: B023
