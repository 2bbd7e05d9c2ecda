"""What each style name looks like in the current theme."""

from collections.abc import Mapping

from rich.style import Style as RichStyle
from textual.markup import parse_style
from textual.style import Style

# Our own themes set each as `hue-NAME`. Any other theme gets the nearest of its colours.
_HUES = {
    "agent": "$text-primary",
    "literal": "$text-accent",
    "keyword": "$text-primary",
    "string": "$text-success",
    "number": "$text-warning",
}
_STYLES = {
    "accent": "$accent",
    "soft": "$foreground 85%",
    "muted": "$text-muted",
    "rule": "$foreground 22%",
    "success": "$success",
    "warning": "$warning",
    "error": "$error",
    "bold": "bold",
    "italic": "italic",
    "strike": "strike",
    "link": "underline",
    "cursor": "reverse",
    "comment": "$text-muted italic",
    "code": "on $foreground 4%",
    "user": "on $accent 11%",
    "added": "on $success 12%",
    "removed": "on $error 12%",
    "added-word": "on $success 24%",
    "removed-word": "on $error 24%",
    "chosen": "on $accent 18%",
    "selected": "on $accent 30%",
    "match": "on $warning 30%",
    "current-match": "$background on $accent",
}
# The terminal's own sixteen colours cannot be blended.
_ANSI_STYLES = _STYLES | {
    "agent": "ansi_blue",
    "literal": "ansi_cyan",
    "keyword": "ansi_magenta",
    "string": "ansi_green",
    "number": "ansi_yellow",
    "soft": "",
    "muted": "dim",
    "rule": "dim",
    "comment": "dim italic",
    "code": "",
    "user": "bold",
    "added": "$success",
    "removed": "$error",
    "added-word": "bold",
    "removed-word": "bold",
    "chosen": "reverse",
    "selected": "reverse",
    "match": "underline bold",
    "current-match": "reverse bold",
}


class Palette(dict[str, RichStyle]):
    """Maps names with spaces between them, such as `code keyword`, to the style that they add up to."""

    def __init__(self, base: Style, muted: str, *, blends: bool, variables: Mapping[str, str] | None = None) -> None:
        self._base = base
        # Most of Textual's own themes have `auto 60%` here, which only a stylesheet understands.
        self._muted = muted.replace("auto", "$foreground")
        hues = {name: (variables or {}).get(f"hue-{name}", nearest) for name, nearest in _HUES.items()}
        styles = _STYLES | hues if blends else _ANSI_STYLES
        self._styles = styles | {"function": styles["agent"], "type": styles["literal"]}

    def __missing__(self, names: str) -> RichStyle:
        style = self._base
        for name in names.split():
            style += parse_style(self._styles[name].replace("$text-muted", self._muted))
        self[names] = style.rich_style
        return self[names]
