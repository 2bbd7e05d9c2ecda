import re
import subprocess
import sys
from importlib import import_module

import pytest

from agent.commands import registry
from hermes_tui.widgets.keys import bindings_of
from tests import reference
from tests.reference import ROOT
from tests.support.model import call, say

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_pages_match_the_code():
    for name, parts in reference.pages().items():
        assert (ROOT / "docs" / name).read_text() == reference.text_of(parts), "run: uv run python -m tests.reference"


def test_every_section_that_the_code_reads_is_on_the_settings_page():
    sources = [path for package in ("agent", "hermes_tui") for path in (ROOT / package).rglob("*.py")]
    code = "".join(path.read_text() for path in sources if "importing" not in path.parts)
    page = (ROOT / "docs" / "settings.md").read_text()
    assert [name for name in set(re.findall(r'config\.section\("(\w+)"\)', code)) if f"`{name}" not in page] == []


def test_every_key_can_be_moved():
    assert [b.key for kind in reference.binding_classes() for b in bindings_of(kind) if not b.id] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_each_page(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


def test_the_source_files_and_commands_that_the_manual_names_exist():
    text = "".join(page.read_text() for page in PAGES)
    paths = re.findall(r"[` ]((?:agent|hermes_tui|tests|benchmarks)/[\w./]+)", text)
    paths += [f"benchmarks/{name}" for name in re.findall(r"\bbenchmarks\.(\w+)", text)]
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / f"{path}.py").exists()] == []
    known = {command.name for command in (registry.HELP, *registry.BUILT_IN)}
    others = {"fix", "release", "invite", "run", "tmp"}  # the manual's examples, Mattermost's own, and folders
    assert set(re.findall(r"`/([a-z]+)[` ]", text)) - known - others == set()


def test_the_python_example_runs_and_the_supported_names_exist(environ, project, model):
    page = (ROOT / "docs" / "python-api.md").read_text()
    for module, names in re.findall(r"^\| `(agent\.\w+)` \| ([^:|]+)", page, flags=re.M):
        assert [name for name in re.findall(r"`(\w+)`", names) if not hasattr(import_module(module), name)] == []
    model.play(call(("count_stock", {}), ("terminal", {"command": "rm stock.txt"})), say("Three."))
    [example] = re.findall(r"```python\n(.*?)```", page, flags=re.S)
    done = subprocess.run([sys.executable, "-c", example], env=environ, cwd=project, capture_output=True, text=True)
    assert done.stdout == "Three.\n", done.stderr
    assert b"teapots" in model.requests[1].raw and "Nothing is removed" in model.requests[1].last
