"""The home, its configuration files, and the endpoints that they name."""
