"""Reads conversations from a copy of Hermes Agent's `state.db`. Everything here blocks."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.common import safe_json
from agent.common.text import one_line
from agent.configuration.home import project_root
from agent.importing.history import history_of
from agent.importing.job import fingerprint
from agent.importing.rows import read_row, text_in, time_in
from agent.messages import Json, Message, UserMessage
from agent.rooms.keys import scope_of
from agent.store.sessions import Session

_SESSION_COLUMNS = {"id", "source", "title", "model", "model_config", "cwd", "git_repo_root", "session_key"}
_SESSION_COLUMNS |= {"parent_session_id", "started_at", "end_reason"}


@dataclass(frozen=True)
class Chain:
    """One conversation. Compaction may have spread it over several sessions, of which this lists the oldest first."""

    sessions: Sequence[Json]
    fingerprint: str  # changes when a message is added, undone or compacted

    @property
    def id(self) -> str:
        return text_in(self.sessions[0], "id")

    @property
    def name(self) -> str:
        """Tells it from a session of another home that has the same id."""
        return f"{self.id} {time_in(self.sessions[0], 'started_at')}"

    @property
    def is_subagent(self) -> bool:
        return self.latest("source") == "subagent" or _marked(self.sessions[0], "_delegate_from")

    def latest(self, column: str) -> str:
        return next(filter(None, (text_in(session, column) for session in reversed(self.sessions))), "")


class State:
    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.row_factory = sqlite3.Row
        self._connection.text_factory = lambda data: data.decode(errors="replace")

    def close(self) -> None:
        self._connection.close()

    def chains(self) -> list[Chain]:
        # The version number says little: Hermes Agent adds missing columns whatever it is.
        columns = ", ".join(_SESSION_COLUMNS & self._columns("sessions")) or "id"
        sessions = {row["id"]: dict(row) for row in self._connection.execute(f"SELECT {columns} FROM sessions")}
        active = "active" if "active" in self._columns("messages") else "1"
        self._connection.execute("CREATE INDEX IF NOT EXISTS by_session ON messages (session_id)")
        counts = self._connection.execute(
            f"SELECT session_id, count(*), max(id), sum({active}) FROM messages GROUP BY 1"
        )
        states = {row[0]: tuple(row) for row in counts}
        return [Chain(chain, fingerprint([states.get(each["id"]) for each in chain])) for chain in _linked(sessions)]

    def read(self, chain: Chain) -> tuple[Session, list[tuple[float, Message]]]:
        query = "SELECT * FROM messages WHERE session_id = ? ORDER BY id"  # not by time, which can run backwards
        stored = (dict(row) for session in chain.sessions for row in self._connection.execute(query, [session["id"]]))
        history = history_of(read_row(row) for row in stored if row.get("active") != 0 or row.get("compacted"))
        typed = (
            message.text for _, message in history if isinstance(message, UserMessage) and message.origin == "user"
        )
        cwd, started = chain.latest("cwd").replace("\0", ""), time_in(chain.sessions[0], "started_at")
        return Session(
            id=chain.id,
            title=one_line(chain.latest("title"), 100) or one_line(next(typed, ""), 60) or "Untitled",
            source=chain.latest("source") or "cli",
            scope=scope_of(chain.latest("session_key")),
            cwd=cwd,
            project=chain.latest("git_repo_root") or _project_of(cwd),
            model=chain.latest("model"),
            parent_id=text_in(chain.sessions[0], "parent_session_id") or None,
            created_at=started,
            updated_at=max([started, *(time for time, _ in history)]),
        ), history

    def _columns(self, table: str) -> set[str]:
        return {row["name"] for row in self._connection.execute(f"PRAGMA table_info({table})")}


def _linked(sessions: dict[str, Json]) -> Iterator[list[Json]]:
    oldest_first = sorted(sessions.values(), key=lambda session: time_in(session, "started_at"))
    following = {
        session["parent_session_id"]: session
        for session in oldest_first
        if sessions.get(session.get("parent_session_id", ""), {}).get("end_reason") == "compression"
        and session.get("source") != "subagent"
        and not _marked(session, "_branched_from", "_delegate_from", "_reset_from")
    }
    continuations = {session["id"] for session in following.values()}
    seen = set()
    for first in sorted(oldest_first, key=lambda session: session["id"] in continuations):
        chain, session = [], first
        while session and session["id"] not in seen:
            seen.add(session["id"])
            chain.append(session)
            session = following.get(session["id"], {})
        if chain:
            yield chain


def _marked(session: Json, *marks: str) -> bool:
    config = safe_json.parsed(text_in(session, "model_config"))
    return any(safe_json.at(config, mark) for mark in marks)


def _project_of(cwd: str) -> str:
    try:
        return str(project_root(Path(cwd))) if cwd else ""
    except OSError:  # a folder of another machine or user
        return cwd
