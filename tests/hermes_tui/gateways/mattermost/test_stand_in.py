"""The stand-in, driven by `mattermostautodriver`: a client that knows nothing of it."""

import asyncio
import json

import aiohttp
import pytest
from mattermostautodriver import AsyncTypedDriver, exceptions

from tests.support.mattermost.people import Person, until
from tests.support.mattermost.server import StandIn


@pytest.fixture
async def server():
    async with StandIn() as server:
        yield server


@pytest.fixture
async def driver(server):
    token = server.world.add_user("hermes", is_bot=True)
    options = {"scheme": "http", "url": "127.0.0.1", "port": server.port, "token": token, "max_retries": 0}
    async with AsyncTypedDriver(options | {"verify": False}) as driver:
        await driver.login()
        yield driver


@pytest.fixture
async def channel(server, driver):
    return (await driver.channels.create_channel(server.world.team_id, "dev", "Dev", "O"))["id"]


async def refusal(call):
    with pytest.raises(exceptions.InvalidMattermostError.__base__) as caught:
        await call
    return caught.value.status_code, caught.value.error_id


async def test_posts_and_their_refusals(server, driver, channel):
    create = driver.posts.create_post
    other = await driver.channels.create_channel(server.world.team_id, "other", "Other", "P")
    root = await create(channel, "😀" * int((await driver.system.get_client_config())["MaxPostSize"]))
    reply = await create(channel, "reply", root_id=root["id"])
    assert root["props"] == {"from_bot": "true"}
    assert await refusal(create(channel, "x" * 16384)) == (400, "model.post.is_valid.message_length.app_error")
    assert await refusal(create(channel, "x", root_id=reply["id"])) == (400, "api.post.create_post.root_id.app_error")
    assert "channel_root_id" in (await refusal(create(other["id"], "x", root_id=root["id"])))[1]
    assert await refusal(create("z" * 26, "x")) == (403, "api.context.permissions.app_error")
    assert (await refusal(driver.posts.get_post_thread(root["id"], perPage=201)))[0] == 400
    assert (await driver.posts.get_post_thread(reply["id"]))["order"] == [reply["id"], root["id"]]
    await driver.posts.delete_post(root["id"])
    assert await refusal(create(channel, "x", root_id=root["id"])) == (400, "api.post.create_post.root_id.app_error")
    assert (await refusal(driver.posts.get_post(reply["id"])))[0] == 404


async def test_paging_and_the_holes_in_since(server, driver, channel):
    world, ticks = server.world, iter(range(1000, 9999))
    world.clock = lambda: next(ticks)
    ids = [world.create_post(world.users[driver.client.userid], {"channel_id": channel})["id"] for _ in range(1100)]
    read = driver.posts.get_posts_for_channel
    assert (await read(channel))["order"] == ids[:-61:-1]
    assert (await read(channel, after=ids[0], per_page=500))["order"] == ids[200:0:-1]
    assert (await read(channel, after="z" * 26))["order"] == []
    assert len((await read(channel, since=1))["order"]) == 1000
    await driver.posts.patch_post(ids[0], message="edited")
    rows = (await read(channel, since=2099))["posts"].values()
    assert sorted((row["original_id"], bool(row["delete_at"])) for row in rows) == [("", False), (ids[0], True)]


async def test_files_and_reactions(driver, channel):
    file = (await driver.files.upload_file(("a.txt", b"hello"), channel))["file_infos"][0]
    post = await driver.posts.create_post(channel, "", file_ids=[file["id"], "z" * 26])
    assert post["file_ids"] == [file["id"]]
    assert (await driver.files.get_file_info(file["id"]))["size"] == 5
    assert (await driver.files.get_file(file["id"])).content == b"hello"
    reaction = {"user_id": driver.client.userid, "post_id": post["id"], "emoji_name": "+1"}
    await driver.reactions.save_reaction(reaction)
    assert [found["emoji_name"] for found in await driver.reactions.get_reactions(post["id"])] == ["+1"]
    assert (await refusal(driver.reactions.save_reaction(reaction | {"user_id": "z" * 26})))[0] == 403


async def test_the_rate_limit(server, driver):
    server.limit_rate(per_second=0.01, burst=1)
    await driver.users.get_user("me")
    with pytest.raises(exceptions.TooManyRequests, match="limit exceeded") as caught:
        await driver.users.get_user("me")
    assert 0 < caught.value.retry_after <= 100


async def test_the_socket_and_the_swallowed_slash(server, driver, channel):
    frames = []

    async def collect(text):
        frames.append(json.loads(text))

    listener = asyncio.create_task(driver.init_websocket(collect))
    await until(lambda: len(frames) == 2)
    assert (frames[0]["event"], frames[1]) == ("hello", {"status": "OK", "seq_reply": 1})
    async with Person(server.url, server.world.add_user("alice")) as alice:
        await driver.channels.add_channel_member(channel, alice.id)
        assert await alice.say(channel, "/btw lost") is None
        await alice.say(channel, " /btw @all")
    await until(lambda: len(frames) == 4)
    listener.cancel()
    await asyncio.wait([listener])
    assert (frames[3]["seq"], frames[3]["data"]["sender_name"]) == (2, "@alice")
    assert json.loads(frames[3]["data"]["post"])["message"] == " /btw @all"
    assert json.loads(frames[3]["data"]["mentions"]) == [driver.client.userid]


async def test_resuming_and_pending_ids_which_the_driver_lacks(server):
    async with Person(server.url, server.world.add_user("alice")) as alice:
        channel, address = await alice.create_channel(server.world.team_id), f"{server.url}/api/v4/websocket"

        async def first_frame(**query):
            async with alice.http.ws_connect(address, params=query) as socket:
                message = await socket.receive()
            await until(lambda: not server.hub.sockets)
            return message.json() if message.type is aiohttp.WSMsgType.TEXT else None

        known = (await first_frame())["data"]["connection_id"]
        posts = [await alice.say(channel, "once", pending_post_id="key") for _ in range(2)]
        assert posts[0]["id"] == posts[1]["id"]
        assert (await first_frame(connection_id=known, sequence_number=1))["event"] == "posted"
        assert (await first_frame(connection_id="z" * 26, sequence_number=1))["event"] == "hello"
        assert await first_frame(connection_id=known) is None
        server.world.clock = lambda: posts[0]["create_at"] + 30_000
        assert (await alice.say(channel, "once", pending_post_id="key"))["id"] != posts[0]["id"]
