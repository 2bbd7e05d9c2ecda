"""The front ends: they turn input into calls on the core, and its events into output."""

__version__ = "0.1.0"
