"""The one registry of slash commands, shared by every front end."""
