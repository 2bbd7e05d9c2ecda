"""Snapshots of the files that a session changes, so that they can be restored."""
