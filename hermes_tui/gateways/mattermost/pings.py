"""Stops the bot's text from notifying a whole channel, as `@all` would."""

import html
import re

from hermes_tui.gateways.mattermost.code_spans import cut_at, outside_code

_AT_SIGN = re.compile(r"@|&(?:#0*64|#x0*40|commat);", re.IGNORECASE)
_EVERYBODY = re.compile(r"(?:channel|all|here)(?![a-z0-9])", re.IGNORECASE)
_SOMEBODY = re.compile(r"[a-z]+[._-]+[a-z0-9]", re.IGNORECASE)
_TICK_IN_ADDRESS = re.compile(r"(?:://|www\.)[^\s`]{0,2000}`")


def without_pings(text: str) -> str:
    """Split `@channel`, `@all` and `@here` with a zero-width space. Code is left as it is: it notifies nobody."""
    places = [sign.end() for sign in _AT_SIGN.finditer(text) if _may_ping(text, sign)]
    # The server may read a backtick as part of a bare address, and then finds inline code in other places than we do.
    inline = bool(places) and not _TICK_IN_ADDRESS.search(text)
    return "\u200b".join(cut_at(text, outside_code(text, places, inline=inline)))


def _may_ping(text: str, sign: re.Match[str]) -> bool:
    """`@all-hands` is a name only where it begins a word: the server takes `cc:@all-hands` apart at the `-`."""
    before, rest = text[sign.start() - 1 : sign.start()], text[sign.end() : sign.end() + 120]
    if before in " \n(" and _SOMEBODY.match(rest):
        return False
    return bool(_EVERYBODY.match(rest) or _EVERYBODY.match(html.unescape(rest)))
