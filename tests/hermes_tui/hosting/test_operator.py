"""An operator who steps into a bot's or a server's session gives nothing away."""

import pytest

from agent import events
from agent.errors import UserError
from agent.options import Options
from hermes_tui.gateways.runs_api.server import serving
from hermes_tui.gateways.runs_api.settings import read_api_settings
from hermes_tui.hosting.host import SessionHost
from tests.support.handle import joined
from tests.support.mattermost.team import assembled
from tests.support.model import Gate, call, say
from tests.support.runs_api import KEY, RunsClient, names, text
from tests.support.waiting import next_event, until


@pytest.fixture
def environ(environ):
    return environ | {"API_SERVER_KEY": KEY}


async def test_in_a_room_the_operator_approves_steers_and_asks_aside(environ, project, home, settings, model):
    (home / "memories").mkdir()
    (home / "memories/USER.md").write_text("The operator keeps bees.")
    model.play(call(("terminal", {"command": "touch made"})), say("A private answer."), say("Made, briefly."))
    async with assembled(environ, project, real=()) as team:
        await team.start(as_command=True)
        await team.ask(f"{team.mention} make it", kind="approval")
        async with joined(settings.home) as operator:
            snapshot, stream = await operator.attach()
            assert snapshot.status.audience == "a chat room" and snapshot.status.state == "needs you"
            await operator.ask_aside("a private question")
            await next_event(stream, events.SideQuestionEnded)
            for refused in ("!cat ~/.netrc", "/terminal vi", "/fork"):
                with pytest.raises(UserError, match="does not work in a session that a chat room reads"):
                    await operator.submit(refused)
            await operator.submit("keep it brief")
            [request] = [event for event in snapshot.events if isinstance(event, events.ApprovalRequested)]
            assert await operator.answer(request.request_id, "once")
            assert (await team.next())["message"] == "Made, briefly."
            assert "from the operator" in model.requests[-1].last and "keep it brief" in model.requests[-1].last

            await team.ask("!btw and you?", root_id=team.sent()[0]["root_id"], kind="command")
            _, refusal = await team.ask("!mode auto", root_id=team.sent()[0]["root_id"], kind="command")
            assert (await operator.watch())[0].mode == "ask", refusal
        posted = " ".join(post["message"] for post in team.sent())
        assert "Approved by the operator" in posted and "The operator has stepped in" in posted
    assert "private" not in posted + str([request.body["messages"][1:] for request in model.requests[2:]])
    assert "bees" not in str([request.body for request in model.requests])


async def test_a_run_does_not_absorb_what_the_operator_queues_and_stays_open_while_watched(
    runtime, settings, project, model
):
    first, second = Gate(), Gate()
    model.play(say("For the client", first), say("An aside"), say("For the operator", second), say("Second run"))
    async with (
        SessionHost(runtime),
        serving(runtime, Options(project), read_api_settings(settings, port=0)) as url,
        RunsClient(url) as client,
    ):
        run = await client.start("Begin", session_id="shared")
        await until(lambda: model.requests)
        async with joined(settings.home) as operator:
            _, stream = await operator.attach()
            await operator.ask_aside("Why?")
            await next_event(stream, events.SideQuestionEnded)
            await operator.submit("/queue my own matter")
            first.open()
            seen = await client.events(run)
            assert text(seen) == seen[-1]["output"] == "For the client" and names(seen).count("usage.updated") == 1
            await until(lambda: len(model.requests) == 3)
            later = await client.start("Again", session_id="shared")
            second.open()
            assert text(await client.events(later)) == "Second run"
            assert [message.text for message in await operator.messages()][2:4] == ["my own matter", "For the operator"]
            [conversation] = runtime.conversations
        await until(lambda: conversation.closed)


async def test_the_operator_takes_back_only_their_own_message(runtime, settings, project, model):
    model.play(say("Working", gate := Gate()))
    async with SessionHost(runtime):
        room = await runtime.start(Options(project, source="mattermost", scope="room:a"))
        room.send("Begin")
        await until(lambda: model.requests)
        room.send("a member's steer")
        async with joined(settings.home) as operator:
            await operator.submit("my own steer")
            assert await operator.take_back() == ("my own steer",)
        gate.open()
        await room.scheduler.until_idle()
    assert "a member's steer" in model.requests[-1].last and "my own" not in str(model.requests[-1].messages)
