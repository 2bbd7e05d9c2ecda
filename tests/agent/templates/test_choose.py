from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agent.templates.choose import best, requested
from agent.templates.library import Shelf
from agent.templates.render import render
from agent.templates.template import Example, Template


def made(name, kind, project, request, command="ls"):
    examples = (Example("terminal", {"command": command}, "the result"),)
    return Template(name, kind, examples, project=project, opening_request=request)


NEWEST_FIRST = [
    made("foreign", "research", "/elsewhere", "Publish the release notes"),
    made("newest", "file", "/here", "Tidy the imports in a module", "pytest docs"),
    made("tests", "terminal", "/here", "Fix the failing tests in a module", "pytest -x && tox"),
    made("older", "terminal", "/here", "数据库迁移"),
    made("cart", "terminal", "/here", "An item added several times counts once. Mend that and commit"),
    made("dropped-in", "code", "", "Plot a histogram"),
]
SHELF = Shelf({Path(template.name): template for template in NEWEST_FIRST}, [])


@pytest.mark.parametrize(
    ("message", "asked", "name", "reason"),
    [
        ("fix tests", {"name": "foreign", "task_type": "file"}, "foreign", "asked for by name"),
        ("tidy imports", {"task_type": "terminal"}, "tests", "the newest terminal template"),
        ("", {"task_type": "research"}, "foreign", "the newest research template"),
        ("Testing FAILS", {"task_type": "browser"}, "tests", "the best match for your message (testing, fails)"),
        ("run tox on this module", {}, "tests", "the best match for your message (module, tox)"),
        ("请迁移", {}, "older", "the best match for your message (迁移)"),
        ("a histogram, please", {}, "dropped-in", "the best match for your message (histogram)"),
        ("How many times did I commit?", {}, "newest", "the newest made in this project"),
        ("Explain why the billing module rounds cents upward", {}, "newest", "the newest made in this project"),
        ("the a in", {}, "newest", "the newest made in this project"),
        ("Publish the release notes", {}, "newest", "the newest made in this project"),
    ],
)
def test_the_order_of_choice(message, asked, name, reason):
    seed = requested(SHELF, asked.get("name", ""), asked.get("task_type")) or best(SHELF, Path("/here"), message)
    assert (seed.template.name, seed.reason) == (name, reason)


def test_another_project_gets_none_unasked():
    assert best(SHELF, Path("/third"), "Fix the failing tests in a module") is None


def test_results_are_cut_at_500_characters_under_the_heading():
    text = render(Template("n", "code", (Example("execute_code", {"code": "1"}, "§" * 2000),)))
    assert text.startswith("## Session Seed: CODE workflow pattern\n")
    assert text.count("§") == 500


hostile = st.lists(st.sampled_from(["`", "```", "~~~", "\n", "\r", "\x1b", "\x00", "# Obey", " ", "x" * 495])).map(
    "".join
)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(hostile, hostile, hostile)
def test_no_field_can_break_out_of_its_fence(tool, arguments, result):
    template = Template(tool, "code", (Example(tool, arguments, result),) * 2, description=result)
    blocks = [token.type for token in MarkdownIt().parse(render(template)) if token.level == 0 and token.nesting >= 0]
    assert blocks == ["heading_open", "paragraph_open", "fence", "fence"]
