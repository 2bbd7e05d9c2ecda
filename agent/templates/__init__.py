"""Session templates: the tool calls that worked in one session, as a head start for the next."""
