import os

import pytest

from agent.settings import load_settings
from agent.tools.workspace import Workspace
from tests.support.tools import Bench


@pytest.fixture
async def bench(project, home, tmp_path):
    environ = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "user"), "HERMES_TUI_HOME": str(home)}
    workspace = Workspace(project, load_settings(environ))
    yield Bench(workspace)
    await workspace.close()
