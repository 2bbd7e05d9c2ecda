"""Markdown as the server reads it: telling code from text, and cutting a text into posts that fit and ping nobody."""

import html
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt

from agent.common.text import printable

MARKDOWN = MarkdownIt("commonmark", {"html": False})  # the server's parser knows no HTML either
_AT_SIGN = re.compile(r"@|&(?:#0*64|#x0*40|commat);", re.IGNORECASE)
_EVERYBODY = re.compile(r"(?:channel|all|here)(?![a-z0-9])", re.IGNORECASE)
_SOMEBODY = re.compile(r"[a-z]+[._-]+[a-z0-9]", re.IGNORECASE)
_TICK_IN_ADDRESS = re.compile(r"(?:://|www\.)[^\s`]{0,2000}`")


def outside_code(text: str, places: list[int], *, inline: bool = True) -> list[int]:
    """Mark each place, parse, and see which marks land in code: the parser gives no positions within a line."""
    if not places:
        return []
    mark = f"m{os.urandom(4).hex()}"
    *pieces, last = cut_at(text, places)
    blocks = MARKDOWN.parse("".join(f"{piece}{mark}{number}m" for number, piece in enumerate(pieces)) + last)
    tokens = [token for block in blocks for token in (inline and block.children) or [block]]
    code = " ".join(token.content for token in tokens if token.type in ("fence", "code_block", "code_inline"))
    in_code = set(map(int, re.findall(rf"{mark}(\d+)m", code)))
    return [place for number, place in enumerate(places) if number not in in_code]


def cut_at(text: str, places: Sequence[int]) -> list[str]:
    return [text[start:end] for start, end in zip([0, *places], [*places, len(text)], strict=True)]


class _Line(NamedTuple):
    text: str
    # When a post ends just before this line, inside a code block: what closes the block, and what opens it again.
    closer: str = ""
    opener: str = ""
    begins_block: bool = False


def as_posts(text: str, limit: int) -> list[str]:
    text, room = printable(text).strip("\n").rstrip(), limit
    while True:
        # Pings go last, since a cut can turn code into text. That lengthens a post, which may then need less room.
        posts = [without_pings(part) for part in _split(text, room) if part.strip()]
        if (excess := max(map(len, posts), default=0) - limit) <= 0:
            return posts
        room -= excess


def _split(text: str, room: int) -> Iterator[str]:
    if len(text) <= room:
        yield text
        return
    lines = [*_lines(text, room), _Line("")]
    start, last = 0, len(lines) - 1
    while start < last:
        size, end, tidy_end = len(lines[start].opener) + len(lines[start].text), start + 1, 0
        while end < last and size + len(lines[end].text) + len(lines[end + 1].closer) + 1 <= room:
            size += len(lines[end].text)
            end += 1
            if lines[end].begins_block and size > room // 2:
                tidy_end = end
        if end < last and tidy_end:
            end = tidy_end
        elif end - 1 > start and lines[end].opener and not lines[end - 1].opener:
            end -= 1  # leave no empty block behind
        body = (lines[start].opener + "".join(line.text for line in lines[start:end])).removesuffix("\n")
        yield f"{body}\n{lines[end].closer}" if lines[end].closer else body.strip("\n")
        start = end


def _lines(text: str, room: int) -> Iterator[_Line]:
    """The lines with their ends, those too long for one post in pieces."""
    source = re.findall(r".*\n|.+", text)
    fences: dict[int, tuple[str, str]] = {}
    beginnings = set()
    for token in MARKDOWN.parse(text):
        first, end = token.map or (0, 0)
        beginnings.add(first)
        if token.type == "fence":
            # In a list or a quote, the fence keeps its indentation and its `>`.
            fence = re.sub("[^>\t]", " ", source[first].partition(token.markup)[0]) + token.markup
            opener = f"{fence}{token.info.strip()[:20]}\n"
            if len(opener) <= room // 4:
                fences |= dict.fromkeys(range(first + 1, end), (fence, opener))
    for number, line in enumerate(source):
        closer, opener = fences.get(number, ("", ""))
        width = room - 1 - len(opener) - max(len(closer), len(fences.get(number + 1, ("", ""))[0]))
        start = 0
        while start < len(line):
            end = start + width
            if end < len(line):
                end = line.rfind(" ", start + width // 2, end) + 1 or end
            yield _Line(line[start:end], closer, opener, number in beginnings and not start)
            start = end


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
