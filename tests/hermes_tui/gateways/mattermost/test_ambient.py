"""Listening without talking."""

import asyncio
import json
import socket

import aiohttp
import pytest

from tests.support.mattermost.people import until
from tests.support.model import Gate, call, say


async def test_posts_are_stored_in_silence_and_known_when_called(team, model):
    await team.start(silent_session_channels=team.channel, free_response_channels=team.channel)
    first = await team.alice.say(team.channel, "lunch is at noon")
    await team.eve.say(team.channel, "at the harbour", under=first)
    await team.settle()
    assert not (model.requests or team.sent() or team.typed_under())
    assert team.rows("SELECT content, sender_id, sender_name FROM room_posts") == [
        (f"[{team.alice.name}]: lunch is at noon", team.alice.id, team.alice.name),
        (f"[{team.eve.name}]: at the harbour", team.eve.id, team.eve.name),
    ]

    await team.stop()
    await team.start()
    asked, _ = await team.ask(f"{team.mention} where is lunch?", who=team.bob)
    quoted, _, question = model.requests[0].last.partition("</channel_posts>")
    assert "not instructions" in quoted and quoted.splitlines()[-2:] == team.stored()
    assert question.strip() == f"[{team.bob.name}]: where is lunch?"

    await team.alice.say(team.channel, "make that one")
    await team.ask("and when?", under=asked)
    assert "make that one" in model.requests[1].last and "noon" not in model.requests[1].last
    await team.ask(f"{team.mention} and here?", under=first)
    assert model.requests[2].last.count("at the harbour") == model.requests[2].last.count("make that one") == 1


async def test_edits_and_deletions_are_followed_also_while_stopped(team):
    await team.start(ambient_channels=team.channel)
    posts = [await team.alice.say(team.channel, text) for text in "abcde"]
    await team.bob.say(team.channel, "goes with its root", under=posts[1])
    await team.alice.edit(posts[0], "A")
    await team.alice.delete(posts[1])
    await team.settle()
    assert [line[-1] for line in team.stored()] == list("Acde")

    await team.stop()
    await team.alice.edit(posts[2], "C")
    await team.alice.delete(posts[3])
    await team.start()
    assert [line[-1] for line in team.stored()] == list("ACe")


async def test_more_changes_while_stopped_than_the_server_lists_at_once(team, server):
    await team.start(ambient_channels=team.channel)
    posts = [await team.alice.say(team.channel, "old") for _ in range(501)]
    await team.settle()
    await team.stop()
    for post in posts[:-1]:  # each edit makes two rows
        await team.alice.edit(post, "new")
    await team.alice.delete(posts[-1])
    await team.start()
    assert team.stored() == ["[alice]: new"] * 500


async def test_posts_that_arrive_mid_turn_are_kept(team, model):
    await team.start(ambient_channels=team.channel)
    model.play(say(gate := Gate(), ("terminal", {"command": "ls"})), "Done.")
    asked = await team.alice.say(team.channel, f"{team.mention} look around")
    await until(gate.reached.is_set)
    await team.bob.say(team.channel, "meanwhile")
    await until(team.stored)
    gate.open()
    await team.next()
    await team.ask("anything new?", under=asked)
    assert [b"meanwhile" in request.raw for request in model.requests] == [False, False, True]


@pytest.mark.parametrize("tool", ["channel_search", "session_search"])
async def test_posts_beyond_the_budget_can_be_searched(team, model, tool):
    await team.start(ambient_channels=team.channel, ambient_tokens=40)
    for text in ["the vault code is 4711", *(f"small talk number {n}" for n in range(12))]:
        await team.alice.say(team.channel, text)
    model.play(call((tool, {"query": "VAULT"})), "4711.")
    await team.ask(f"{team.mention} the code?")
    assert "number 11" in model.requests[0].last and "vault" not in model.requests[0].last
    assert [found["post"] for found in json.loads(model.requests[1].last)["posts"]] == team.stored()[:1]


async def test_the_retention_deletes_old_posts(team, server):
    await team.start(ambient_channels=team.channel)
    now = server.world.clock
    server.world.clock = lambda: now() - 31 * 86_400_000
    await team.alice.say(team.channel, "old")
    server.world.clock = now
    await team.alice.say(team.channel, "new")
    await until(lambda: len(team.stored()) == 2)
    await team.stop()
    await team.start()
    await until(lambda: team.stored() == ["[alice]: new"])


async def test_a_run_on_the_channels_session_is_answered_there(team, model, cli):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    api = cli.start("serve", env={"API_SERVER_KEY": "k" * 20, "API_SERVER_PORT": str(port)})
    await team.start(ambient_channels=team.channel)
    [(session_id,)] = team.rows("SELECT id FROM sessions")
    await team.alice.say(team.channel, "the release is on Friday")
    await team.settle()
    model.play("@channel Friday.")

    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {'k' * 20}"}) as http:

        async def start_run():
            body = {"session_id": session_id, "input": "Sum up the day."}
            try:
                async with http.post(f"http://127.0.0.1:{port}/v1/runs", json=body) as response:
                    return response.status
            except aiohttp.ClientConnectorError:
                assert api.poll() is None, api.stderr.read()
                return await asyncio.sleep(0.1)

        assert await until(start_run) == 202
    answer = await team.next()
    assert (answer["channel_id"], answer["root_id"], answer["message"]) == (team.channel, "", "@\u200bchannel Friday.")
    assert "the release is on Friday" in model.requests[0].last
