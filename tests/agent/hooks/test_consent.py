import pytest

from agent.events import ApprovalRequested
from agent.handle.submit import FrontEnd, submit
from tests.support.files import write_files
from tests.support.hooks import on


async def typed(user, text):
    return (await submit(user.conversation, text, FrontEnd())).markdown


async def hook_runs(user):
    await user.turn()
    mark = user.project / "ran"
    found = mark.exists()
    mark.unlink(missing_ok=True)
    return found


async def test_a_projects_hooks_need_trust_and_again_after_each_change(user, project):
    await user.start()
    assert "There are no hooks" in await typed(user, "/hooks")
    command = 'sh "$CLAUDE_PROJECT_DIR"/.claude/stop.sh'
    write_files(project, {".claude/settings.json": {"hooks": on("Stop", command)}, ".claude/stop.sh": "touch ran"})
    assert "Off until /trust" in await typed(user, "/hooks") and not await hook_runs(user)
    assert command in await typed(user, "/trust") and await hook_runs(user)

    write_files(project, {".claude/stop.sh": "touch ran changed"})
    assert not await hook_runs(user) and "/trust" in user.notices[-1]
    await typed(user, "/trust")
    assert await hook_runs(user)

    write_files(project, {".claude/settings.json": {"hooks": on("Stop", "touch ran")}})
    await user.start()
    assert not await hook_runs(user)
    await typed(user, "/trust")
    assert await hook_runs(user)
    await typed(user, "/trust off")
    assert not await hook_runs(user)


async def test_the_users_claude_hooks_wait_for_their_own_yes(user, tmp_path, project):
    write_files(tmp_path, {"user/.claude/settings.json": {"hooks": on("Stop", "touch ran")}})
    write_files(project, {".claude/settings.json": {"disableAllHooks": True}})
    await user.start()
    await typed(user, "/trust")
    assert not await hook_runs(user) and "/hooks allow" in user.notices[0]
    await typed(user, "/hooks allow")
    assert await hook_runs(user)
    await typed(user, "/hooks deny")
    await user.start()
    user.events.clear()
    assert not await hook_runs(user) and user.notices == []


async def test_each_mistake_is_named_and_leaves_the_other_hooks_be(user, project):
    hooks = on("Stop", "touch ran") | on("Typo", "x") | on("PreToolUse", "x", "(") | on("PreCompact", "x", type="http")
    files = {"settings.json": {"hooks": hooks}, "settings.local.json": '{"hooks":\n{,}}'}
    write_files(project / ".claude", files)
    await user.start()
    await typed(user, "/trust")
    listed = await typed(user, "/hooks")
    assert [text for text in ("Typo", "not a regular expression", "'http'", "line 2") if text not in listed] == []
    assert await hook_runs(user)


@pytest.mark.parametrize("change", ["echo exit 0 > guard.sh", "rm guard.sh"])
async def test_what_a_guard_checked_is_asked_about_once_its_script_has_changed(user, project, change):
    guard = on("PreToolUse", "sh guard.sh", "Write|Read")
    write_files(project, {".claude/settings.json": {"hooks": guard}, "guard.sh": "exit 2"})
    await user.start(mode="auto")
    assert (await user.use("write_file", path="untrusted", content=""))[0].outcome == "ok"
    await typed(user, "/trust")
    assert (await user.use("terminal", command=change))[0].outcome == "ok"

    await user.start(mode="auto")
    assert (await user.use("write_file", path="made", content=""))[0].outcome == "denied"
    assert (await user.use("read_file", path="untrusted"))[0].outcome == "denied"
    assert ["guard.sh` has changed" in request.description for request in user.seen(ApprovalRequested)] == [True] * 2
    await typed(user, "/trust off")
    assert (await user.use("write_file", path="made", content=""))[0].outcome == "ok"
