import pytest

from hermes_tui.rendering.splitter import split
from tests.hermes_tui.rendering.test_markdown import drawn, streamed

BODY = "u\n+ v\\,w\n- a \\\\ b\n===\n> 0 *x* y\n1. \\{z\\}"


@pytest.mark.parametrize(
    "text",
    [
        f"$$\n{BODY}\n$$",
        f"$$ f =\n{BODY} $$",
        f"So we get $$\n{BODY}\n$$",
        f"\\[\n{BODY}\n\n- c\n\\]",
        f"\\begin{{align*}}\n{BODY}\n\\end{{align*}}",
        r"\begin{cases} a \\ b \end{cases}",
        r"$$a \\ b\,c$$",
        r"Let $a*b*c$, $\{x\}_i$ and $y_{j} \, z^*$ hold",
        r"Let \(a^* \, b^*\) and \[x = \{1\}\] hold",
        "2*3*4 and x**2 + y**2, (a+b)*(c+d)*e",
    ],
)
def test_mathematics_is_shown_as_written_and_markdown_goes_on_after_it(text):
    whole = f"{text}\n\n- **next**"
    assert drawn(whole, 80) == [*text.split("\n"), "", "• next"]
    assert list(streamed(whole, 1))[-1].pieces == split(whole)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("From $5 to **about** $6, or **$7**-**$8**", ["From $5 to about $6, or $7-$8"]),
        ("$HOME/**x**/$USER and `$a` or `b$`", ["$HOME/x/$USER and $a or b$"]),
        ("**N**ame, **V**alue and **f**(x)", ["Name, Value and f(x)"]),
        (r"\[note\]", ["[note]"]),
        ("$$ is the shell's id\n\n- **b**", ["$$ is the shell's id", "", "• b"]),
        ("- sum:\n  $$\n  - a\n  $$\n- b", ["• sum:", "  $$", "  - a", "  $$", "• b"]),
        ("> $$\n> - a\n> $$", ["▎ $$", "▎ - a", "▎ $$"]),
    ],
)
def test_what_stands_around_it_or_only_looks_like_it_is_still_markdown(text, lines):
    assert drawn(text, 80) == lines
