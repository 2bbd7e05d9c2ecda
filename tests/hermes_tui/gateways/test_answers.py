"""A no with its reason, "this session" and the hand-off of a plan, in the front ends that have no dialog."""

import pytest

from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.gateways import headless
from hermes_tui.gateways.runs_api.server import serving
from hermes_tui.gateways.runs_api.settings import read_api_settings
from hermes_tui.opening import Opening
from tests.support.editor import editor_on_agent
from tests.support.mattermost.team import assembled
from tests.support.model import call, say
from tests.support.runs_api import KEY, RunsClient, only
from tests.support.waiting import until

PLAN = "## Plan\n\n1. Write it.\n2. Test it."
WRITE = ("write_file", {"path": "made", "content": "x"})


def touch(name):
    return call(("terminal", {"command": f"touch {name}"}))


def files(project):
    return sorted(path.name for path in project.iterdir())


async def test_an_editor(environ, project, model):
    model.play(touch("a"), touch("b"), touch("c"), "Made.", say(PLAN), call(WRITE))
    async with editor_on_agent(environ, project) as editor:
        await editor.new()
        turn = editor.prompt("go")
        await until(lambda: editor.received("session/request_permission"))
        editor.permission = lambda params: "session"
        await editor.prompt("no, make b")
        await turn
        assert "who says: no, make b" in model.requests[1].last and files(project) == ["b", "c"]

        await editor.request("session/set_mode", modeId="plan")
        editor.permission = lambda params: "edits"
        await editor.prompt("plan it")
        _, _, offer = (line["params"] for line in editor.received("session/request_permission"))
        assert [option["optionId"] for option in offer["options"]] == ["ask", "edits", "deny"]
        assert editor.calls()[offer["toolCall"]["toolCallId"]]["status"] == "completed"
        assert editor.updates("current_mode_update")[-1]["currentModeId"] == "edits" and "made" in files(project)


async def test_a_chat(environ, project, model):
    model.play(touch("a"), touch("b"), touch("c"), touch("d"), "Made.")
    async with assembled(environ, project, real=None) as team:
        await team.start()
        root, request = await team.ask(f"{team.mention} go", kind="approval")
        assert "`!approve session`" in request["message"] and "starting with: touch" in request["message"]
        await team.ask("!deny make b", under=root, kind="approval")
        await team.eve.say(team.channel, "no, I am not allowed to say so", under=root)
        await team.ask("No, make c", under=root, kind="approval")
        await team.ask("!approve session", under=root)
        assert "who says: make b" in model.requests[1].last and "who says: No, make c" in model.requests[2].last
        assert files(project) == ["c", "d"] and "Approved for this session by" in team.sent("note")[-1]["message"]


@pytest.mark.parametrize("may_build", [True, False])
async def test_a_chat_leaves_plan_mode_only_as_its_operator_allows(environ, home, project, model, may_build):
    (home / "config.yaml").write_text(f"approvals: {{mode: plan, build_remotely: {may_build}}}")
    model.play(say(PLAN), call(WRITE))
    async with assembled(environ, project, real=None) as team:
        await team.start()
        root, answer = await team.ask(f"{team.mention} plan it")
        assert answer["message"] == PLAN
        if may_build:
            _, offer = await team.ask("yes go ahead", under=root, kind="approval")
            assert "Build the plan above?" in offer["message"]
            await team.ask("!approve", under=root, kind="approval")
            await team.ask("!approve", under=root)
        else:
            await team.ask("yes go ahead", under=root)
            assert "approvals.build_remotely" in team.sent("note")[0]["message"]
        await team.ask("and now?", under=root)
        assert (project / "made").exists() == may_build and "change nothing" in model.requests[-1].last


async def test_the_runs_api(environ, home, project, model):
    (home / "config.yaml").write_text("approvals: {mode: plan, build_remotely: true}")
    model.play(say(PLAN), call(("terminal", {"command": "git clean -xfd"})), touch("b"), touch("c"))
    settings = load_settings(environ | {"API_SERVER_KEY": KEY})
    async with (
        Runtime(settings) as runtime,
        serving(runtime, Options(project), read_api_settings(settings, port=0)) as url,
        RunsClient(url) as client,
    ):
        assert (await client.run("plan it", session_id="s"))[-1]["output"] == PLAN
        run, events = await client.start("go ahead", session_id="s"), []
        for answer in ({"choice": "once"}, {"choice": "deny", "reason": "make b"}, {"choice": "session"}):
            events += await client.events(run, until="approval.request", after=events[-1]["id"] if events else None)
            assert (await client.act(run, "approval", **answer)).status_code == 200
        asked = only(await client.events(run), "approval.request")
    assert [(each["tool"], "destructive" in each) for each in asked[:2]] == [("plan", False), ("terminal", True)]
    assert asked[0]["command"] == PLAN
    assert "who says: make b" in model.requests[2].last and files(project) == ["b", "c"]


async def test_one_turn_prints_its_plan_and_the_way_to_build_it(environ, project, model, capsys):
    model.play(say(PLAN), call(WRITE))
    opening = Opening(Options(project, interactive=False), "plan it")
    assert await headless._run(load_settings(environ, mode="plan"), opening, "", as_json=False) == 0
    printed = capsys.readouterr()
    assert printed.out == f"{PLAN}\n" and "-c --mode edits" in printed.err
    opening = Opening(Options(project, interactive=False), "go ahead", continue_last=True)
    await headless._run(load_settings(environ, mode="edits"), opening, "", as_json=False)
    assert "Plan mode has ended" in model.requests[1].last and files(project) == ["made"]
