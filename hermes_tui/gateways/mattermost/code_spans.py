"""Telling code from text in a post, as the server does."""

import os
import re
from collections.abc import Sequence

from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark", {"html": False})  # the server's parser knows no HTML either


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
