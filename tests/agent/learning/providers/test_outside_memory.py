"""A provider that a package of the test's own offers through the entry point."""

import asyncio
import importlib
import json
import sys

import pytest

from agent.errors import UserError
from agent.events import Learned, Notice
from agent.learning.providers.base import Turn
from agent.learning.providers.link import ProviderLink
from agent.learning.review_prompt import PROMPT
from agent.messages import UserMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.learning import is_review, put, remember
from tests.support.memory_services import KEY, HonchoStandIn
from tests.support.model import Gate, call, fail, say
from tests.support.waiting import next_event, until

PLUGIN = """
from agent.learning.providers.base import MemoryProvider

class Recorder(MemoryProvider):
    calls, users, hooks = [], [], {}

    async def record(self, name, *texts):
        if name in self.hooks:
            await self.hooks[name]()
        self.calls.append((name, *texts))

    async def turn_started(self, turn):
        self.users.append(turn.user_id)
        await self.record("turn", turn.text)

    async def recall(self, turn):
        await self.record("recall", turn.text)
        return "Has a cat"

    async def sync(self, turn, answer):
        await self.record("sync", turn.text, answer)

    async def shutdown(self):
        await self.record("shutdown")
"""


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    put(tmp_path / "site" / "recorder.py", PLUGIN)
    put(tmp_path / "site" / "recorder-1.dist-info" / "METADATA", "Name: recorder\nVersion: 1\n")
    points = "[hermes_tui.memory_providers]\nrecorder = recorder:Recorder\n"
    put(tmp_path / "site" / "recorder-1.dist-info" / "entry_points.txt", points)
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield importlib.import_module("recorder").Recorder
    del sys.modules["recorder"]


@pytest.fixture
def process(home, environ):
    def start(**memory):
        put(home / "config.yaml", json.dumps({"memory": {"provider": "Recorder", "recall_timeout": 40, **memory}}))
        return Runtime(load_settings(environ))

    return start


def syncs(recorder):
    return [each[1:] for each in recorder.calls if each[0] == "sync"]


async def warnings_in(events):
    return [event.text async for event in events if isinstance(event, Notice)]


async def test_a_review_and_a_side_question_reach_neither_the_provider_nor_the_home(
    recorder, process, project, model, home
):
    async with process(nudge_interval=2) as runtime:
        conversation = await runtime.start(Options(project))
        events = conversation.subscribe()
        model.play(say("First answer"), say("Sideanswer"), say("Second answer"))
        model.play(call(remember("Likes tea", evidence="First turn"), text="Reviewthought"), say("Reviewreply"))
        await conversation.ask("First turn")
        await conversation.side_questions.ask("Sidequestion?")
        await conversation.ask("Second turn")
        await next_event(events, Learned)
        assert await runtime.store.search.sessions("Reviewreply") == []
        live = [path.read_bytes() for path in home.rglob("*") if path.is_file()]

    assert sum(map(is_review, model.requests)) == 2
    assert sorted(recorder.calls) == sorted(
        [
            *((name, text) for text in ("First turn", "Second turn") for name in ("turn", "recall")),
            ("sync", "First turn", "First answer"),
            ("sync", "Second turn", "Second answer"),
            ("shutdown",),
        ]
    )
    stored = b"".join([*live, *(path.read_bytes() for path in home.rglob("*") if path.is_file())]).decode("latin-1")
    assert "Second turn" in stored and "Likes tea" in stored
    unseen = [PROMPT[:30], "Nothing to save", "Reviewthought", "Reviewreply", "Sidequestion", "Sideanswer"]
    assert [text for text in unseen if text.lower() in stored.lower()] == []
    assert "Has a cat" in model.requests[0].last and "Has a cat" not in model.requests[0].system


async def test_it_gets_what_the_user_typed_in_finished_turns_with_secrets_masked(recorder, process, project, model):
    async with process() as runtime:
        conversation, gate = await runtime.start(Options(project)), Gate()
        model.play(fail(400), say("Ours"), say("Masked"), say("Half", gate), say("Steered"))
        await conversation.ask("This fails")
        await conversation.ask(UserMessage("A notice", origin="notice"))
        await conversation.ask(UserMessage("Use sk-proj-A1b2C3d4E5f6G7h8I9j0K1", context="An attached file"))
        turn = asyncio.create_task(conversation.ask("Begin"))
        await until(gate.reached.is_set)
        conversation.send("And this")
        gate.open()
        await turn
    assert syncs(recorder) == [("Use [REDACTED]", "Masked"), ("Begin\n\nAnd this", "Steered")]
    assert "A notice" not in str(recorder.calls) and "sk-proj" not in str(recorder.calls)


async def test_each_room_and_each_memory_key_is_a_user_of_its_own(recorder, process, project):
    async with process(user_id="ada@example") as runtime:
        for scope in ("", "room:a", "room:b", "room:a"):
            await (await runtime.start(Options(project, scope=scope))).ask("Hello")
        await (await runtime.start(Options(project, memory_key="customer 7"))).ask("Hello")
    assert (
        recorder.users[0] == "ada-example" and len(set(recorder.users)) == 4 and recorder.users[1] == recorder.users[3]
    )


async def hang():
    await asyncio.Event().wait()


async def refuse():
    raise UserError("It is down.")


async def crash():
    raise KeyError("results")


@pytest.mark.parametrize(("fault", "words"), [(hang, "No answer within"), (refuse, "It is down."), (crash, "KeyError")])
async def test_a_slow_or_dead_provider_is_reported_once_and_stops_no_turn(recorder, process, project, fault, words):
    recorder.hooks.update(recall=fault, sync=fault)
    async with process(recall_timeout=0.3 if fault is hang else 40, flush_timeout=0.01) as runtime:
        conversation = await runtime.start(Options(project, background_work=False))
        events = conversation.subscribe()
        await conversation.ask(UserMessage("Warm up", origin="notice"))
        assert [(await conversation.ask("Hello")).output for _ in range(2)] == ["ok", "ok"]
    [warning] = await warnings_in(events)
    assert "recorder" in warning and words in warning


async def test_a_turn_waits_for_a_provider_that_says_its_start_is_slow(recorder, process, monkeypatch):
    starting, warnings = asyncio.Event(), []

    async def start(provider):
        starting.set()
        await asyncio.sleep(0.1)  # the staged fault: ten times what a recall may take

    monkeypatch.setattr(recorder, "start", start)
    monkeypatch.setattr(recorder, "start_seconds", 40)
    async with process(recall_timeout=0.01) as runtime:
        link = await runtime.shared(ProviderLink)
        await starting.wait()
        assert await link.recall(Turn("Hello", "one", "ada"), warnings.append) == "Has a cat" and not warnings


async def test_pending_turns_are_flushed_in_order_before_shutdown(recorder, process, project):
    released = asyncio.Event()
    recorder.hooks["sync"] = released.wait
    async with process() as runtime:
        conversation = await runtime.start(Options(project))
        for text in "abc":
            await conversation.ask(text)
        await conversation.close()
        assert syncs(recorder) == []
        asyncio.get_running_loop().call_soon(released.set)
    assert recorder.calls[-4:] == [("sync", "a", "ok"), ("sync", "b", "ok"), ("sync", "c", "ok"), ("shutdown",)]


async def test_a_flush_that_takes_too_long_is_given_up_with_a_warning(recorder, process, project):
    recorder.hooks["sync"] = asyncio.Event().wait
    async with process(flush_timeout=0.05) as runtime:
        conversation = await runtime.start(Options(project, background_work=False))
        events = conversation.subscribe()
        await conversation.ask("a")
        await conversation.close()
        [warning] = await warnings_in(events)
    assert "1 turn could not be sent within 0.05 s" in warning and recorder.calls[-1] == ("shutdown",)


async def test_an_unknown_provider_is_named_with_the_known_ones(process, project):
    async with process(provider="hindsight") as runtime:
        conversation = await runtime.start(Options(project))
        events = conversation.subscribe()
        await conversation.ask("Hello")
    [warning] = await warnings_in(events)
    assert "hindsight" in warning and "honcho, mem0, supermemory" in warning


async def test_a_built_in_provider_carries_a_fact_from_one_process_to_the_next(process, environ, project, model):
    async with HonchoStandIn() as service:
        environ |= {"HONCHO_BASE_URL": service.url, "HONCHO_API_KEY": KEY}
        for text in ("My cat is Miso", "Who is my cat?"):
            async with process(provider="honcho") as runtime:
                await (await runtime.start(Options(project))).ask(text)
    assert "My cat is Miso" in model.requests[-1].last
