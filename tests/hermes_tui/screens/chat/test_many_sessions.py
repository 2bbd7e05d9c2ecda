import asyncio

import pytest

from agent.options import Options
from agent.store import unsent
from hermes_tui.hosting.host import SessionHost
from tests.support.model import Gate, call, say

pytestmark = pytest.mark.in_process  # each sets up its own second process, where it needs one


async def switch_to(user, words):
    await user.press("f3")
    await user.see("Live sessions")
    await user.submit(words)
    await user.wait(lambda: words in user.chat.controller.status.title and user.app.screen is user.chat)


async def test_a_session_out_of_sight_works_on_and_calls_when_it_needs_an_answer(open_app, model, project, monkeypatch):
    called, titles, gate = [], [], Gate()
    monkeypatch.setattr("hermes_tui.terminal.desktop.call_user", lambda app, text: called.append(text))
    monkeypatch.setattr("hermes_tui.terminal.desktop.set_title", lambda app, text: titles.append(text))
    model.play(call(("terminal", {"command": "touch made"}), text=gate), say("Second answer."), say("It is made."))
    async with open_app() as user:
        await user.submit("First task")
        await user.wait(lambda: model.requests)
        await user.submit("/new")
        await user.see("1 more working")
        await user.turn("Second task", "Second answer.")
        assert titles[-1] == "Second task · done"
        gate.open()
        await user.see("1 waiting for you")
        assert "touch made" not in user.text and called[-1] == "“First task” needs you"
        assert titles[-1] == "Second task · needs you"
        await user.press("f3")
        await user.see("! First task", "needs you", "✓ Second task", "on the screen")
        await user.press("enter")
        await user.answer_approval("y")
        await user.see("It is made.")
        assert (project / "made").exists() and "Second answer." not in user.text


async def test_each_session_keeps_its_draft_its_place_and_its_side_panel(open_app, model):
    model.play(say("\n\n".join(f"Line {n}." for n in range(80))), say("An aside."), say("Other answer."))
    async with open_app() as user:
        await user.turn("Long one", "Line 79.")
        await user.submit("/btw why?")
        await user.see("An aside.")
        user.type("and then")
        await user.press("f2")
        await user.wait(lambda: user.chat.prompt.has_focus)
        user.type("half a thought")
        await user.press("pageup")
        await user.lose_sight_of("Line 79.")
        place = user.chat.transcript.bookmark
        await user.press("f3")
        await user.see("+ New session")
        await user.submit("new session")
        await user.lose_sight_of("An aside.")
        assert user.chat.prompt.text == ""
        await user.turn("Other one", "Other answer.")
        await switch_to(user, "Long one")
        await user.see("An aside.", "and then", "half a thought")
        assert user.chat.transcript.bookmark == place and "Line 79." not in user.text


async def test_quitting_names_the_work_out_of_sight_and_close_frees_a_session(open_app, model):
    gate = Gate()
    model.play(say(gate), say("Fine."))
    async with open_app() as user:
        await user.submit("Slow task")
        await user.wait(lambda: model.requests)
        await user.submit("/new")
        await user.turn("Quick task", "Fine.")
        await user.submit("/quit")
        await user.see("stop 1 other session")
        quick, sessions = user.conversation, user.chat.controller.runtime.store.sessions
        await user.submit("/close")
        await user.see("Slow task")
        await user.wait(lambda: quick not in user.chat.controller.runtime.conversations)
        assert await sessions.live([quick.id, user.conversation.id]) == {user.conversation.id}


async def test_continuing_a_live_session_joins_it_and_takes_it_over_when_its_process_ends(
    open_app, model, runtime, project
):
    model.play(say("From over there."), say("From here."))
    async with SessionHost(runtime):
        theirs = await runtime.start(Options(project))
        await theirs.ask("Begun elsewhere")
        async with open_app(continue_last=True) as user:
            await user.see("From over there.")
            assert not user.chat.controller.runtime.conversations
            await asyncio.shield(theirs.close())
            await user.see("has let it go, so it has been resumed")
            await user.turn("Go on", "From here.")
            assert user.conversation.id == theirs.id and len(user.conversation.history) == 4


async def test_the_app_says_beforehand_that_a_room_reads_the_answer(open_app, runtime, project):
    async with SessionHost(runtime):
        room = await runtime.start(Options(project, source="mattermost", scope="mattermost:c1"))
        async with open_app(attach="") as user:
            await user.see("will be posted there", "a chat room may read the answer")
            await user.submit("/new")
            await user.wait(lambda: user.chat.controller.runtime.conversations)
            assert user.conversation.options.scope == "" and not room.closed


async def test_redo_takes_back_a_rewind_with_its_files(open_app, model, project):
    model.play(call(("write_file", {"path": "a.txt", "content": "new\n"})), say("Written."))
    async with open_app(mode="auto") as user:
        await user.turn("Write it", "Written.")
        await user.submit("/undo")
        await user.see("Restore 1 file too?")
        await user.press("y")
        await user.see("Went back, and restored 1 file")
        assert not (project / "a.txt").exists()
        await user.wait(lambda: user.chat.prompt.text)
        user.chat.prompt.text = ""
        await user.submit("/redo")
        await user.see("Took the rewind back, and restored 1 file", "Written.")
        assert (project / "a.txt").read_text() == "new\n"
        sessions, conversation = user.chat.controller.runtime.store.sessions, user.conversation
        assert list(await sessions.messages(conversation.id)) == list(conversation.history)
        assert (await sessions.get(conversation.id)).message_count == 4
        await user.submit("/redo")
        await user.see("There is no rewind to take back")


async def test_a_live_sessions_copies_stay_its_own_and_a_side_question_gets_none(open_app):
    async with open_app() as user:
        await user.turn("one")
        controller = user.chat.controller
        database, session_id = controller.runtime.store.database, controller.status.session_id
        for typed, kept in (("/btw why?", []), ("a draft", ["a draft"])):
            await controller.sessions.copy_drafts(controller.session, typed)
            assert await unsent.take(database, session_id, with_copies=False) == []
            assert await unsent.take(database, session_id, with_copies=True) == kept
