"""Which posts are answered, and who may ask."""

import json

from tests.support.mattermost.people import Person, until
from tests.support.model import call, say, text_of


async def test_an_ordinary_channel_needs_a_mention_or_a_command(team, model):
    await team.alice.say(team.channel, f"{team.mention} this was before the first start")
    await team.start()
    for text in ("hello", f"`{team.mention}`", f"{team.mention}2", "!important", "@all @channel look"):
        await team.alice.say(team.channel, text)
    await team.settle()
    assert not (model.requests or team.sent() or team.typed_under() or team.stored())

    model.play("Four.")
    _, answer = await team.ask(f"{team.mention.upper()}, two and two?")
    assert (answer["message"], model.requests[0].last) == ("Four.", f"[{team.alice.name}]: two and two?")
    assert (await team.ask("!usage", kind="command"))[1]["message"].startswith("| Tokens")


async def test_free_response_channels_and_direct_messages_need_none(team, model, home):
    (home / "config.yaml").write_text(f"mattermost:\n  channel_prompts:\n    '{team.channel}': Speak like a pirate.\n")
    await team.start(free_response_channels=team.channel)
    await team.alice.say(await team.alice.direct_channel(team.bob, team.bot), "a group is no direct message")
    await team.ask("hello")
    await team.ask("hello", await team.alice.direct_channel(team.bot))
    await team.settle()
    assert [("pirate" in request.system) for request in model.requests] == [True, False]


async def test_nobody_may_until_a_setting_says_so(team, model):
    await team.start(allowed_users="")
    await team.alice.say(team.channel, f"{team.mention} hello")
    await team.alice.say(await team.alice.direct_channel(team.bot), "!help")
    await team.settle()
    assert not (model.requests or team.sent())
    assert any("MATTERMOST_ALLOW_ALL_USERS" in line for line in team.log)

    await team.stop()
    await team.start(allow_all_users="TRUE")
    await team.ask(f"{team.mention} hello", who=team.eve)


async def test_other_users_and_channels_are_shut_out(team, model):
    other = await team.new_channel()
    await team.start(allowed_channels=team.channel, ambient_channels=other)
    await team.eve.say(team.channel, f"{team.mention} hello")
    await team.eve.say(await team.eve.direct_channel(team.bot), "hello")
    await team.alice.say(other, f"{team.mention} hello")
    await team.alice.say(other, "not stored either")
    await team.settle()
    assert not (model.requests or team.stored())
    await team.ask("hello", await team.alice.direct_channel(team.bot))


async def test_an_unlisted_webhook_never_wakes_it(team, model):
    """LPgenerator/mattermost_bot#52: a webhook's `@all` got an answer."""
    webhook = await team.alice.create_webhook(team.channel, "CI")
    await team.start(allow_all_users=True, require_mention=False)
    await webhook(text="@all the build is red")
    await webhook(text=f"{team.mention} it bears Alice's id")
    await team.settle()
    assert not (model.requests or team.sent())


async def test_another_bot_neither_wakes_it_nor_approves(team, server, model):
    await team.start(allow_all_users=True)
    model.play(call(("terminal", {"command": "touch made"})), "Refused.")
    root, request = await team.ask(f"{team.mention} go", kind="approval")
    async with Person(server.url, server.world.add_user("rival", is_bot=True)) as rival:
        await team.alice.call("POST", f"/channels/{team.channel}/members", {"user_id": rival.id})
        await rival.react(request, "+1")
        await rival.say(team.channel, f"{team.mention} hello")
    await until(lambda: server.seen(f"GET /users/{rival.id}"))
    await team.ask("!deny", under=root)
    await team.settle()
    assert len(model.requests) == 2 and not (team.project / "made").exists()


async def test_a_listed_webhook_wakes_it_but_gives_no_command(team, model):
    listed, unlisted = [await team.eve.create_webhook(team.channel, title) for title in ("Pager", "CI")]
    namesake = await team.bob.create_webhook(team.channel, "Pager")
    await team.start(ambient_channels=team.channel, trigger_webhooks=f"{team.eve.id}:Pager")
    await unlisted(text="deployed v2", username=team.alice.name)
    await namesake(text="not the pager")
    await listed(text="!stop", attachments=[{"text": "errors are up"}])
    await team.next()
    await team.settle()
    [request] = model.requests
    assert "[webhook:CI]: deployed v2" in request.last
    assert request.last.endswith("[webhook:Pager]: !stop\nerrors are up")


async def test_private_conversations_stay_in_their_chat(team, model, conversation, home):
    (home / "memories").mkdir(exist_ok=True)
    (home / "memories" / "MEMORY.md").write_text("The operator's walrus is called Wilma.")
    await conversation.ask("The operator's walrus is called Wilma.")
    await team.start()
    direct = await team.alice.direct_channel(team.bot)
    model.play(call(("memory", {"target": "user", "action": "add", "content": "Her walrus is Wendy."})), "Noted.")
    await team.ask("My walrus is called Wendy.", direct)
    ids = [conversation.id, f"agent:main:mattermost:dm:{direct}"]
    searches = [
        ("session_search", arguments) for arguments in [{"query": "walrus"}, {}, *({"session_id": i} for i in ids)]
    ]

    model.play(call(*searches), say("Nothing."))
    await team.ask(f"{team.mention} what do you know?", who=team.bob)
    results = [json.loads(text_of(message)) for message in model.requests[-1].messages[-4:]]
    assert sorted(str(result.get("results", "refused")) for result in results) == ["[]", "[]", "refused", "refused"]
    assert b"Wilma" not in model.requests[-1].raw and b"Wendy" not in model.requests[-1].raw

    await team.ask("!new", direct, "command")
    model.play(call(searches[0]), "Wendy.")
    await team.ask("Its name?", direct)
    assert len(model.requests[-2].messages) == 2 and "Wendy" in model.requests[-2].system
    assert "Wendy" in model.requests[-1].last and b"Wilma" not in model.requests[-1].raw
