import asyncio
import subprocess

import pytest
from textual import events

from hermes_tui.widgets import clock
from tests.support.model import Gate, call, fail, say

EDIT = ("patch", {"path": "a.py", "old_string": "x = 1", "new_string": "x = 2"})
WAITS = "echo test_a FAILED; until [ -e go ]; do sleep 0.02; done"


async def test_ask_watch_approve_quit_and_carry_on(open_app, model, project):
    subprocess.run(["git", "init", "-qb", "trunk", project], check=True)
    (project / "a.py").write_text("x = 1\n")
    todos = [{"id": "1", "content": "Raise x", "status": "in_progress"}]
    model.play(call(("todo", {"todos": todos}), ("read_file", {"path": "a.py"})), call(EDIT), say("Now **two**."))
    async with open_app() as user:
        await user.submit("raise x")
        await user.see("Make this edit?", "- x = 1", "+ x = 2", "waiting", "To do", "Raise x", "Answer above")
        assert (project / "a.py").read_text() == "x = 1\n" and user.chat.sidebar.region.right == 120
        await user.answer_approval("y")
        await user.see("Now two.", "Files changed", "scripted", "trunk", "ask mode", "% context", " of ")
        await user.submit("/quit")
        await user.wait(lambda: user.app._exit)
    assert (project / "a.py").read_text() == "x = 2\n" and (user.app.farewells if user.host else user.app.left_session)

    async with open_app(continue_last=True, prompt="and now?") as user:
        await user.see("raise x", "Now two.", "Files changed", "Raise x", "and now?")
        await user.wait(lambda: len(model.requests) == 4)
    assert model.requests[3].messages[:-2] == model.requests[2].messages


async def test_the_sidebar_is_live_jumps_to_a_call_and_gives_way(open_app, model, project):
    model.play(call(("terminal", {"command": WAITS})), say("filler\n\n" * 60, piece=600))
    async with open_app(mode="auto") as user:
        await user.submit("test")
        await user.wait(lambda: user.text.count("│ test_a FAILED") == 2)  # in both panes
        (project / "go").touch()
        await user.see("filler", "Ask anything")
        assert "✓ terminal" not in user.text
        await user.press("tab", "enter")
        await user.see("✓ terminal", WAITS)
        await user.press(*"typed")
        assert user.chat.prompt.text == "typed" and user.chat.prompt.has_focus
        await user.pilot.resize_terminal(80, 24)
        await user.lose_sight_of("Tools")
        await user.press("f4")
        await user.see("Tools")
        await user.press("ctrl+b")
        await user.lose_sight_of("Tools")
        await user.pilot.resize_terminal(120, 36)
        await user.see("Tools")


async def test_the_current_to_do_item_shows_with_or_without_the_sidebar(open_app, model):
    states = {"Look": "completed", "Mend it": "in_progress", "Test": "pending"}
    todos = [{"id": content, "content": content, "status": status} for content, status in states.items()]
    model.play(call(("todo", {"todos": todos})))
    async with open_app(size=(80, 24)) as user:
        await user.turn("plan")
        await user.see("Step 2 of 3  Mend it")
        await user.pilot.resize_terminal(120, 36)
        await user.see("● Mend it", "○ Test")
        await user.lose_sight_of("Step 2 of 3")


async def test_the_sidebar_keeps_the_name_of_a_file_with_a_long_path(open_app, model):
    model.play(call(("read_file", {"path": "deep/" * 30 + "name.py"})))
    async with open_app() as user:
        await user.turn("read it")
        await user.see("/deep/name.py")


@pytest.mark.in_process  # leaving an attached session stops nothing
async def test_background_jobs_are_counted_read_stopped_and_not_lost_unawares(open_app, model, project):
    commands = (WAITS, "echo $((6 * 7))nd; sleep 600", "sleep 601")
    model.play(call(*(("terminal", {"command": command, "background": True}) for command in commands)))
    async with open_app(mode="auto") as user:
        await user.turn("start them")
        await user.see("3 jobs", "Jobs", "● sleep 601")
        (project / "go").touch()
        await user.see("2 jobs", "A background job ended with exit code 0")
        await user.submit("/jobs")
        await user.see("1  exit code 0  echo", "3  running  sleep 601")
        await user.wait(lambda: user.conversation.workspace.running_jobs[0].output.size)
        await user.submit("/jobs 2")
        await user.see("42nd")
        await user.submit("/jobs Stop 2")
        await user.see("2  stopped", "A background job was stopped", "1 job ")
        await user.submit("/jobs stop 9")
        await user.see("Usage: /jobs")
        await user.press("ctrl+u", "ctrl+d")
        await user.see("Do that again to quit and stop 1 background job")
        assert not user.app._exit
        await user.submit("/quit")
        await user.wait(lambda: user.app._exit)


async def test_a_job_that_the_model_ends_is_shown_as_stopped_and_not_as_failed(open_app, model):
    model.play(call(("terminal", {"command": "sleep 600", "background": True})))
    async with open_app(mode="auto") as user:
        await user.turn("start it")
        [name] = user.conversation.workspace.background
        model.play(call(("process", {"action": "kill", "session_id": name})))
        await user.submit("end it")
        await user.see("A background job was stopped: sleep 600")


async def test_leaving_a_session_leaves_its_jobs_running(open_app, model):
    model.play(call(("terminal", {"command": "sleep 600", "background": True})))
    async with open_app(mode="auto") as user:
        await user.turn("start it")
        await user.see("1 job")
        left = user.conversation
        await user.submit("/new")
        await user.lose_sight_of("1 job")
        assert left.workspace.running_jobs and user.conversation is not left


async def test_a_call_that_is_still_being_written_is_named(open_app, model):
    model.play(say(("write_file", {"path": "a", "content": "x"}), Gate()))
    async with open_app() as user:
        await user.submit("go")
        await user.see("Preparing write_file")


async def test_enter_steers_queue_waits_and_esc_gives_both_back(open_app, model):
    model.play(say("Working on", Gate()))
    async with open_app() as user:
        await user.submit("start")
        await user.see("Working on")
        await user.submit("use tabs")
        await user.submit("/queue then test")
        await user.see("steering  use tabs", "queued  then test")
        await user.press("escape")
        await user.see("Working on", "Interrupted")
        assert user.chat.prompt.text == "use tabs\n\nthen test" and len(model.requests) == 1


async def test_every_rule_that_always_would_save_is_shown_whole(open_app, model):
    model.play(call(("terminal", {"command": "uv run ruff check . && uv run mypy && uv run pytest -q && make dist"})))
    async with open_app(size=(80, 24)) as user:
        await user.submit("check")
        await user.see("as listed above", "with: uv run ruff check", "with: uv run mypy", ": make dist")


async def test_a_step_and_its_turn_each_have_their_own_time(open_app, model, monkeypatch):
    now, thought = 1000, Gate()
    monkeypatch.setattr(clock, "now", lambda: now)
    model.play(say(thought, ("terminal", {"command": WAITS})))
    async with open_app(mode="auto") as user:
        await user.submit("test")
        await user.see("Waiting for the model  0s · Esc stops")
        now += 70
        thought.open()
        await user.see("Running terminal")
        now += 5
        await user.see("Running terminal  5s · 1m 15s in all · Esc stops")


async def test_keys_being_typed_never_answer_an_approval(open_app, model, project):
    model.play(call(("terminal", {"command": "touch made"})))
    async with open_app() as user:
        await user.submit("go")
        typed = ""
        while "Run this command?" not in user.text or len(typed) < 12:
            user.type("any ")
            typed += "any "
            await user.pilot.pause(0)
        approval = user.chat.controller.dialogs.approval
        await user.wait(lambda: approval.has_focus)  # the typist has paused, and now goes on
        user.type("and yes")
        await user.wait(lambda: user.chat.prompt.text == typed + "and yes")
        assert user.conversation.approvals.pending
        await user.press("escape")
        await user.see("denied")
    assert not (project / "made").exists()


async def test_a_draft_can_still_be_edited_and_sent_once_the_approval_has_the_keys(open_app, model, monkeypatch):
    monkeypatch.setattr("hermes_tui.screens.chat.dialogs.PAUSE_SECONDS", 600)  # only Tab gives it the keys
    model.play(say(gate := Gate(), ("terminal", {"command": "touch made"})))
    async with open_app() as user:
        await user.submit("go")
        user.type("use tabsz")
        gate.open()
        approval = await user.wait(lambda: user.chat.controller.dialogs.approval)
        await user.see("Tools", "Run this command?")
        await user.press("tab")
        assert user.chat.focused is approval
        await user.press("ctrl+d", "backspace", "enter")
        await user.see("steering  use tabs ")
        await user.answer_approval("n")
        await user.see("denied by you", "Ask anything")
        assert "another way" not in user.text
    assert "another way" in model.requests[1].messages[-2]["content"] and model.requests[1].last == "use tabs"


async def test_leaving_a_busy_session_loses_no_waiting_message(open_app, model, project):
    (project / "notes.txt").write_text("remember the milk")
    model.play(say("One", first := Gate()), say("Two", second := Gate()))
    async with open_app() as user:
        await user.submit("start")
        await user.submit("/queue read @notes.txt ")
        await user.see("queued")
        first.open()
        await user.see("Two")
        await user.submit("/queue not lost")
        await user.submit("/new")
        await user.lose_sight_of("Two")
        second.open()
        await user.wait(lambda: model.requests[-1].last == "not lost")
    assert len(model.requests) == 3 and "remember the milk" in model.requests[1].last


async def test_sub_agents_run_together_nested_in_the_sidebar_under_the_parents_approvals(open_app, model, project):
    commands = {"wait for it": WAITS, "release it": "touch go"}
    model.play(call(("delegate_task", {"tasks": [{"goal": goal} for goal in commands]})))
    model.script = lambda request: (
        call(("terminal", {"command": commands[request.last]})) if request.last in commands else say("all done")
    )
    async with open_app() as user:
        await user.submit("delegate")
        await user.answer_approval("y")
        await user.answer_approval("y")
        await user.see("wait for it; release it", "Sub-agent 1", "Sub-agent 2", "Ask anything")
        await user.wait(lambda: user.text.count("▌  ✓ $ ") == 2)


async def test_time_is_counted_and_a_long_turn_calls_the_user(open_app, model, monkeypatch):
    model.play(say(gate := Gate(), "done"))
    async with open_app() as user:
        written, real = [], clock.now
        monkeypatch.setattr(user.app._driver, "write", written.append)
        await user.submit("go")
        await user.see("Waiting for the model")
        monkeypatch.setattr(clock, "now", lambda: real() + 120)
        await user.see("Waiting for the model  2m", "a slow model can take minutes")
        gate.open()
        await user.wait(lambda: "\x1b]9;hermes-tui: the turn has ended\x07" in written)


async def test_instructions_reach_the_model_and_the_first_request_names_the_session(open_app, model, project):
    (project / "AGENTS.md").write_text("Indent with three spaces.")
    async with open_app() as user:
        await user.submit("!echo first")
        await user.wait(lambda: user.conversation.title == "$ echo first")
        await user.turn("tidy up")
        [stored] = await user.conversation.runtime.store.sessions.list()
    assert "Indent with three spaces." in model.requests[0].system and stored.title == "tidy up"


async def test_always_is_remembered_for_the_project_and_a_disguised_command_is_shown_as_it_is(open_app, model, project):
    model.play(
        call(("terminal", {"command": "touch two"})), say("ok"), call(("terminal", {"command": "touch one"})), say("ok")
    )
    async with open_app() as user:
        await user.submit("go")
        await user.answer_approval("a")
        await user.see("ok", "Ask anything")
    async with open_app() as user:
        await user.turn("again")
        assert (project / "one").exists()
        model.play(call(("terminal", {"command": "rm one #\r\x1b[2K[/bold]ls"})))
        await user.submit("once more")
        await user.see(r"rm one #\r\x1b[2K[/bold]ls")
        await user.answer_approval("n")
    assert (project / "one").exists()


async def test_a_question_is_answered_by_number_and_rings_the_bell(open_app, model, monkeypatch):
    model.play(call(("clarify", {"question": "Which [/bold] one?", "choices": ["red", "blue"]})))
    async with open_app() as user:
        written = []
        monkeypatch.setattr(user.app._driver, "write", written.append)
        await user.submit("go")
        await user.see("The agent asks", "2  blue", "Type your answer")
        assert "\x1b]9;hermes-tui: the agent needs your answer\x07" in written
        await user.submit("2")
        await user.wait(lambda: len(model.requests) == 2)
    assert '"user_response": "blue"' in model.requests[1].last


async def test_a_retry_is_shown_and_can_be_cancelled_and_errors_give_the_servers_words(open_app, model):
    model.play(fail(429, "Slow down", {"Retry-After": "50"}), fail(401, "Bad [/key] \x1b[31mgiven"))
    async with open_app() as user:
        await user.submit("one")
        await user.see("Slow down", "Retrying in")
        await user.press("ctrl+c")
        await user.see("Interrupted")
        await user.submit("two")
        await user.see("Bad [/key] given")
        await user.turn("three")


async def test_reasoning_and_output_fold_and_the_transcript_can_be_searched_and_copied(open_app, model):
    thought = "First line.\n\n" + "filler " * 40 + "hidden thought"
    model.play(say(("terminal", {"command": "seq 101 120"}), reasoning=thought), say("The **answer**."))
    async with open_app(size=(90, 50), mode="auto") as user:
        await user.turn("go", "The answer.")
        assert "hidden thought" not in user.text and "105" not in user.text
        await user.press("ctrl+o")
        await user.see("hidden thought", "105")
        await user.press("ctrl+o", "ctrl+f")
        await user.see("Find in this")
        user.type("105")
        await user.see("1 of 1", "106")
        await user.press("escape")
        await user.lose_sight_of("1 of 1")
        await user.submit("/copy")
        await user.wait(lambda: user.app.clipboard == "The **answer**.")


async def test_it_follows_the_end_until_scrolled_away_and_survives_resizes(open_app, model):
    first, second = Gate(), Gate()
    model.play(say("".join(f"line {n}\n\n" for n in range(60)), first, "middle\n\n", second, "the end", piece=100))
    async with open_app() as user:
        await user.submit("go")
        await user.see("line 59")
        for size in ((20, 5), (200, 60), (80, 24)):
            await user.pilot.resize_terminal(*size)
        await user.see("line 59")
        await user.press("pageup")
        await user.lose_sight_of("line 59")
        first.open(), second.open()
        await user.see("Ask anything")
        assert "the end" not in user.text
        await user.press("ctrl+end")
        await user.see("the end")


async def test_pastes_cjk_files_and_images_arrive_whole_also_mid_turn(open_app, model, project):
    (project / "notes.txt").write_text("remember the milk")
    (project / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(30))
    model.play(say("Busy", gate := Gate()))
    pasted = "\n".join(f"行 {n}" for n in range(200))
    async with open_app() as user:
        await user.submit("看 @notes.txt and @shot.png, @alice ")
        await user.see("Busy")
        user.app.post_message(events.Paste(pasted.replace("\n", "\r")))
        await user.see("200 lines")
        await user.press("enter")
        await user.see("steering")
        gate.open()
        await user.wait(lambda: len(model.requests) == 2)
    assert "remember the milk" in model.requests[0].last and b"data:image/png;base64" in model.requests[0].raw
    assert model.requests[1].last == pasted


async def test_shell_commands_reach_the_model_unless_doubled(open_app, model):
    async with open_app() as user:
        await user.submit("!echo shared-$((6*7))")
        await user.wait(lambda: len(user.conversation.history) == 1)
        await user.submit("!!echo private-$((6*7)); sleep 600")
        await user.see("shared-42", "private-42")
        await user.press("escape")
        await user.see("interrupted")
        await user.turn("what did I run?")
    assert b"shared-42" in model.requests[0].raw and b"private" not in model.requests[0].raw


async def test_a_slow_command_shows_that_it_runs_and_its_answer_stands_under_it(open_app, model):
    async with open_app() as user:
        await user.turn("hello")
        model.play(say(gate := Gate(), "Nothing to save."))
        await user.submit("/review")
        await user.see("Running /review")
        gate.open()
        await user.see("❯ /review", "Nothing to save.")
        assert "Running" not in user.text


async def test_a_jobs_output_and_a_sub_agents_end_show_as_they_come(open_app, model, project):
    serves = "until [ -e go ]; do sleep 0.02; done; echo GET /$((6*7)); sleep 60"
    tasks = {"tasks": [{"goal": "quick"}, {"goal": "slow"}]}
    model.play(call(("terminal", {"command": serves, "background": True}), ("delegate_task", tasks)))
    model.script = lambda request: say("Seen.") if request.last.endswith("quick") else say(Gate())
    async with open_app(mode="auto") as user:
        await user.submit("go")
        await user.see("Jobs", "✓ Sub-agent 1", "Sub-agent 1  ✓ Done after 0 calls")
        assert "✓ Sub-agent 2" not in user.text
        (project / "go").touch()
        await user.see("│ GET /42")


async def test_ctrl_c_clears_a_steer_before_it_stops_the_turn_and_a_long_command_offers_ctrl_x(
    open_app, model, monkeypatch
):
    model.play(call(("terminal", {"command": WAITS})))
    async with open_app(mode="auto") as user:
        await user.submit("go")
        await user.see("Running terminal")
        assert "Ctrl+X" not in user.text
        monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + 11)
        await user.see("Ctrl+X backgrounds")
        user.type("on second thoughts")
        await user.press("ctrl+c")
        await user.see("Enter steers the agent")
        assert user.conversation.busy
        await user.press("ctrl+c")
        await user.see("Interrupted", "Ctrl+C again")
        assert not user.app._exit


async def test_history_survives_a_restart_and_ctrl_c_twice_quits(open_app):
    async with open_app() as user:
        await user.turn("remember me")
        user.type("a draft")
        await user.press("ctrl+c")
        await user.see("Ctrl+C again", "Ask anything")
        await user.press("ctrl+c")
        await user.wait(lambda: user.app._exit)
    async with open_app() as user:
        await user.press("up")
        await user.see("a draft")
        await user.press("ctrl+u", "ctrl+r")
        await user.see("Search earlier")
        user.type("memb")
        await user.press("enter")
        await user.wait(lambda: user.chat.prompt.text == "remember me")
        await user.press("ctrl+u", "ctrl+d")
        await user.wait(lambda: user.app._exit)


def running_timers(app):
    """Those on the event loop that call our code, and Textual's intervals that are not paused."""
    waiting = (timer for timer in asyncio.get_running_loop()._scheduled if not timer.cancelled())
    ours = [timer for timer in waiting if getattr(timer._callback, "__module__", "").startswith("hermes_tui")]
    nodes = [app, *app.screen.walk_children(with_self=True)]
    intervals = [timer for node in nodes for timer in node._timers if timer._repeat is None]
    return ours + [timer for timer in intervals if timer._task and timer._active.is_set()]


async def test_nothing_ticks_when_idle(open_app, model):
    model.play(call(("terminal", {"command": "ls"})))
    async with open_app() as user:
        await user.turn("go")
        await user.wait(lambda: not running_timers(user.app))
        ticking = user.chat.sidebar.set_interval(1 / 50, lambda: None)
        assert ticking in running_timers(user.app), "this check could not fail"
