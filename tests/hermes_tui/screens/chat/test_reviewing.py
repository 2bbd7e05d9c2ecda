"""`/diff`, `/help`, the dialog that restores files, and taking a message back."""

import re

import pytest

from agent.checkpoints.preview import RestorePreview
from agent.commands import registry
from agent.common.diffs import by_file, unified_diff
from hermes_tui.screens.chat.help import GROUPS
from hermes_tui.screens.confirm import RestoreScreen, RevertScreen
from tests.support.model import Gate, call, say

LINES = "".join(f"line {number}\n" for number in range(1, 61))
EDIT = "sed -i 's/^line 5$/five @b.txt/; s/^line 50$/fifty/' a.txt; mkdir new; echo new > new/c.txt; rm b.txt"


@pytest.fixture
def edits(project, model):
    (project / "a.txt").write_text(LINES)
    (project / "b.txt").write_text("bee\n")
    model.play(call(("terminal", {"command": EDIT})))


def marked(user):
    return " ".join(next(line for line in user.text.split("\n") if "❯" in line).partition("❯")[2].strip(" │▐").split())


async def review(user):
    await user.submit("/diff")
    await user.see("What this session changed", "❯")


def test_a_diff_is_split_by_file_whatever_its_lines_and_names_are():
    files = {"a/x y": ("-- a/b\n", "++ b/b"), "gone": ("x\n" * 9, None), "empty": (None, ""), "/etc/z": (None, "z\n")}
    parts = {name: unified_diff(name, *texts) for name, texts in files.items()}
    assert by_file("".join(parts.values())) == parts


@pytest.mark.in_process
async def test_keys_go_from_hunk_to_hunk_and_comments_join_the_prompt(open_app, edits, model, project):
    async with open_app(mode="auto", size=(80, 24)) as user:
        await user.turn("edit")
        await review(user)
        seen = []
        for key in ("down", "n", "n", "n", "n", "p", "p", "right", "left", "pagedown", "up"):
            await user.press(key)
            seen.append(marked(user))
        five, fifty, bee, new = "5 + five @b.txt", "50 - line 50", "1 - bee", "1 + new"
        assert seen[:9] == [five, fifty, bee, new, new, bee, fifty, bee, "5 - line 5"]
        await user.press("right", "left", "down", "c", *"no rename", "enter", "n", "enter", *"dropped", "escape")
        await user.press("c", *"why?", "enter")
        await user.see("The comment is in your prompt", "❯●")
        await user.press("escape")
        assert user.chat.prompt.text == (
            "In a.txt, line 5:\n> five \\@b.txt\nno rename\n\nIn a.txt, removed line 50:\n> line 50\nwhy?"
        )
        (project / "b.txt").write_text("private\n")
        await user.turn("")
    assert "no rename" in model.requests[-1].last and "private" not in model.requests[-1].last


async def test_a_revert_is_confirmed_keeps_the_users_edits_and_reaches_the_model(open_app, edits, model, project):
    async with open_app(mode="auto") as user:
        await user.turn("edit")
        (project / "a.txt").write_text((project / "a.txt").read_text().replace("line 30", "mine"))
        await review(user)
        await user.press("r")
        await user.see("Revert a.txt?", "- fifty")
        await user.press("down", "enter")
        await user.see("3 files")
        assert "fifty" in (project / "a.txt").read_text()
        for path, then in (("a.txt", "2 files"), ("b.txt", "1 file"), ("new/c.txt", "changes to new/c.txt.")):
            await user.press("r")
            await user.see(f"Revert {path}?")
            await user.press("enter")
            await user.see(then)
        assert {path.name: path.read_text() for path in project.iterdir()} == {
            "a.txt": LINES.replace("line 30", "mine"),
            "b.txt": "bee\n",
        }
        stored = await user.conversation.runtime.store.sessions.messages(user.conversation.id)
        assert "new/c.txt" in stored[-1].text
        await user.turn("go on")
    assert "The user reverted this session's changes to a.txt." in str(model.requests[-1].messages)


@pytest.mark.in_process
async def test_a_revert_that_would_lose_something_is_refused(open_app, edits, model, project):
    async with open_app(mode="auto") as user:
        await user.turn("edit")
        (project / "a.txt").write_text(mine := (project / "a.txt").read_text().replace("fifty", "fifty, and mine"))
        await review(user)
        await user.press("r")
        await user.see("a.txt stays as it is: you have edited the same lines since")
        await user.press("left", "r")
        await user.see("Revert new/c.txt?")
        (project / "new/c.txt").write_text("saved meanwhile\n")
        await user.press("y")
        await user.see("it has changed since the preview")
        await user.press("escape")
        model.play(say("Working", Gate()))
        await user.submit("more")
        await user.see("Working")
        await review(user)
        await user.press("right", "r")
        await user.see("Revert b.txt?")
        await user.press("y")
        await user.see("The agent is working")
    assert [(project / name).read_text() for name in ("a.txt", "new/c.txt")] == [mine, "saved meanwhile\n"]
    assert not (project / "b.txt").exists() and "reverted" not in model.requests[-1].last


@pytest.mark.in_process
async def test_the_arrows_reach_each_file_and_answer_of_a_restore(open_app):
    async with open_app() as user:
        for keys, expected in (("down space down enter", (True, ("y",))), ("a enter up enter", (False, ("y",)))):
            answers, dialog = [], RestoreScreen(RestorePreview(("a",), (), "", ("x", "y")))
            await user.app.push_screen(dialog, answers.append)
            await user.press(*keys.split())
            assert (*await user.wait(answers.copy), dialog.ticked) == expected
        answers = []
        await user.app.push_screen(RevertScreen("x", RestorePreview((), (), "", unsure=("x",))), answers.append)
        await user.see("may be its own")
        await user.press("enter")
        assert await user.wait(answers.copy) == [False]


@pytest.mark.in_process
async def test_help_has_every_command_in_a_group_and_in_two_columns(open_app, home):
    assert sorted(" ".join(GROUPS.values()).split()) == sorted(c.name for c in (registry.HELP, *registry.BUILT_IN))
    (home / "skills/ship").mkdir(parents=True)
    (home / "skills/ship/SKILL.md").write_text("---\nname: ship\ndescription: Release [b]it\n---\nShip it.")
    async with open_app(size=(100, 150)) as user:
        await user.submit("/help")
        await user.see(*GROUPS, "Skills and prompts", "Release [b]it", "Shift+Tab")
        starts = [re.search(r"/(?:stop|diff|model|ship) [^a-z]*  (?=\w)", line) for line in user.text.split("\n")]
        assert len(columns := [found.end() for found in starts if found]) == 4 and len(set(columns)) == 1


async def test_a_waiting_message_is_taken_back_and_the_turn_goes_on(open_app, model):
    model.play(say("Working on", gate := Gate(), " it."))
    async with open_app() as user:
        await user.submit("start")
        await user.see("Working on")
        await user.submit("use tabs")
        await user.see("steering  use tabs", "↑ takes back")
        await user.press("up")
        await user.lose_sight_of("steering")
        await user.wait(lambda: user.chat.prompt.text == "use tabs")
        await user.press("ctrl+u")
        await user.submit("/queue then test")
        await user.see("queued  then test")
        await user.press(*"draft", "alt+up")
        await user.wait(lambda: user.chat.prompt.text == "then test\n\ndraft")
        await user.press("alt+up")
        await user.see("No message of yours is waiting")
        gate.open()
        await user.see("Working on it.")
        await user.wait(lambda: not user.conversation.busy)
    assert len(model.requests) == 1
