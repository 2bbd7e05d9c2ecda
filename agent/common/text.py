"""Making text from users, models and tools safe to show and to store."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-B])")
# A Markdown code block, to its closing fence or the end of the text.
FENCED_BLOCK = re.compile(r"^[ \t]*(`{3,}+|~{3,}+).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)


def printable(text: str) -> str:
    """Drop whatever could drive a terminal or reorder a line. Newlines and tabs stay.

    Each control character goes on its own, so a sequence split over two chunks is harmless too.
    """
    return _CONTROLS.sub("", _ESCAPE_SEQUENCES.sub("", text))


def revealed(text: str) -> str:
    """Spell control characters out, for text that the user must see exactly, such as a command to approve."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which neither SQLite nor an endpoint accepts."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def one_line(text: str, limit: int = 80) -> str:
    line = " ".join(printable(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def estimate_tokens(text: str) -> int:
    """About four bytes a token, which also holds roughly for CJK text."""
    return (len(text if text.isascii() else text.encode(errors="replace")) + 3) // 4


def clipped(text: str, limit: int) -> str:
    """Within about `limit` characters, keeping the start and the end."""
    if len(text) <= limit:
        return text
    head, tail = limit * 7 // 10, limit // 5
    return f"{text[:head]}\n[… {len(text) - head - tail:,} characters left out …]\n{text[len(text) - tail :]}"
