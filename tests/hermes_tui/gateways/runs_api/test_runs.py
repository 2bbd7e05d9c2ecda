import asyncio
import base64

import pytest

from agent.options import Options
from agent.session.turn import Turn
from tests.support.model import Gate, call, fail, say, text_of
from tests.support.runs_api import names, only, text
from tests.support.templates import shelve
from tests.support.waiting import until

WRITE = ("write_file", {"path": "a.txt", "content": "new\n"})


def dialogue(request):
    return [(message["role"], text_of(message)) for message in request.messages[1:]]


async def test_a_new_session_is_seeded(api, model, home, project):
    shelve(home, "own", command="make own", project=str(project))
    await api.run("hi")
    assert "make own" in model.requests[0].system


async def test_a_run_streams_its_tools_and_answer_and_is_stored(api, model, project):
    (project / "a.txt").write_text("seven\n")
    model.play(call(("read_file", {"path": "a.txt"}, "c1"), usage=(10, 2)), say("It says seven.", usage=(20, 3)))
    run_id = await api.start("what does a.txt say?")
    events = await api.events(run_id)

    assert [event["id"] for event in events] == list(range(1, len(events) + 1))
    [started], [completed] = only(events, "tool.started"), only(events, "tool.completed")
    assert (started["tool"], started["preview"], started["call_id"]) == ("read_file", "a.txt", "c1")
    assert (completed["call_id"], completed["error"]) == ("c1", False)
    assert text(events) == only(events, "reasoning.available")[0]["text"] == events[-1]["output"] == "It says seven."
    status = await api.status(run_id)
    assert (status["status"], status["session_id"], status["model"]) == ("completed", run_id, "hermes-agent")
    assert status["usage"] == {"input_tokens": 30, "output_tokens": 5, "total_tokens": 35}

    await until(lambda: not api.runtime.conversations)
    resumed = await api.runtime.resume(run_id, Options(project))
    assert (resumed.history.session.source, resumed.history[-1].text) == ("api_server", "It says seven.")


async def test_a_failed_model_fails_the_run(api, model):
    model.play(fail(401, "That key is wrong"))
    events = await api.run()
    assert events[-1]["event"] == "run.failed"
    assert "That key is wrong" in (await api.status(events[0]["run_id"]))["error"]


async def test_internal_tools_are_not_shown(api, model):
    model.play(call(("_thinking", {}), ("todo", {})), say("Done."))
    assert {event["tool"] for event in await api.run() if "tool" in event} == {"todo"}


async def test_a_question_from_the_model_does_not_hold_the_run(api, model):
    model.play(call(("clarify", {"question": "Which?"})), say("I chose."))
    assert (await api.run())[-1]["output"] == "I chose."


async def test_stop_cancels_and_leaves_the_session_usable(api, model):
    model.play(say("Half", Gate(), " never"))
    run_id = await api.start(session_id="s")
    await api.events(run_id, until="message.delta")
    assert (await api.act(run_id, "stop")).json() == {"run_id": run_id, "status": "stopping"}
    assert names(await api.events(run_id))[-1] == "run.cancelled"
    assert (await api.status(run_id))["status"] == "cancelled"
    assert (await api.act(run_id, "stop")).status_code == 404
    assert (await api.run("go on", session_id="s"))[-1]["event"] == "run.completed"


async def test_runs_on_one_session_take_turns_and_a_queued_one_can_be_stopped(api, model):
    model.play(say(gate := Gate(), "A"), say("C"))
    first, second, third = [await api.start(prompt, session_id="s") for prompt in ("one", "two", "three")]
    await until(gate.reached.is_set)
    assert [(await api.status(each))["status"] for each in (first, second, third)] == ["running", "queued", "queued"]
    await api.act(second, "stop")
    assert names(await api.events(second)) == ["run.cancelled"]
    gate.open()
    assert (text(await api.events(first)), text(await api.events(third))) == ("A", "C")
    assert dialogue(model.requests[-1]) == [("user", "one"), ("assistant", "A"), ("user", "three")]


@pytest.mark.parametrize(("choice", "means", "written"), [("Approve", "once", True), ("deny", "deny", False)])
async def test_an_approval_is_asked_and_answered(api, model, project, choice, means, written):
    model.play(call(WRITE), say("Done."))
    run_id = await api.start()
    request = (await api.events(run_id, until="approval.request"))[-1]
    status = await api.status(run_id)
    assert (status["status"], status["approval"]["request_id"]) == ("waiting_for_approval", request["request_id"])
    stale = await api.act(run_id, "approval", choice="once", request_id="another")
    assert stale.json()["error"]["code"] == "approval_not_pending"

    assert (await api.act(run_id, "approval", choice=choice, all=True)).json()["choice"] == means
    events = await api.events(run_id)
    assert [event["choice"] for event in only(events, "approval.responded")] == [means]
    assert (project / "a.txt").exists() == written != only(events, "tool.completed")[0]["error"]
    assert (await api.act(run_id, "approval", choice="once")).json()["error"]["code"] == "approval_not_active"


async def test_an_approval_for_the_session_outlasts_its_run_and_stays_in_its_session(api, model):
    model.script = lambda request: call(("terminal", {"command": "touch x"})) if request.last == "hi" else "Done."
    run_id = await api.start(session_id="s")
    await api.events(run_id, until="approval.request")
    await api.act(run_id, "approval", choice="session")
    await until(lambda: not api.runtime.conversations)
    assert only(await api.run(session_id="s"), "tool.completed")[0]["outcome"] == "ok"
    await api.events(await api.start(session_id="other"), until="approval.request")


async def test_an_unanswered_approval_is_denied(serve, model, project):
    api = await serve("approvals: {timeout: 0.05}")
    model.play(call(WRITE), say("I could not."))
    events = await api.run()
    assert only(events, "approval.responded")[0]["choice"] == "deny"
    assert events[-1]["event"] == "run.completed" and not (project / "a.txt").exists()


async def test_steering_reaches_the_model_within_the_run(api, model):
    model.play(say("Long", gate := Gate()), say("Short."))
    run_id = await api.start()
    await until(gate.reached.is_set)
    assert (await api.act(run_id, "steer", input="shorter")).json()["accepted"]
    gate.open()
    events = await api.events(run_id)
    assert "run.steered" in names(events) and events[-1]["output"] == "Short."
    assert model.requests[1].last == "shorter"
    assert (await api.act(run_id, "steer", input="late")).json()["error"]["code"] == "run_not_accepting_steer"


async def test_steering_that_just_misses_the_turn_is_still_answered(api, model, monkeypatch):
    tidy, reached, go_on = Turn.tidy, asyncio.Event(), asyncio.Event()

    async def slow_tidy(turn, end):
        reached.set()
        await go_on.wait()
        return await tidy(turn, end)

    monkeypatch.setattr(Turn, "tidy", slow_tidy)
    model.play(say("First.", usage=(5, 1)), say("Second.", usage=(7, 1)))
    run_id = await api.start()
    await reached.wait()
    await api.act(run_id, "steer", message="and this")
    go_on.set()
    end = (await api.events(run_id))[-1]
    assert (end["output"], end["usage"]["total_tokens"], model.requests[1].last) == ("Second.", 14, "and this")


async def test_btw_is_answered_while_the_run_goes_on_and_is_not_stored(api, model):
    model.play(say("Working", gate := Gate(), " done"), say("Because."), fail(400, "No side questions today"))
    run_id = await api.start("the task")
    await until(gate.reached.is_set)
    assert (await api.act(run_id, "btw", question="why?")).json()["answer"] == "Because."
    assert (await api.act(run_id, "btw", question="and?")).status_code == 502
    assert (await api.status(run_id))["status"] == "running"
    gate.open()
    assert text(await api.events(run_id)) == "Working done"
    stored = await api.runtime.store.sessions.messages(run_id)
    assert [message.text for message in stored] == ["the task", "Working done"]
    assert (await api.act(run_id, "btw", question="now?")).json()["error"]["code"] == "run_not_active"


async def test_the_cap_refuses_new_runs_but_not_retries(serve, model):
    api = await serve("gateway: {api_server: {max_concurrent_runs: 2}}")
    gate = Gate()
    model.script = lambda request: say(gate, "ok")
    answers = await asyncio.gather(
        *(api.post("/v1/runs", json={"input": "hi"}, headers={"Idempotency-Key": key}) for key in "abcd")
    )
    admitted, refused = ([each for each in answers if each.status_code == code] for code in (202, 429))
    assert len(admitted) == len(refused) == 2
    assert (refused[0].headers["Retry-After"], refused[0].json()["error"]["code"]) == ("1", "rate_limit_exceeded")
    key = admitted[0].request.headers["Idempotency-Key"]
    run_id = await api.start(headers={"Idempotency-Key": key})
    assert run_id == admitted[0].json()["run_id"]
    gate.open()
    await api.events(run_id)
    await api.start()


async def test_an_idempotency_key_starts_one_run(api, model):
    key = {"Idempotency-Key": "k1"}
    [run_id] = set(await asyncio.gather(*(api.start(headers=key) for _ in range(5))))
    await api.events(run_id)
    await until(lambda: not api.runtime.conversations)
    again = await api.post("/v1/runs", content='{ "input" : "hi" }', headers=key)
    assert (again.json()["run_id"], again.headers["Idempotency-Replayed"]) == (run_id, "true")
    other = await api.post("/v1/runs", json={"input": "other"}, headers=key)
    assert (other.json()["error"]["code"], len(model.requests)) == ("idempotency_key_conflict", 1)


async def test_history_instructions_model_and_images_reach_the_model(api, model):
    image = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n0000").decode()
    parts = [{"type": "text", "text": "and this?"}, {"type": "image_url", "image_url": {"url": image}}]
    said = [("system", "Be terse."), ("user", "2+2?"), ("assistant", "4"), ("user", parts)]
    await api.run([{"role": role, "content": content} for role, content in said], instructions="Rhyme.", model="big")
    [request] = model.requests
    assert "Rhyme.\n\nBe terse." in request.system and request.body["model"] == "big"
    assert dialogue(request) == [("user", "2+2?"), ("assistant", "4"), ("user", "and this?")]
    assert image.encode() in request.raw


async def test_a_later_run_keeps_the_prefix_and_brings_its_own_instructions(api, model):
    first = await api.run("one", instructions="Rhyme.", model="big")
    await api.run("two", previous_response_id=first[0]["run_id"], instructions="Shout.", model="hermes-agent")
    before, after = model.requests
    assert after.system == before.system and after.body["model"] == model.name
    assert len(after.messages) == 4 and "Shout." in after.last


async def test_a_history_sent_with_a_stored_session_wins_only_if_it_differs(api, model):
    model.play(call(("todo", {}), text="Looking. "), say("A"))
    await api.run("one", session_id="s")
    told = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "Looking. A"}]
    await api.run("two", session_id="s", conversation_history=told)
    assert [role for role, _ in dialogue(model.requests[-1])] == ["user", "assistant", "tool", "assistant", "user"]

    await api.run("two, reworded", session_id="s", conversation_history=told)
    assert [said for _, said in dialogue(model.requests[-1])][-2:] == ["Looking. A", "two, reworded"]
    assert ("user", "two") not in dialogue(model.requests[-1])
    assert "two" in [message.text for message in await api.runtime.store.sessions.messages("s")]


async def test_a_chat_session_key_gets_its_room_s_scope(api):
    key = "agent:main:mattermost:channel:town:root1"
    assert (await api.run(session_id=key))[-1]["event"] == "run.completed"
    assert (await api.runtime.store.sessions.get(key)).scope == "mattermost:town"


async def test_the_session_key_header_is_echoed_and_names_the_memory(api, model):
    model.play(say(gate := Gate(), "ok"))
    response = await api.post("/v1/runs", json={"input": "hi"}, headers={"X-Hermes-Session-Key": "team-7"})
    await until(gate.reached.is_set)
    [conversation] = api.runtime.conversations
    assert response.headers["X-Hermes-Session-Key"] == conversation.options.memory_key == "team-7"


async def test_a_background_command_lives_on_for_the_next_run(serve, model):
    api = await serve("approvals: {mode: auto}")
    model.play(call(("terminal", {"command": "sleep 600", "background": True})), say("Started."))
    await api.run(session_id="s")
    model.play(call(("process", {"action": "list"})), say("Still there."))
    await api.run(session_id="s")
    assert "sleep 600" in model.requests[-1].last and "running" in model.requests[-1].last


async def test_what_the_review_learns_is_in_the_status_and_opens_the_next_run(serve, model):
    api = await serve("memory: {nudge_interval: 1}")
    remember = ("memory", {"action": "add", "target": "user", "content": "Prefers tabs", "evidence": "I prefer tabs"})
    model.play(say("Noted."), say(gate := Gate(), remember), say("Saved."))
    run_id = await api.start("I prefer tabs", session_id="s")
    events = await api.events(run_id)
    gate.open()
    await until(lambda: not api.runtime.conversations)

    [line] = (await api.status(run_id))["learned"]
    assert await api.events(run_id) == events
    assert [event["summary"] for event in only(await api.run(session_id="s"), "learning.saved")] == [line]
    assert not only(await api.run(session_id="s"), "learning.saved")


async def test_a_background_command_does_not_hold_its_session_for_ever(serve, model):
    api = await serve("approvals: {mode: auto}", keep_seconds=0.01)
    model.play(call(("terminal", {"command": "sleep 600", "background": True})), say("Started."))
    await api.start(session_id="s")
    await until(lambda: len(model.requests) == 2 and not api.runtime.conversations)
    assert "proc_" in model.requests[1].last
