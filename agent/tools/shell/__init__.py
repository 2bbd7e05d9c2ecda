"""The tools that run commands and background jobs."""
