-- Set while the text is still in a live prompt or inbox. Such a row is a copy, for when that process is killed.
ALTER TABLE unsent ADD COLUMN holder TEXT NOT NULL DEFAULT '';
