"""Failures that we expect. Every front end shows their text as it is."""


class UserError(Exception):
    """Something that the user can mend. The message gives the cause and how to mend it."""


class UsageError(UserError):
    """A wrong flag, name or argument: exit status 2."""


class ToolError(Exception):
    """A tool's call failed in a way that the model can act on. The message says how."""
