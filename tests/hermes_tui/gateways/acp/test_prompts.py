import base64
import json
from pathlib import Path

import pytest

from agent.tools.runner import ToolRunner
from tests.support.editor import Refused
from tests.support.model import Gate, call, fail, say
from tests.support.templates import shelve
from tests.support.waiting import until

ROOT = Path(__file__).parents[4]
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n0000").decode()
WRITE = ("write_file", {"path": "a.txt", "content": "new\n"}, "w")


async def test_a_turn_streams_thought_message_title_and_usage(editor, model):
    model.play(say("Hello \x1b[31mthere.", reasoning="A greeting.", usage=(90_000, 10), piece=40))
    assert await editor.prompt("hi") == {"stopReason": "end_turn"}
    assert (editor.text("agent_thought_chunk"), editor.text()) == ("A greeting.", "Hello there.")
    assert editor.updates("session_info_update")[-1]["title"] == "hi"
    usage = editor.updates("usage_update")[-1]
    assert 90_000 < usage["used"] < 90_100 and usage["size"] == 2_000_000


async def test_a_new_session_is_seeded(connect, model, home, project):
    shelve(home, "own", command="make own", project=str(project))
    editor = await connect()
    await editor.new()
    await editor.prompt("hi")
    assert "make own" in model.requests[0].system and "Template own" in editor.text()


async def test_limits_and_failures_end_the_prompt_in_their_own_ways(connect, model):
    editor = await connect("agent: {max_turns: 1}")
    await editor.new()
    model.play(say("Cut", finish="length"), call(("todo", {})), fail(401, "That key is wrong"))
    assert [(await editor.prompt("hi"))["stopReason"] for _ in range(2)] == ["max_tokens", "max_turn_requests"]
    with pytest.raises(Refused, match="That key is wrong"):
        await editor.prompt("hi")
    with pytest.raises(Refused, match="empty"):
        await editor.prompt()
    assert await editor.prompt("again") == {"stopReason": "end_turn"}


async def test_an_allowed_edit_shows_its_kind_location_and_diff(editor, model, project):
    (path := project / "a.txt").write_text("old\n")
    patch = ("patch", {"path": "a.txt", "old_string": "old", "new_string": "new"}, "p")
    model.play(call(("read_file", {"path": "a.txt", "offset": 1}, "r")), call(patch), say("Done."))
    editor.permission = lambda params: "once"
    await editor.prompt("edit it")

    diff = [{"type": "diff", "path": str(path), "oldText": "old\n", "newText": "new\n"}]
    [asked] = [line["params"] for line in editor.received("session/request_permission")]
    assert (asked["toolCall"]["toolCallId"], asked["toolCall"]["content"]) == ("p", diff)
    assert [option["kind"] for option in asked["options"]] == ["allow_once", *["allow_always"] * 2, "reject_once"]
    read, edit = editor.calls().values()
    assert (read["kind"], read["locations"]) == ("read", [{"path": str(path), "line": 1}])
    assert (edit["kind"], edit["status"], edit["content"]) == ("edit", "completed", diff)
    assert path.read_text() == "new\n"


@pytest.mark.parametrize(
    "answer",
    [
        {"result": {"outcome": {"outcome": "selected", "optionId": "deny"}}},
        {"result": {"outcome": {"outcome": "selected", "optionId": "not offered"}}},
        {"result": {"outcome": {"outcome": "cancelled"}}},
        {"result": {}},
        {"error": {"code": -32601, "message": "Method not found"}},
    ],
)
async def test_anything_but_an_allowing_option_denies(editor, model, project, answer):
    model.play(call(WRITE), say("Not done."))
    prompting = editor.prompt("write it")
    [request] = await until(lambda: editor.received("session/request_permission"))
    editor.write(id=request["id"], **answer)
    await prompting
    assert editor.calls()["w"]["status"] == "failed" and not (project / "a.txt").exists()


async def test_parallel_calls_to_one_tool_complete_against_their_own_ids(editor, model, project, monkeypatch):
    attempt = ToolRunner._attempt

    async def first_ends_last(runner, running):
        if running.call.id == "a":
            await until(lambda: editor.calls().get("b", {}).get("status") == "failed")
        return await attempt(runner, running)

    monkeypatch.setattr(ToolRunner, "_attempt", first_ends_last)
    (project / "a.txt").write_text("alpha\n")
    model.play(call(("read_file", {"path": "a.txt"}, "a"), ("read_file", {"path": "missing.txt"}, "b")), say("Read."))
    await editor.prompt("read both")
    ends = [(update["toolCallId"], update["status"]) for update in editor.updates("tool_call_update")]
    assert ends == [("b", "failed"), ("a", "completed")]
    assert "missing.txt" in json.dumps(editor.calls()["b"]["content"])


async def test_arguments_that_are_not_json_are_shown_raw(editor, model):
    model.play(call(("terminal", "ls, please", "t")), say("Sorry."))
    await editor.prompt("list")
    assert (editor.calls()["t"]["rawInput"], editor.calls()["t"]["status"]) == ({"raw": "ls, please"}, "failed")


async def test_the_to_do_list_is_the_plan(editor, model):
    todos = [{"id": s, "content": f"Step {s}", "status": s} for s in ("completed", "in_progress", "cancelled")]
    model.play(call(("todo", {"todos": todos})), say("Planned."))
    await editor.prompt("plan")
    [plan] = editor.updates("plan")
    assert [entry["status"] for entry in plan["entries"]] == ["completed", "in_progress"]


async def test_cancel_ends_the_running_prompt_and_those_that_wait(editor, model):
    await editor.request("session/set_mode", modeId="auto")
    model.play(call(("terminal", {"command": "echo begun; sleep 600"}, "t")))
    running, waiting = editor.prompt("one"), editor.prompt("two")
    await until(lambda: "begun" in json.dumps(editor.calls().get("t", {}).get("content")))
    editor.cancel()
    editor.cancel()
    assert await running == await waiting == {"stopReason": "cancelled"}
    answered = max(n for n, line in enumerate(editor.lines) if "result" in line)
    assert editor.calls()["t"]["status"] == "failed" and "toolCallId" not in json.dumps(editor.lines[answered:])
    assert await editor.prompt("three") == {"stopReason": "end_turn"} and len(model.requests) == 2


async def test_cancel_withdraws_an_open_permission_request(editor, model, project):
    model.play(call(WRITE))
    prompting = editor.prompt("write it")
    [request] = await until(lambda: editor.received("session/request_permission"))
    editor.cancel()
    assert await prompting == {"stopReason": "cancelled"} and not (project / "a.txt").exists()
    [withdrawn] = await until(lambda: editor.received("$/cancel_request"))
    assert withdrawn["params"] == {"requestId": request["id"]}


async def test_a_cancel_right_behind_its_prompt_is_not_missed(editor, model):
    model.play(say(Gate()))
    prompting = editor.prompt("hi")
    editor.cancel()
    assert await prompting == {"stopReason": "cancelled"}


async def test_overlapping_prompts_take_turns_but_btw_is_answered_at_once(editor, model):
    model.play(say("Working", gate := Gate(), " done."), say("Because."), say("Second."))
    first, second = editor.prompt("one"), editor.prompt("two")
    await until(lambda: editor.text() == "Working")
    assert await editor.prompt("/btw why?") == {"stopReason": "end_turn"}
    assert editor.text() == "Working\n\nBecause.\n\n"
    gate.open()
    assert await first == await second == {"stopReason": "end_turn"}
    assert [message["content"] for message in model.requests[-1].messages[1:]] == ["one", "Working done.", "two"]


async def test_commands_are_offered_after_the_session_and_never_reach_the_model(editor, model):
    [offered] = await until(lambda: editor.updates("available_commands_update"))
    assert editor.lines[1]["result"]["sessionId"] == editor.session_id
    commands = {command["name"]: command for command in offered["availableCommands"]}
    assert commands["btw"]["input"] == {"hint": "[QUESTION]"} and not {"new", "quit"} & set(commands)

    await editor.prompt("/mode plan")
    await editor.prompt("/usge")
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "plan"
    assert "Did you mean /usage?" in editor.text() and not model.requests
    assert len(editor.updates("available_commands_update")) == 2
    await editor.prompt("/queue say hello")
    assert model.requests[0].last.endswith("say hello")


async def test_images_links_and_embedded_files_reach_the_model(editor, model, project):
    (linked := project / "my notes.txt").write_text("from the disk")
    await editor.prompt(
        "compare",
        {"type": "resource_link", "name": "my notes.txt", "uri": linked.as_uri()},
        {"type": "resource", "resource": {"uri": "file:///x/b.py#L1:2", "text": "from the buffer"}},
        {"type": "image", "mimeType": "image/png", "data": PNG},
    )
    [request] = model.requests
    assert "from the disk" in request.last and "from the buffer" in request.last and PNG.encode() in request.raw
    assert request.last.endswith(f'compare @"{linked}" /x/b.py#L1:2')

    for block, cause in (
        ({"type": "image", "mimeType": "image/png", "data": "not base64!"}, "base64"),
        ({"type": "resource", "resource": {"uri": "file:///a.zip", "blob": "AAAA"}}, "a.zip"),
        ({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}, "Audio"),
    ):
        with pytest.raises(Refused, match=cause):
            await editor.prompt("look", block)
    assert len(model.requests) == 1


async def test_what_the_review_learns_follows_the_turn(connect, model):
    editor = await connect("memory: {nudge_interval: 1}")
    await editor.new()
    remember = ("memory", {"action": "add", "target": "user", "content": "Prefers tabs", "evidence": "I prefer tabs"})
    model.play(say("Noted."), say(gate := Gate(), remember), say("Saved."))
    await editor.prompt("I prefer tabs")
    gate.open()
    await until(lambda: "User profile updated" in editor.text().removeprefix("Noted.\n\n"), editor.text)
    assert not editor.calls()


async def test_a_retry_is_a_notice_for_a_client_that_shows_them(connect, model):
    editor = await connect(session={"notices": {}})
    await editor.new()
    model.play(fail(503, headers={"Retry-After-Ms": "1", "Retry-After": "0"}), say("Up again."))
    await editor.prompt("hi")
    assert editor.text() == "Up again." and "Trying again" in editor.updates("notice")[0]["title"]


async def test_a_side_question_in_zeds_order_ends_the_turn_as_the_manual_says(editor, model):
    """Zed cancels a running turn before it sends the next prompt (letta-ai/letta-acp#47)."""
    model.play(say("Working", Gate(), " done."), say("Because."))
    turn = editor.prompt("one")
    await until(lambda: editor.text() == "Working")
    editor.cancel()
    aside = editor.prompt("/btw why?")
    assert (await turn, await aside) == ({"stopReason": "cancelled"}, {"stopReason": "end_turn"})
    assert editor.text().split() == ["Working", "Because."]
    assert "`/btw` cannot work during a turn in Zed" in (ROOT / "docs/editors.md").read_text(encoding="utf-8")
