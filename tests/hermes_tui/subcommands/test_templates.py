import argparse
import json
import signal
from functools import partial

import pytest

from agent.errors import UserError
from agent.trial.runner import read_tasks
from hermes_tui.subcommands import templates as subcommand
from tests.support.model import Gate, call, fail, say
from tests.support.templates import ran, shelve, store_session
from tests.support.waiting import blocking_until

TASK = "- prompt: Make it\n  folder: project\n  check: test -f made\n"


@pytest.fixture
def templates(settings, capsys):
    async def run(*words, status=0):
        subcommand.add_arguments(parser := argparse.ArgumentParser())
        assert await subcommand.run(parser.parse_args(list(map(str, words))), settings) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def tasks(tmp_path, project, home):
    shelve(home, "maker", command="touch made", project="/elsewhere")
    (path := tmp_path / "tasks.yaml").write_text(TASK)
    return path


def helped_by_the_seed(request):
    if len(request.messages) > 2:
        return say("Done.", usage=(100, 10))
    command = "test ! -e made && touch made" if "touch made" in request.system else "exit 3"
    return call(("terminal", {"command": command}), usage=(100, 10))


async def test_extract_list_show_and_delete(templates, runtime, project, environ):
    (project / ".env").write_text("SALT=x9-y8-z7-w6\n")
    leak = f"x9-y8-z7-w6 and {environ['OPENAI_API_KEY']}"
    await store_session(runtime.store, "s1", "Ship the API", ran("make", leak), ran("make test"), project=project)
    assert "No templates yet" in (await templates()).err

    saved = await templates("extract", "ship the api", "--name", "api", "--max-examples", "1")
    assert saved.out == "Saved template api (terminal): 1 example, 2 secrets redacted.\n"
    await templates("extract", "s1", "--name", "api-v2", "--type", "CODE")
    with pytest.raises(UserError, match="already exists"):
        await templates("extract", "s1", "--name", "api", "--type", "file")

    assert [line.split()[:3] for line in (await templates()).out.splitlines()[1:]] == [
        ["api-v2", "code", "2"],
        ["api", "terminal", "1"],
    ]
    for words in (["ls", "--type", "code", "--json"], ["--json", "--type", "code"], ["--type", "code", "ls", "--json"]):
        assert [found["name"] for found in json.loads((await templates(*words)).out)] == ["api-v2"]
    shown = (await templates("show", "api")).out
    assert "## Session Seed: TERMINAL" in shown and "[REDACTED] and [REDACTED]" in shown and "not proven" in shown

    await templates("rm", "api")
    assert [found["name"] for found in json.loads((await templates("list", "--json")).out)] == ["api-v2"]


def test_the_real_command_seeds_and_keeps_faults_off_stdout(cli, home, model):
    shelve(home, "api")
    (home / "session-templates" / "code_bad.json").write_text("{")
    listed = cli("templates", "--json")
    assert (listed.returncode, len(json.loads(listed.stdout))) == (0, 1)
    assert "code_bad.json" in listed.stderr
    assert cli("-p", "hi", "--template", "api").stdout == "ok\n"
    assert "make check" in model.requests[0].system


async def test_a_trial_pairs_runs_in_scratch_copies_and_leaves_no_trace(templates, tasks, model, project, runtime):
    model.script = helped_by_the_seed
    printed = await templates("eval", "maker", "--tasks", tasks, "--runs", "2", "--json")
    assert printed.err.startswith("This trial runs the model's commands unasked") and "4/4" in printed.err
    report = json.loads(printed.out)
    assert [(run["template"], run["passed"]) for run in report["runs"]] == [
        ("", False),
        ("maker", True),
        ("maker", True),
        ("", False),
    ]
    measures = report["comparisons"][0]["measures"]
    assert {name: (m["without"]["value"], m["seeded"]["value"]) for name, m in measures.items()} == {
        "pass_rate": (0, 1),
        "rounds": (2, 2),
        "failed_calls": (1, 0),
        "tokens": (220, 220),
    }
    assert not list(project.iterdir())
    assert not await runtime.store.sessions.list()


async def test_a_trial_carries_on_from_its_results_and_repeats_a_server_failure(templates, tasks, model, tmp_path):
    model.script = helped_by_the_seed
    model.play(fail(401, "no entry"))
    words = "eval", "maker", "--tasks", tasks, "--runs", "1", "--results", tmp_path / "runs.jsonl"
    assert "maker: 0 pairs of runs (1 left out" in (await templates(*words, status=1)).out
    printed = await templates(*words)
    assert "1 run to go" in printed.err
    assert "maker: 1 pair of runs\n" in printed.out and "0% [0%, 79%]" in printed.out


def test_an_interrupted_trial_reports_its_finished_pairs(cli, tasks, model):
    model.play(say("One."), say("Two."), say("Three", gate := Gate()))
    hear_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIG_IGN
    trial = cli.start("templates", "eval", "maker", "--tasks", tasks, preexec_fn=hear_interrupts)
    blocking_until(gate.reached.is_set)
    trial.send_signal(signal.SIGINT)
    assert trial.communicate(timeout=60)[0].startswith("maker: 1 pair of runs")
    assert trial.returncode == 130


async def test_a_trial_stops_when_the_server_keeps_failing(templates, tasks, model):
    model.script = lambda request: fail(401, "no entry")
    with pytest.raises(UserError, match=r"(?s)stopped after 3 runs.*no entry"):
        await templates("eval", "maker", "--tasks", tasks)


async def test_a_run_and_its_check_end_at_the_timeout(templates, tasks, model):
    tasks.write_text(TASK.replace("test -f made", "sleep 600"))
    model.script = lambda request: say("Thinking", Gate())
    report = json.loads((await templates("eval", "maker", "--tasks", tasks, "--runs=1", "--timeout=1", "--json")).out)
    assert [(run["ending"], run["passed"]) for run in report["runs"]] == [("timeout", False)] * 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "\ufeff\r\n" + TASK.replace("prompt", "Prompt").replace("\n", "\r\n\r\n")),
        ("t.yml", "tasks:\n" + TASK),
        ("t.JSON", json.dumps([{"prompt": "Make it", "folder": "project", "check": "test -f made"}], indent="\t")),
    ],
)
def test_task_files_as_people_save_them(tasks, name, text):
    tasks.with_name(name).write_bytes(text.encode())
    assert read_tasks(tasks.with_name(name)) == read_tasks(tasks)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "expected a list of tasks"),
        (TASK + "- prompt: x\n  folder: project\n", "task 2: check is missing"),
        (TASK.replace("project", "nowhere"), "task 1: folder does not exist"),
        (TASK + "\tname: x", "line 4: not valid YAML"),
        ((TASK + "  name: a\n") * 2, "name is used twice"),
    ],
)
def test_a_bad_task_file_is_named_with_its_fault(tasks, text, fault):
    tasks.write_text(text)
    with pytest.raises(UserError, match=fault):
        read_tasks(tasks)
