-- Every write to memory or a skill. It outlives its session, since the files that it explains do too.
CREATE TABLE learning_journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at REAL NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('memory', 'user', 'skill')),
    location TEXT NOT NULL,  -- the memory file or the skill's folder; relative when inside the home
    action TEXT NOT NULL,
    author TEXT NOT NULL CHECK (author IN ('turn', 'review', 'user')),
    reason TEXT NOT NULL,
    session_id TEXT NOT NULL,
    scope TEXT NOT NULL,
    -- `writing` is committed before the files change, so that the next process can finish after a crash.
    status TEXT NOT NULL CHECK (status IN ('writing', 'applied', 'staged', 'rejected', 'undone'))
);
CREATE INDEX learning_journal_by_location ON learning_journal (location);
CREATE INDEX learning_journal_by_status ON learning_journal (status);

CREATE TABLE learning_edits (
    entry_id INTEGER NOT NULL REFERENCES learning_journal (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    before BLOB,  -- NULL: no such file
    after BLOB,
    mode INTEGER NOT NULL,
    PRIMARY KEY (entry_id, path)
);

-- What a session has done since its last review.
CREATE TABLE review_counters (
    session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    turns INTEGER NOT NULL,
    rounds INTEGER NOT NULL
);
