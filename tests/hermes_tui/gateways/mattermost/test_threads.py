"""Everything keeps to its thread."""

import pytest

from tests.support.mattermost.people import until
from tests.support.model import Gate, call, fail, say
from tests.support.templates import shelve

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.mark.parametrize("allowed", [False, True])
async def test_a_thread_is_seeded_only_if_the_operator_allows_it(team, model, home, project, allowed):
    (home / "config.yaml").write_text(f"templates: {{seed_chat_rooms: {allowed}}}")
    shelve(home, "own", command="make own", project=str(project))
    await team.start()
    await team.ask(f"{team.mention} hi")
    assert ("make own" in model.requests[0].system) == allowed


@pytest.mark.parametrize("mode", ["thread", "off"])
async def test_all_that_a_turn_sends_lands_under_one_root(team, model, home, project, mode):
    """NousResearch/hermes-agent#28005, #4230 and #91811: an invalid root, progress and typing in the channel."""
    (home / "config.yaml").write_text("memory:\n  nudge_interval: 1\ndisplay:\n  show_reasoning: true\n")
    (project / "chart.png").write_bytes(PNG)
    await team.start(reply_mode=mode)
    root = await team.bob.say(team.channel, "a thread")
    model.play(
        call(("write_file", {"path": "report.txt", "content": "fine"}), reasoning="A report is wanted."),
        "An aside.",
        "Here.\nMEDIA:report.txt\n![](chart.png)",
        call(
            (
                "memory",
                {"target": "memory", "action": "add", "content": "Reports go in report.txt.", "evidence": "report"},
            )
        ),
        "Saved.",
        fail(400, "No more."),
    )
    _, approval = await team.ask(f"{team.mention} report", kind="approval", under=root)
    await team.ask("!btw well?", kind="command", under=root)
    await team.alice.react(approval, "+1")
    await until(lambda: any("memory" in post["message"].lower() for post in team.sent("note")))
    await team.ask(f"{team.mention} again", under=root)

    sent, expected = team.sent(), root["id"] if mode == "thread" else ""
    assert {post["root_id"] for post in sent} == team.typed_under() == {expected}
    texts = "\n".join(post["message"] for post in sent)
    assert all(text in texts for text in ("A report is wanted", "Working", "Approval", "An aside", "Here.", "No more"))
    assert "No more." in texts and "tell the bot's operator" in texts and "!model" not in texts
    files = [await team.alice.call("GET", f"/files/{file_id}") for file_id in team.sent("answer")[0]["file_ids"]]
    assert files == [b"fine", PNG]


async def test_a_top_level_post_becomes_the_root_and_is_followed_after_a_restart(team, model):
    """NousResearch/hermes-agent#4230: follow-ups without a mention were ignored."""
    await team.start()
    root, answer = await team.ask(f"{team.mention} first")
    await team.ask(f"{team.mention} another thread")
    await team.settle()
    await team.stop()
    await team.start()
    await team.eve.say(team.channel, "a bystander", under=root)
    _, second = await team.ask("second", under=answer, who=team.bob)
    assert answer["root_id"] == second["root_id"] == root["id"]
    assert b"another thread" not in model.requests[-1].raw and model.requests[-1].raw.count(b"]: first") == 1
    assert f"[{team.eve.name}]: a bystander\n</thread_posts>" in model.requests[-1].last

    await team.ask("!leave", under=root, kind="command")
    await team.alice.say(team.channel, "among ourselves", under=root)
    await team.settle()
    assert len(model.requests) == 3


async def test_direct_messages_stay_unthreaded_unless_threaded(team, model):
    await team.start()
    direct = await team.alice.direct_channel(team.bot)
    model.play("Pick a or b.")
    _, first = await team.ask("one", direct)
    _, second = await team.ask("two", direct)
    assert {first["root_id"], second["root_id"]} == team.typed_under() == {""}
    assert len(model.requests[1].messages) == 4
    _, threaded = await team.ask("a", direct, under=first)
    assert threaded["root_id"] == first["id"] and "Pick a or b." in model.requests[2].last


async def test_a_long_thread_is_read_when_it_is_joined(team, server, model):
    root = await team.bob.say(team.channel, "post 0")
    for number in range(1, 450):
        reply = {"channel_id": team.channel, "root_id": root["id"], "message": f"post {number}"}
        server.world.create_post(server.world.users[team.bob.id], reply)
        await until(lambda: server.hub.of(team.alice.id)[0].waiting.qsize() < 100)
    await team.start()
    await team.ask(f"{team.mention} sum up", under=root)
    assert {f"[bob]: post {number}" for number in range(450)} <= set(model.requests[0].last.splitlines())


async def test_roots_are_cached_but_failed_look_ups_are_not(team, server):
    await team.start()
    root = await team.bob.say(team.channel, "a thread")
    server.fail(look_up := f"GET /posts/{root['id']}", 500)
    for _ in range(3):
        assert (await team.ask(f"{team.mention} hello", under=root))[1]["root_id"] == root["id"]
    assert [request.status for request in server.seen(look_up)] == [500, 200]


async def test_a_reply_that_names_a_reply_gets_the_true_root(team, server, monkeypatch):
    """openclaw/openclaw#30977: "Invalid RootId" for every answer in a thread."""
    await team.start()
    root = await team.bob.say(team.channel, "a thread")
    reply = await team.bob.say(team.channel, "a reply", under=root)
    with monkeypatch.context() as patch:
        patch.setattr(server.world, "_check", lambda channel, body: None)
        await team.alice.say(team.channel, f"{team.mention} hello", root_id=reply["id"])
    assert (await team.next())["root_id"] == root["id"]


async def test_only_the_answer_outlives_a_deleted_root(team, model):
    """openclaw/openclaw#56305, NousResearch/hermes-agent#46885: a stale root lost the answer."""
    await team.start()
    model.play(
        say(gate := Gate(), ("terminal", {"command": "ls"}), ("terminal", {"command": "touch x"})), "Still here."
    )
    root = await team.alice.say(team.channel, f"{team.mention} go")
    await until(gate.reached.is_set)
    await team.alice.delete(root)
    gate.open()
    await team.settle()
    [answer] = team.sent()
    assert (answer["root_id"], answer["message"]) == ("", "_The thread that this answers is gone._\n\nStill here.")
    assert not (team.project / "x").exists()


async def test_threads_run_in_parallel_up_to_the_cap(team, model):
    await team.start(max_parallel=2)
    gate = Gate()
    model.script = lambda request: say(gate, request.last[-1])
    roots = [await team.alice.say(team.channel, f"{team.mention} number {number}") for number in range(4)]
    await until(lambda: len(model.requests) == 2 and len(team.typed_under()) == 4)
    await team.ask("!usage", under=roots[3], kind="command")
    assert len(model.requests) == 2
    gate.open()
    await team.settle()
    assert {post["root_id"]: post["message"] for post in team.sent("answer")} == {
        root["id"]: str(number) for number, root in enumerate(roots)
    }
