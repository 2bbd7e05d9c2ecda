import asyncio
import json
import os
from dataclasses import replace

import psutil
import pytest

from agent import events
from agent.errors import UsageError
from agent.extension import Extension
from agent.messages import AssistantMessage, ToolMessage, UserMessage
from agent.options import Options
from agent.session.broadcast import Broadcast
from agent.store.sessions import SessionBusy
from agent.tools.base import Tool, ToolResult, parameters
from tests.support.model import Gate, call, fail, say
from tests.support.waiting import next_event, until


def results(conversation):
    return [message for message in conversation.history if isinstance(message, ToolMessage)]


def offering(*tools):
    class Offer(Extension):
        async def tools(self):
            return tools

    return (Offer,)


async def test_a_turn_streams_runs_a_tool_and_is_stored(conversation, model, project, runtime):
    (project / "a.txt").write_text("alpha\n")
    model.play(call(("read_file", {"path": "a.txt"})), say("It says alpha.", reasoning="Easy."))
    subscription = conversation.subscribe()
    end = await conversation.ask("What is in a.txt?")
    subscription.close()

    seen = [event async for event in subscription]
    assert end.output == "".join(e.text for e in seen if isinstance(e, events.TextDelta)) == "It says alpha."
    assert "".join(e.text for e in seen if isinstance(e, events.ReasoningDelta)) == "Easy."
    assert [e for e in seen if isinstance(e, events.TurnEnd)] == [end]
    assert "alpha" in model.requests[1].last
    assert await runtime.store.sessions.messages(conversation.id) == list(conversation.history)
    assert conversation.title == "What is in a.txt?"


async def test_the_whole_first_request_is_under_ten_kilobytes(conversation, model):
    await conversation.ask("hi")
    assert len(model.requests[0].raw) < 10_000
    built_in = {"terminal", "process", "execute_code", "read_file", "write_file", "patch", "search_files", "todo"}
    assert built_in | {"clarify", "delegate_task", "memory", "session_search"} <= set(model.requests[0].tools)


async def test_read_only_neighbours_run_together_and_others_in_order(runtime, model, project):
    order, both_running = [], asyncio.Barrier(2)

    async def look(arguments, context):
        await both_running.wait()
        order.append("look")
        return ToolResult({})

    async def change(arguments, context):
        order.append("change")
        return ToolResult({})

    tools = offering(Tool("look", "", parameters(), look, parallel=True), Tool("change", "", parameters(), change))
    conversation = await runtime.start(Options(project, extensions=tools))
    model.play(call(("change", {}), ("look", {}), ("look", {}), ("change", {})))
    await conversation.ask("go")
    assert order == ["change", "look", "look", "change"]


async def test_the_limit_on_rounds_says_so(runtime, model, project):
    model.script = lambda request: call(("todo", {}))
    end = await (await runtime.start(Options(project, max_rounds=3))).ask("go")
    assert (end.reason, len(model.requests)) == ("max_rounds", 3)
    assert "limit on rounds" in end.limit_reached


async def test_interrupting_keeps_the_partial_reply_and_drops_the_request(conversation, model, runtime):
    model.play(say("Half an answer", Gate(), " never sent"))
    with conversation.subscribe() as subscription:
        conversation.send("go")
        await next_event(subscription, events.TextDelta, lambda event: event.text == "er")
        conversation.interrupt()
        await next_event(subscription, events.TurnCancelled)
    await until(model.requests[0].disconnected.is_set)
    stored = await runtime.store.sessions.messages(conversation.id)
    assert stored[-1] == AssistantMessage("Half an answer", interrupted=True)


async def test_interrupting_ends_the_process_group_and_answers_every_call(conversation, model, project):
    conversation.set_mode("auto")
    model.play(call(("terminal", {"command": "sleep 600 & echo $!; wait"}), ("terminal", {"command": "touch second"})))
    with conversation.subscribe() as subscription:
        conversation.send("go")
        child = psutil.Process(int((await next_event(subscription, events.ToolOutput)).text))
        conversation.interrupt()
        await next_event(subscription, events.TurnCancelled)
    await until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert [result.outcome for result in results(conversation)] == ["interrupted", "interrupted"]
    assert not (project / "second").exists()
    assert (await conversation.ask("again")).output == "ok"


@pytest.mark.parametrize("steps", range(0, 40, 3))
async def test_an_interrupt_at_any_step_keeps_the_message_and_a_valid_history(conversation, model, runtime, steps):
    model.play(call(("todo", {}), ("read_file", {"path": "x"}), ("read_file", {"path": "y"})))
    turn = asyncio.ensure_future(conversation.ask("first"))
    for _ in range(steps):
        await asyncio.sleep(0 if steps < 10 else 0.001)
    unsent = conversation.interrupt()
    await turn
    assert "first" in [message.text for message in (*unsent, *conversation.history)]
    assert isinstance(await conversation.ask("second"), events.TurnCompleted)
    assert await runtime.store.sessions.messages(conversation.id) == list(conversation.history)


async def test_steering_joins_the_next_step_and_a_queued_message_waits(conversation, model):
    gate = Gate()
    model.play(say(gate, ("todo", {})), say("first done"), say("second done"))
    conversation.send("first")
    await until(gate.reached.is_set)
    later = asyncio.ensure_future(conversation.ask("later"))
    conversation.send("use tabs")
    gate.open()
    assert (await later).output == "second done"
    assert [request.last for request in model.requests] == ["first", "use tabs", "later"]
    assert model.requests[1].messages[-2]["role"] == "tool"


async def test_interrupting_hands_back_what_was_waiting(conversation, model):
    model.play(say(gate := Gate()))
    conversation.send("first")
    await until(gate.reached.is_set)
    conversation.queue("queued")
    conversation.send("steer")
    assert [message.text for message in conversation.interrupt()] == ["steer", "queued"]
    await until(lambda: not conversation.busy)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("read_file", {}, "Missing required argument: path"),
        ("read_file", {"path": ["a"]}, "path must be of type string"),
        ("read_file", {"path": "a", "limit": "many"}, "limit must be of type integer"),
        ("todo", {"todos": [{"id": "1", "content": "x", "status": "done"}]}, "todos[0].status must be one of"),
        ("teleport", {}, "No tool named 'teleport'"),
        ("terminal", '{"command": "touch ran', "not run"),
    ],
)
async def test_bad_calls_go_back_to_the_model(conversation, model, project, name, arguments, told):
    conversation.set_mode("auto")
    model.play(call((name, arguments)))
    assert (await conversation.ask("go")).output == "ok"
    assert told in model.requests[1].last
    assert (results(conversation)[0].outcome, os.listdir(project)) == ("failed", [])


async def test_quoted_numbers_and_nulls_are_read_as_meant(conversation, model, project):
    (project / "a").write_text("1\n2\n3\n")
    model.play(call(("read_file", {"path": "a", "offset": "2", "limit": None})))
    await conversation.ask("go")
    assert model.requests[1].last.startswith("2|2\n3|3\n[")


async def test_a_model_that_only_writes_broken_calls_is_stopped(conversation, model):
    model.script = lambda request: call(("terminal", '{"command": "ec'))
    assert "3 broken tool calls" in (await conversation.ask("go")).error


async def test_a_crashing_tool_fails_its_call_and_not_the_turn(runtime, model, project):
    async def crash(arguments, context):
        raise ZeroDivisionError("oops")

    conversation = await runtime.start(Options(project, extensions=offering(Tool("crash", "", parameters(), crash))))
    model.play(call(("crash", {})))
    assert (await conversation.ask("go")).output == "ok"
    assert "ZeroDivisionError: oops" in model.requests[1].last


@pytest.mark.parametrize("reply", [say(""), say(reasoning="hm"), fail(401, "Incorrect API key")])
async def test_a_failed_turn_leaves_a_session_that_goes_on(conversation, model, reply):
    model.play(reply)
    assert isinstance(await conversation.ask("one"), events.TurnFailed)
    assert (await conversation.ask("two")).output == "ok"


async def test_the_prefix_is_fixed_when_the_session_starts(runtime, model, project, home):
    (project / "AGENTS.md").write_text("Use tabs.")
    (home / "SOUL.md").write_text("You are a pirate.")
    conversation = await runtime.start(Options(project))
    await conversation.ask("one")
    await conversation.close()
    (project / "AGENTS.md").write_text("Use spaces.")
    await (await runtime.resume(conversation.id, Options(project))).ask("two")
    first, second = model.requests
    assert "Use tabs." in first.system and first.system.startswith("You are a pirate.")
    assert (second.messages[:2], second.body["tools"]) == (first.messages, first.body["tools"])


async def test_tools_narrows_the_offer_and_what_can_run(runtime, model, project):
    options = Options(project, tools=("read_file",), mode="auto")
    model.play(call(("terminal", {"command": "touch ran"})))
    await (await runtime.start(options)).ask("go")
    assert (model.requests[0].tools, os.listdir(project)) == (["read_file"], [])
    with pytest.raises(UsageError, match=r"No such tool: bash\. The tools are: terminal"):
        await runtime.start(replace(options, tools=("bash",)))


async def test_one_session_has_one_writer(conversation, runtime, project):
    await conversation.ask("one")
    with pytest.raises(SessionBusy, match="open in another"):
        await runtime.resume(conversation.id, Options(project))
    await conversation.close()
    assert len((await runtime.resume(conversation.id, Options(project))).history) == 2


async def test_a_chat_room_cannot_read_another_conversations_long_output(runtime, model, project):
    async def run(scope, *tool, mode="ask"):
        model.play(call(tool))
        conversation = await runtime.start(Options(project, scope=scope, mode=mode, interactive=False))
        await conversation.ask("go")
        return results(conversation)[0]

    for owner in ("", "room-a"):
        path = json.loads((await run(owner, "terminal", {"command": "seq 99999"}, mode="auto")).text)[
            "full_output_path"
        ]
        assert (await run(owner, "read_file", {"path": path})).outcome == "ok"
        assert (await run("room-b", "read_file", {"path": path})).outcome == "denied"


async def test_an_empty_session_is_never_stored(conversation, runtime):
    await conversation.close()
    assert await runtime.store.sessions.list() == []


async def test_on_a_full_disk_messages_wait_in_memory_until_there_is_room(conversation, runtime, model):
    await conversation.ask("one")
    database = runtime.store.database
    await database.execute("PRAGMA max_page_count = 1")  # SQLite then reports a full disk
    model.play(say(long := "word " * 20_000, piece=10_000))
    assert "disk is full" in (await conversation.ask("two")).error
    await database.execute("PRAGMA max_page_count = 1000000")
    await conversation.ask("three")
    stored = await runtime.store.sessions.messages(conversation.id)
    assert [message.text for message in stored] == ["one", "ok", "two", long, "three", "ok"]


class TestApprovals:
    @pytest.fixture(autouse=True)
    def wants_to_write(self, model):
        model.play(
            call(("write_file", {"path": "a", "content": "x"})), call(("write_file", {"path": "b", "content": "x"}))
        )

    async def answer_each(self, conversation, choice):
        asked = []
        with conversation.subscribe() as subscription:
            conversation.send("go")
            async for event in subscription:
                if isinstance(event, events.ApprovalRequested):
                    asked.append(event)
                    assert conversation.approvals.answer(event.request_id, choice)
                    assert not conversation.approvals.answer(event.request_id, "once")
                if isinstance(event, events.TurnEnd):
                    break
        return asked

    @pytest.mark.parametrize(
        ("choice", "times_asked", "outcome"), [("once", 2, "ok"), ("always", 1, "ok"), ("deny", 2, "denied")]
    )
    async def test_each_answer(self, conversation, project, choice, times_asked, outcome):
        asked = await self.answer_each(conversation, choice)
        assert len(asked) == times_asked and "+x" in asked[0].diff
        assert [result.outcome for result in results(conversation)] == [outcome, outcome]
        assert sorted(os.listdir(project)) == (["a", "b"] if outcome == "ok" else [])

    @pytest.mark.parametrize("options", [{"interactive": False}, {"approval_timeout": 0.01}, {"mode": "plan"}])
    async def test_denied_with_nobody_to_answer(self, runtime, project, options):
        conversation = await runtime.start(Options(project, **options))
        await conversation.ask("go")
        assert ([result.outcome for result in results(conversation)], os.listdir(project)) == (["denied"] * 2, [])


async def test_the_to_do_list_merges_and_survives_a_resume(conversation, runtime, model, project):
    model.play(call(("todo", {"todos": [{"id": "a", "content": "First"}, {"id": "b", "content": "Second"}]})))
    await conversation.ask("plan")
    await conversation.close()
    model.play(call(("todo", {"todos": [{"id": "a", "status": "completed"}], "merge": True})))
    await (await runtime.resume(conversation.id, Options(project))).ask("go on")
    todos = json.loads(model.requests[-1].last)["todos"]
    assert [(todo["content"], todo["status"]) for todo in todos] == [("First", "completed"), ("Second", "pending")]


async def test_sub_agents_run_in_parallel_under_the_parents_approvals(runtime, model, project):
    gate = Gate()

    def script(request):
        if "sub-agent with one task" not in request.system:
            tasks = [{"goal": "one"}, {"goal": "two"}]
            return say("both done") if len(request.messages) > 2 else call(("delegate_task", {"tasks": tasks}))
        if request.messages[-1]["role"] == "user":
            return say(gate, ("write_file", {"path": request.last, "content": "x"}, "same_id"))
        return say(f"{request.messages[1]['content']}: {json.loads(request.last)['status']}")

    model.script = script
    conversation = await runtime.start(Options(project, interactive=False))
    subscription = conversation.subscribe()
    turn = asyncio.ensure_future(conversation.ask("go"))
    await until(lambda: len(model.requests) == 3)
    gate.open()
    assert (await turn).output == "both done"
    subscription.close()

    parent, *nested = [event async for event in subscription if isinstance(event, events.ToolStarted)]
    assert [event.parent_id for event in nested] == [parent.call_id] * 2 and nested[0].call_id != nested[1].call_id
    assert [r["summary"] for r in json.loads(model.requests[-1].last)["results"]] == ["one: blocked", "two: blocked"]
    assert "delegate_task" not in model.requests[1].tools and "delegation" in conversation.usage
    assert [type(message) for message in conversation.history] == [
        UserMessage,
        AssistantMessage,
        ToolMessage,
        AssistantMessage,
    ]


async def test_a_subscriber_that_never_reads_holds_little_and_loses_no_text():
    broadcast = Broadcast()
    subscription = broadcast.subscribe()
    for n in range(5000):
        broadcast.publish(events.TextDelta(f"{n} "))
    for n in range(5000):
        broadcast.publish(events.ToolOutput("ab"[n % 2], "x" * 1000))
    broadcast.close()
    held = [event async for event in subscription]
    assert len(held) < 300 and sum(len(event.text) for event in held) < 200_000
    assert "".join(e.text for e in held if isinstance(e, events.TextDelta)).split() == list(map(str, range(5000)))
