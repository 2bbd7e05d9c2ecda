import asyncio
import json
import subprocess
import sys

import pytest

from agent.errors import ToolError
from agent.policy.actions import Denied, Opaque, RunCommand
from agent.settings import load_settings
from agent.tools import job
from agent.tools.shell.terminal import run_shell
from agent.tools.toolbox import FILE_AND_SHELL_TOOLS
from agent.tools.workspace import Workspace
from tests.support.tools import running
from tests.support.waiting import blocking_until, until

# One child in the shell's process group, and one that leaves it, as `timeout` does.
FAMILY = "sleep 300 & echo $!; set -m; sleep 300 & echo $!; echo $$; wait"


def test_the_definitions_fit_their_budget_and_load_nothing_heavy():
    assert len(json.dumps([{"type": "function", "function": tool.definition} for tool in FILE_AND_SHELL_TOOLS])) < 3600
    code = "import sys, agent.tools.toolbox, agent.policy.rules, agent.checkpoints.extension; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"tree_sitter", "pathspec", "difflib", "filelock", "agent.tools.job"} & set(loaded)


async def test_output_and_errors_come_in_order_with_the_exit_code(bench, project):
    (project / "sub").mkdir()
    result = await bench.terminal(command="pwd; echo oops >&2; exit 3", workdir="sub")
    assert result.data == {"output": f"{project}/sub\noops", "exit_code": 3, "error": None}
    assert not result.ok
    assert bench.live_output == f"{project}/sub\noops\n"
    assert bench.actions == [RunCommand("pwd; echo oops >&2; exit 3", project / "sub")]


async def test_a_denied_command_does_not_run(bench, project):
    bench.deny = True
    with pytest.raises(Denied):
        await bench.terminal(command="touch made")
    assert not (project / "made").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"command": " "}, "empty"), ({"command": "ls", "workdir": "no"}, "not exist"), ({"command": "a\0"}, "null")],
)
async def test_bad_arguments_are_explained(bench, arguments, message):
    with pytest.raises(ToolError, match=message):
        await bench.terminal(**arguments)


async def test_a_child_has_no_input_and_no_terminal(bench):
    result = await bench.terminal(command="cat; [ -p /dev/stdin ] && echo pipe; (: </dev/tty) 2>/dev/null || echo none")
    assert result.data["output"] == "none"


async def test_colours_progress_bars_and_bad_bytes_are_cleaned(bench):
    result = await bench.terminal(command=r"printf '\033[31mred\033[0m\r\n10%%\r100%%\n\377\a'")
    assert result.data["output"] == "red\n100%\n\ufffd"


async def test_a_timeout_says_so(bench):
    result = await bench.terminal(command="sleep 300", timeout=0.05)
    assert (result.data["exit_code"], result.ok) == (124, False)
    assert "Timed out after 0.05 s" in result.data["error"]


async def test_cancelling_ends_everything_that_the_command_started(bench):
    call = asyncio.create_task(bench.terminal(command=FAMILY))
    await until(lambda: bench.live_output.count("\n") == 3)
    pids = bench.live_output.split()
    assert all(map(running, pids))
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: not any(map(running, pids)))


async def test_what_a_command_leaves_running_lasts_until_the_workspace_closes(bench):
    pid = (await bench.terminal(command="sleep 300 & echo $!")).data["output"]
    await bench.terminal(command="true")
    assert running(pid)
    await bench.workspace.close()
    await until(lambda: not running(pid))


def test_children_do_not_outlive_a_kill_9(home, project):
    code = f"""
import asyncio, pathlib
from agent.settings import load_settings
from agent.tools.shell.terminal import run_shell
from agent.tools.workspace import Workspace
workspace = Workspace(pathlib.Path({str(project)!r}), load_settings({{"HERMES_TUI_HOME": {str(home)!r}}}))
show = lambda text: print(text, end="", flush=True)
async def main():
    await run_shell("sleep 300 & echo $!", workspace, show)
    await run_shell({FAMILY!r}, workspace, show)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        pids = [process.stdout.readline() for _ in range(4)]
        assert all(map(running, pids))
        process.kill()
    blocking_until(lambda: not any(map(running, pids)))


async def test_a_command_that_prints_without_end_is_stopped(bench, monkeypatch):
    monkeypatch.setattr(job, "FLOOD_BYTES", 8 << 20)
    result = await bench.terminal(command="yes 0123456789abcdef")
    assert "Stopped after printing" in result.data["error"]
    assert "bytes not kept" in result.data["output"]
    assert len(result.data["output"]) < 6_100_000
    assert len(result.display) < 31_000
    assert max(len(event.text) for event in bench.events) < 8100


async def test_a_background_job_is_fed_watched_and_waited_for(bench):
    name = (await bench.terminal(command="cat; echo bye; exit 2", background=True)).data["session_id"]
    assert (await bench.process(action="wait", session_id=name, timeout=0.01)).data["status"] == "timeout"
    await bench.process(action="submit", session_id=name, data="hello")
    assert isinstance(bench.actions[-1], Opaque)
    await bench.process(action="close", session_id=name)
    done = (await bench.process(action="wait", session_id=name)).data
    assert (done["status"], done["exit_code"], done["output"]) == ("exited", 2, "hello\nbye")
    assert (await bench.process(action="poll", session_id=name)).data["output"] == ""
    assert (await bench.process(action="log", session_id=name, limit=1)).data["output"] == "bye"
    with pytest.raises(ToolError, match="has ended"):
        await bench.process(action="write", session_id=name, data="late")


async def test_a_background_job_is_listed_and_killed(bench):
    started = (await bench.terminal(command="sleep 300", background=True)).data
    assert (await bench.process(action="list")).data["processes"][0]["status"] == "running"
    assert (await bench.process(action="kill", session_id=started["session_id"])).data["status"] == "killed"
    assert not running(started["pid"])
    with pytest.raises(ToolError, match=started["session_id"]):
        await bench.process(action="poll", session_id="other")


async def test_python_runs_beside_the_projects_modules(bench, project):
    (project / "mine.py").write_text("VALUE = 7")
    result = await bench.execute_code(code="import mine\nprint(mine.VALUE)\n1 / 0")
    assert (result.data["status"], result.data["exit_code"]) == ("error", 1)
    assert result.data["output"].startswith("7\nTraceback")
    assert "1 / 0" in result.data["output"]
    assert (await bench.execute_code(code="pass")).data["status"] == "success"


async def test_our_keys_stay_out_of_a_childs_environment(environ, home, project):
    (home / ".env").write_text("MATTERMOST_TOKEN=secret-from-dotenv\nPLAIN=unexported\n")
    (home / "config.yaml").write_text(
        "providers:\n  a: {base_url: 'http://localhost:1/v1', key_env: ODD}\n"
        "  b: {base_url: 'http://localhost:2/v1', api_key: '${OTHER}'}\n"
        "  c: {base_url: 'http://localhost:3/v1', api_key: lm-studio}\n"
        "terminal: {env_passthrough: [GROQ_API_KEY]}\n"
    )
    hidden = {"ODD": "k1", "OTHER": "secret-from-config", "COPY": "Bearer secret-from-dotenv", "API_SERVER_KEY": "k2"}
    kept = {"GITHUB_TOKEN": "the-users-own", "GROQ_API_KEY": "passed-on-purpose", "TOOLS": "/opt/lm-studio/bin"}
    workspace = Workspace(project, load_settings(environ | hidden | kept))
    output = (await run_shell("env", workspace, lambda text: None)).data["output"]
    await workspace.close()
    seen = dict(line.split("=", 1) for line in output.splitlines())
    assert not {*hidden, "OPENAI_API_KEY", "MATTERMOST_TOKEN", "PLAIN"} & set(seen)
    assert kept.items() <= seen.items()
