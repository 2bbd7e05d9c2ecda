CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    source TEXT NOT NULL,
    scope TEXT NOT NULL DEFAULT '',  -- '' is the operator's own; any other names a chat room
    cwd TEXT NOT NULL,
    project TEXT NOT NULL,
    model TEXT NOT NULL,
    parent_id TEXT,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    message_count INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_time ON sessions (updated_at);
CREATE INDEX sessions_by_folder ON sessions (cwd, updated_at);
CREATE INDEX sessions_by_project ON sessions (project, updated_at);

-- Apart from `sessions`, so that listing them reads few pages.
CREATE TABLE prefixes (
    session_id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    system_prompt TEXT NOT NULL,
    tools TEXT NOT NULL
);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,  -- rewound: kept on disk, but no longer part of the session
    created_at REAL NOT NULL,
    role TEXT NOT NULL CHECK (role IN ('user', 'assistant', 'tool')),
    tool_name TEXT,
    outcome TEXT CHECK (outcome IN ('ok', 'failed', 'denied', 'interrupted')),
    text TEXT NOT NULL,
    details TEXT,  -- JSON: the message's other fields, where they are not the default
    search_text TEXT  -- what is indexed, where that is not `text`
);
CREATE INDEX messages_by_session ON messages (session_id);
CREATE UNIQUE INDEX messages_in_order ON messages (session_id, position) WHERE undone = 0;
CREATE INDEX tool_results ON messages (session_id, tool_name, outcome) WHERE role = 'tool' AND undone = 0;

CREATE VIRTUAL TABLE messages_fts USING fts5 (text, content = '', prefix = '1 2 3');

-- Tool results are JSON, where a line break is a backslash and an `n` stuck to the next word.
CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    INSERT INTO messages_fts (rowid, text) VALUES (new.id, replace(coalesce(new.search_text, new.text), '\n', ' '));
    UPDATE sessions SET message_count = new.position + 1, updated_at = max(updated_at, new.created_at)
    WHERE id = new.session_id;
END;
CREATE TRIGGER message_deleted AFTER DELETE ON messages BEGIN
    INSERT INTO messages_fts (messages_fts, rowid, text)
    VALUES ('delete', old.id, replace(coalesce(old.search_text, old.text), '\n', ' '));
END;

CREATE TABLE usage (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    purpose TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER,
    cost REAL,
    estimated INTEGER NOT NULL,
    PRIMARY KEY (session_id, purpose)
);
