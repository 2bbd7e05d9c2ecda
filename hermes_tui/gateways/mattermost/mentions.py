"""Who a text calls on, by the server's rules, and how to keep ours from calling on everybody."""

import html
import os
import re
from collections.abc import Sequence

from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark", {"html": False})  # the server's parser knows no HTML either
_WORD = re.compile(r"[\w:.@-]+")
_AT_SIGN = re.compile(r"@|&(?:#0*64|#x0*40|commat);", re.IGNORECASE)
_EVERYBODY = re.compile(r"(?:channel|all|here)(?![._-]*[a-z0-9])", re.IGNORECASE)
_TICK_IN_ADDRESS = re.compile(r"(?:://|www\.)[^\s`]{0,2000}`")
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


def without_pings(text: str) -> str:
    """Split `@channel`, `@all` and `@here` with a zero-width space. Code is left as it is: it notifies nobody."""
    places = []
    for sign in _AT_SIGN.finditer(text):
        rest = text[sign.end() : sign.end() + 120]
        if _EVERYBODY.match(rest) or _EVERYBODY.match(html.unescape(rest)):
            places.append(sign.end())
    # The server may read a backtick as part of a bare address, and then finds inline code in other places than we do.
    inline = bool(places) and not _TICK_IN_ADDRESS.search(text)
    return "\u200b".join(_cut(text, outside_code(text, places, inline=inline)))


def outside_code(text: str, places: list[int], *, inline: bool = True) -> list[int]:
    """Mark each place, parse, and see which marks land in code: the parser gives no positions within a line."""
    if not places:
        return []
    mark = f"m{os.urandom(4).hex()}"
    *pieces, last = _cut(text, places)
    blocks = MARKDOWN.parse("".join(f"{piece}{mark}{number}m" for number, piece in enumerate(pieces)) + last)
    tokens = [token for block in blocks for token in (inline and block.children) or [block]]
    code = " ".join(token.content for token in tokens if token.type in ("fence", "code_block", "code_inline"))
    in_code = set(map(int, re.findall(rf"{mark}(\d+)m", code)))
    return [place for number, place in enumerate(places) if number not in in_code]


def _cut(text: str, places: Sequence[int]) -> list[str]:
    return [text[start:end] for start, end in zip([0, *places], [*places, len(text)], strict=True)]
