"""The two built-in themes: quiet greys and one accent."""

from collections.abc import Iterable

from textual.theme import Theme

from agent.settings import Settings


def _theme(name: str, *, dark: bool, accent: str, muted: str, line: str, **colours: str) -> Theme:
    variables = {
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
    foreground="#d9dbe0",
    background="#16181d",
    surface="#1e2128",
    panel="#282c34",
    success="#86b87a",
    warning="#d8b46a",
    error="#e5787a",
)
LIGHT = _theme(
    "light",
    dark=False,
    accent="#a35a00",
    muted="#666b75",
    line="#cfccc4",
    foreground="#24272e",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e6e3db",
    success="#2f7a35",
    warning="#8a6400",
    error="#b8323a",
)


def chosen(settings: Settings, available: Iterable[str]) -> str:
    """`display.theme`, or else the one that suits the background that the terminal declares."""
    is_light = settings.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return settings.config.section("display").word("theme", sorted(available), "light" if is_light else "dark")
