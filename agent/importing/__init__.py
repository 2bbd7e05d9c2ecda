"""Bringing in a Hermes Agent home, which is only ever read."""
