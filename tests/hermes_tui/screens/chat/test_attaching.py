"""A screen that attaches after any event shows the same as one that watched from the start."""

import random
import re

import pytest

from agent import events
from agent.handle.local import LocalHandle
from agent.session.broadcast import Broadcast
from hermes_tui.widgets import clock
from tests.support.handle import copied
from tests.support.model import call, fail, say
from tests.support.waiting import next_event

pytestmark = pytest.mark.in_process  # it plays recordings back
REPLIES = [
    lambda: [call(("terminal", {"command": "echo one; touch made"}), text="Making it.", reasoning="Hm, so.")],
    lambda: [call(("write_file", {"path": "a.txt", "content": "a\n"}), ("search_files", {"pattern": "a"}))],
    lambda: [call(("todo", {"todos": [{"id": "1", "content": "Look", "status": "pending"}]}))],
    lambda: [call(("clarify", {"question": "Which one?", "choices": ["this", "that"]}))],
    lambda: [call(("delegate_task", {"goal": "Look"})), call(("terminal", {"command": "ls"})), say("Seen.")],
    lambda: [fail(503, headers={"retry-after": "0"})],
]


class Recording:
    """Plays a session back to the screen, from any of its snapshots."""

    def __init__(self, real):
        self.real, self.snapshot = real, None

    async def attach(self):
        return self.snapshot, Broadcast().subscribe()

    def __getattr__(self, name):
        return getattr(self.real, name)


async def record(conversation, model, chance):
    """Each event of a random turn, with the snapshot that a screen would get just after it."""
    feed, told = conversation.feed, []
    publish = feed.publish

    def note(event):
        publish(event)
        told.append((event, handle.snapshot()))

    model.play(say("An earlier answer."))
    await conversation.ask("An earlier request")
    first, stream = await (handle := LocalHandle(conversation)).attach()
    feed.publish = note
    model.play(*(reply for make in chance.sample(REPLIES, 3) for reply in make()), say("All **done** now.", piece=6))
    await handle.submit("Do it")
    while not isinstance(event := await next_event(stream, events.Event), events.TurnEnd):
        if isinstance(event, events.ApprovalRequested):
            await handle.submit("and be quick")
            await handle.answer(event.request_id, "once")
        elif isinstance(event, events.QuestionAsked):
            await handle.submit("2")
    assert (await handle.attach())[0] == told[-1][1]
    return first, told


def view(user):
    """What each part of the screen holds. How long things have taken is left out."""
    chat, dialogs = user.chat, user.chat.controller.dialogs
    parts = (chat.transcript, chat.sidebar, chat.activity)
    rows = ["".join(span.text for span in line.spans) for part in parts for line in part.draw(user.app.size)]
    return (
        [" ".join(re.sub(r"[\d.]+ ?m?s\b|\d+ms", "", row).split()) for row in rows],
        dialogs.approval and dialogs.approval.request,
        dialogs.question and dialogs.question.asked,
        chat.prompt.placeholder,
    )


@pytest.mark.parametrize("seed", range(3))
async def test_attaching_after_any_event_gives_the_same_view(seed, open_app, conversation, model, monkeypatch):
    first, told = await record(conversation, model, random.Random(seed))
    monkeypatch.setattr(clock, "now", lambda: 1000.0)
    async with open_app(size=(100, 80)) as user:
        controller = user.chat.controller
        recording = Recording(controller.session)

        async def attach(snapshot):
            recording.snapshot = copied(snapshot)
            await controller.attach(recording)

        await attach(first)
        watched = []
        for event, _ in told:
            controller.display._draw(copied(event))
            watched.append(view(user))
        assert len({repr(each) for each in watched}) > 10
        for (event, snapshot), expected in zip(told, watched, strict=True):
            await attach(snapshot)
            assert view(user) == expected, event


@pytest.mark.parametrize("reply", [say("A summary."), fail(401)], ids=["done", "failed"])
async def test_a_compaction_that_is_over_does_not_seem_to_run_on_a_later_screen(open_app, model, reply):
    async with open_app() as user:
        await user.turn("word " * 3000)
        await user.turn("more")
        model.play(reply)
        await user.submit("/compact")
        await user.wait(lambda: len(model.requests) == 3 and not user.conversation.busy)
        await user.chat.controller.attach(user.chat.controller.session)
        assert user.chat.activity.doing == ""


async def test_a_later_screen_shows_how_long_the_turn_and_its_call_have_really_run(open_app, model, monkeypatch):
    now = 0
    monkeypatch.setattr("agent.session.feed.monotonic", lambda: now)
    model.play(call(("terminal", {"command": "touch begun; sleep 600"})))
    async with open_app(mode="ask") as user:
        await user.submit("go")
        await user.wait(lambda: user.chat.controller.dialogs.approval)
        now += 3 * 60  # the approval's wait counts for the turn, and not for the call
        await user.answer_approval("y")
        await user.see("Running terminal")
        now += 7 * 60
        await user.chat.controller.attach(user.chat.controller.session)
        await user.wait(lambda: re.search(r"Running terminal  7m \d\ds · 10m \d\ds in all", user.text))
        await user.wait(lambda: re.search(r"terminal {3,}7m \d\ds", user.text))
