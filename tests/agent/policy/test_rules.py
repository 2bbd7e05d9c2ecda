import asyncio

import pytest

from agent.commands.permissions import COMMANDS
from agent.configuration.home import Home
from agent.errors import UserError
from agent.events import FileChange
from agent.policy.actions import EditFiles, Learn, Opaque, ReadPath, RunCommand
from agent.policy.rules import Policy
from agent.policy.trust import is_trusted


def edit(*paths):
    return EditFiles(tuple(FileChange(str(path), None, "x") for path in paths), "")


async def test_each_action_in_each_mode(policy, project, home):
    table = [
        (ReadPath(project / "a.txt"), "allow allow allow allow"),
        (ReadPath(project / "sub/link"), "ask ask allow ask"),
        (ReadPath(home / "tool-output/x/y.txt"), "allow allow allow allow"),
        (ReadPath(home / ".env"), "ask ask allow ask"),
        (edit(project / "new"), "ask allow allow deny"),
        (edit(project / "new", project / "sub/door/new"), "ask ask allow deny"),
        (edit(project / ".git/hooks/pre-commit"), "ask ask allow deny"),
        (edit(project / "sub/.GIT/config"), "ask ask allow deny"),
        (Learn(), "allow allow allow deny"),
        (Opaque("Run it.", "x"), "ask ask allow deny"),
        (Opaque("Fetch it.", "x", read_only=True), "ask ask allow ask"),
    ]
    for action, expected in table:
        verdicts = [await policy.judge(action, mode) for mode in ("ask", "edits", "auto", "plan")]
        assert " ".join(verdict.decision for verdict in verdicts) == expected, action


async def test_our_home_is_guarded_even_inside_the_project(project):
    policy = Policy(Home(project / "ours"), project)
    for action in (
        edit(project / "ours/config.yaml"),
        ReadPath(project / "ours/.env"),
        RunCommand("grep -r KEY", project),
    ):
        verdict = await policy.judge(action, "edits")
        assert (verdict.decision, verdict.rules) == ("ask", ())


async def test_always_lasts_for_this_project_alone_and_outside_its_files(policy, project, home, tmp_path):
    before = set(project.rglob("*"))
    actions = [edit(project / "new"), ReadPath(project / "sub/link"), Opaque("Run it.", "x", "the x tool")]
    for action in actions:
        await policy.remember((await policy.judge(action, "ask")).rules, forever=True)
        assert (await Policy(Home(home), project).judge(action, "ask")).decision == "allow"
        assert (await Policy(Home(home), tmp_path / "other").judge(action, "ask")).decision == "ask"
    assert (await policy.judge(edit(project / ".git/config"), "ask")).decision == "ask"
    assert set(project.rglob("*")) == before


async def test_a_session_rule_is_not_saved(policy, project, home):
    await policy.remember(["the x tool"], forever=False)
    assert await Policy(Home(home), project).saved_rules() == []


async def test_rules_saved_at_the_same_time_are_all_kept(policy, project, home):
    await asyncio.gather(*(Policy(Home(home), project).remember([str(n)], forever=True) for n in range(8)))
    assert sorted(await policy.saved_rules()) == list("01234567")


async def test_a_broken_rules_file_is_named_stops_no_plain_read_and_can_be_cleared(policy, judge, project, home):
    await policy.remember(["x"], forever=True)
    (Home(home).project_state(project) / "permissions.json").write_text("[broken")
    assert (await judge("ls")).decision == "allow"
    with pytest.raises(UserError, match=r"permissions\.json is not valid JSON.*/permissions clear"):
        await judge("make")
    await policy.forget()
    assert (await judge("make")).decision == "ask"


async def test_the_commands_list_forget_and_trust(conversation):
    permissions, trust = (command.run for command in COMMANDS)
    await conversation.approvals.policy.remember(["saved one"], forever=True)
    await conversation.approvals.policy.remember(["passing one"], forever=False)
    assert "1. saved one\n2. passing one  (this session)" in (await permissions(conversation, "")).markdown
    await permissions(conversation, "forget 1")
    assert "saved one" not in (await permissions(conversation, "")).markdown
    with pytest.raises(UserError, match="No rule has that number"):
        await permissions(conversation, "forget 2")
    await permissions(conversation, "Clear")
    assert "No rule" in (await permissions(conversation, "")).markdown
    for argument, expected in [("status", False), ("", True), ("status", True), ("off", False)]:
        await trust(conversation, argument)
        assert is_trusted(conversation.settings.home, conversation.project) is expected
