"""The real command, with a real sandbox."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import psutil
import pytest

from agent.commands.permissions import SANDBOX
from agent.sandbox import bubblewrap
from agent.settings import load_settings
from agent.tools.workspace import Workspace
from tests.conftest import COMMAND
from tests.support.local import make_channel
from tests.support.model import call, say
from tests.support.templates import shelve
from tests.support.terminal import Terminal
from tests.support.waiting import blocking_until, until

one_mechanism = pytest.mark.parametrize("mechanism", ["bubblewrap"])


@pytest.fixture
async def confining(box):
    """The environment for a command, once the mechanism is known to work."""
    await (await box.start()).close()
    return box.environ


@one_mechanism
def test_it_is_the_apps_default_which_is_said_once(confining, project, home, model):
    model.play(call(("terminal", {"command": "touch made"})), say("Made it."))
    with Terminal([COMMAND, "make it"], confining, project) as terminal:
        terminal.see("Made it.", "You are in sandbox mode", "sandbox mode · bubblewrap")
        terminal.submit("/quit")
        assert terminal.ended() == 0
    assert (project / "made").exists()
    with Terminal([COMMAND], confining, project) as terminal:
        terminal.see("sandbox mode · bubblewrap")
        terminal.submit("/sandbox")
        terminal.see("A confined command writes only")
        assert "You are in sandbox mode" not in terminal.text
        terminal.submit("/quit")
        assert terminal.ended() == 0


@one_mechanism
async def test_the_default_gives_way_where_nothing_works_and_offers_bubblewrap(box, project, monkeypatch):
    monkeypatch.setattr(bubblewrap, "system_program", lambda name: None)
    await box.start_anyway(env={"HERMES_TUI_SANDBOX": "bubblewrap"}, mode="sandbox", mode_is_default=True)
    await box.use("write_file", path="made", content="")
    assert box.conversation.mode == "ask" and box.asked == [str(project / "made")]
    assert sum("/sandbox fetch" in notice for notice in box.notices) == 1


@one_mechanism
async def test_a_fetched_bubblewrap_is_used_at_once(box, tmp_path, monkeypatch):
    await box.start()
    installed = bubblewrap.system_program
    program = f'#!/bin/sh\nexec {installed("bwrap")} "$@"\n'
    channel, _ = make_channel(tmp_path / "channel", {"bubblewrap": ("0.11.1", "bwrap", program)})
    monkeypatch.setattr(bubblewrap, "system_program", lambda name: None if name == "bwrap" else installed(name))
    conversation = await box.start_anyway({"local": {"channel": channel}}, mode="sandbox")
    assert "No sandbox works" in (await SANDBOX.run(conversation, "")).markdown
    assert "confined by bubblewrap" in (await SANDBOX.run(conversation, "fetch")).markdown
    assert await box.output("touch made && echo made") == "made" and not box.asked


@one_mechanism
def test_a_script_must_choose_it(confining, cli, project, model):
    for flags, runs in (([], False), (["--mode", "sandbox"], True)):
        model.play(call(("terminal", {"command": "touch made"})), say("Done."))
        cli("-p", "make it", *flags, env=confining)
        assert (project / "made").exists() == runs


def test_doctor_names_what_is_in_force(confining, cli, mechanism):
    line = re.search(r"Sandbox +(.*)", cli("doctor", env=confining | {"HERMES_MODEL": ""}).stdout)[1]
    assert f"confined by {mechanism}" in line.lower()
    assert ("a nested repository's" if mechanism == "bubblewrap" else "the project's hooks") in line


@one_mechanism
def test_a_trial_and_its_check_are_confined(confining, cli, box, tmp_path, home, model):
    shelve(home, "maker", project="/elsewhere")
    script = f"touch ~/escaped; cat {home}/config.yaml || touch made"
    model.script = lambda request: (
        say("Done.")
        if request.messages[-1]["role"] == "tool"
        else call(("terminal", {"command": f"echo '{script}' >job.sh; sh job.sh && rm made"}))
    )
    task = {"prompt": "Make it", "folder": "project", "check": "sh job.sh; test -f made"}
    (tasks := tmp_path / "tasks.json").write_text(json.dumps([task]))
    done = cli("templates", "eval", "maker", "--tasks", tasks, "--runs", "1", "--json", env=confining)
    assert [run["passed"] for run in json.loads(done.stdout)["runs"]] == [True, True]
    assert "confined by bubblewrap" in done.stderr and not (box.user / "escaped").exists()


def test_sigkill_leaves_no_process_socket_or_mount(confining, cli, project, home, model):
    os.mkfifo(project / "never")
    model.play(call(("terminal", {"command": "(setsid cat never >/dev/null 2>&1 &); cat never"})))
    mounts = Path("/proc/self/mounts").read_text()
    (home / "config.yaml").write_text("approvals: {mode: sandbox}")
    ours = psutil.Process(cli.start("-p", "go", env=confining).pid)

    def readers():
        found = psutil.process_iter(["cmdline", "cwd"])
        return [each for each in found if each.info == {"cmdline": ["cat", "never"], "cwd": str(project)}]

    blocking_until(lambda: len(readers()) == 2)
    started = [*ours.children(recursive=True), *readers()]
    folder = next(word for each in ours.children() for word in each.cmdline() if word.startswith("/tmp/hermes-tui-box"))
    ours.kill()

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    blocking_until(lambda: not any(map(is_alive, started)))
    assert not os.path.exists(folder) and Path("/proc/self/mounts").read_text() == mounts


@one_mechanism
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_a_signal_to_all_our_processes_leaves_no_folder_past_the_next_start(box, cli, project, model, number):
    await box.start()
    await box.output("echo kept >$TMPDIR/note")
    model.play(call(("terminal", {"command": "touch up; sleep 60"})))
    ours = psutil.Process(cli.start("-p", "go", "--mode", "sandbox", env=box.environ).pid)
    await until((project / "up").exists)
    folder = next(word for each in ours.children() for word in each.cmdline() if word.startswith("/tmp/hermes-tui-box"))
    for process in (*ours.children(recursive=True), ours):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    await until(lambda: ours.status() == psutil.STATUS_ZOMBIE and ours.num_threads() == 1)
    if number == signal.SIGKILL:
        assert await (await Workspace(project, load_settings(box.environ)).load_sandbox()).works()
    await until(lambda: not os.path.exists(folder))
    assert await box.output("cat $TMPDIR/note") == "kept"
