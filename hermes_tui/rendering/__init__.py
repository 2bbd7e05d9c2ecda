"""Turns Markdown, code and diffs into styled lines."""
