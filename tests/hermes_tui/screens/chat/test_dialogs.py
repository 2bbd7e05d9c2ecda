"""Answering approvals, plans and questions from the keyboard."""

import asyncio
import json

import pytest

from agent.messages import ToolCall
from agent.policy.actions import Opaque
from tests.support.model import call, say

PLAN = "## Plan\n\n1. Write it.\n2. Test it."
WRITE = ("write_file", {"path": "made", "content": "x"})


def run(command):
    return call(("terminal", {"command": command}))


@pytest.fixture(autouse=True)
def dialogs_take_the_keys_at_once(monkeypatch):
    monkeypatch.setattr("hermes_tui.screens.chat.dialogs.SEEN_SECONDS", 0.01)


async def asked(user, *texts):
    await user.see(*texts)
    await user.wait(lambda: (approval := user.chat.controller.dialogs.approval) and approval.has_focus)


async def test_a_no_takes_its_reason_in_one_step(open_app, model, project):
    model.play(run("touch first"), run("touch second"), run("touch third"), say("Given up."))
    async with open_app() as user:
        await user.submit("go")
        await asked(user, "touch first", "The main agent asks")
        assert sum("touch first" in line for line in user.text.partition("Run this command?")[2].splitlines()) == 1
        await user.submit("no, run make clean")
        await asked(user, "touch second")
        await user.submit("actually use uv")  # though `a` alone means "always"
        await asked(user, "touch third")
        await user.press("up", "up", "enter")
        await user.see("as the reason")
        await user.submit("yes is not what I mean")
        await user.see("Given up.")
    reasons = [request.last.partition("who says: ")[2] for request in model.requests[1:]]
    assert all(map(str.startswith, reasons, ["no, run make clean", "actually use uv", "yes is not"]))
    assert not list(project.iterdir())


async def test_a_word_is_not_taken_for_its_first_key_when_the_app_is_slow(open_app, model, monkeypatch):
    monkeypatch.setattr("hermes_tui.screens.chat.dialogs.Dialogs.seconds_between_keys", 0.0001)
    model.play(run("touch first"), say("Given up."))
    async with open_app() as user:
        await user.submit("go")
        await asked(user, "touch first")
        await user.submit("actually use uv")  # `a` alone means "always"
        await user.see("Given up.")
    assert "who says: actually use uv" in model.requests[-1].last


async def test_the_arrows_reach_this_session_and_an_edited_rule_is_saved(open_app, model, project, home):
    model.play(run("touch a"), run("touch b"), run("cp a first"), run("cp a second"), say("Copied."))
    async with open_app(size=(80, 24)) as user:
        await user.submit("go")
        await asked(user, "touch a")
        await user.press("down")
        await user.see("❯ s  Yes, for this session")
        await user.press("enter")
        await asked(user, "cp a first")
        await user.press("up", "enter")
        await user.see("Enter keeps it")
        await user.press("ctrl+u", *"cp a", "enter")
        await user.see("❯ a  Yes, always")
        await user.press("enter")
        await user.see("Copied.")
    [saved] = home.rglob("permissions.json")
    assert json.loads(saved.read_text()) == ["commands starting with: cp a"] and len(list(project.iterdir())) == 4


async def test_enter_refuses_what_is_destructive_and_a_new_mode_answers(open_app, model, project):
    model.play(run("git clean -xfd"), run("touch made"), say("Made."))
    async with open_app() as user:
        await user.submit("go")
        await asked(user, "Destructive.", "❯ n  No")
        await user.press("enter")
        await asked(user, "touch made")
        await user.submit("/mode auto")
        await user.see("Made.")
    assert "Denied by the user" in model.requests[1].last and (project / "made").exists()


async def test_a_plan_is_discussed_edited_and_built_in_the_chosen_mode(open_app, model, project, monkeypatch):
    async def edited(app, text):
        return text.replace("Test it", "Skip the tests")

    monkeypatch.setattr("hermes_tui.screens.chat.dialogs.edited", edited)
    model.play(say(PLAN), say(f"{PLAN}\n3. Write docs."), call(WRITE), say("Built."))
    async with open_app(mode="plan") as user:
        await user.submit("plan it")
        await asked(user, "Build this plan?")
        await user.submit("add docs")
        await asked(user, "Write docs.")
        assert "add docs" in model.requests[1].last
        await user.press("up", "up", "enter")
        await asked(user, "Skip the tests")
        await user.press("down", "enter")
        await user.see("Built.", "edits mode")
    assert "Skip the tests" in model.requests[2].last and (project / "made").exists()


async def test_a_go_ahead_builds_and_shift_tab_leaves_plan_mode_for_ask(open_app, model):
    model.play(say(PLAN), say("Built."))
    async with open_app(mode="plan") as user:
        await user.press("shift+tab")
        await user.see("ask mode")
        await user.submit("/mode plan")
        await user.submit("plan it")
        await asked(user, "Build this plan?")
        await user.submit("yes go ahead")
        await user.see("Built.", "ask mode")
    assert "approved your plan" in model.requests[1].last


async def test_a_question_takes_the_arrows_or_other_words(open_app, model):
    model.play(*(call(("clarify", {"question": f"{n}?", "choices": ["red", "green", "blue"]})) for n in ("One", "Two")))
    async with open_app() as user:
        await user.submit("go")
        dialogs = user.chat.controller.dialogs
        await user.wait(lambda: dialogs.question and dialogs.question.has_focus)
        await user.press("enter", "up", "up", "down")
        await user.see("❯ 3  blue")
        await user.press("enter")
        await user.wait(lambda: dialogs.question and dialogs.question.has_focus and "Two?" in user.text)
        await user.submit("mauve, please")
        await user.wait(lambda: len(model.requests) == 3)
    assert "blue" in model.requests[1].last.partition("user_response")[2] and "mauve, please" in model.requests[2].last


@pytest.mark.in_process
async def test_a_plain_yes_remembers_a_host_for_the_project_and_a_local_port_for_the_session(open_app):
    async with open_app(size=(80, 24)) as user:
        conversation = user.conversation
        for host, key, marked in [
            ("a.test", "y", "always in this project"),
            ("b.test", "enter", "always in this project"),
            ("c.test", "s", "always in this project"),
            ("localhost:5432", "y", "for this session"),
        ]:
            reaching = Opaque("It is new.", host, f"network: {host}", read_only=True)
            asking = asyncio.create_task(conversation.permit(ToolCall(host, "terminal", "{}"), reaching))
            await asked(user, "Connect to this host?", host, f"❯ y  Yes, {marked}")
            assert "Yes, once" not in user.text
            await user.press(key)
            await user.wait(asking.done)
        assert await conversation.approvals.policy.saved_rules() == ["network: a.test", "network: b.test"]
        assert conversation.approvals.policy.session_rules == {"network: c.test", "network: localhost:5432"}
