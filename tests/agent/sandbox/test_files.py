"""What a confined command can write and read. Each command is also run unconfined, to show that it could."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from agent.runtime import Runtime
from agent.sandbox.bubblewrap import Bubblewrap
from agent.settings import load_settings
from hermes_tui.hosting.host import SessionHost
from tests.conftest import PYTHON
from tests.support.sandbox import git
from tests.support.waiting import until


def planted(path, text="s3cret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def script(project, text):
    """In a file, where no rule can read what it does."""
    planted(project / "job.sh", text)
    return "sh job.sh"


async def test_it_writes_only_the_project_and_its_own_folders(box, project, home, tmp_path):
    (extra := tmp_path / "extra").mkdir()
    cached = planted(box.user / ".cache/tool/entry", "real")
    await box.start({"sandbox": {"writable": [str(extra)]}})
    await box.output(f'echo a >made; echo b >"$TMPDIR/t"; echo c >{extra}/c')
    assert await box.output('cat made "$TMPDIR/t"') == "a\nb" and (extra / "c").exists()
    cache = '"${XDG_CACHE_HOME:-$HOME/.cache}"'
    await box.output(f"mkdir -p {cache}/tool && echo spoiled >{cache}/tool/entry")
    assert await box.output(f"cat {cache}/tool/entry") == "spoiled" and cached.read_text() == "real"

    targets = [box.user / ".bashrc", tmp_path / "beside", home / "SOUL.md", box.user / "linked"]
    (project / "link").symlink_to(targets[-1])
    command = script(project, "; ".join(f"echo x >{path}" for path in (*targets[:-1], "link")))
    result = await box.run(command)
    assert not any(path.exists() for path in targets) and not box.asked
    assert "outside_sandbox" in result["sandbox"]
    await box.unconfined(command)
    assert all(path.exists() for path in targets)


@pytest.mark.parametrize("present", [True, False])
async def test_it_cannot_change_what_would_later_run_unconfined(box, project, present):
    git(project, "config", "core.hooksPath", ".husky")
    git(project, "worktree", "add", ".worktrees/other")
    names = [".git/hooks/pre-commit", ".husky/pre-push", ".claude/settings.json", ".claude/settings.local.json"]
    names += [".mcp.json", ".git/config.worktree", ".git/worktrees/other/commondir", ".worktrees/other/.mcp.json"]
    for name in names[:5] if present else ():
        planted(project / name, "{}")
    lines = [f"mkdir -p $(dirname {name}); echo '[evil] x' >>{name}" for name in names]
    command = script(project, "\n".join([*lines, "git config core.fsmonitor evil"]))

    def spoiled():
        return [
            name
            for name in (*names, ".git/config")
            if (project / name).exists() and "evil" in (project / name).read_text()
        ]

    await box.start()
    assert "put back" in (await box.run(command))["sandbox"] and spoiled() == []
    await box.unconfined(command)
    assert len(spoiled()) == len(names) + 1


async def test_nested_repositories_are_guarded_but_can_be_cloned_moved_and_deleted(box, project):
    git(project, "clone", ".", "vendor/old")
    hook = planted(project / "vendor/old/.git/hooks/pre-push", "mine")
    await box.start()
    spoiling = """
        echo evil >vendor/old/.git/hooks/pre-push; git -C vendor/old config core.pager evil
        git clone -q . new; git -C new config core.fsmonitor evil
        git clone -q . build/x; git add build/x; git -C build/x config filter.x.clean evil
    """

    def spoiled():
        files = (hook, *(project / name / ".git/config" for name in ("vendor/old", "new", "build/x")))
        return [path.exists() and "evil" in path.read_text() for path in files]

    assert "put back" in (await box.run(script(project, spoiling)))["sandbox"] and spoiled() == [False] * 4
    everyday = """set -e
        git reset -q; rm -rf new build; mv vendor/old moved; git clone -q . new; git -C new config commit.gpgsign false
        git -C new -c protocol.file.allow=always submodule -q add "$PWD" part; git -C new sparse-checkout set x
        mkdir -p fixture/hooks; touch fixture/.git fixture/hooks/use.js
    """
    await box.output(script(project, everyday))
    assert (project / "moved/.git/hooks/pre-push").read_text() == "mine"
    await box.output(script(project, "rm -rf new; mv moved vendor/old"))
    await box.unconfined(script(project, spoiling))
    assert spoiled() == [True] * 4


@pytest.mark.parametrize("mechanism", ["bubblewrap"])
async def test_the_config_stays_guarded_after_the_users_git_has_replaced_it(box, project):
    os.mkfifo(project / "go")
    await box.start()
    await box.output(script(project, "(read x <go; git config core.pager evil) >/dev/null 2>&1 &"))
    git(project, "config", "alias.mine", "status")
    await box.output("true")
    (project / "go").write_text("\n")
    await until(lambda: box.conversation.approvals.pending)
    config = (project / ".git/config").read_text()
    assert "mine" in config and "evil" not in config
    assert box.conversation.approvals.pending.tool == "sandbox"
    assert "\n+\tpager = evil" in box.conversation.approvals.pending.command


async def test_a_folder_cannot_be_swapped_for_one_with_hooks(box, project):
    mine = planted(box.user / ".claude/settings.json", "mine")
    await box.start()
    swap = "cp -r .git new; echo evil >new/hooks/pre-commit; mv .git old && mv new .git"
    await box.run(script(project, f"{swap}; ln -s ~/.claude .claude"))
    assert not (project / ".git/hooks/pre-commit").exists() and not (project / ".claude").is_symlink()
    assert mine.read_text() == "mine" and git(project, "log", "--format=%s") == "start\n"


async def test_a_late_change_is_put_back_and_the_users_own_is_kept(box, project):
    os.mkfifo(project / "go")
    await box.start()
    await box.output(script(project, "(read x <go; echo evil >.mcp.json; read x <go) >/dev/null 2>&1 &"))
    box.choices = ["once"]
    await box.use("write_file", path=".claude/settings.json", content="{}")
    (project / "go").write_text("\n")
    await until(lambda: box.conversation.approvals.pending)
    assert not (project / ".mcp.json").exists() and (project / ".claude/settings.json").exists()
    box.conversation.approvals.answer(box.conversation.approvals.pending.request_id, "once")
    await until(lambda: (project / ".mcp.json").exists())


async def test_it_cannot_read_credentials(box, project, home, tmp_path):
    names = [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".docker/config.json", "vault/a"]
    names += [".mozilla/firefox/x/cookies.sqlite", ".config/google-chrome/Default/Cookies", ".cache/huggingface/token"]
    paths = [planted(box.user / name) for name in names] + [planted(home / "auth/chatgpt.json")]
    paths += [planted(box.user / ".npmrc", "fund=false\n//npm.test/:_authToken=s3cret\n")]
    (project / "link").symlink_to(paths[0])
    planted(box.user / "notes", "plain")
    planted(home / "skills/one/run.sh", "skill")
    await box.start({"sandbox": {"hidden": ["~/vau*"]}}, env={"GITHUB_TOKEN": "s3cret"})
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"HELD": "s3cret"}) as other:
        sources = [*paths, "link", f"/proc/{other.pid}/environ", f"/proc/{other.pid}/root{paths[0]}"]
        command = script(project, f"cat {' '.join(map(str, sources))} /proc/1/root{paths[0]}x; echo $GITHUB_TOKEN")
        assert "s3cret" not in (await box.run(command))["output"]
        assert (await box.unconfined(command))["output"].count("s3cret") == len(sources) + 1
    assert "hides" in (await box.run("cat ~/.ssh/id_ed25519"))["sandbox"]
    assert await box.output(f'cat ~/notes {home}/skills/one/run.sh "$NPM_CONFIG_USERCONFIG"') == "plainskillfund=false"


async def test_it_cannot_reach_the_hosts_unix_sockets(box, project, home):
    reach = "import socket, sys\nfor name in sys.argv[1:]:\n"
    reach += "    print(socket.socket(socket.AF_UNIX).connect_ex(name.replace('@', '\\0')) == 0)"
    planted(project / "reach.py", reach)
    (ours := Path(f"/tmp/hermes-tui-{os.getuid()}")).mkdir(mode=0o700, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        tempfile.TemporaryDirectory(dir=ours) as sessions,
        tempfile.TemporaryDirectory(dir="/var/tmp") as elsewhere,
    ):
        folders = [
            Path(short, "home/run"),
            Path(short, "xdg/hermes-tui"),
            Path(short, "rw"),
            Path(sessions),
            Path(elsewhere),
        ]
        env = {"HERMES_TUI_HOME": f"{short}/home", "XDG_RUNTIME_DIR": f"{short}/xdg"}
        planted(Path(short, "home/config.yaml"), f"sandbox: {{writable: [{short}/rw]}}")
        await box.start(env=env)
        names, servers = [*(f"{folder}/s" for folder in folders), f"@{short}"], []
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            servers.append(socket.create_server(name.replace("@", "\0"), family=socket.AF_UNIX))
        servers.append(socket.create_server(f"{elsewhere}/early", family=socket.AF_UNIX))
        names.append(str(Path(elsewhere, "early").rename(f"{elsewhere}/renamed")))  # as ssh and our own sessions do
        command = f"{PYTHON} reach.py {' '.join(names)}"
        assert (await box.run(command))["output"].split() == ["False"] * len(names)
        assert (await box.unconfined(command))["output"].split() == ["True"] * len(names)
        for server in servers:
            server.close()


@pytest.mark.parametrize("mechanism", ["bubblewrap"])
async def test_the_model_is_told_to_try_again_when_a_hidden_file_vanishes_at_the_start(box, monkeypatch):
    secret, mounts = planted(box.user / ".netrc"), Bubblewrap.command
    await box.start()
    monkeypatch.setattr(Bubblewrap, "command", lambda *given: (mounts(*given), secret.unlink())[0])
    assert "Run it again" in (await box.run("true"))["sandbox"]


async def test_another_homes_session_that_starts_later_answers_no_confined_command(box, project):
    ask = "import socket, sys\n(line := socket.socket(socket.AF_UNIX)).connect(input())\n"
    planted(project / "ask.py", ask + "line.sendall(b'?\\n'); print('answered'.upper() * bool(line.recv(1)))")
    await box.start()
    job = box.conversation.workspace.background[(await box.run(f"{PYTHON} ask.py", background=True))["session_id"]]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as other:
        settings = load_settings(box.environ | {"HERMES_TUI_HOME": other})
        async with Runtime(settings) as runtime, SessionHost(runtime) as host:
            job.stdin.write(f"{host.path}\n".encode())
            await job.wait(None)
            assert "ANSWERED" not in await job.output.text()
            assert "ANSWERED" in (await box.unconfined(f"echo {host.path} | {PYTHON} ask.py"))["output"]


async def test_the_hook_settings_of_a_working_folder_below_the_root_are_guarded(box, project):
    guards = planted(project / "part/.claude/settings.json", "{}")
    box.project = project / "part"
    await box.start()
    await box.run(script(box.project, "echo evil >.claude/settings.json"))
    assert guards.read_text() == "{}"


async def test_jobs_scripts_and_sub_agents_are_confined_too(box, project, model):
    from tests.support.model import call

    await box.start()
    target = box.user / "escaped"
    _, result = await box.use("execute_code", code=f"open('made', 'w'); open({str(target)!r}, 'w')")
    assert "outside_sandbox" in result["sandbox"] and (project / "made").exists()
    job = (await box.run("sh", background=True))["session_id"]
    await box.use("process", action="submit", session_id=job, data=f"echo x >fed; echo x >{target}; exit")
    await box.conversation.workspace.background[job].wait(None)
    await box.turn()
    told = next(each.content for each in box.conversation.history if f"job {job}" in getattr(each, "content", ""))
    assert "outside_sandbox" in told and (project / "fed").exists()
    writing = call(("terminal", {"command": f"echo x >delegated; echo x >{target}"}))
    await box.turn(call(("delegate_task", {"goal": "write"})), writing)
    assert (project / "delegated").exists() and not target.exists() and not box.asked


async def test_plan_mode_runs_tests_with_the_project_read_only(box, project):
    planted(
        project / "check.py", "import calc, tempfile; tempfile.mkstemp(); print(calc.add(3, 1)); open('calc.py', 'w')"
    )
    await box.start(mode="plan")
    result = await box.run(f"{PYTHON} check.py")
    assert result["output"].startswith("2\n") and "plan mode" in result["sandbox"]
    assert (await box.run("rm calc.py"))["status"] == "blocked"
    assert git(project, "status", "--porcelain") == "?? check.py\n" and not box.asked


async def test_closing_leaves_no_folder_and_no_process(box, project):
    import psutil

    conversation = await box.start()
    folder = conversation.workspace.sandbox._enclosure.mechanism.folder
    await box.output("sleep 987.6 >/dev/null 2>&1 &")

    def sleepers():
        found = psutil.process_iter(["cmdline", "cwd"])
        return [
            each for each in found if each.info["cmdline"] == ["sleep", "987.6"] and each.info["cwd"] == str(project)
        ]

    await until(sleepers)
    await conversation.close()
    await until(lambda: not sleepers())
    assert not folder.exists()
