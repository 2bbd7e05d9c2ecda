import gc
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from agent.options import Options
from agent.settings import load_settings
from tests.support.model import ScriptedModel

pytest_plugins = ["tests.support.snapshots"]
hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

COMMAND = str(Path(sys.executable).with_name("hermes-tui"))
PYTHON = f"{shlex.quote(sys.executable)} -S"  # for a shell command
OWN_ENVIRON = dict(os.environ)  # the developer's, before `same_on_any_machine`
_KEPT = ("PATH", "TMPDIR", "LD_LIBRARY_PATH", "PYTHON", "PYTEST_", "TEXTUAL_SNAPSHOT_")
_KEPT += ("HERMES_TUI_TEST_", "HERMES_TUI_NEED_SANDBOX")
_FIXED = {"LANG": "C.UTF-8", "TZ": "UTC", "GIT_CONFIG_NOSYSTEM": "1"}


def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # many tests wait on other processes


def pytest_sessionfinish():
    """xdist interrupts a worker that takes five seconds to exit, as pytest's five closing collections can."""
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(items):
    for item in items:
        if "live" in item.keywords and not os.environ.get("HERMES_TUI_LIVE"):
            item.add_marker(pytest.mark.skip(reason="set HERMES_TUI_LIVE to run it"))


@pytest.fixture(autouse=True, scope="session")
def same_on_any_machine(tmp_path_factory):
    """Code in this process, and what it starts, sees no git config, proxy, terminal or time zone of the developer's."""
    if os.environ.get("HERMES_TUI_LIVE"):
        return
    for name in [name for name in os.environ if not name.startswith(_KEPT)]:
        del os.environ[name]
    os.environ.update(_FIXED, HOME=str(tmp_path_factory.mktemp("nobody")))
    time.tzset()
    os.umask(0o022)


@pytest.fixture(autouse=True)
def jobs_start_at_once(monkeypatch):
    """In this process only. The real command watches each new background job for a second."""
    monkeypatch.setattr("agent.tools.shell.terminal.START_SECONDS", 0)


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def home(tmp_path):
    """The folder that HERMES_TUI_HOME names. Write config.yaml here before asking for `settings`."""
    (path := tmp_path / "home").mkdir(mode=0o700)
    return path


@pytest.fixture
def project(tmp_path):
    (path := tmp_path / "project").mkdir()
    return path.resolve()


@pytest.fixture
def environ(tmp_path, home, model):
    """A whole environment, with nothing of the developer's own in it."""
    (user := tmp_path / "user").mkdir()
    return _FIXED | {
        "PATH": os.environ["PATH"],
        "HOME": str(user),
        "HERMES_TUI_HOME": str(home),
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "test-key-0123456789",
        "HERMES_MODEL": model.name,
        "HERMES_TUI_SANDBOX": "off",  # the same result on any machine; the sandbox's own tests choose a mechanism
    }


@pytest.fixture
def settings(environ):
    return load_settings(environ)


@pytest.fixture
async def runtime(settings):
    from agent.runtime import Runtime

    async with Runtime(settings) as runtime:
        yield runtime


@pytest.fixture
async def conversation(runtime, project):
    return await runtime.start(Options(project))


@pytest.fixture
def cli(environ, project):
    """`cli("-p", "hi")` runs the real command to its end; `cli.start(...)` gives a running one."""
    started = []

    def run(*words, input="", env=None, cwd=project):
        command, variables = [COMMAND, *map(str, words)], environ | (env or {})
        return subprocess.run(command, input=input, env=variables, cwd=cwd, capture_output=True, text=True, timeout=120)

    def start(*words, env=None, cwd=project, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command, variables = [COMMAND, *map(str, words)], environ | (env or {})
        started.append(subprocess.Popen(command, env=variables, cwd=cwd, **pipes | options))
        return started[-1]

    run.start = start
    yield run
    for process in started:
        with process:
            process.kill()
