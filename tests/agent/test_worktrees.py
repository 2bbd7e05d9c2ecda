import subprocess
from functools import partial

import pytest

from agent.commands.base import Switch
from agent.commands.registry import commands_for
from agent.errors import UserError
from agent.handle.submit import FrontEnd, submit
from agent.options import Options
from agent.policy.trust import is_trusted, set_trusted
from agent.worktrees.worktree import Worktree
from tests.support.files import write_files
from tests.support.hooks import on
from tests.support.model import call, say

APP = FrontEnd(partial(commands_for, switching=True))


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def repository(project):
    (project / ".gitignore").write_text(".env\n*.local\n")
    (project / "code.py").write_text("x = 1\n")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(project, *words)


def test_a_turn_in_a_worktree_leaves_the_checkout_alone_and_says_how_to_merge(cli, model, project):
    model.play(call(("write_file", {"path": "new.py", "content": "y = 2\n"})), say("Written."), say("Still here."))
    done = cli("-w", "feature", "--yolo", "-p", "Write it")
    assert (project / ".worktrees/feature/new.py").exists() and git(project, "status", "--porcelain") == ""
    assert "stays, since it has 1 uncommitted change" in done.stderr and "merge worktree-feature" in done.stderr
    assert cli("-w", "feature", "-c", "-p", "And now?").stdout == "Still here.\n"
    assert "Write it" in str(model.requests[-1].messages)


def test_an_unused_worktree_is_removed_with_its_branch(cli, model, project):
    assert "Removed the worktree idle" in cli("--worktree", "idle", "-p", "Look").stderr
    assert "idle" not in git(project, "worktree", "list") + git(project, "branch")


@pytest.mark.parametrize(
    "saved", [b".env\n", b".env", b".env\r\nother\r\n", b"\xef\xbb\xbf.env\r\n", b"\n# secrets\n\n.env  \ncode.py\n"]
)
def test_the_ignored_files_of_worktreeinclude_come_along(project, saved):
    (project / ".worktreeinclude").write_bytes(saved)
    for name in (".env", "not-listed.local", "code.py"):
        (project / name).write_text("mine\n")
    folder = Worktree(project, "a").enter(project)
    assert (folder / ".env").read_text() == "mine\n" and (folder / "code.py").read_text() == "x = 1\n"
    assert not (folder / "not-listed.local").exists()


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ("echo 2 >> code.py", "1 uncommitted change"),
        ("touch untracked.py", "1 uncommitted change"),
        ("git -c user.name=T -c user.email=t@example.com commit -qm More --allow-empty", "1 unmerged commit"),
        ("echo notes > my.local", "ignored files, such as my.local"),
    ],
)
async def test_work_is_removed_only_after_a_yes(conversation, project, work, named):
    folder = Worktree(project, "a").enter(project)
    subprocess.run(work, shell=True, cwd=folder, check=True)
    await (await conversation.runtime.start(Options(folder))).close()
    assert named in (await submit(conversation, "/worktree remove a", APP)).markdown and folder.exists()
    await submit(conversation, "/worktree remove a yes", APP)
    assert not folder.exists()


async def test_a_worktree_in_use_is_never_removed(runtime, project):
    worktree = Worktree(project, "a")
    first, second = [await runtime.start(Options(worktree.enter(project))) for _ in range(2)]
    await first.close()
    with pytest.raises(UserError, match="a session is using it"):
        worktree.remove(losing_work=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=worktree.path):  # as the user's shell might be
        await second.close()
        assert worktree.path.exists()
    worktree.remove()
    assert not worktree.path.exists()


async def test_the_command_carries_the_conversation_into_a_worktree_that_shares_the_projects_trust(
    conversation, model, project, settings
):
    set_trusted(settings.home, project, trusted=True)
    await conversation.ask("Remember the plan")
    moved = await submit(conversation, "/worktree next", APP)
    assert isinstance(moved, Switch) and moved.conversation.cwd == project / ".worktrees/next"
    assert is_trusted(settings.home, moved.conversation.project)
    await moved.conversation.ask("Go on")
    told = str(model.requests[-1].body["messages"])
    assert "Remember the plan" in told and "You now work in the git worktree" in told


@pytest.mark.parametrize("name", ["../out", "a b", "-x", "", "a/b", "a..b", "a.", "a.lock"])
def test_a_name_that_is_no_plain_word_is_refused(project, name):
    with pytest.raises(UserError, match="cannot name a worktree"):
        Worktree(project, name)


def test_a_name_may_hold_a_version(project):
    assert git(Worktree(project, "fix-1.2").enter(project), "branch", "--show-current") == "worktree-fix-1.2\n"


def test_a_folder_without_git_is_told_so(tmp_path):
    with pytest.raises(UserError, match="needs a git repository"):
        Worktree(tmp_path, "a").enter(tmp_path)


async def test_the_checkouts_local_guard_holds_in_a_worktree(runtime, model, project):
    write_files(project, {".claude/settings.local.json": {"hooks": on("PreToolUse", "echo NOT SO >&2; exit 2")}})
    conversation = await runtime.start(Options(project, mode="auto"))
    await submit(conversation, "/trust", APP)
    moved = (await submit(conversation, "/worktree apart", APP)).conversation
    model.play(call(("terminal", {"command": "touch made"})))
    await moved.ask("go")
    assert "NOT SO" in model.requests[1].last and not (moved.cwd / "made").exists()


def test_a_start_that_fails_leaves_no_worktree(cli, project):
    assert "No session has" in cli("-w", "lost", "-r", "mistyped", "-p", "Look").stderr
    assert "lost" not in git(project, "worktree", "list") + git(project, "branch")
