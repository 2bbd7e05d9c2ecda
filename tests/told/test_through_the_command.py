"""What the model is told, read from the requests of the real command."""

import contextlib
import os
import re
import socket
import sqlite3
import subprocess

import psutil
import pytest

from tests.conftest import COMMAND, PYTHON
from tests.support.model import Gate, call, fail, say, text_of
from tests.support.terminal import Terminal

# A job that ends once the file `go` exists, and a command that ends it and waits until it has been reaped.
JOB = "echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo the disk is full; exit 7"
END_THE_JOB = "touch go; while kill -0 $(cat pid) 2>/dev/null; do sleep 0.02; done"


def shell(command, **more):
    return call(("terminal", {"command": command, **more}))


def test_a_jobs_end_reaches_the_model_at_once_later_and_after_a_resume(outcomes, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server = f"{PYTHON} -m http.server -b 127.0.0.1 {taken.getsockname()[1]}"
        model.play(shell(server, background=True), shell("sleep 0.2"))
        model.play(shell(JOB, background=True), shell(END_THE_JOB), shell("sleep 600", background=True))
        model.play(shell("exit 3", background=True))
        assert outcomes()[-1] == "failed"
    told = model.requests[-1].raw.decode()
    assert "exited at once" in model.requests[-1].last
    assert "Address already in use" in told
    assert "ended with exit code 7" in model.requests[4].last and "the disk is full" in model.requests[4].last
    assert told.count("the disk is full\\n") == 1

    name = model.requests[5].last.split("session_id: ")[1][:11]
    for _ in range(2):
        outcomes("-c")
        assert model.requests[-1].raw.decode().count(" is gone") == 1
    assert f"{name} is gone" in model.requests[-2].last


def test_a_test_run_that_dies_behind_a_pipe_has_failed(outcomes, model, project):
    (project / "check.py").write_text("import missing")
    model.play(shell(f"{PYTHON} check.py 2>&1 | tail -20"), shell("grep absent check.py | head"))
    assert outcomes() == ["failed", "ok"]
    assert "No module named 'missing'\n[exit_code: 1]" in model.requests[1].last
    assert "check.py 2>&1` failed" in model.requests[1].last


def test_a_model_that_repeats_a_failing_call_is_told_and_then_stopped(cli, model):
    model.script = lambda request: shell("date +%S.%N; false")
    done = cli("-p", "go", "--yolo")
    assert ["repeated" in request.last for request in model.requests] == [False] * 3 + [True] * 2
    assert done.returncode == 1 and "repeated one failing terminal call" in done.stderr


def test_edits_do_what_was_meant_and_no_more(outcomes, model, project):
    (code := project / "a.go").write_text("func f() {\n\tone()\n\ttwo()\n}\n")
    (notes := project / "notes").write_text("the user's own words\n" * 100)
    (project / "Shot 9.41\u202fAM.txt").write_text('say "hi"\n')
    owner = (1234, 2345) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(code, *owner)
    model.play(
        call(("read_file", {"path": "a.go"}), ("terminal", {"command": "sed -i.bak s/one/first/ a.go"})),
        call(("patch", {"path": "a.go", "old_string": "two()", "new_string": "second()"})),
        call(("patch", {"path": "a.go", "old_string": "    second()", "new_string": "    if x {\n        y()\n    }"})),
        call(("write_file", {"path": "notes", "content": "mine"})),
        call(("read_file", {"path": "Shot 9.41 AM.txt"})),
    )
    assert outcomes() == ["ok", "ok", "ok", "ok", "failed", "ok"]
    assert code.read_text() == "func f() {\n\tfirst()\n\tif x {\n\t\ty()\n\t}\n}\n"
    assert (code.stat().st_uid, code.stat().st_gid) == owner
    assert "the user's own words" in notes.read_text()
    assert model.requests[-1].last.startswith('1|say "hi"\n')


def test_results_are_cut_to_a_small_window_and_seen_before_they_are_compacted(outcomes, cli, model, project):
    model.context_length = 16_384
    for name in "ab":
        (project / name).write_text(
            "".join(f"{name}_{n} = compute('a fairly long argument', {n})\n" for n in range(400))
        )
    both = [call(*(("read_file", {"path": name, "offset": offset}) for name in "ab")) for offset in (1, 50, 150)]
    replies = iter([*both, say("ok")])
    model.script = lambda request: say("THE GIST") if "Write a summary" in request.last else next(replies)
    assert outcomes() == ["ok"] * 6
    for request, first in ((model.requests[1], 0), (model.requests[-1], 149)):
        assert [f"|{name}_{first} =" in text_of(m) for name, m in zip("ab", request.messages[-2:], strict=True)] == [
            True
        ] * 2
    assert "Continue with offset=" in model.requests[1].last
    assert b"THE GIST" in model.requests[-1].raw
    assert max(len(request.raw) for request in model.requests) < 16_384 * 4


@pytest.mark.parametrize(("whole_at_last", "status"), [(True, 0), (False, 1)])
def test_a_summary_that_was_cut_off_is_never_used(cli, model, whole_at_last, status):
    assert cli("-p", "never touch prod " * 2000).returncode == 0
    model.script = lambda request: say("HALF", finish="length")
    model.play(fail(400, "This model's maximum context length is 9000 tokens"), model.script)
    model.play(*[say("WHOLE"), say("ok")] * whole_at_last)
    done = cli("-c", "-p", "go on")
    assert done.returncode == status
    assert b"WHOLE" in model.requests[-1].raw if whole_at_last else "cut off" in done.stderr
    assert not any(b"HALF" in request.raw for request in model.requests)


def test_the_first_request_has_the_surroundings_and_a_sub_agent_has_the_users_rules(
    outcomes, model, project, home, git
):
    (home / "memories").mkdir()
    (home / "memories" / "MEMORY.md").write_text("never commit without asking")
    (project / "AGENTS.md").write_text("indent with tabs")
    model.play(call(("delegate_task", {"goal": "look"})))
    outcomes()
    first, sub_agent, _ = model.requests
    for fact in ("Date: ", "Platform: ", "180 s", "auto mode", "branch: trunk", "?? AGENTS.md", "Lay the first stone"):
        assert fact in first.surroundings[0] and fact not in first.system
    assert len(first.raw) < 10_000
    assert "never commit without asking" in sub_agent.system and "indent with tabs" in sub_agent.system


def test_a_silent_pipe_is_waited_for_only_after_a_dash(cli, model):
    patient = cli.start("-p", "hi", "-", stdin=subprocess.PIPE)
    process = cli.start("-p", "hi", stdin=subprocess.PIPE)
    assert process.wait(60) == 0
    assert process.stdout.read() == "ok\n" and "left out" in process.stderr.read()

    assert "Waiting for piped input" in patient.stderr.readline()
    patient.communicate("late words", timeout=60)
    assert model.requests[-1].last == "hi\n\nlate words"


def test_until_goes_on_until_the_check_passes_or_the_rounds_run_out(cli, model, project, home):
    model.play(say("done"), call(("write_file", {"path": "state", "content": "mended"})), say("really done"))
    done = cli("-p", "go", "--mode", "edits", "--until", "grep mended state")
    assert (done.returncode, done.stdout) == (0, "really done\n")
    assert "`grep mended state`" in model.requests[0].last and "No such file" in model.requests[1].last

    (home / "config.yaml").write_text("agent: {max_turns: 3}")
    for last_reply in (say("done"), say("cut", finish="length")):
        model.requests.clear()
        model.play(say("done"), say("done"), last_reply)
        done = cli("-p", "go", "--until", "grep absent state")
        assert (done.returncode, len(model.requests)) == (1, 3)
        assert "has not passed" in done.stderr


def test_in_the_app_changes_are_told_and_shown_and_closing_the_terminal_loses_nothing(environ, project, model, cli):
    (project / "a.txt").write_text("before\n")
    waiting = "until [ -e {} ]; do sleep 0.02; done".format
    model.play(call(("read_file", {"path": "a.txt"}), ("clarify", {"question": "Shall I?"})))
    model.play(shell("sed -i.bak s/before/after/ a.txt"), shell(waiting("go")), say("It runs on."))
    model.play(shell(f"touch began; {waiting('never')}"))
    with Terminal([COMMAND, "--mode", "plan", "start"], environ, project, (140, 40)) as terminal:
        terminal.see("Shall I?")
        terminal.submit("/mode auto")
        terminal.see("Mode auto")
        terminal.submit("yes")
        terminal.see("Files changed", "until [ -e go ]")
        terminal.wait(lambda: re.search(r"\+ *after\b", terminal.text))
        assert "Plan mode has ended" in model.requests[1].last and "auto mode" in model.requests[1].surroundings[-1]

        terminal.wait(lambda: any("sleep" in child.name() for child in terminal.children()))
        terminal.press("ctrl+x")
        terminal.see("It runs on.")
        assert "sent this to the background" in model.requests[3].last
        (project / "go").touch()
        terminal.wait((project / "began").exists)
        assert "ended with exit code 0" in model.requests[4].last

        terminal.submit("/queue then tidy up")
        terminal.lose_sight_of("/queue then")
        terminal.type("half a thought")
        terminal.see("then tidy up", "half a thought")
        terminal.hang_up()
        terminal.ended()
    with Terminal([COMMAND, "-c"], environ, project, (140, 40)) as terminal:
        terminal.see("then tidy up", "half a thought", "Files changed")
        terminal.press("enter")
        terminal.wait(lambda: len(model.requests) == 6)
    cut_short = text_of(model.requests[5].messages[-2])
    assert "session was closed" in cut_short and "by the user" not in cut_short
    assert model.requests[5].last.endswith("then tidy up\n\nhalf a thought")


def test_a_kill_keeps_the_queue_and_the_draft_and_gives_the_terminal_back(environ, project, model, home):
    def copies():
        with contextlib.closing(sqlite3.connect(home / "sessions.db")) as database:
            return [text for (text,) in database.execute("SELECT text FROM unsent ORDER BY id")]

    model.play(say("Working", Gate()))
    with Terminal([COMMAND, "start"], environ, project) as terminal:
        terminal.see("Working")
        terminal.submit("/queue then tidy up")
        terminal.see("↳ queued")
        terminal.type("half a thought")
        terminal.wait(lambda: copies() == ["then tidy up", "half a thought"])
        psutil.Process(terminal.process.pid).children()[0].kill()
        assert terminal.ended() == 137 and not terminal.left_changed()
    with Terminal([COMMAND, "-c"], environ, project) as terminal:
        terminal.see("❯ then tidy up", "half a thought")
        terminal.press("enter")
        terminal.wait(lambda: len(model.requests) == 2 and not copies())
    assert model.requests[1].last.endswith("then tidy up\n\nhalf a thought")


def test_a_draft_outlives_a_session_that_was_never_stored(environ, project, home):
    with Terminal([COMMAND], environ, project) as terminal:
        terminal.see("Ask anything")
        terminal.submit("/mode")
        terminal.see("Mode ")
        terminal.type("half a thought")
        terminal.see("half a thought")
        terminal.hang_up()
        terminal.ended()
    assert "half a thought" in (home / "prompt-history.jsonl").read_text()
