import json
import os
from functools import partial
from pathlib import Path

import pytest

from agent.commands.registry import commands_for
from agent.events import ApprovalRequested, HookRan, TurnCancelled, TurnFailed
from agent.handle.submit import FrontEnd, submit
from agent.llm.base import ModelError
from tests.support.hooks import answering, deciding, on
from tests.support.model import call, say
from tests.support.waiting import next_event, until

RECORD = "cat >> seen.jsonl"
OBJECT = "echo NOT SO >&2; exit 2"
TOUCH = {"command": "touch made"}


def recorded(project):
    return [json.loads(line) for line in (project / "seen.jsonl").read_text().splitlines()]


async def test_hooks_get_claude_codes_names_and_fields(user, project):
    events = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop")
    hooks = {event: on(event, RECORD)[event] for event in (*events, "SessionEnd")}
    conversation = await user.start({"hooks": hooks}, mode="auto")
    patch = "*** Begin Patch\n*** Add File: a.txt\n+one\n*** Add File: b.txt\n+two\n*** End Patch"
    edit = {"path": "a.txt", "old_string": "one", "new_string": "1"}
    calls = ("patch", {"mode": "patch", "patch": patch}), ("patch", edit), ("terminal", {"command": "exit 3"})
    await user.turn(call(*calls), say("Done."))
    transcript = Path(recorded(project)[0]["transcript_path"]).read_text().splitlines()
    await conversation.close()
    seen = recorded(project)
    assert [(each["hook_event_name"], each.get("tool_name")) for each in seen] == [
        *[("SessionStart", None), ("UserPromptSubmit", None), *[("PreToolUse", "Write")] * 2],
        *[*[("PostToolUse", "Write")] * 2, ("PreToolUse", "Edit"), ("PostToolUse", "Edit")],
        *[("PreToolUse", "Bash"), ("PostToolUseFailure", "Bash"), ("Stop", None), ("SessionEnd", None)],
    ]
    assert {(each["session_id"], each["cwd"]) for each in seen} == {(conversation.id, str(project))}
    assert (seen[0]["source"], seen[1]["prompt"], seen[10]["last_assistant_message"]) == ("startup", "go", "Done.")
    assert seen[6]["tool_input"] == {"file_path": f"{project}/a.txt", "old_string": "one", "new_string": "1"}
    assert json.loads(transcript[-1])["message"]["content"] == [{"type": "text", "text": "Done."}]


@pytest.mark.parametrize(
    ("hooks", "mode", "outcome", "asked"),
    [
        (on("PreToolUse", OBJECT, "read, bash"), "auto", "denied", 0),
        (on("PreToolUse", OBJECT, "Edit|Write"), "auto", "ok", 0),
        (on("PreToolUse", OBJECT, **{"if": "Bash(touch *)"}), "auto", "denied", 0),
        (on("PreToolUse", OBJECT, **{"if": "Bash(git *)"}), "auto", "ok", 0),
        (on("PreToolUse", deciding("deny", permissionDecisionReason="NOT SO"), "^Ba"), "auto", "denied", 0),
        (on("PreToolUse", deciding("allow")), "ask", "ok", 0),
        (on("PreToolUse", deciding("allow")), "plan", "denied", 0),
        (on("PreToolUse", deciding("ask")), "auto", "denied", 1),
        (on("PermissionRequest", answering(hookSpecificOutput={"decision": {"behavior": "allow"}})), "ask", "ok", 0),
        ({"pre_tool_call": [{"command": answering(action="block", message="NOT SO")}]}, "auto", "denied", 0),
        ({"pre_tool_call": [{"command": answering(action="block"), "matcher": "term"}]}, "auto", "ok", 0),
        ({"pre_tool_call": [{"command": "sh -c 'echo NOT SO >&2; exit 2'"}]}, "auto", "denied", 0),
        ({"pre_tool_call": [{"command": "false"}]}, "auto", "ok", 0),
        ({"pre_tool_call": [{"command": "false", "fail_closed": True}]}, "auto", "denied", 0),
        ({"pre_tool_call": [{"command": "echo Traceback", "failClosed": True}]}, "auto", "denied", 0),
        ({"pre_tool_call": [{"command": "true", "fail_closed": True}]}, "auto", "ok", 0),
        ({"pre_tool_call": [{"command": answering(action="modify"), "fail_closed": True}]}, "auto", "denied", 0),
    ],
)
async def test_a_hook_decides_on_a_call(user, project, hooks, mode, outcome, asked):
    await user.start({"hooks": hooks}, mode=mode)
    result, _ = await user.use("terminal", **TOUCH)
    assert (result.outcome, (project / "made").exists()) == (outcome, outcome == "ok")
    assert len(user.seen(ApprovalRequested)) == asked
    assert ("NOT SO" in result.text) == (outcome == "denied" and "NOT SO" in str(hooks))


async def test_a_bash_on_the_path_does_not_stand_in_for_a_guard(user, project, monkeypatch):
    (project / "bash").write_text("#!/bin/sh\n")
    (project / "bash").chmod(0o755)
    monkeypatch.setenv("PATH", str(project), prepend=":")
    await user.start({"hooks": on("PreToolUse", OBJECT)}, mode="auto")
    assert (await user.use("terminal", **TOUCH))[0].outcome == "denied"


async def test_changed_arguments_are_what_is_approved_and_the_model_is_told(user, model):
    change = answering(hookSpecificOutput={"updatedInput": {"command": "touch other"}})
    await user.start({"hooks": on("PreToolUse", change)})
    await user.use("terminal", **TOUCH)
    assert [request.command for request in user.seen(ApprovalRequested)] == ["touch other"]
    assert "touch other" in model.requests[1].last


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("sleep 600", "timeout of 0.3 s"),
        ("yes", "timeout of 0.3 s"),
        ("no-such-program", "exit code 127"),
        ("echo '{oops'", "JSON that is not valid"),
        (r"printf '\377\0' >&2; kill -9 $$", "exit code 137"),
    ],
)
async def test_a_broken_hook_warns_and_the_call_goes_ahead(user, command, warning):
    timeout = 0.3 if "timeout" in warning else 60
    await user.start({"hooks": on("PreToolUse", command, timeout=timeout)}, mode="auto")
    assert (await user.use("write_file", path="big", content="x" * 100_000))[0].outcome == "ok"
    assert warning in user.notices[-1] and [event.state for event in user.seen(HookRan)] == ["running", "failed"]


async def test_context_reaches_the_model_and_a_refused_prompt_does_not(user, model):
    prompt = f"if grep -q secret; then {OBJECT}; else echo AT PROMPT; fi"
    hooks = on("SessionStart", "echo AT START") | on("UserPromptSubmit", prompt)
    conversation = await user.start({"hooks": hooks | {"pre_llm_call": [{"command": answering(context="HERMES")}]}})
    assert "NOT SO" in (await conversation.ask("a secret")).error and not conversation.history
    await conversation.ask("hello")
    [request] = model.requests
    assert all(text in request.last for text in ("AT START", "AT PROMPT", "HERMES"))


async def test_a_stop_hook_keeps_the_agent_going_eight_times_at_most(user, model):
    await user.start({"hooks": on("Stop", OBJECT)})
    await user.turn()
    assert len(model.requests) == 9 and "NOT SO" in model.requests[1].last and "8 times" in user.notices[-1]


async def test_continue_false_ends_that_turn_alone(user, model):
    await user.start({"hooks": on("PostToolUse", answering(stopReason="ENOUGH", **{"continue": False}))}, mode="auto")
    assert await user.turn(call(("terminal", TOUCH))) == TurnFailed("A hook stopped the turn: ENOUGH")
    assert (await user.turn()).output == "ok" and len(model.requests) == 2


async def test_a_sub_agent_is_guarded_and_hears_its_own_hooks(user, model, project):
    once = f"grep -q '\"stop_hook_active\": true' || {{ {OBJECT}; }}"
    hooks = on("PreToolUse", OBJECT, "Bash") | on("SubagentStop", once)
    await user.start({"hooks": hooks}, mode="auto")
    await user.turn(call(("delegate_task", {"goal": "make it"})), call(("terminal", TOUCH)), say("first"), say("last"))
    assert not (project / "made").exists() and "NOT SO" in model.requests[3].last
    assert "last" in model.requests[4].last and b"NOT SO" not in model.requests[4].raw


async def test_compaction_can_be_prevented_and_context_comes_back_after_it(user, model, project):
    hooks = on("PreCompact", f"[ -e go ] || {{ {OBJECT}; }}", "manual") | on("SessionStart", "echo AGAIN", "compact")
    conversation = await user.start({"hooks": hooks})
    for _ in range(4):
        await conversation.ask("hello")
    with pytest.raises(ModelError, match="NOT SO"):
        await submit(conversation, "/compact", FrontEnd())
    (project / "go").touch()
    await submit(conversation, "/compact", FrontEnd())
    await conversation.ask("and now")
    assert [n for n, request in enumerate(model.requests) if "AGAIN" in request.last] == [5]


async def test_an_interruption_ends_a_hook(user, model, project):
    conversation = await user.start({"hooks": on("Stop", "echo $$ > pid.new; mv pid.new pid; sleep 600")})
    events = conversation.subscribe()
    conversation.send("go")
    await until((project / "pid").exists)
    conversation.interrupt()
    await next_event(events, TurnCancelled)
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)


async def test_a_session_start_names_its_source(user, project):
    first = await user.start({"hooks": on("SessionStart", RECORD)})
    await first.ask("hello")
    for command in ("/new", "/fork"):
        front_end = FrontEnd(partial(commands_for, switching=True))
        await (await submit(first, command, front_end)).conversation.ask("hello")
    await first.close()
    await (await user.runtime.resume(first.id, first.options)).ask("hello")
    assert [seen["source"] for seen in recorded(project)] == ["startup", "clear", "resume", "resume"]


async def test_a_notification_comes_at_an_approval_and_when_idle(user, project, monkeypatch):
    monkeypatch.setattr("agent.hooks.extension.IDLE_SECONDS", 0)
    conversation = await user.start({"hooks": on("Notification", RECORD, "permission_prompt|idle_prompt")})
    await user.use("terminal", **TOUCH)
    await until(lambda: (project / "seen.jsonl").exists() and len(recorded(project)) == 2)
    await conversation.close()
    assert sorted(seen["notification_type"] for seen in recorded(project)) == ["idle_prompt", "permission_prompt"]


async def test_an_async_hook_holds_nothing_up_and_its_context_comes_later(user, model, project):
    late = answering(hookSpecificOutput={"permissionDecision": "deny", "additionalContext": "LATE WORD"})
    slow = on("PreToolUse", f"until [ -e go ]; do sleep 0.01; done; {late}", **{"async": True})
    conversation = await user.start({"hooks": slow}, mode="auto")
    assert (await user.use("terminal", **TOUCH))[0].outcome == "ok"
    (project / "go").touch()
    await until(lambda: conversation.notices)
    await user.turn()
    assert ["LATE WORD" in request.last for request in model.requests] == [False, False, True]


async def test_a_stop_hook_that_ends_the_turn_outranks_a_failing_check(user, model):
    conversation = await user.start({"hooks": on("Stop", answering(**{"continue": False, "stopReason": "ENOUGH"}))})
    await submit(conversation, "/until false", FrontEnd())
    assert "ENOUGH" in (await user.turn()).error and len(model.requests) == 1
