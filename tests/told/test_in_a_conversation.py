import asyncio
import json
import threading
from dataclasses import replace

import pytest

from agent.commands.base import Say
from agent.common.plain_text import plain_text
from agent.events import JobEnded, ToolCompleted, ToolStarted
from agent.extensions import surroundings
from agent.extensions.jobs import MAX_WAKES
from agent.handle.submit import FrontEnd, submit
from agent.messages import Prefix, UserMessage
from agent.options import Options
from tests.support.model import call, say
from tests.support.waiting import next_event, until


@pytest.fixture
async def conversation(runtime, project):
    return await runtime.start(Options(project, mode="auto", background_work=False, jobs_wake=True))


def job(number):
    return call(
        ("terminal", {"command": f"until [ -e go{number} ]; do sleep 0.02; done; false | cat", "background": True})
    )


@pytest.mark.parametrize(
    ("tool", "stored", "sent"),
    [
        ("terminal", {"output": 'a\\b "c"\nd', "exit_code": 0, "error": None}, 'a\\b "c"\nd'),
        ("terminal", {"output": "", "exit_code": 2, "error": None}, "(no output)\n[exit_code: 2]"),
        (
            "search_files",
            {"total_count": 1, "matches": [{"path": "a", "line": 3, "content": "\tx"}]},
            "total_count: 1\nmatches:\na:3:\tx",
        ),
        (
            "delegate_task",
            {"results": [{"summary": "a\nb"}, {"summary": "c"}]},
            "results:\nsummary:\na\nb\n---\nsummary: c",
        ),
        ("patch", {"diff": " a\n-1\n-2\n-3\n-4\n+b\n-5\n"}, " a\n-[4 lines removed]\n+b\n-5"),
        ("read_file", {"content": "1|a", "truncated": True, "hint": "Go on."}, "1|a\n[hint: Go on.]"),
        ("memory", {"success": True}, '{"success": true}'),
    ],
)
def test_results_read_as_plain_text(tool, stored, sent):
    assert plain_text(tool, json.dumps(stored)) == sent
    assert plain_text(tool, json.dumps(stored) + "\nA hook's words.") == sent + "\nA hook's words."


@pytest.mark.parametrize("plain", [True, False])
async def test_a_session_keeps_its_form_of_results_and_stores_json(runtime, project, model, plain):
    (project / "f").write_text('"a"\n')
    prefix = Prefix("Be brief.", ({"name": "read_file", "description": "", "parameters": {}},), plain_results=plain)
    first = await runtime.start(Options(project), [UserMessage("hi")], prefix=prefix)
    model.play(call(("read_file", {"path": "f"})))
    await first.ask("read")
    await first.close()
    resumed = await runtime.resume(first.id, first.options)
    await resumed.ask("again")
    assert model.requests[1].last.startswith('1|"a"' if plain else '{"content"')
    assert model.requests[2].messages[:-2] == model.requests[1].messages
    assert json.loads(resumed.history[3].text)["content"] == '1|"a"'


async def test_a_jobs_end_wakes_an_idle_model_only_so_often(conversation, model, project):
    events = conversation.subscribe()
    model.play(*(reply for number in range(MAX_WAKES + 1) for reply in (job(number), say("started"))))
    await conversation.ask("go")
    for number in range(MAX_WAKES + 1):
        (project / f"go{number}").touch()
        assert (await next_event(events, JobEnded)).exit_code == 1
        await until(lambda: not conversation.has_background_work)
    assert len(model.requests) == 2 * (MAX_WAKES + 1)
    await conversation.ask("and now?")
    assert "`false` failed" in model.requests[-1].last


async def test_a_job_that_the_user_stops_is_told_of_but_wakes_nobody(conversation, model):
    events = conversation.subscribe()
    model.play(job(0))
    await conversation.ask("go")
    await submit(conversation, "/jobs stop 1", FrontEnd())
    await next_event(events, JobEnded)
    await conversation.ask("next")
    assert len(model.requests) == 3 and "stopped by the user" in model.requests[2].last
    await conversation.rewind(4)
    await conversation.ask("once more")
    assert model.requests[3].raw.count(b"stopped by the user") == 1


async def test_a_test_that_fails_again_after_each_edit_is_no_repeat(conversation, model):
    edits = (("write_file", {"path": "f", "content": str(number)}) for number in range(6))
    model.play(*(call(edit, ("terminal", {"command": "false"})) for edit in edits))
    assert (await conversation.ask("go")).output == "ok"
    assert b"repeated" not in model.requests[-1].raw


async def test_the_surroundings_are_told_once_and_then_only_what_changes(runtime, project, model, git):
    conversation = await runtime.start(Options(project))
    await conversation.ask("one")
    conversation.set_mode("edits")
    await conversation.ask("two")
    await conversation.close()
    git("switch", "-c", "side")
    resumed = await runtime.resume(conversation.id, replace(conversation.options, mode="edits"))
    await resumed.ask("three")
    start, mode, branch = model.requests[-1].surroundings
    assert "ask mode" in start and mode.startswith("Approvals (edits") and branch.startswith("Git branch: side")
    await resumed.rewind(0)
    await resumed.ask("anew")
    (again,) = model.requests[-1].surroundings
    assert "Date" in again and "Git branch: side" in again


async def test_the_model_is_told_that_it_is_in_a_worktree(runtime, project, model, git):
    git("worktree", "add", ".worktrees/side")
    for folder in (project, project / ".worktrees" / "side"):
        await (await runtime.start(Options(folder))).ask("one")
    assert ["Worktree: the main checkout" in request.surroundings[0] for request in model.requests] == [False, True]


async def test_an_untrusted_repositorys_settings_run_nothing(runtime, project, model, git):
    git("config", "core.fsmonitor", "touch ran")
    await (await runtime.start(Options(project))).ask("hi")
    assert "Git branch: trunk. Its status was not read" in model.requests[0].surroundings[0]
    assert not (project / "ran").exists()


async def test_a_slow_repository_does_not_hold_up_the_first_request(runtime, project, model, monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(surroundings, "GIT_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(surroundings, "git_state", lambda *_: answered.wait(60) and "Git branch: late")
    conversation = await runtime.start(Options(project))
    await conversation.ask("one")
    answered.set()
    await until(lambda: not conversation.extension(surroundings.Surroundings)._reading)
    await conversation.ask("two")
    assert "Git" not in model.requests[0].surroundings[0] and model.requests[1].surroundings[1] == "Git branch: late"


async def test_a_result_fits_a_window_that_is_learned_after_the_first_reply(runtime, project, model, monkeypatch):
    monkeypatch.setattr("agent.extensions.window.PATIENCE_SECONDS", 60)
    asked_to_read = threading.Event()
    listing = {"data": [{"id": model.name, "context_length": 16_384}]}
    model.routes["/v1/models"] = lambda request: asked_to_read.wait(60) and listing
    (project / "long").write_text(("a long line " * 8 + "\n") * 400)
    model.play(call(("read_file", {"path": "long"})))
    conversation = await runtime.start(Options(project))
    turn = asyncio.create_task(conversation.ask("Read it."))
    with conversation.subscribe() as events:
        await next_event(events, ToolStarted)
    asked_to_read.set()
    await turn
    assert len(model.requests[1].last) < 16_384 * 3 // 2


async def test_a_large_repositorys_status_is_not_waited_for(runtime, project, model, git, monkeypatch):
    monkeypatch.setattr(surroundings, "GIT_PATIENCE_SECONDS", 60)
    monkeypatch.setattr("agent.extensions.surroundings.LARGE_INDEX_BYTES", 0)
    (project / "new").touch()
    git("add", "new")
    conversation = await runtime.start(Options(project))
    await conversation.ask("one")
    await until(lambda: not conversation.extension(surroundings.Surroundings)._reading)
    await conversation.ask("two")
    first, second = model.requests[1].surroundings
    assert first.endswith("Git branch: trunk. Its status follows.") and "A  new" in second


async def test_until_is_set_for_the_next_turn_and_ends_once_it_has_passed(conversation, model, project):
    assert "The next turn" in (await submit(conversation, "/until test -e made", FrontEnd())).markdown
    model.play(say("done"), call(("terminal", {"command": "touch made"})))
    await conversation.ask("go")
    (project / "made").unlink()
    await conversation.ask("something else")
    assert len(model.requests) == 4 and "failed" in model.requests[1].last


async def test_context_shows_what_fills_the_window(conversation, model, project):
    (project / "f").write_text("a line of some length\n" * 400)
    (project / "AGENTS.md").write_text("Be kind.")
    assert isinstance(await submit(conversation, "/context", FrontEnd()), Say)
    model.play(call(("read_file", {"path": "f"})))
    await conversation.ask("read")
    rows = (await submit(conversation, "/context", FrontEnd())).markdown.splitlines()
    assert rows[4].startswith("| Results of `read_file` | 2,")
    assert any(row.startswith("| Project instructions") for row in rows)


async def test_what_was_cut_off_at_the_output_limit_is_marked(conversation, model):
    model.play(call(("delegate_task", {"goal": "look"})), say("I fou", finish="length"))
    await conversation.ask("go")
    assert "cut off" in model.requests[2].last
    model.play(say("Becau", finish="length"))
    assert "cut off" in (await conversation.side_questions.ask("why?")).text


async def test_a_commands_result_has_its_own_changes_even_beside_a_job(conversation, model, project):
    events = conversation.subscribe()
    write = ("write_file", {"path": "a", "content": "one\n"})
    model.play(job(0), call(write, ("terminal", {"command": "echo two >b; echo KEY=secret >.env"})))
    await conversation.ask("go")
    result = (await next_event(events, ToolCompleted, lambda event: "+two" in event.result.diff)).result
    assert result.paths == (str(project / ".env"), str(project / "b"))
    assert "+one" not in result.diff and "KEY" not in result.diff
    model.play(call(("terminal", {"command": "rm .env"})))
    await conversation.ask("go")
    removal = conversation.history[-2]
    assert removal.paths == (str(project / ".env"),) and "KEY" not in removal.diff
