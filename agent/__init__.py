"""The core of hermes-tui: async, typed, with no screen and no listener."""
