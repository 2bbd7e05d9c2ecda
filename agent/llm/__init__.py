"""Talking to models: wire formats, stream assembly, retries, context windows, the local model."""
