"""What happens in a turn: progress, long answers, files, commands and approvals."""

import itertools

import pytest

from tests.support.mattermost.people import until
from tests.support.model import Gate, call, say

TOUCH = ("terminal", {"command": "touch made"})


def steps(count):
    return [call(("todo", {"todos": [{"id": "1", "content": f"step {n}", "status": "pending"}]})) for n in range(count)]


async def test_one_quiet_progress_post_is_edited_at_a_limited_rate(team, server, model):
    await team.start(progress_seconds=0.3)
    model.play(*steps(12), say(gate := Gate(), "Finished."))
    await team.alice.say(team.channel, f"{team.mention} work")
    progress = server.world.posts[(await team.next("progress"))["id"]]
    await until(lambda: "12 steps" in progress["message"])
    edits = server.seen("PUT .*")
    gate.open()
    await until(lambda: "Done" in progress["message"])
    await team.settle()
    assert all(later.time - earlier.time >= 0.29 for earlier, later in itertools.pairwise(edits))
    assert [(post["id"] in server.world.quiet) for post in team.sent()] == [True, False]
    assert team.sent()[1]["message"] == "Finished." and team.sent()[1]["props"]["unsafe_links"] == "true"


async def test_with_a_persons_token_progress_is_posted_though_not_quietly(team, server, model):
    del server.world.users[team.bot.id]["is_bot"]
    await team.start()
    model.play(*steps(1), say(gate := Gate(), "Finished."))
    await team.ask(f"{team.mention} work", kind="progress")
    gate.open()
    await until(lambda: team.sent()[-1]["message"] == "Finished.")
    assert len(team.sent("progress")) == 1 and not server.world.quiet


async def test_a_progress_post_too_old_to_edit_is_replaced(team, server, model):
    await team.start()
    model.play(*steps(1), say(gate := Gate(), "Finished."))
    await team.ask(f"{team.mention} work", kind="progress")
    server.world.edit_seconds = 0
    gate.open()
    await until(lambda: "Done" in team.sent("progress")[-1]["message"])


async def test_a_long_answer_is_split_at_the_servers_limit_and_pings_nobody(team, server, model):
    server.world.max_post_size = 500
    await team.start()
    code = [f"print({number})" for number in range(150)]
    model.play(
        call(("terminal", {"command": "echo ` @all `"}), text="@here"),
        say("\n".join(["@channel", "```py", *code, "```", "@all"]), piece=500),
    )
    root, approval = await team.ask(f"{team.mention} go", kind="approval")
    await team.alice.react(approval, "-1")
    await team.settle()
    parts = [post["message"] for post in team.sent("answer") if post["root_id"] == root["id"]]
    assert len(parts) == 4 and all(
        part.count("```py\n") == part.count("\n```") - part.count("\n```py") == 1 for part in parts
    )
    assert [line for part in parts for line in part.splitlines() if "print" in line] == code
    assert not server.world.pinged_everybody


async def test_attachments_come_in(team, model, home):
    await team.start(max_file_mb=0.001)
    files = {
        "../notes.txt": b"\xef\xbb\xbfbuy milk\r\n",
        "a.png": b"\x89PNG\r\n\x1a\n",
        "a.bin": b"\0\1",
        "big": bytes(2000),
    }
    await team.ask("", await team.alice.direct_channel(team.bot), files=files)
    assert "```\nbuy milk\n" in model.requests[0].last and b"data:image/png;base64" in model.requests[0].raw
    assert [path.read_bytes() for path in home.glob("attachments/*/a.bin")] == [b"\0\1"]
    assert len(list(home.glob("attachments/*/*"))) == 3 and "over the limit" in team.sent("note")[0]["message"]


async def test_files_go_out_in_fives_and_only_from_the_working_folder(team, model, home, project):
    (home / ".env").write_text("SECRET=1\n")
    (project / "link").symlink_to(home / ".env")
    for number in range(7):
        (project / f"{number}.txt").write_text("x")
    await team.start()
    refused = [f"MEDIA:{home / '.env'}", "MEDIA:link", "![](../home/.env)", "MEDIA:missing", "```\n![](0.txt)\n```"]
    model.play("\n".join([*(f"MEDIA:{number}.txt" for number in range(7)), *refused]))
    await team.ask(f"{team.mention} send")
    await team.settle()
    assert [len(post["file_ids"]) for post in team.sent()] == [5, 2]
    assert team.sent()[0]["message"].count("Not attached") == 4 and "![](0.txt)" in team.sent()[0]["message"]


async def test_a_side_question_is_answered_during_a_run_and_leaves_no_trace(team, model, home):
    await team.start(ambient_channels=team.channel)
    await team.bob.say(team.channel, "overheard")
    model.play(say(main := Gate(), "Main answer."), say(side := Gate(), "Zebra one."), "Zebra two.", "Zebra three.")
    root = await team.alice.say(team.channel, f"{team.mention} work")
    await until(main.reached.is_set)
    assert await team.alice.say(team.channel, "/btw zebra?", under=root) is None
    await team.alice.say(team.channel, "!btw zebra?", under=root)
    await until(side.reached.is_set)
    assert "still being answered" in (await team.ask(" /btw zebra?", under=root, kind="command"))[1]["message"]
    side.open()
    assert (await team.next("command", 1))["message"] == "Zebra one."
    _, answer = await team.ask(f"{team.mention} /btw zebra?", kind="command")  # at top level, about the only run
    assert answer["message"] == "Zebra two." and b"]: work" in model.requests[-1].raw
    main.open()
    assert (await team.next())["message"] == "Main answer."

    elsewhere = await team.bob.say(team.channel, "another thread")
    await team.ask("!btw zebra?", under=elsewhere, kind="command")
    assert "overheard" in model.requests[-1].last
    for thread in (root, elsewhere):
        await team.ask(f"{team.mention} next", under=thread)
        assert b"zebra" not in model.requests[-1].raw.lower()
    await team.stop()
    assert not [path for path in home.rglob("*") if path.is_file() and b"zebra" in path.read_bytes().lower()]


async def test_commands_come_from_the_registry_and_never_ask_for_a_slash(team, model, home):
    (skill := home / "skills" / "deploy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: deploy\ndescription: Ship it\n---\nPush the green button.\n")
    await team.start()
    table = (await team.ask("!help", kind="command"))[1]["message"]
    assert all(f"`!{name}" in table for name in ("btw", "stop", "approve", "new", "deploy"))
    assert not any(text in table for text in ("`/", "!mode", "!export", "!resume"))
    for text, hint in (("!mode auto", "no !mode"), ("!btw", "such as: !btw"), (f"{team.mention} /stopp", "mean !stop")):
        assert hint in (await team.ask(text, kind="command"))[1]["message"]
    await team.ask("!deploy now")
    assert "green button" in model.requests[0].last


async def test_a_message_steers_the_run_and_stop_ends_it(team, model):
    await team.start()
    model.play(say(first := Gate(), "First."), "Second.", say(last := Gate(), "Never."))
    root = await team.alice.say(team.channel, f"{team.mention} one")
    await until(first.reached.is_set)
    await team.bob.say(team.channel, "two", under=root)
    await team.ask("!usage", under=root, kind="command")
    first.open()
    await team.settle()
    await team.alice.say(team.channel, "three", under=root)
    await until(last.reached.is_set)
    await team.alice.say(team.channel, "!queue four", under=root)
    await team.alice.say(team.channel, "five", under=root)
    await team.ask("!stop", under=root)
    await team.settle()
    assert [post["message"] for post in team.sent("answer")] == ["First.", "Second.", "Stopped."]


@pytest.mark.parametrize("answer", ["+1", "thumbsup", "!approve", " /approve", "{mention} /approve"])
async def test_approval_by_reaction_or_command(team, model, answer):
    """NousResearch/hermes-agent#25184, #27587 and #59535: `/approve` never arrived, or was taken for chat."""
    await team.start()
    model.play(call(TOUCH), "Made.")
    root, request = await team.ask(f"{team.mention} go", kind="approval")
    assert "touch made" in request["message"] and "/approve" not in request["message"]
    if "approve" in answer:
        await team.bob.say(team.channel, answer.format(mention=team.mention), under=root)
    else:
        await team.bob.react(request, answer)
    assert (await team.next())["message"] == "Made."
    assert (team.project / "made").exists() and model.requests[-1].messages[-1]["role"] == "tool"


async def test_only_allowed_people_approve(team, model):
    webhook = await team.alice.create_webhook(team.channel, "CI")
    await team.start(allowed_users=f"{team.alice.id},{team.bot.id}")
    model.play(call(TOUCH), "Refused.")
    root, request = await team.ask(f"{team.mention} go", kind="approval")
    await until(lambda: len(team.alice.heard("reaction_added")) == 2)  # the bot's own, which count for nothing
    await team.eve.react(request, "+1")
    await team.eve.say(team.channel, "!approve", under=root)
    await webhook(text="!approve")
    await team.alice.react(root, "+1")
    await team.alice.react(request, "eyes")
    await team.ask("!deny", under=root)
    assert team.sent("note")[0]["message"] == f"_Denied by {team.alice.name}._"
    assert not (team.project / "made").exists()


async def test_an_unanswered_approval_is_denied(team, model, home):
    (home / "config.yaml").write_text("approvals:\n  timeout: 0.3\n")
    await team.start()
    model.play(call(TOUCH), "Not made.")
    root, _ = await team.ask(f"{team.mention} go")
    assert "in time" in model.requests[1].last
    assert "Nothing is waiting" in (await team.ask("!approve", under=root, kind="command"))[1]["message"]
    assert not (team.project / "made").exists()


@pytest.mark.parametrize("place", ["channel", "direct"])
async def test_a_reply_to_an_unthreaded_request_approves_it_and_one_elsewhere_does_not(team, model, place):
    await team.start(reply_mode="off" if place == "channel" else "thread")
    channel = team.channel if place == "channel" else await team.alice.direct_channel(team.bot)
    elsewhere, _ = await team.ask("!usage", channel, "command")
    model.play(call(TOUCH), "Made.")
    _, request = await team.ask(f"{team.mention} go", channel, "approval")
    assert "Nothing is waiting" in (await team.ask("!approve", channel, "command", under=elsewhere))[1]["message"]
    await team.ask("!approve", channel, under=request)
    assert (team.project / "made").exists()


async def test_a_limit_that_ends_the_turn_is_told_outside_the_reply(team, model, home):
    (home / "config.yaml").write_text("agent:\n  max_turns: 1\n")
    await team.start()
    model.play(say("```py\nprint(", finish="length"))
    model.script = lambda request: steps(1)[0]
    for limit in ("output limit", "limit on rounds"):
        root = await team.alice.say(team.channel, f"{team.mention} go")
        [told] = await until(lambda limit=limit: [post for post in team.sent("answer") if limit in post["message"]])
        assert told["root_id"] == root["id"] and "```" not in told["message"]


async def test_a_message_that_a_stop_dropped_can_be_sent_again(team, model):
    await team.start()
    model.play(say(gate := Gate(), "Never."), "Heard.")
    root = await team.alice.say(team.channel, f"{team.mention} one")
    await until(gate.reached.is_set)
    await team.alice.say(team.channel, "two", under=root)
    await team.ask("!stop", under=root)
    assert (await team.ask("two", under=root))[1]["message"] == "Heard."
    await team.settle()
