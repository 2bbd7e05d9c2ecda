-- The words that a review's write rests on. Empty for other writes, and for those from before.
ALTER TABLE learning_journal ADD COLUMN evidence TEXT NOT NULL DEFAULT '';

-- The last message that a finished review has seen. It is an id, since a rewind gives positions out again.
CREATE TABLE review_marks (
    session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    message_id INTEGER NOT NULL
);
