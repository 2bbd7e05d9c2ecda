-- Posts overheard in ambient channels. They stand outside every history, so they can be edited and can expire.
CREATE TABLE room_posts (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,  -- an edit takes a new one, so that it is quoted again
    post_id TEXT NOT NULL UNIQUE,
    channel TEXT NOT NULL,
    root_id TEXT NOT NULL,
    created_at REAL NOT NULL,
    sender_id TEXT NOT NULL,
    sender_name TEXT NOT NULL,
    content TEXT NOT NULL  -- [username]: text
);
CREATE INDEX room_posts_by_time ON room_posts (channel, created_at);
CREATE INDEX room_posts_by_root ON room_posts (root_id);

-- They count as part of the channel's own session.
CREATE TRIGGER room_posts_go_with_their_session AFTER DELETE ON sessions
WHEN replace(replace(old.id, ':channel:', ':'), ':group:', ':') = 'agent:main:' || old.scope
BEGIN
    DELETE FROM room_posts WHERE 'mattermost:' || channel = old.scope;
END;

-- Answers, until the server has them. Runs of another process on a chat's session leave theirs here too.
CREATE TABLE room_outbox (
    key TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    text TEXT NOT NULL
);

-- The bot's ledger. Its times are the server's, in milliseconds.
CREATE TABLE room_cursors (
    channel TEXT PRIMARY KEY,  -- '' marks the bot's first start: nothing older is handled
    reached INTEGER NOT NULL,  -- the newest post heard with no gap before it
    checked INTEGER NOT NULL  -- the channel's last post at the last catch-up
);

CREATE TABLE room_heard (
    post_id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    create_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX room_heard_by_time ON room_heard (channel, create_at);

-- Posts that are owed an answer.
CREATE TABLE room_calls (
    post_id TEXT PRIMARY KEY,
    call TEXT NOT NULL,  -- JSON
    started INTEGER NOT NULL DEFAULT 0  -- tools may have run, so it must not run again
);

-- Threads that the bot follows without a new mention.
CREATE TABLE room_threads (
    root_id TEXT PRIMARY KEY,
    channel TEXT NOT NULL
) WITHOUT ROWID;
