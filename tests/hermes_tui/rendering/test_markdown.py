import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from agent.common.text import printable
from hermes_tui.rendering import highlight
from hermes_tui.rendering.inline import inline
from hermes_tui.rendering.layout import lay_out
from hermes_tui.rendering.lines import MAX_CHARACTERS, MAX_LINES, Span, text_of, wrap
from hermes_tui.rendering.splitter import Splitter, split

FRAGMENTS = ["\n", "\n", "\n\n", "\r\n", "```", "~~~py", "# ", "- ", "1. ", "> ", "  ", "\t", "|", "|-|:-:|\n", "---"]
FRAGMENTS += ["a|b\n", "**", "`", "[x](y)", "[ ] ", "word ", "中文，", "👩‍💻", "\x1b[31m", "\x1b", "&#27;", "&#x202e;"]
markdown = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=50).map("".join)


def drawn(text, width=40):
    lines = [line for piece in split(text) for line in lay_out(piece, width)]
    return [(text_of(line.margin) + line.text).rstrip() for line in lines]


def streamed(text, size):
    splitter = Splitter()
    for start in range(0, len(text), size):
        splitter.feed(text[start : start + size])
        yield splitter
    splitter.close()
    yield splitter


@settings(max_examples=250)
@given(markdown, st.lists(st.integers(0, 200)))
def test_any_chunking_gives_the_pieces_of_the_whole(text, cuts):
    whole, splitter, cuts = split(text), Splitter(), [0, *sorted(cuts), len(text) + 200]
    for start, end in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
        splitter.feed(text[start:end])
        assert splitter.pieces[: splitter.settled] == whole[: splitter.settled]
    splitter.close()
    assert splitter.pieces == whole


@settings(max_examples=250)
@given(markdown, st.integers(12, 60))
def test_any_text_fits_the_width_and_cannot_drive_the_terminal(text, width):
    assert all(lay_out(piece, 1) for piece in split(text))
    for line in drawn(text, width):
        assert cell_len(line) <= width
        assert printable(line) == line and "\t" not in line and "\n" not in line


@given(st.text("ab  中，（é", max_size=80), st.integers(2, 20))
def test_wrapping_loses_nothing(text, width):
    lines = wrap([Span(text)], width)
    assert "".join(line.text for line in lines) == text
    assert all(cell_len(line.text.rstrip()) <= width for line in lines)


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("```python\n", "x = 1\n"),
        ('```py\n"""', "x\n"),
        ("a|b\n-|-\n", "1|2\n"),
        ("", "- x\n"),
        ("", "x\n"),
        ("", "word "),
    ],
)
def test_the_open_part_of_a_long_block_stays_small(start, unit):
    text = start + unit * 5000
    for splitter in streamed(text, 997):
        unsettled = "".join(piece.text for piece in splitter.pieces[splitter.settled :])
        assert len(unsettled) <= 2 * MAX_CHARACTERS and unsettled.count("\n") <= 8 * MAX_LINES
    assert splitter.pieces == split(text)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("# Title\ntext\n## More ##", ["Title", "text", "", "More"]),
        ("Title\n===\n\n\n\none\r\ntwo", ["Title", "", "one", "two"]),
        ("- a\n  - b\n- [x] c\n- [ ] d", ["• a", "  ◦ b", "✓ c", "☐ d"]),
        ("1. a\n  - b\n\n   more\n2. c", ["1. a", "   ◦ b", "", "   more", "2. c"]),
        ("> a\n>\n> - b\n\nc", ["▎ a", "▎", "▎ ◦ b", "", "c"]),
        ("1. run\n   ```sh\n   ls\nflat\n   ```\n2. go", ["1. run", "", "    ls", "    flat", "", "2. go"]),
        ("````md\n```\n# x\n```\n````", [" ```", " # x", " ```"]),
        ("a | b\n--|--:\nlong | 1\nx \\| y | 22", ["a       b", "─────  ──", "long    1", "x | y  22"]),
        ("a|b\n-|-\n1|2|3", ["a  b", "─  ───", "1  2|3"]),
        ("List<int> [/bold] __init__.py a_b_c 2 * 3", ["List<int> [/bold] __init__.py a_b_c 2 *", "3"]),
        ("[docs](https://a.example) <https://b.c>", ["docs (https://a.example) https://b.c"]),
        ("**注意：**这里", ["注意：这里"]),
    ],
)
def test_markdown_as_models_write_it(text, lines):
    assert drawn(text) == lines


def test_chinese_breaks_between_characters_but_not_before_punctuation():
    assert drawn("一二三四，五六 word 七", 8) == ["一二三", "四，五六", "word 七"]


def test_a_table_wraps_its_wide_column_and_then_stacks():
    table = "| name | what it does |\n|-|-|\n| sweep | drops every stale entry |"
    assert drawn(table, 20) == [
        "name   what it does",
        "─────  ─────────────",
        "sweep  drops every",
        "       stale entry",
    ]
    assert drawn(table, 12)[:2] == ["name: sweep", "what it"]


def test_a_long_table_keeps_its_columns_from_piece_to_piece():
    lines = drawn("number|b\n-|-\n" + "".join(f"{n}|x\n" for n in range(100)))
    assert {line.index("x") for line in lines[2:]} == {8}


def test_half_of_a_pair_of_marks_is_not_shown_while_streaming():
    splitter = Splitter()
    splitter.feed("a **bol")
    assert inline(splitter.pieces[-1].text)[-1] == Span("bol", " bold")


@pytest.mark.parametrize(("language", "is_coloured"), [("py", True), ("pyw", True), ("", False), ("nonesuch", False)])
def test_only_a_named_language_is_coloured(language, is_coloured):
    highlight.load(language)
    spans = highlight.highlight("def f():\n    return 1", language)
    assert text_of(spans) == "def f():\n    return 1"
    assert (Span("def", "keyword") in spans) == is_coloured


def test_the_widgets_import_no_parser():
    code = "import sys, hermes_tui.widgets.transcript.view, hermes_tui.widgets.prompt.box; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"markdown_it", "pygments.lexers", "pathspec"} & set(modules)
