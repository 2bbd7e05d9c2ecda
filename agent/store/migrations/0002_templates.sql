-- Written just before the session's own row, hence a trigger in place of a foreign key.
CREATE TABLE seeds (
    session_id TEXT PRIMARY KEY,
    template TEXT NOT NULL,
    template_created_at REAL NOT NULL,  -- tells a template from an earlier one of the same name
    summary TEXT NOT NULL  -- which template, why and its cost, as the user was told
);
CREATE TRIGGER seeded_session_deleted AFTER DELETE ON sessions BEGIN
    DELETE FROM seeds WHERE session_id = old.id;
END;

-- Counts a session's rounds without reading its messages.
CREATE INDEX replies ON messages (session_id, role, undone) WHERE role = 'assistant' AND undone = 0;
