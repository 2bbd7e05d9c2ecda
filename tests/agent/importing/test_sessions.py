import asyncio
import shutil
import sqlite3
from contextlib import closing

from agent.importing import source
from agent.options import Options
from tests.support.hermes_home import STARTED, reply, result, user

TURN = (user("List the files"), reply("", "a"), result("a"), reply("One file."))


async def stored(runtime):
    sessions = runtime.store.sessions
    return {each.id: [m.text for m in await sessions.messages(each.id)] for each in await sessions.list()}


async def test_a_session_can_be_found_and_carried_on(hermes, run_import, runtime, project, model):
    hermes.session(
        "s1", *TURN, user("undone", active=0), reply("", "cut"), title="Listing", cwd=str(project), model="m"
    )
    assert (await run_import()).added == {"session": 1}
    [hit] = await runtime.store.search.sessions("files")
    session = hit.session
    assert (session.title, session.project, session.model) == ("Listing", str(project), "m")
    assert (session.created_at, session.updated_at, session.message_count) == (STARTED, STARTED + 60, 6)
    await (await runtime.resume("s1", Options(project))).ask("More")
    assert (model.requests[0].refused, model.requests[0].messages[1]["content"]) == ("", "List the files")
    assert b"undone" not in model.requests[0].raw


async def test_chains_are_one_session_and_subagents_are_left(hermes, run_import, runtime):
    summary = "[CONTEXT SUMMARY]: so far"
    hermes.session("root", user("one"), reply("1"), end_reason="compression")
    hermes.session("next", user(summary), reply("1"), user("two"), parent_session_id="root", title="Whole")
    hermes.session("fork", user("mine"), parent_session_id="root", model_config='{"_branched_from": "root"}')
    hermes.session("sub", user("task"), parent_session_id="root", model_config='{"_delegate_from": "root"}')
    hermes.session("loop", user("odd"), parent_session_id="loop", end_reason="compression")
    hermes.session("room", user("hi"), source="mattermost", session_key="agent:main:mattermost:dm:c1")
    hermes.session("empty")
    left = (await run_import()).left_behind
    assert await stored(runtime) == {
        "root": ["one", "1", summary, "two"],
        "fork": ["mine"],
        "loop": ["odd"],
        "room": ["hi"],
    }
    assert (await runtime.store.sessions.get("root")).title == "Whole"
    assert (await runtime.store.sessions.get("room")).scope == "mattermost:c1"
    assert sorted(line[:21] for line in left) == ["1 session: no message", "1 session: run by sub"]


async def test_a_repeat_adds_only_what_is_new(hermes, run_import, runtime):
    hermes.session("running", *TURN[:2])
    hermes.session("same", *TURN)
    await run_import()
    assert (await run_import()).lines() == ["Nothing new"]
    hermes.add("running", *TURN[2:])
    hermes.session("new", user("Hello"))
    assert (await run_import()).lines() == ["1 session", "1 session brought up to date"]
    sessions = await stored(runtime)
    assert sessions["running"] == sessions["same"] and len(sessions) == 3


async def test_what_the_user_did_here_stands(hermes, run_import, runtime, project):
    for name in ("continued", "deleted", "open"):
        hermes.session(name, user("one"), reply("1"))
    await run_import()
    conversation = await runtime.resume("continued", Options(project))
    await conversation.ask("here")
    await conversation.close()
    await runtime.store.sessions.delete("deleted")
    await runtime.resume("open", Options(project))
    for name in ("continued", "deleted", "open"):
        hermes.add(name, user("there"))
    assert len((await run_import()).left_behind) == 3
    assert await stored(runtime) == {"continued": ["one", "1", "here", "ok"], "open": ["one", "1"]}


async def test_an_id_that_is_taken_gets_another(hermes, run_import, runtime, conversation):
    await conversation.ask("mine")
    hermes.session(conversation.history.session.id, user("theirs"))
    await run_import()
    await run_import()
    assert sorted((await stored(runtime)).values()) == [["mine", "ok"], ["theirs"]]


async def test_a_closed_database_with_only_the_required_columns(hermes, run_import, runtime):
    hermes.session("old", user("Hello"))
    for table, column in (("messages", "active"), ("messages", "tool_calls"), ("sessions", "parent_session_id")):
        hermes.database.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
    hermes.database.close()
    assert not (hermes.path / "state.db-wal").exists()
    await run_import()
    assert await stored(runtime) == {"old": ["Hello"]}


async def test_a_damaged_database_does_not_stop_the_rest(hermes, run_import, home):
    hermes.database.close()
    hermes.write("state.db", "not a database" * 100)
    hermes.write("SOUL.md", "Be kind.")
    [failure] = (await run_import()).failures
    assert "state.db is damaged" in failure
    assert (home / "SOUL.md").read_text() == "Be kind."
    assert not list(home.glob("import-*"))


async def test_a_copy_is_made_again_when_the_log_starts_over_during_it(hermes, tmp_path, monkeypatch):
    hermes.session("s", user("in the first log"))
    copy, pending = shutil.copyfile, [user("in the second log")]

    def copy_then_checkpoint(*paths):
        copy(*paths)
        if pending:
            hermes.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            hermes.add("s", pending.pop())

    monkeypatch.setattr(shutil, "copyfile", copy_then_checkpoint)
    await asyncio.to_thread(source.copy_database, hermes.path / "state.db", tmp_path / "copy.db")
    with closing(sqlite3.connect(tmp_path / "copy.db")) as copied:
        assert copied.execute("SELECT count(*) FROM messages").fetchone() == (2,)
