"""A home in Hermes Agent's formats. Its database stays open, with rows still in the log, as while that program runs."""

import json
import sqlite3

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source TEXT, started_at REAL, title TEXT, model TEXT, model_config TEXT, cwd TEXT,
    parent_session_id TEXT, end_reason TEXT, session_key TEXT
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, role TEXT, timestamp REAL, content TEXT, tool_calls TEXT,
    tool_call_id TEXT, active INTEGER DEFAULT 1, compacted INTEGER DEFAULT 0
);"""
STARTED = 1_780_000_000


def user(text, **columns):
    return {"role": "user", "content": text, **columns}


def reply(text="", *call_ids, **columns):
    function = {"name": "terminal", "arguments": '{"command": "ls"}'}
    calls = [{"id": each, "call_id": each, "type": "function", "function": function} for each in call_ids]
    return {"role": "assistant", "content": text, "tool_calls": json.dumps(calls) if calls else None, **columns}


def result(call_id, text='{"output": "a.txt", "exit_code": 0, "error": null}', **columns):
    return {"role": "tool", "tool_call_id": call_id, "content": text, **columns}


class HermesHome:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.database = sqlite3.connect(path / "state.db", isolation_level=None, check_same_thread=False)
        self.database.executescript(SCHEMA)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.close()

    def write(self, name, text):
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def skill(self, folder, body="Do it."):
        name = folder.rpartition("/")[2]
        return self.write(f"skills/{folder}/SKILL.md", f"---\nname: {name}\ndescription: For {name}\n---\n{body}\n")

    def session(self, session_id, *rows, **columns):
        self._insert("sessions", {"id": session_id, "source": "cli", "started_at": STARTED} | columns)
        self.add(session_id, *rows)

    def add(self, session_id, *rows):
        for row in rows:
            self._insert("messages", {"session_id": session_id, "timestamp": STARTED + 60} | row)

    def fingerprint(self):
        paths = (self.path, *self.path.rglob("*"))
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    def _insert(self, table, row):
        self.database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
