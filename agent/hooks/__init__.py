"""The user's own commands, run at set moments, in Claude Code's format and in Hermes Agent's."""
