"""The slash commands as text, and the `review` and `learned` subcommands."""

import json

import pytest

from agent.commands.registry import commands_for, find
from agent.errors import UserError
from agent.options import Options
from tests.support.learning import create, put, remember, use
from tests.support.model import call, say


async def reply(conversation, line):
    name, _, argument = line.partition(" ")
    result = await find(name, await commands_for(conversation)).run(conversation, argument)
    return result and result.markdown


async def test_the_commands_answer_in_text(conversation, model, home):
    with pytest.raises(UserError, match="nothing to review"):
        await reply(conversation, "review")
    await use(conversation, model, remember("Uses ``` fences"), create("ship"))
    put(home / "skills" / "bad" / "SKILL.md", "")
    assert "````\nUses ``` fences\n````" in await reply(conversation, "memory")
    assert "/ship  How to release\nBroken: " in await reply(conversation, "skills")
    assert "Skill 'ship': create" in await reply(conversation, "learned")
    assert "+Uses ``` fences" in await reply(conversation, "learned Diff #1")
    assert "undone" in await reply(conversation, "learned undo") and not (home / "skills" / "ship").exists()
    assert await reply(conversation, "review") == "Nothing to save."
    await conversation.ask("Something new.")
    model.play(call(remember("new", evidence="Something new")), say("Saved."))
    assert await reply(conversation, "review") is None
    for wrong, words in (("undo x", "Use /learned"), ("diff 99", "no entry 99"), ("reject 1", "only a staged one")):
        with pytest.raises(UserError, match=words):
            await reply(conversation, f"learned {wrong}")


async def test_a_room_sees_and_undoes_only_its_own_and_cannot_give_the_yes(conversation, model, project):
    room = await conversation.runtime.start(Options(project, scope="room:a"))
    await use(room, model, remember("The room's"), create("ship"))
    await use(conversation, model, remember("The operator's"))
    assert "operator's" not in await reply(room, "learned") + await reply(room, "memory")
    for line, words in (("diff 3", "no entry"), ("undo 3", "no entry"), ("accept 2", "Only the operator")):
        with pytest.raises(UserError, match=words):
            await reply(room, f"learned {line}")
    assert "The room's" in await reply(room, "learned undo")
    assert "applied" in await reply(conversation, "learned accept 2")


def test_review_and_undo_from_the_command_line(cli, model, home):
    (home / "config.yaml").write_text("memory:\n  nudge_interval: 1\n")
    assert cli("-p", "I like tea.").returncode == 0 and len(model.requests) == 1

    model.play(call(remember("Likes tea", reason="They said so", evidence="I like tea")), say("Saved."))
    assert cli("review").stdout == "💾 Self-improvement review: Memory updated\n"
    assert model.requests[1].body["tools"] == model.requests[0].body["tools"]
    [entry] = json.loads(cli("learned", "list", "--json").stdout)
    assert (entry["id"], entry["author"], entry["reason"]) == (1, "review", "They said so")
    assert entry["evidence"] == "I like tea" and "Evidence: “I like tea”" in cli("learned", "diff", 1).stdout
    assert entry["files"] == [{"path": str(home / "memories" / "MEMORY.md"), "before": None, "after": "Likes tea"}]
    assert "+Likes tea" in cli("learned", "diff", 1).stdout
    assert cli("learned", "undo").returncode == 0 and not (home / "memories" / "MEMORY.md").exists()
    again = cli("learned", "undo")
    assert (again.returncode, again.stdout) == (1, "") and "nothing to undo" in again.stderr
