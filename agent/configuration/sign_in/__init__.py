"""Signing in through a browser, and keeping what comes of it. The modules here load only when they are used."""

from pathlib import Path

from agent.configuration.home import Home


def tokens_folder(home: Home) -> Path:
    return home.path / "auth"


def chatgpt_file(home: Home) -> Path:
    return tokens_folder(home) / "chatgpt.json"
