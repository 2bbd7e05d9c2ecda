"""Syntax colours. Loading a language takes long enough to be felt, so code is plain until `load` has run."""

from functools import cache
from typing import TYPE_CHECKING

from hermes_tui.rendering.lines import Span

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_STYLES = {
    "Comment.Preproc": "keyword",
    "Comment": "comment",
    "Keyword.Constant": "number",
    "Keyword.Type": "type",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Name.Tag": "keyword",
    "Name.Decorator": "function",
    "Name.Function": "function",
    "Name.Class": "type",
    "Name.Builtin.Pseudo": "italic",
    "Name.Builtin": "type",
    "Name.Exception": "type",
    "Name.Attribute": "function",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Generic.Inserted": "success",
    "Generic.Deleted": "error",
    "Generic.Heading": "bold",
    "Generic.Subheading": "muted",
    "Generic.Prompt": "muted",
}
_lexers: "dict[str, Lexer | None]" = {"": None, "text": None}


def language_of(path: str) -> str:
    """The file's extension, or a whole name such as `Makefile`."""
    extension = path.rpartition("/")[2].rpartition(".")[2].lower()[:30]
    return "ts" if extension in ("mts", "cts") else extension  # Pygments does not list these


def ends_inside_a_token(code: str) -> bool:
    """Whether a string or comment of many lines seems to be left open."""
    return any(code.count(quote) % 2 for quote in ('"""', "'''", "`")) or code.rfind("/*") > code.rfind("*/")


def is_loaded(language: str) -> bool:
    return language in _lexers


def load(language: str) -> None:
    """Blocks. A language is taken by its name or file extension, and never guessed from the code."""
    from pygments.lexers import find_lexer_class_by_name, get_all_lexers

    named = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        if language in aliases:
            named[0] = language
        elif aliases and f"*.{language}" in patterns:
            named.setdefault(1, aliases[0])
    _lexers[language] = find_lexer_class_by_name(named[min(named)])() if named else None


def highlight(code: str, language: str) -> list[Span]:
    if (lexer := _lexers.get(language)) is None:
        return [Span(code)]
    spans: list[Span] = []
    for _, token, text in lexer.get_tokens_unprocessed(code + "\n"):
        style = _style(token)
        if spans and spans[-1].style == style:
            text = spans.pop().text + text
        spans.append(Span(text, style))
    if "".join([span.text for span in spans]) != code + "\n":  # a few lexers drop or reorder text
        return [Span(code)]
    last = spans.pop()
    return [*spans, Span(last.text[:-1], last.style)]


@cache
def _style(token: tuple[str, ...]) -> str:
    name = ".".join(token)
    return next((style for prefix, style in _STYLES.items() if name.startswith(prefix)), "")
