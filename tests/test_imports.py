"""Start-up time and memory are decided by what is imported, so each stage is held to a list."""

import subprocess
import sys

import pytest

ON_FIRST_USE = {
    *("aiohttp", "acp", "mcp", "openai", "yaml", "dotenv", "tree_sitter", "pathspec", "rapidfuzz", "markdownify"),
    *("rattler", "mem0", "filelock", "shtab", "pygments", "markdown_it", "jsonschema"),
}
HTTP = {"httpx2", "pydantic"}


def imported_by(code, **options):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, input="", **options)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_imports_next_to_nothing(flag):
    modules = imported_by(f"from hermes_tui.cli import main; main(['{flag}'])")
    assert not modules & {"asyncio", "textual", "agent", "typing", "dataclasses"}


def test_the_first_paint_needs_neither_the_core_nor_the_store():
    assert not imported_by("import hermes_tui.app") & (ON_FIRST_USE | HTTP | {"agent.events", "sqlite3"})


def test_a_resumed_session_is_shown_before_the_http_client_loads():
    assert not imported_by("import hermes_tui.screens.chat.controller, agent.runtime") & (ON_FIRST_USE | HTTP)


def test_a_whole_headless_turn_loads_no_screen_and_no_unused_feature(environ, project, model):
    modules = imported_by("from hermes_tui.cli import main; sys.exit(main(['-p', 'hi']))", env=environ, cwd=project)
    assert len(model.requests) == 1 and not modules & (ON_FIRST_USE | {"textual", "rich"})
