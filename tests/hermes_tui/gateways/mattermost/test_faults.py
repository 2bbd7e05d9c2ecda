"""Each post is handled once, whatever the network and the server do."""

import asyncio
import itertools
import math
import re
import socket

import pytest

from agent.errors import UserError
from agent.settings import load_settings
from hermes_tui.gateways.mattermost import dispatcher as desk
from hermes_tui.gateways.mattermost import intake, websocket
from hermes_tui.gateways.mattermost.client import check
from tests.support.mattermost.people import until
from tests.support.model import Gate, call, say


async def flood(team, texts):
    world = team.server.world
    posts = []
    for text in texts:
        posts.append(world.create_post(world.users[team.bob.id], {"channel_id": team.channel, "message": text}))
        await asyncio.sleep(0)
    return posts


async def test_it_reconnects_after_any_close(team, server, model):
    """errbotio/err-backend-mattermost#57: a proxy's restart left the bot alive but deaf."""
    await team.start()
    roots = []
    for code, forget in ((1000, False), (None, True), (1011, True)):
        await until(lambda: any(connection.transport for connection in server.hub.of(team.bot.id)))
        server.fail("GET /websocket", 502, times=code is None)
        await server.hub.drop(team.bot.id, code, forget)
        roots.append((await team.ask(f"{team.mention} hello"))[0]["id"])
    await team.settle()
    assert [post["root_id"] for post in team.sent()] == roots and len(model.requests) == 3
    assert server.hub.resumes == 1


async def test_it_leaves_a_socket_that_has_gone_silent(team, server, monkeypatch):
    monkeypatch.setattr(websocket, "HEARTBEAT_SECONDS", 0.2)
    await team.start(as_command=False)
    for connection in server.hub.of(team.bot.id):
        connection.deaf = True
        if connection.transport:
            connection.transport.pause_reading()
    await team.ask(f"{team.mention} hello")


async def test_it_works_on_a_server_that_refuses_its_look_ups(team, server, model):
    for route in ("/users/\\w{26}", "/users/me/channels", "/posts/\\w{26}(/reactions)?", "/config/client"):
        server.fail(f"GET {route}", 404, times=math.inf)
    await team.start(ambient_channels=team.channel)
    root = await team.bob.say(team.channel, "one")
    await team.bob.say(team.channel, "two")
    model.play(call(("terminal", {"command": "touch made"})), "Made.")
    _, request = await team.ask(f"{team.mention} go", kind="approval", under=root)
    await team.bob.react(request, "+1")
    assert (await team.next())["root_id"] == root["id"] and (team.project / "made").exists()
    assert team.stored() == ["[bob]: one", "[bob]: two"] and model.requests[0].last.endswith("[alice]: go")
    assert team.sent("note")[0]["message"] == "_Approved by bob._"
    assert len(server.seen(f"GET /users/{team.bob.id}")) == 1


async def test_a_gap_in_the_numbers_is_caught_up_even_behind_a_later_post(team, server):
    await team.start(ambient_channels=team.channel)
    [connection] = server.hub.of(team.bot.id)
    connection.deaf = True
    await team.alice.say(team.channel, "overtaken")
    connection.deaf = False
    await team.alice.say(team.channel, "heard")
    await until(team.stored)
    connection.number += 1
    await team.settle()
    assert sorted(team.stored()) == ["[alice]: heard", "[alice]: overtaken"]


async def test_it_hears_again_after_being_disabled_and_enabled(team, server):
    """openclaw/openclaw#53604: pings worked, but no events came."""
    await team.start(account_check_seconds=0.05)
    server.world.set_enabled(team.bot.id, False)
    await until(lambda: any("refuses the token" in line for line in team.log))
    server.world.set_enabled(team.bot.id, True)
    await team.ask(f"{team.mention} hello")


async def test_catching_up_in_a_busy_channel_skips_nothing(team, server, model):
    """mattermost/mattermost#13846: `since` leaves holes. Here many posts also share a millisecond."""
    await team.start(ambient_channels=team.channel)
    edited, deleted = await flood(team, ["to edit", "to delete"])
    now, ticks = server.world.clock(), itertools.count()
    server.world.clock = lambda: now + 20_000
    await team.settle()
    await team.stop()
    await team.bob.edit(edited, "edited")
    await team.bob.delete(deleted)
    server.world.clock = lambda: now + 21_000 + max(next(ticks), 250) // 7
    await flood(team, map(str, range(1100)))
    await team.start()
    assert team.stored() == ["[bob]: edited", *(f"[bob]: {number}" for number in range(1100))]
    assert any("after" in request.query for request in server.seen("GET /channels/.*")) and not model.requests


async def test_posts_made_while_it_was_stopped_are_answered_once_unless_too_old(team, server, model):
    now = server.world.clock
    server.world.clock = lambda: now() - 3 * 3_600_000
    server.world.users[team.bot.id]["create_at"] = server.world.channels[team.channel]["last_post_at"] = 0
    server.world.channels[team.channel]["rows"].clear()
    await team.start()
    await team.stop()
    await team.alice.say(team.channel, f"{team.mention} hours ago")
    server.world.clock = now
    await team.alice.say(team.channel, f"{team.mention} in a channel")
    await team.alice.say(await team.alice.direct_channel(team.bot), "in a new direct message")
    server.fail(f"GET /channels/{team.channel}/posts", 500, times=3)
    for _ in range(2):
        await team.start()
        await team.next(after=1)
        await team.settle()
        await team.stop()
    assert sorted(request.last for request in model.requests) == ["[alice]: in a channel", "in a new direct message"]


@pytest.mark.parametrize("kill", [True, False])
async def test_the_real_command_runs_nothing_twice_after_a_restart(team, model, kill):
    await team.start(as_command=True, max_parallel=1)
    model.play(say(gate := Gate(), "Never."), "Answered late.")
    running = await team.alice.say(team.channel, f"{team.mention} running")
    await until(gate.reached.is_set)
    waiting = await team.alice.say(team.channel, f"{team.mention} waiting")
    await until(lambda: waiting["id"] in team.typed_under())
    await team.stop(kill)
    await team.start()
    await team.settle()
    answers = {post["root_id"]: post["message"] for post in team.sent()}
    assert "restarted" in answers[running["id"]] and answers[waiting["id"]] == "Answered late."
    assert len(team.sent()) == len(model.requests) == 2


async def test_it_waits_as_long_as_a_429_says(team, server):
    await team.start()
    server.fail("POST /posts", 429)
    await team.ask(f"{team.mention} hello")
    await team.settle()
    refused, accepted = server.seen("POST /posts")
    assert len(team.sent()) == 1 and accepted.time - refused.time >= 0.99


async def test_a_split_answer_arrives_whole_under_a_rate_limit(team, server, model):
    server.world.max_post_size = 100
    await team.start()
    server.limit_rate(per_second=10, burst=10)
    model.play(say("\n".join(lines := [f"{number:090}" for number in range(15)]), piece=500))
    await team.alice.say(team.channel, f"{team.mention} hello")
    await team.settle()
    assert [post["message"] for post in team.sent()] == lines


@pytest.mark.parametrize(("status", "after_effect"), [(0, True), (504, True), (502, False)])
async def test_a_retry_never_posts_twice(team, server, status, after_effect, monkeypatch):
    await team.start()
    monkeypatch.setattr(server.world, "pending", type("Forgetful", (dict,), {"__contains__": lambda *_: False})())
    server.fail("POST /posts", status, after_effect=after_effect)
    await team.ask(f"{team.mention} hello")
    await team.settle()
    assert len(team.sent()) == 1 and len(server.seen("POST /posts")) == 1 + (not after_effect)


async def test_an_answer_survives_an_outage_and_a_restart(team, server, model):
    await team.start()
    outage = server.fail("POST /posts", 503, times=math.inf)
    await team.alice.say(team.channel, f"{team.mention} hello")
    await until(lambda: server.seen("POST /posts"))
    await team.stop()
    outage.times = 0
    await team.start()
    await team.settle()
    assert [post["message"] for post in team.sent()] == ["ok"] and len(model.requests) == 1


async def test_a_reaction_made_during_a_drop_counts(team, server, model):
    await team.start()
    model.play(call(("terminal", {"command": "touch made"})), "Made.")
    _, request = await team.ask(f"{team.mention} go", kind="approval")
    await until(lambda: server.seen("GET .*/reactions"))
    await server.hub.drop(team.bot.id)
    await team.alice.react(request, "+1")
    await team.next()
    assert (team.project / "made").exists()


async def test_a_flood_past_the_limits_loses_no_post_and_refuses_calls_in_words(team, server, model, monkeypatch):
    monkeypatch.setattr(intake, "MAX_WAITING", 3)
    monkeypatch.setattr(desk, "MAX_WAITING", 2)
    await team.start(as_command=False, ambient_channels=team.channel, max_parallel=1)
    model.script = lambda request: say(gate, "ok")
    gate = Gate()
    await flood(team, [*map(str, range(50)), *[f"{team.mention} hello"] * 5])
    assert "Too many messages" in (await team.next("command"))["message"]
    gate.open()
    await team.settle()
    assert team.stored() == [f"[bob]: {number}" for number in range(50)]
    assert len({post["root_id"] for post in team.sent()}) == len(team.sent()) == 5


async def test_one_home_runs_one_bot(team, cli):
    await team.start()
    result = await asyncio.to_thread(cli, "mattermost", env=team.environ)
    assert result.returncode == 1 and "already running" in result.stderr


async def test_malformed_events_are_skipped(team, server):
    await team.start(ambient_channels=team.channel)
    channel = server.world.channels[team.channel]
    for event, data in (("posted", {}), ("post_edited", {"post": "[]"}), ("reaction_added", {"reaction": "{"})):
        server.hub.broadcast(event, data, channel, omit=team.alice.id)
    await team.eve.say(team.channel, "odd \ud800", props={"attachments": [1, {"text": 2, "fields": 3}]})
    await team.ask(f"{team.mention} hello")
    assert team.stored() == ["[eve]: odd \ufffd"]


async def test_a_wrong_token_or_address_is_named(team, server, cli):
    async def problem(**settings):
        with pytest.raises(UserError) as caught:
            await check(load_settings(team.environ | {f"MATTERMOST_{k.upper()}": v for k, v in settings.items()}))
        return str(caught.value)

    assert "as @hermes" in await check(load_settings(team.environ | {"MATTERMOST_URL": f"{server.url}/api/v4/"}))
    assert "refused the token" in await problem(token="wrong")
    assert "not a Mattermost server" in await problem(url=f"{server.url}/team/channels/town-square")
    assert "begins with http" in await problem(url="chat.example.com")
    assert "Cannot reach" in await problem(url="http://127.0.0.1:port")
    assert "MATTERMOST_TOKEN is not set" in await problem(token="")
    assert "thread, off" in await problem(reply_mode="threads")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "Cannot reach" in await problem(url=f"http://127.0.0.1:{unused.getsockname()[1]}")
    result = await asyncio.to_thread(cli, "mattermost", env=team.environ | {"MATTERMOST_TOKEN": "wrong"})
    assert (result.returncode, result.stdout) == (1, "") and "MATTERMOST_TOKEN" in result.stderr


async def test_doctor_checks_the_token(team, model, cli):
    model.script = lambda request: call(("read_file", {"path": "a"}))
    for token, status, line in ((team.bot.token, 0, "✓ Mattermost .*Signed in"), ("wrong", 1, "✗ Mattermost .*_TOKEN")):
        result = await asyncio.to_thread(cli, "doctor", env=team.environ | {"MATTERMOST_TOKEN": token})
        assert result.returncode == status and re.search(line, result.stdout), result.stdout
