import asyncio
import fcntl
import sqlite3

import pytest

from agent.configuration.home import Home
from agent.messages import AssistantMessage, Image, ToolCall, ToolMessage, UserMessage
from agent.store import Store
from agent.store.database import StoreError
from agent.store.sessions import Session, SessionBusy, UnknownSession


@pytest.fixture
async def store(home):
    async with Store(Home(home)) as store:
        yield store


async def add(store, name, *texts, scope="", at=1.0, title=""):
    messages = [UserMessage(text) if isinstance(text, str) else text for text in texts]
    await store.sessions.create(Session(name, title, "cli", scope, "/", "/", "m", None, at, at), messages)


async def found(store, query, **options):
    return [hit.session.id for hit in await store.search.sessions(query, **options)]


async def test_every_field_comes_back(store):
    image = Image("image/png", "AAAA")
    messages = [
        UserMessage("a\0b", (image,), "context", "summary", "id", "name", 3),
        AssistantMessage("", "hm", (ToolCall("c", "t", '{"a": 1}', "cut", {"sig": [1]}),), {"x": {"y": None}}, True),
        ToolMessage("c", "t", "", "denied", "shown", "diff", ("/a",), 1.5, (image,)),
    ]
    await add(store, "s", *messages)
    assert await store.sessions.messages("s") == messages


async def test_search_takes_words_prefixes_cjk_and_any_punctuation(store):
    await add(store, "old", "The Café parser", "日本語のテキスト", at=1)
    call = AssistantMessage(calls=(ToolCall("c", "terminal", '{"command": "pytest -x"}'),))
    await add(store, "new", "a parser", call, ToolMessage("c", "terminal", '{"output": "one\\nbanana"}', "ok"), at=2)
    await add(store, "room", "a parser", scope="room", title="Standup notes", at=0)
    assert await found(store, "pars") == ["new", "old", "room"]
    assert await found(store, "parser", scope="") == ["new", "old"]
    assert await found(store, "cafe PARSER") == await found(store, "本語") == ["old"]
    assert await found(store, "pytest") == await found(store, "banana") == ["new"]
    assert await found(store, "standup") == ["room"]
    for query in ('"', "a AND (", "text:x*", "NEAR(", "'; DROP TABLE messages; --", "%", "\0", "\ud83d", "x " * 9999):
        assert "old" not in await found(store, query)


async def test_one_wordy_session_does_not_hide_the_others(store):
    await add(store, "quiet", "needle")
    await add(store, "wordy", *["needle"] * 4100, at=2)
    assert await found(store, "needle") == ["wordy", "quiet"]


async def test_what_is_deleted_or_rewound_is_not_found(store):
    await add(store, "a", "keep", "rewound")
    await add(store, "b", "deleted")
    await store.sessions.rewind("a", 1)
    await store.sessions.delete("b")
    assert (await found(store, "keep"), await found(store, "rewound"), await found(store, "deleted")) == (["a"], [], [])
    assert await store.database.fetch("SELECT rowid FROM messages_fts WHERE messages_fts MATCH 'deleted'") == []


async def test_a_session_is_found_by_id_title_or_the_start_of_one_id(store):
    await add(store, "2026_aaa", "x", title="Fix the parser")
    await add(store, "2026_bbb", "x", title="Fix the lexer")
    assert (await store.sessions.find("fix the PARSER")).id == (await store.sessions.find("2026_a")).id == "2026_aaa"
    with pytest.raises(UnknownSession, match=r"(?s)Did you mean.*2026_bbb"):
        await store.sessions.find("lexer")


async def test_many_openers_migrate_a_new_file_once(home):
    async def use(n):
        async with Store(Home(home)) as store:
            await add(store, str(n), "x")
            return (await store.database.fetch("PRAGMA journal_mode"))[0][0]

    assert await asyncio.gather(*map(use, range(6))) == ["wal"] * 6


async def test_a_damaged_file_is_named_and_kept(home):
    (home / "sessions.db").write_bytes(junk := b"not a database" * 500)
    with pytest.raises(StoreError, match=r"sessions\.db.*damaged"):
        await Store(Home(home)).database.open()
    assert (home / "sessions.db").read_bytes() == junk


async def test_a_damaged_message_is_named_however_it_is_read(store):
    await add(store, "s", "first", "second")
    assert [message.text for message in await store.sessions.last_messages("s", 5)] == ["first", "second"]
    await store.database.execute("UPDATE messages SET details = '{broken'")
    for read in (store.sessions.messages, store.sessions.last_messages):
        with pytest.raises(StoreError, match="damaged"):
            await read("s", 5)


async def test_a_newer_version_is_refused(store, home):
    await store.database.execute("INSERT INTO migrations VALUES (9999)")
    with pytest.raises(StoreError, match="newer hermes-tui"):
        await Store(Home(home)).database.open()


async def test_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(sqlite3.IntegrityError):
        await add(store, "s", "fine", ToolMessage("c", "t", "x", "no such outcome"))
    assert await store.sessions.list() == []


async def test_a_sessions_lock_leaves_no_file_and_never_has_two_holders(store, home, monkeypatch):
    first, flock = await store.sessions.lock("s"), fcntl.flock
    with pytest.raises(SessionBusy):
        await store.sessions.lock("s")
    # The holder leaves between the next one's opening of the file and its locking of it.
    monkeypatch.setattr(fcntl, "flock", lambda *arguments: (first.close(), flock(*arguments)))
    with await store.sessions.lock("s"), pytest.raises(SessionBusy):
        await store.sessions.lock("s")
    assert [path.name for path in (home / "locks").iterdir()] == ["migration.lock"]
