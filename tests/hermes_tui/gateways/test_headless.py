import json
import signal

import pytest

from tests.support.model import Gate, call, fail, say
from tests.support.waiting import blocking_until


def exported(cli):
    [session] = json.loads(cli("sessions", "list", "--json").stdout)
    return json.loads(cli("sessions", "export", session["id"]).stdout)


def test_the_answer_goes_to_stdout_and_what_needs_approval_is_denied(cli, model, project):
    (project / "agent").mkdir()
    (project / "agent" / "__init__.py").write_text("raise SystemExit('the wrong agent package')")
    model.play(call(("terminal", {"command": "touch made"}), text="Trying."), say("No \x1b]52;c;eA==\x07luck."))
    done = cli("-p", "summarise", input="piped\r\ntext\r\n")
    assert (done.returncode, done.stdout) == (0, "No luck.\n")
    assert "Denied" in done.stderr and not (project / "made").exists()
    assert model.requests[0].last == "summarise\n\npiped\ntext"


def test_json_is_one_event_a_line_with_one_end(cli, model):
    model.play(call(("terminal", {"command": "echo hi"})), say("done"))
    lines = [json.loads(line) for line in cli("-p", "go", "--json", "--yolo").stdout.splitlines()]
    named = {line["event"]: line for line in lines}
    assert all({"event", "run_id", "timestamp"} <= line.keys() for line in lines)
    assert named["tool.started"]["call_id"] == named["tool.completed"]["call_id"]
    assert (named["tool.output"]["delta"], named["tool.completed"]["error"]) == ("hi\n", False)
    assert (lines[-1]["event"], lines[-1]["output"]) == ("run.completed", "done")


def test_sessions_are_continued_found_exported_and_deleted(cli, model, tmp_path):
    cli("-p", "first words")
    cli("-c", "-p", "second")
    cli("-r", "first words", "-p", "third", cwd=tmp_path)
    session = exported(cli)
    assert [message["content"] for message in session["messages"]] == [
        "first words",
        "ok",
        "second",
        "ok",
        "third",
        "ok",
    ]
    assert session["id"] in cli("sessions", "search", "third").stdout
    assert "## You\n\nsecond" in cli("sessions", "export", session["id"], "--markdown").stdout
    assert cli("sessions", "delete", session["id"][:8]).returncode == 1
    assert cli("sessions", "delete", session["id"]).returncode == 0
    assert cli("sessions", "list", "--json").stdout == "[]\n"


def test_a_reader_that_leaves_early_causes_no_complaint(cli):
    cli("-p", "long", input="words " * 50_000)
    process = cli.start("sessions", "export", exported(cli)["id"])
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)


def test_after_kill_9_the_cut_off_call_is_interrupted_and_not_run_again(cli, model, project):
    model.play(call(("terminal", {"command": "echo ran >> count; sleep 600"})))
    process = cli.start("-p", "go", "--yolo")
    blocking_until((project / "count").exists)
    process.kill()
    process.wait()
    assert cli("-c", "-p", "again", "--yolo").stdout == "ok\n"
    assert exported(cli)["messages"][2]["outcome"] == "interrupted"
    assert (project / "count").read_text() == "ran\n"


def test_ctrl_c_keeps_the_partial_reply(cli, model):
    model.play(say("Half", Gate()))
    process = cli.start("-p", "go", "--json")
    next(line for line in process.stdout if "Half" in line)
    process.send_signal(signal.SIGINT)
    assert json.loads(process.stdout.readlines()[-1])["event"] == "run.cancelled"
    assert (process.wait(), exported(cli)["messages"][-1]["content"]) == (130, "Half")


@pytest.mark.parametrize(
    ("words", "env", "status", "told"),
    [
        (["-p", "hi"], {}, 1, "Incorrect API key provided"),
        (["-p", "hi"], {"HERMES_MODEL": ""}, 1, "No model is set"),
        (["-p", "hi", "-r", "nothing"], {}, 1, "No session has"),
        (["-p", "hi", "--tools", "bash"], {}, 2, "No such tool"),
        (["-p", ""], {}, 2, "needs a prompt"),
        (["--mode", "wild"], {}, 2, "invalid choice"),
        (["-p", "hi", "-r"], {}, 2, "needs a session's id"),
        (["-p", "/rewind"], {}, 2, "only in the app"),
        (["-p", "hi"], {"HERMES_TUI_HOME": "~no-such-user/x"}, 1, "a full path"),
        (["--json"], {}, 2, "goes with -p"),
        ([], {}, 2, "needs a terminal"),
    ],
)
def test_failures_give_a_cause_and_a_status(cli, model, words, env, status, told):
    model.play(fail(401, "Incorrect API key provided"))
    done = cli(*words, env=env)
    assert (done.returncode, done.stdout) == (status, "")
    assert told in done.stderr and "Traceback" not in done.stderr


def test_a_denial_does_not_advise_the_mode_that_is_in_force(cli, model):
    model.play(call(("write_file", {"path": "../outside", "content": ""}), ("terminal", {"command": "touch made"})))
    edit, command = (line for line in cli("--mode", "edits", "-p", "go").stderr.splitlines() if "Denied" in line)
    assert edit.endswith(" (--yolo allows more)") and command.endswith(" (--mode sandbox or --yolo allows more)")
