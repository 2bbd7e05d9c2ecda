-- How each command last ended in each session, which tells when a template's command has gone stale.
CREATE TABLE command_runs (
    command TEXT NOT NULL,  -- a hash, since a command may hold a secret
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    passed INTEGER NOT NULL,
    ended_at REAL NOT NULL,
    PRIMARY KEY (command, session_id)
) WITHOUT ROWID;
CREATE INDEX command_runs_of_session ON command_runs (session_id);
