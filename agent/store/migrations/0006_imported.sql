-- What `import` has brought in, so that a repeat adds only what is new and what the user removed stays away.
CREATE TABLE imported (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    theirs TEXT NOT NULL,  -- a fingerprint of it in the source
    ours TEXT NOT NULL,  -- for a session: its id here, and a fingerprint of what we wrote
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;
