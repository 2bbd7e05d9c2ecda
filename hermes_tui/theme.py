"""The two built-in themes. Each colour has one meaning.

The amber accent is the user's: their messages, their keys, and whatever waits for their answer. Blue is the agent's:
its headings and its work in progress. Teal is a name from the code. Green, yellow and red say how something went.
"""

from collections.abc import Iterable

from textual.theme import Theme

from agent.settings import Settings


def _theme(name: str, *, dark: bool, accent: str, muted: str, line: str, hues: dict[str, str], **colours: str) -> Theme:
    variables = {
        **{f"hue-{name}": colour for name, colour in hues.items()},
        "text-muted": muted,
        "border": accent,
        "border-blurred": line,
        "block-cursor-background": f"{accent} 22%",
        "block-cursor-foreground": colours["foreground"],
        "block-cursor-text-style": "none",
        "block-cursor-blurred-background": f"{accent} 10%",
        "input-selection-background": f"{accent} 30%",
        "screen-selection-background": f"{accent} 30%",
        "footer-background": colours["background"],
        "footer-key-foreground": accent,
        "footer-description-foreground": muted,
        "scrollbar": line,
        "scrollbar-hover": muted,
        "scrollbar-active": accent,
        "scrollbar-background": colours["background"],
        "scrollbar-background-hover": colours["background"],
        "scrollbar-background-active": colours["background"],
    }
    return Theme(name, accent, secondary=muted, accent=accent, dark=dark, variables=variables, **colours)  # type: ignore[arg-type]


DARK = _theme(
    "dark",
    dark=True,
    accent="#e0a458",
    muted="#8b909a",
    line="#383c44",
    hues={"agent": "#7fb0f5", "literal": "#6fcac3", "keyword": "#c69cf0", "string": "#a9cf8b", "number": "#f0a08a"},
    foreground="#d9dbe0",
    background="#16181d",
    surface="#1e2128",
    panel="#282c34",
    success="#86b87a",
    warning="#dcc66e",
    error="#e5787a",
)
LIGHT = _theme(
    "light",
    dark=False,
    accent="#a35a00",
    muted="#666b75",
    line="#cfccc4",
    hues={"agent": "#1f5fbf", "literal": "#0a6f70", "keyword": "#7d3ac1", "string": "#33691e", "number": "#a8431c"},
    foreground="#24272e",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e6e3db",
    success="#2f7a35",
    warning="#7d6600",
    error="#b8323a",
)


def chosen(settings: Settings, available: Iterable[str]) -> str:
    """`display.theme`, or else the one that suits the background that the terminal declares."""
    is_light = settings.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return settings.config.section("display").word("theme", sorted(available), "light" if is_light else "dark")
