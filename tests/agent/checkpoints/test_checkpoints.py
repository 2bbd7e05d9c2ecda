import asyncio
import os
import subprocess

import pytest

from agent.checkpoints import disk, recorder
from agent.checkpoints.extension import Checkpoints
from agent.checkpoints.shadow import Shadow
from agent.common.diffs import by_file
from agent.events import Notice, TurnCompleted
from agent.options import Options
from tests.conftest import PYTHON
from tests.support.model import Gate, call, say
from tests.support.waiting import next_event, until


def shell(command, **options):
    return call(("terminal", {"command": command, **options}))


def write(path, content):
    return call(("write_file", {"path": str(path), "content": content}))


def tree(folder):
    def describe(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(), path.lstat().st_mode

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


class Session:
    def __init__(self, conversation, model):
        self.conversation, self.model = conversation, model
        self.checkpoints = conversation.extension(Checkpoints)

    async def turn(self, *replies):
        """Returns the position of its message."""
        position = len(self.conversation.history)
        self.model.play(*replies, say("Done."))
        assert isinstance(await self.conversation.ask("Go on"), TurnCompleted)
        return position

    async def undo(self, position):
        return await self.checkpoints.restore(await self.checkpoints.plan_restore(position))


@pytest.fixture
async def session(runtime, project, model):
    return Session(await runtime.start(Options(project, mode="auto")), model)


def kept(restore):
    return {item.path: item.reason for item in restore.kept}


async def test_whatever_a_command_does_comes_back_exactly(session, project):
    script = r"""
        printf 'a\r\nb\377\n' >text; printf '\0\1' >binary; echo x >tool; chmod 755 tool; ln -s text link
        mkdir -p folder/deep empty swapped; echo x >folder/deep/f; echo x >swapped/f; echo x >file; echo x >$'odd\n\377'
    """
    subprocess.run(["bash", "-c", script], cwd=project, check=True)
    before = tree(project)
    position = await session.turn(
        shell("echo new >>text; echo 1 >binary; chmod 600 tool; ln -sf tool link; mv folder moved; rm odd* file"),
        shell(
            "mkdir -p file/in; echo x >file/in/f; echo x >empty/f; rm -r swapped; ln -s moved swapped; echo 2 >>text"
        ),
    )
    after = tree(project)
    plan = await session.checkpoints.plan_restore(position)
    assert tree(project) == after != before
    assert "-new\n-2\n" in plan.diff
    assert "Binary file changed" in plan.diff
    done = await session.checkpoints.restore(plan)
    assert (tree(project), done.kept, done.paths) == (before, (), plan.paths)
    assert (done.backup / project.relative_to("/") / "binary").read_text() == "1\n"
    assert await session.checkpoints.session_diff() == ""


async def test_a_turn_that_only_reads_stores_nothing(session, home):
    position = await session.turn(shell("ls"), call(("read_file", {"path": "x"})))
    assert (await session.checkpoints.plan_restore(position)).paths == ()
    assert not list(home.rglob("checkpoints.db"))


async def test_each_message_is_a_point_to_return_to_even_after_positions_are_reused(session, project):
    first = await session.turn(write("a", "1\n"))
    second = await session.turn(write("a", "2\n"), write("b", "b\n"))
    await session.conversation.rewind(second)  # the files stay
    assert await session.turn(write("a", "3\n")) == second
    await session.undo(second)
    assert [(project / name).read_text() for name in "ab"] == ["2\n", "b\n"]
    await session.undo(first)
    assert tree(project) == {}


async def test_the_users_later_edits_are_merged_or_kept(session, project):
    for name in ("merged", "clash", "deleted"):
        (project / name).write_text("1\n2\n3\n")
    position = await session.turn(shell("for f in *; do printf 'one\\n2\\n3\\n' >$f; done; echo x >made"))
    mine = {"merged": "one\n2\nmine\n", "clash": "mine\n2\n3\n", "made": "x\nmine\n", "own": "mine\n"}
    for name, text in mine.items():
        (project / name).write_text(text)
    (project / "deleted").unlink()
    await session.turn(shell("echo later >>merged"))
    assert "mine\n" not in (await session.checkpoints.session_diff()).replace(" mine\n", "")
    done = await session.undo(position)
    assert {path.name: path.read_text() for path in project.iterdir()} == mine | {"merged": "1\n2\nmine\n"}
    assert done.paths == ("merged",)
    assert kept(done) == {
        "clash": "you have edited the same lines since",
        "deleted": "you have deleted it since",
        "made": "you have changed it since",
    }


async def test_what_the_user_edits_while_the_model_thinks_stays_theirs(session, project, home):
    gate = Gate()
    turn = asyncio.create_task(session.turn(shell("echo x >a"), say(gate, ("terminal", {"command": "echo x >b"}))))
    await until(gate.reached.is_set)
    assert "+x" in await session.checkpoints.session_diff()
    (project / "own").write_text("mine")
    gate.open()
    await session.undo(await turn)
    assert list(tree(project)) == ["own"]


async def test_a_restored_file_can_be_edited_again(session, project):
    (project / "a").write_text("old")
    await session.undo(await session.turn(write("a", "first try")))
    await session.turn(write("a", "second try"))
    assert (project / "a").read_text() == "second try"


async def test_a_sub_agents_changes_are_recorded(session, project):
    position = await session.turn(call(("delegate_task", {"goal": "Make it"})), shell("touch made"), say("Made."))
    assert (await session.undo(position)).paths == ("made",)


async def test_an_edit_after_the_preview_is_kept(session, project):
    plan = await session.checkpoints.plan_restore(await session.turn(write("a", "x")))
    (project / "a").write_text("mine")
    assert kept(await session.checkpoints.restore(plan)) == {"a": "it has changed since the preview"}
    assert (project / "a").read_text() == "mine"


async def test_a_background_job_counts_until_the_turn_ends(session, project):
    waiting = shell("touch go; until [ -e made ]; do sleep 0.01; done")
    position = await session.turn(
        shell("until [ -e go ]; do sleep 0.01; done; touch made; sleep 300", background=True), waiting
    )
    assert (await session.undo(position)).paths == ("go", "made")


async def test_the_users_repository_is_untouched_and_its_filters_do_not_run(session, project):
    script = (
        "git init -q; git config filter.x.clean 'touch ran'; echo x >a; git add a; echo '* filter=x' >.gitattributes"
    )
    subprocess.run(script, shell=True, cwd=project, check=True)
    before = tree(project)
    await session.undo(await session.turn(shell("echo y >a")))
    assert tree(project) == before


async def test_ignored_and_outside_files_are_covered_for_edits_and_never_taken_for_new(session, project, tmp_path):
    (project / ".gitignore").write_text(".env\nkey\n")
    (project / ".env").write_text("old")
    (project / "key").write_text("precious")
    before = tree(project)
    await session.undo(await session.turn(write(".env", "new"), write(tmp_path / "far/f", "x"), shell("rm .gitignore")))
    assert tree(project) == before
    assert not (tmp_path / "far").exists()


async def test_a_huge_folder_says_what_is_not_covered(session, project, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_PATHS", 2)
    for name in "abc":
        (project / name).touch()
    events = session.conversation.subscribe()
    done = await session.undo(await session.turn(shell("echo x >a"), write("b", "x")))
    await next_event(events, Notice, lambda notice: "over 2 files" in notice.text)
    assert done.paths == ("b",)
    assert "not recorded" in kept(done)["."]


async def test_a_file_too_large_to_copy_is_named_when_it_changes(session, project):
    for name in ("big", "still"):
        (project / name).touch()
        os.truncate(project / name, 1 << 30)
    assert kept(await session.undo(await session.turn(shell("echo x >big")))) == {
        "big": "it is over 10 MB, so no copy was kept"
    }


async def test_a_damaged_store_is_reported_and_stops_no_work(session, project, settings):
    (folder := settings.home.project_state(project)).mkdir(parents=True)
    (folder / "checkpoints.db").write_text("not a database" * 100)
    events = session.conversation.subscribe()
    await session.turn(write("a", "x"))
    await next_event(events, Notice, lambda notice: "is damaged" in notice.text)
    assert (project / "a").exists()


async def test_checkpoints_outlast_the_session_and_then_expire(session, runtime, project, model, monkeypatch):
    (project / "a").write_text("old")
    position = await session.turn(write("a", "new"))
    await session.conversation.close()
    session = Session(await runtime.resume(session.conversation.id, Options(project, mode="auto")), model)
    assert (await session.checkpoints.plan_restore(position)).paths == ("a",)
    await session.turn(write("b", "x"))
    monkeypatch.setattr("agent.checkpoints.shadow.KEPT_SECONDS", 0)
    await session.conversation.close()
    assert kept(await session.checkpoints.plan_restore(position))["a"] == "its checkpoint has expired"


@pytest.fixture
def settled(monkeypatch):
    """Files count as unchanged by their stamps at once, and not only two seconds after they were written."""
    monkeypatch.setattr(disk, "_SETTLED_NANOSECONDS", 0)


@pytest.mark.parametrize("differences", [0, 500])
async def test_later_scans_see_all_that_the_first_would(session, project, tmp_path, settled, monkeypatch, differences):
    monkeypatch.setattr(disk, "MAX_DIFFERENCES", differences)
    script = "mkdir -p deep/er; for f in deep/er/linked deep/er/hidden deep/kind gone; do echo old >$f; done"
    subprocess.run(f"{script}; echo hidden >.gitignore; ln deep/er/linked ../link", shell=True, cwd=project, check=True)
    await session.turn(shell("touch first"))
    (project / ".gitignore").write_text("")
    (project / "gone").unlink()
    before = tree(project)
    change = "echo newer | tee ../link deep/er/hidden gone; rm deep/kind; mkdir deep/kind; touch deep/kind/f"
    done = await session.undo(await session.turn(shell(change)))
    assert (tree(project), done.kept) == (before, ())


async def test_a_command_neither_reads_nor_stores_again_what_has_not_changed(session, project, settled, monkeypatch):
    for number in range(300):
        (project / str(number)).write_text(str(number))
    await session.turn(shell("touch first"))
    read, real_read = [], disk.Reader.read
    monkeypatch.setattr(disk.Reader, "read", lambda reader, path: read.append(path) or real_read(reader, path))
    database = session.checkpoints._recorder.shadow.path
    measure = (
        f"import sqlite3; print(*sqlite3.connect('{database}').execute('SELECT max(length(data)) FROM baselines'))"
    )
    await session.turn(shell(f'{PYTHON} -c "{measure}" >7'))
    assert {os.path.basename(path) for path in read} <= {"7", "first"}
    assert 0 < int((project / "7").read_text().strip("(,)\n")) < 500


@pytest.mark.parametrize("how", ["swept", "deleted"])
async def test_copies_that_left_the_store_between_commands_are_made_again(session, project, settled, how):
    await session.turn(shell("touch first"))
    (project / "a").write_text("only a scan has seen this")
    await session.turn(shell("touch second"))
    shadow = session.checkpoints._recorder.shadow
    Shadow(shadow.path.parent, "another session").sweep() if how == "swept" else shadow.path.unlink()
    await session.undo(await session.turn(shell("rm a")))
    assert (project / "a").read_text() == "only a scan has seen this"


async def test_a_call_cut_off_by_kill_9_is_undone_but_not_what_the_user_did_next(cli, runtime, model, project, home):
    (project / "a").write_text("old\n")
    model.play(shell("echo new >a; sleep 0.05; touch done; sleep 300"))
    process = cli.start("--yolo", "-p", "Go")
    await until((project / "done").exists)
    process.kill()
    process.wait()
    await until(lambda: list(home.rglob("killed-*")))
    (project / "own").write_text("mine")
    ((session_id,),) = await runtime.store.database.fetch("SELECT id FROM sessions")
    done = await Session(await runtime.resume(session_id, Options(project)), model).undo(0)
    assert [(project / name).read_text() for name in ("a", "own")] == ["old\n", "mine"]
    assert "may be yours" in kept(done)["own"]


async def test_a_file_with_a_line_break_in_its_name_is_reverted_by_the_name_that_the_diff_gives(session, project):
    await session.turn(write(project / "two\nlines.txt", "x\n"))
    [name] = by_file(await session.checkpoints.session_diff())
    await session.checkpoints.restore(await session.checkpoints.plan_revert(name))
    assert not list(project.iterdir())
