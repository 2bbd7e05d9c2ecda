"""What is still asked about in sandbox mode."""

import json

import pytest

from agent.checkpoints import disk, recorder
from agent.events import ApprovalRequested
from agent.policy.actions import Confinement, RunCommand
from agent.policy.rules import Policy
from agent.sandbox.layout import Layout
from agent.sandbox.seatbelt import profile
from tests.support.sandbox import git

one_mechanism = pytest.mark.parametrize("mechanism", ["bubblewrap"])
LANDLOCK = ("settings", "permissions", "listening", "signals")


@pytest.mark.parametrize(
    ("command", "gaps", "asks"),
    [
        ("git push --force", (), True),
        ("timeout 5 git clean -fdx", (), True),
        ("make && rm -rf .git", (), True),
        ("rm -rf node_modules build; git reset --hard; git clean -fd", (), False),
        ("git config core.pager less", LANDLOCK, True),
        ("git config --get user.name", LANDLOCK, False),
        ("echo x >.git/hooks/pre-commit", LANDLOCK, True),
        ("chmod 777 ../user", LANDLOCK, True),
        ("chmod +x run.sh", LANDLOCK, False),
        ("python -m http.server -b 0.0.0.0", LANDLOCK, True),
        ("python -m http.server -b 0.0.0.0", (), False),
        ("pkill node", LANDLOCK, True),
        ("curl localhost:5432", ("loopback",), True),
        ("make", ("home",), True),
        ("make", ("secrets",), True),
    ],
)
async def test_what_nothing_could_restore_or_guard_is_asked_about(settings, project, command, gaps, asks):
    (project / ".git/hooks").mkdir(parents=True)
    action = RunCommand(command, project, Confinement(read_only=False, unguarded=gaps))
    assert (await Policy(settings.home, project).judge(action, "sandbox")).decision == ("ask" if asks else "allow")


@one_mechanism
async def test_leaving_the_sandbox_shows_the_reason_and_needs_a_yes(box):
    await box.start()
    target = box.user / "outside"
    leave = {"command": f"touch {target}", "outside_sandbox": True, "reason": "the installer needs it"}
    assert (await box.run(**leave))["status"] == "blocked" and not target.exists()
    box.choices = ["once"]
    await box.output(**leave)
    assert target.exists() and "the installer needs it" in box.seen(ApprovalRequested)[1].description


@one_mechanism
async def test_deleting_asks_where_checkpoints_keep_no_copy(box, project, monkeypatch):
    monkeypatch.setattr(disk, "MAX_EDIT_BYTES", 1000)
    await box.start()
    await box.output("mkdir data; seq 1000 >data/big; touch a b")
    await box.output("rm a")
    await box.run("rm -r data")
    monkeypatch.setattr(recorder, "MAX_PATHS", 2)
    await box.output("touch c")
    await box.run("rm b")
    assert [request.description for request in box.seen(ApprovalRequested)] == [
        "It deletes files. Checkpoints keep no copy of data/big.",
        "It deletes files. This project is too large for checkpoints.",
    ]
    assert (project / "data/big").exists() and (project / "b").exists()


@one_mechanism
async def test_the_file_tools_ask_for_what_commands_cannot_touch(box, project, home):
    git(project, "config", "core.hooksPath", ".husky")
    (project / "private.txt").write_text("s3cret")
    await box.start({"sandbox": {"hidden": ["private.txt"]}})
    names = [".git/hooks/pre-commit", ".husky/pre-push", ".claude/settings.local.json", ".mcp.json", home / "SOUL.md"]
    for name in (*names, "plain.txt"):
        await box.use("write_file", path=str(name), content="{}")
    await box.use("read_file", path="private.txt")
    assert box.asked == [str(project / name) for name in (*names, "private.txt")]
    assert "s3cret" not in json.dumps(await box.use("search_files", pattern="s3c"), default=str)


@one_mechanism
async def test_plan_mode_still_asks_to_read_outside_and_runs_nothing_in_a_chat_room(box):
    await box.start(mode="plan")
    assert (await box.run("cat ~/.gitconfig"))["status"] == "blocked" and box.asked == ["cat ~/.gitconfig"]
    await box.output("sh -c 'exit 0'")
    await box.start(mode="plan", scope="mattermost:room")
    assert (await box.run("sh -c 'exit 0'"))["status"] == "blocked"


@one_mechanism
async def test_where_no_sandbox_works_nothing_runs_unasked(box, project):
    await box.start_anyway(env={"HERMES_TUI_SANDBOX": "off"}, mode="sandbox")
    await box.run("touch made")
    await box.use("execute_code", code="open('made', 'w')")
    assert len(box.asked) == 2 and not (project / "made").exists() and box.conversation.status.sandbox == ""
    assert sum("No sandbox works here" in notice for notice in box.notices) == 1


def test_the_seatbelt_profile_denies_after_it_allows(project, tmp_path):
    """The last rule that matches decides."""
    secret, hooks = project / 'a "key"', project / ".git/hooks"
    layout = Layout(project, tmp_path, {secret: "hidden", project: "write"}, [secret], [hooks])
    rules = list(profile(layout, tmp_path / "tmp"))
    writable = rules.index(f'(allow file-read* file-write* (subpath "{project}"))')
    assert {
        f'(deny file-read-data file-write* (subpath "{project}/a \\"key\\""))',
        f'(deny file-write* (subpath "{hooks}"))',
        f'(deny file-write-unlink (literal "{project}/.git"))',
    } <= set(rules[writable:])
