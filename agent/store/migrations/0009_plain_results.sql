-- Older sessions go on sending tool results as JSON, so that the provider's cache still serves them.
ALTER TABLE prefixes ADD COLUMN plain_results INTEGER NOT NULL DEFAULT 0;

-- What was queued or half typed when a session was closed. It returns to the prompt when the session is opened.
CREATE TABLE unsent (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text TEXT NOT NULL
);
