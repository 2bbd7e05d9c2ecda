"""These run the real mechanisms. One that the machine lacks is skipped, unless HERMES_TUI_NEED_SANDBOX is set."""

import os
from contextlib import AsyncExitStack

import pytest

from tests.support.sandbox import Box, Site, git


@pytest.fixture(params=["bubblewrap", "landlock"])
def mechanism(request):
    return request.param


@pytest.fixture
async def box(mechanism, model, environ, home, project):
    """A conversation in sandbox mode, on a repository with one commit. Call `start` first."""
    (user := project.parent / "user").joinpath(".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n")
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "start"]):
        git(project, *words)
    async with AsyncExitStack() as stack:
        box = Box(model, environ | {"HERMES_TUI_SANDBOX": mechanism}, home, project, stack)
        box.user, box.lacking = user, pytest.fail if os.environ.get("HERMES_TUI_NEED_SANDBOX") else pytest.skip
        yield box


@pytest.fixture
def site():
    """`site(pages)` serves them over HTTP."""
    started = []

    def start(pages=None, address="127.0.0.1"):
        started.append(Site(pages or {"/": b"hello"}, address))
        return started[-1]

    yield start
    for each in started:
        each.close()
