"""Emphasis, code, links and mathematics inside a paragraph, heading or table cell."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from agent.common.text import printable
from hermes_tui.rendering.lines import Span, Spans, text_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_MARKUP = re.compile(r"[*`\[\\&<~]|\b_")
_ADDRESS = re.compile(r"(https?://[!#-;=?-~]*[A-Za-z0-9/=#_-])")
# CommonMark does not see bold that ends in punctuation with no space after it, as is usual in Chinese and Japanese.
_MISSED_BOLD = re.compile(r"\*\*([^*\s](?:[^*]*[^*\s])?)\*\*")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_ENVIRONMENT = re.compile(r"\\begin(\{\w{1,30}\*?\})")
_INLINE = re.compile(
    r"""\$\$[^$`]{1,1000}\$\$
    | \$(?![\s*])[^$`]{1,500}(?<!\s)\$(?![A-Za-z0-9{(])  # not the stretch between two prices or two variables
    | \\\([^`]{1,500}?\\\)
    | \\\[(?=[^]]{0,500}[=^_+\\].{0,500}\\\])[^`]{1,500}?\\\]  # not brackets that are merely escaped
    """,
    re.VERBOSE | re.DOTALL,
)
_OPERATOR = re.compile(r"(?<=[A-Za-z0-9)\]])\*{1,2}(?=[A-Za-z0-9(])")


def is_safe_link(address: str) -> bool:
    """Only web and mail addresses are: any other scheme could start a program or open a local file."""
    return address.lower().startswith(("http://", "https://", "mailto:"))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    rules = ["backticks", "emphasis", "strikethrough", "link", "image", "autolink", "escape", "entity"]
    parser = MarkdownIt("zero").enable(rules)
    parser.inline.ruler.before("escape", "maths", inline_rule)
    return parser


@lru_cache(maxsize=512)
def inline(text: str, style: str = "") -> Spans:
    if not _MARKUP.search(text):
        return tuple(_with_addresses(text, style))
    return tuple(_spans(_parser().parseInline(text)[0].children or [], style))


def with_markup_closed(text: str) -> str:
    """For a line that is still arriving, so that half of a pair of marks does not flash by."""
    if text.count("`") % 2:
        return text.removesuffix("`") if text.endswith("`") else f"{text}`"
    if text.count("**") % 2 and re.search(r"(?<![\w)])\*\*\w[^*]*\*?$", text):
        return text.rstrip("* ") + "**"
    return text


def _spans(tokens: "list[Token]", base: str) -> list[Span]:
    spans: list[Span] = []
    styles = [base]
    link, link_start = "", 0
    for token in tokens:
        style = " ".join(styles)
        # An entity can spell a control character.
        text = printable(token.content).replace("\t", " ")
        if token.markup == "__":  # far more often `__init__` than bold
            spans.append(Span("__", style, link))
        elif token.tag in _STYLES:
            styles = [*styles, _STYLES[token.tag]] if token.nesting > 0 else styles[:-1]
        elif token.type == "link_open":
            link, link_start = str(token.attrs["href"]), len(spans)
        elif token.type == "link_close":
            spans += _destination(link, text_of(spans[link_start:]))
            link = ""
        elif token.type == "image":
            spans += [Span(text or "image", f"{style} italic"), *_destination(str(token.attrs["src"]), text)]
        elif token.type == "code_inline":
            spans.append(Span(text, f"{style} literal", link))
        elif link:
            spans.append(Span(text, f"{style} link", link))
        else:
            for number, part in enumerate([text] if text.isascii() else _MISSED_BOLD.split(text)):
                spans += _with_addresses(part, f"{style} bold" if number % 2 else style)
    return spans


def _destination(address: str, label: str) -> Spans:
    """A link says where it leads, so that its label cannot mislead."""
    if not address or address.removeprefix("mailto:") == label:
        return ()
    return (Span(" (", "muted"), Span(address, "muted", address), Span(")", "muted"))


def _with_addresses(text: str, style: str) -> Iterator[Span]:
    for number, part in enumerate(_ADDRESS.split(text)):
        if part:
            yield Span(part, f"{style} link", part) if number % 2 else Span(part, style)


def block_closer(line: str) -> str:
    """What ends the block of mathematics that this line starts or ends by opening. Empty if it opens none."""
    line = line.strip()
    if line.count("$$") % 2 and (line.startswith("$$") or line.endswith("$$")):
        return "$$"
    if (line.startswith("\\[") or line.endswith(" \\[")) and "\\]" not in line:
        return "\\]"
    environment = _ENVIRONMENT.match(line)
    return f"\\end{environment[1]}" if environment else ""


def inline_rule(state: "StateInline", silent: bool) -> bool:
    """For markdown-it. It also keeps the stars of `2*x*y` and `x**2 + y**2`, unless they end an emphasis."""
    found = _INLINE.match(state.src, state.pos, state.posMax)
    if not found and (operator := _OPERATOR.match(state.src, state.pos, state.posMax)):
        stars = (mark for mark in state.delimiters if chr(mark.marker) == "*" and (mark.open or mark.close))
        runs = round(sum(1 / mark.length for mark in stars))  # each star of a run is a mark of its own
        found = None if runs % 2 else operator
    if found:
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)
