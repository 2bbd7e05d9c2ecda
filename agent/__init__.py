"""The core of hermes-tui: async, typed, with no screen and no listener."""

import hermes_moved  # noqa: F401 (keeps old import paths working)
