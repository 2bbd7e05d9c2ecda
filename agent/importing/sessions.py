"""Brings Hermes Agent's conversations into our store, each one whole or not at all.

Undone messages, sub-agents' sessions and empty sessions stay behind. A Mattermost session belongs to its channel, and
the bot starts its threads afresh.
"""

import asyncio
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import astuple, replace
from pathlib import Path

import aiosqlite

from agent.common.text import counted
from agent.errors import UserError
from agent.importing.job import Job, fingerprint
from agent.importing.source import copy_database
from agent.importing.state import Chain, State
from agent.llm.local.progress import Progress, Report
from agent.messages import Message
from agent.store import Store
from agent.store.rows import INSERT_MESSAGE, to_row
from agent.store.sessions import INSERT_SESSION, Session, SessionBusy


async def bring_sessions(job: Job, store: Store, report: Report) -> None:
    if not (path := job.source / "state.db").exists():
        return
    report(Progress("Reading state.db"))
    for leftover in job.settings.home.path.glob("import-*/state.db*"):  # from an import that was killed
        await asyncio.to_thread(leftover.unlink)
    # In our home, which is private, and has room where a temporary file system in memory may not.
    with tempfile.TemporaryDirectory(prefix="import-", dir=job.settings.home.path) as folder:
        await asyncio.to_thread(copy_database, path, copy := Path(folder, "state.db"))
        try:
            with closing(State(copy)) as state:
                await _bring_all(job, store, state, report)
        except sqlite3.DatabaseError as error:
            raise UserError(f"{path} is damaged, or is not Hermes Agent's database ({error}).") from error


async def _bring_all(job: Job, store: Store, state: State, report: Report) -> None:
    chains = await asyncio.to_thread(state.chains)
    left = Counter[str]()
    for done, chain in enumerate(chains):
        report(Progress("Importing sessions", done, len(chains)))
        key = ("session", chain.name)
        if chain.is_subagent:
            left["run by sub-agents; their results are in the sessions that started them"] += 1
        elif job.earlier.get(key) != chain.fingerprint:
            session, history = await asyncio.to_thread(state.read, chain)
            if not history:
                left["no messages"] += 1
            elif why_not := await _store(store, chain, session, history):
                job.summary.leave(f"Session {chain.id}", why_not)
            else:
                (job.summary.updated if key in job.earlier else job.summary.added)["session"] += 1
    report(Progress("Importing sessions", len(chains), len(chains)))
    for why, count in left.items():
        job.summary.leave(counted(count, "session"), why)


async def _store(store: Store, chain: Chain, session: Session, history: Sequence[tuple[float, Message]]) -> str:
    """Returns why it was not stored, if it was not."""
    known = await store.database.fetch("SELECT ours FROM imported WHERE kind = 'session' AND name = ?", [chain.name])
    mark, _, session_id = known[0]["ours"].partition(" ") if known else ("", "", session.id)
    if not known and (not session_id.isprintable() or await store.sessions.get(session_id)):
        session_id = f"imported_{fingerprint(chain.name)[:12]}"
    rows = await asyncio.to_thread(lambda: [to_row(session_id, n, *timed) for n, timed in enumerate(history)])
    try:
        with await store.sessions.lock(session_id):
            async with store.database.transaction() as transaction:
                if not known:
                    await transaction.execute(INSERT_SESSION, astuple(replace(session, id=session_id)))
                elif await _mark(transaction, session_id) == mark:
                    await transaction.execute("DELETE FROM messages WHERE session_id = ?", [session_id])
                else:
                    return "it changed in Hermes Agent, but was carried on or deleted here, and that stands"
                await transaction.executemany(INSERT_MESSAGE, rows)
                await transaction.execute(
                    "INSERT OR REPLACE INTO imported VALUES ('session', ?, ?, ?)",
                    (chain.name, chain.fingerprint, f"{await _mark(transaction, session_id)} {session_id}"),
                )
    except SessionBusy:
        return "it is open in another hermes-tui. Leave it there, then import again"
    return ""


async def _mark(transaction: aiosqlite.Connection, session_id: str) -> str:
    """Changes when the session is carried on, rewound or deleted here."""
    query = "SELECT max(id), count(*) FROM messages WHERE session_id = ? AND undone = 0"
    return fingerprint([tuple(row) for row in await transaction.execute_fetchall(query, [session_id])])
