"""The front ends: they turn input into calls on the core, and its events into output."""

import hermes_moved  # noqa: F401 (keeps old import paths working)

__version__ = "0.1.0"
