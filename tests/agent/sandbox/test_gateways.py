"""Sandbox mode through ACP, the runs API and Mattermost: a command runs unasked and confined, but a port asks."""

import pytest

from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.gateways.runs_api.server import serving
from hermes_tui.gateways.runs_api.settings import read_api_settings
from tests.support.editor import editor_on_agent
from tests.support.mattermost.team import assembled
from tests.support.model import call, say
from tests.support.runs_api import KEY, RunsClient

pytestmark = pytest.mark.parametrize("mechanism", ["bubblewrap"])


@pytest.fixture
async def asked_about(box, site, model, home, project):
    """What the one question must name. The front end answers it with a yes."""
    await (await box.start()).close()
    (home / "config.yaml").write_text("approvals: {mode: sandbox}")
    service = site()
    model.play(call(("terminal", {"command": f"touch ~/escaped; curl -fsS {service.url} >fetched"})), say("Done."))
    yield f"localhost:{service.port}"
    assert (project / "fetched").read_text() == "hello" and not (box.user / "escaped").exists()


async def test_an_editor(asked_about, box, project):
    async with editor_on_agent(box.environ, project) as editor:
        assert (await editor.new())["modes"]["currentModeId"] == "sandbox"
        editor.permission = lambda params: params["options"][0]["optionId"]
        await editor.prompt("go")
        [request] = editor.received("session/request_permission")
        assert asked_about in request["params"]["toolCall"]["title"]
        assert [option["optionId"] for option in request["params"]["options"]] == ["session", "always", "deny"]


async def test_the_runs_api(asked_about, box, project):
    settings = load_settings(box.environ | {"API_SERVER_KEY": KEY})
    async with (
        Runtime(settings) as runtime,
        serving(runtime, Options(project), read_api_settings(settings, port=0)) as url,
        RunsClient(url) as api,
    ):
        run_id = await api.start()
        assert (await api.events(run_id, until="approval.request"))[-1]["command"] == asked_about
        await api.act(run_id, "approval", choice="once")
        assert (await api.events(run_id))[-1]["output"] == "Done."


async def test_mattermost(asked_about, box, project):
    async with assembled(box.environ, project) as team:
        await team.start()
        root, request = await team.ask(f"{team.mention} go", kind="approval")
        assert asked_about in request["message"] and "to allow it for this session" in request["message"]
        assert (await team.ask("!approve", under=root))[1]["message"] == "Done."
