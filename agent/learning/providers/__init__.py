"""Memory services outside the home."""
