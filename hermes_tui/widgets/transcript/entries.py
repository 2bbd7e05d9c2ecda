"""The things that a transcript is a list of. Each becomes pieces only when it is first looked at."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from agent.common.text import counted, one_line
from hermes_tui.rendering.diffs import diff_pieces, diff_rows
from hermes_tui.rendering.lines import GUTTER, Piece, Span, Spans, plain_pieces, shown
from hermes_tui.rendering.splitter import Splitter, split

if TYPE_CHECKING:
    from agent.messages import UserMessage

BAR = (*GUTTER, Span("│ ", "rule"))
_TYPED_MARGIN = (Span("  ", "user"),)
_USER_LINES = 12
_USER_CHARACTERS = 1500
_SHELL_LINES = 20


def fold_hint(hidden: int, margin: Spans, noun: str = "line") -> Piece:
    return Piece("clipped", f"… {counted(hidden, f'more {noun}')}", "muted", margin)


def typed(sign: str) -> Piece:
    """The look of what the user typed."""
    return Piece("plain", margin=_TYPED_MARGIN, marker=(Span(f"{sign} ", "user accent bold"),), fill="user")


class Entry:
    foldable = False
    is_markdown = False

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.spaced = True  # a blank line stands above it
        self.expanded = False
        self._pieces: Sequence[Piece] | None = None

    @property
    def pieces(self) -> Sequence[Piece]:
        if self._pieces is None:
            self._pieces = list(self.build())
        return self._pieces

    @property
    def stands_apart(self) -> bool:
        return self.spaced

    @property
    def estimated_height(self) -> int:
        return 2 if self.foldable and not self.expanded else 2 + len(self.text) // 40

    def build(self) -> Iterable[Piece]:
        raise NotImplementedError

    def searchable(self) -> str:
        """All that it shows when it is expanded."""
        return self.text

    def changed(self) -> None:
        self._pieces = None

    def expand(self, expanded: bool) -> None:
        if self.foldable and expanded != self.expanded:
            self.expanded = expanded
            self.changed()


class Hints(Entry):
    """What an empty transcript shows, kept above the notes that come before the conversation."""

    def __init__(self, spans: Spans) -> None:
        super().__init__()
        self._spans = spans

    def build(self) -> Iterable[Piece]:
        yield Piece("plain", suffix=self._spans)


class Said(Entry):
    """What the user typed."""

    def __init__(self, message: "UserMessage") -> None:
        from agent.rooms.quoting import spoken  # not before the first paint
        from agent.session.attachments import attached_names

        names = attached_names(message) + [counted(len(message.images), "image")] * bool(message.images)
        attached = f"\n[attached: {', '.join(names)}]" if names else ""
        name = message.sender_name
        super().__init__(
            (f"{name}: {message.text.removeprefix(spoken(name, ''))}" if name else message.text) + attached
        )
        self.foldable = self.text.count("\n") > 2 * _USER_LINES or len(self.text) > 2 * _USER_CHARACTERS

    def build(self) -> Iterable[Piece]:
        text = self.text.strip("\n")
        if not self.foldable or self.expanded:
            yield from plain_pieces(shown(text), typed("❯"))
            return
        start = "\n".join(text[:_USER_CHARACTERS].split("\n")[:_USER_LINES])
        yield from plain_pieces(shown(start), typed("❯"))
        if rest := text[len(start) :]:
            hidden = (rest.count("\n"), "line") if rest[0] == "\n" else (len(rest), "character")
            yield fold_hint(hidden[0], _TYPED_MARGIN, hidden[1])._replace(fill="user")


class Asked(Entry):
    """A slash command, above its answer, which would else pass for the model's words."""

    def build(self) -> Iterable[Piece]:
        yield from plain_pieces(one_line(self.text, 200), typed("❯"))


class Shell(Entry):
    """A `!` command on the first line, then its output."""

    foldable = True

    def build(self) -> Iterable[Piece]:
        command, *output = shown(self.text).strip("\n").split("\n")
        yield from plain_pieces(command.removeprefix("$ "), typed("$"))
        if not self.expanded and len(output) > _SHELL_LINES + 1:
            yield fold_hint(len(output) - _SHELL_LINES, BAR)
            output = output[-_SHELL_LINES:]
        if output:
            yield from plain_pieces("\n".join(output), Piece("plain", margin=BAR))


class Note(Entry):
    """A remark of the app's own, with Markdown `details` folded under it."""

    def __init__(self, text: str, sign: str = "·", style: str = "muted", details: str = "") -> None:
        super().__init__(text)
        self.foldable = bool(details)
        self._like = Piece("plain", style=style, margin=GUTTER, marker=(Span(f"{sign} ", style),))
        self._details = details

    def searchable(self) -> str:
        return f"{self.text}\n{self._details}"

    def build(self) -> Iterable[Piece]:
        arrow = (" ▾" if self.expanded else " ▸") if self.foldable else ""
        yield from plain_pieces(shown(self.text).strip("\n") + arrow, self._like)
        if self.expanded:
            yield from split(self._details, BAR, "muted")


class Diff(Entry):
    def __init__(self, text: str, margin: Spans = ()) -> None:
        super().__init__(text)
        self._margin = margin

    def build(self) -> Iterable[Piece]:
        return diff_pieces(diff_rows(self.text), self._margin)


class Reply(Entry):
    """Markdown that may still be arriving."""

    is_markdown = True

    def __init__(self, text: str = "", *, streaming: bool = False) -> None:
        super().__init__(text)
        self.streaming = streaming
        self._chunks = [text]
        self._fed = 0
        self._splitter: Splitter | None = None

    @property
    def pieces(self) -> Sequence[Piece]:
        return self._split(GUTTER, "")

    @property
    def estimated_height(self) -> int:
        return 2 + len(self._chunks) // 10 if self.streaming and not self.foldable else super().estimated_height

    def searchable(self) -> str:
        return "".join(self._chunks) if self.streaming else self.text

    def append(self, text: str) -> None:
        self._chunks.append(text)
        if not self.streaming:  # reasoning can go on after the answer has begun
            self.streaming, self._splitter, self._fed = True, None, 0

    def finish(self, text: str | None = None) -> None:
        """`text`, if given, overrules what was streamed."""
        streamed = "".join(self._chunks)
        self.text, self.streaming = streamed if text is None else text, False
        if self._splitter and self.text.strip() == streamed.strip():
            self._splitter.feed("".join(self._chunks[self._fed :]))
            self._splitter.close()
            self._fed = 1
        else:
            self._splitter, self._fed = None, 0
        self._chunks = [self.text]

    def _split(self, margin: Spans, style: str) -> list[Piece]:
        self._splitter = self._splitter or Splitter(margin, style)
        if self._fed < len(self._chunks):
            self._splitter.feed("".join(self._chunks[self._fed :]))
            self._fed = len(self._chunks)
            if not self.streaming:
                self._splitter.close()
        return self._splitter.pieces


class Reasoning(Reply):
    """Folded, it is one line: the latest thought while they arrive, and then the first."""

    foldable = True

    @property
    def pieces(self) -> Sequence[Piece]:
        if not self.streaming and not self.text.strip():
            return ()
        name = "Thinking" if self.streaming else "Thought"
        marker = (Span("▾ " if self.expanded else "▸ ", "muted"),)
        title = Piece("title", name, "muted italic", GUTTER, marker)
        if self.expanded:
            return [title, *self._split(BAR, "muted")]
        glimpse = "".join(self._chunks[-200:]).rstrip().rpartition("\n")[2][-1000:] if self.streaming else self.text
        if self.streaming:
            glimpse = glimpse.rpartition(". ")[2]
        return [title._replace(text=f"{name}  {one_line(glimpse[:1000].replace('**', ''), 200)}")]
