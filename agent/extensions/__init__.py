"""Small extensions, each of which connects one capability to a conversation."""
