"""Whether a text calls on the bot, by the server's rules, and whether it is a command."""

import re

from hermes_tui.gateways.mattermost.code_spans import outside_code

_WORD = re.compile(r"[\w:.@-]+")
_COMMAND = re.compile(r"[!/]([A-Za-z][\w.-]*)(?:\s+(.*))?", re.DOTALL)


def mentions(text: str, username: str) -> bool:
    """Whether the text names this user outside code. The event's own `mentions` also counts `@all` and more."""
    name = f"@{username.lower()}"
    if name not in text.lower():
        return False
    words = [word for word in _WORD.finditer(text) if _names(word[0].lower(), name)]
    return bool(outside_code(text, [word.end() for word in words]))


def _names(word: str, name: str) -> bool:
    if len(word) > 1 and word[0] == word[-1] == ":":
        return False  # an emoji
    word = word.lstrip(":.-_")
    if word.startswith("@"):
        return word.startswith(name) and not word.removeprefix(name).strip(":.-_")
    return name in re.split("[:.-]", word)


def without_leading_mention(text: str, username: str) -> str:
    return re.sub(rf"^@{re.escape(username)}(?:[:,]?\s+|[:,]?$)", "", text.strip(), flags=re.IGNORECASE)


def command_in(text: str, username: str) -> tuple[str, str] | None:
    """The name and the rest of `!name …`, ` /name …` or `@bot /name …`. Clients swallow a slash that comes first."""
    found = _COMMAND.fullmatch(without_leading_mention(text, username))
    return (found[1].lower(), found[2] or "") if found else None
