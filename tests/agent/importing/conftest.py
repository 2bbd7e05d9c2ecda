from pathlib import Path

import pytest

from agent.importing.home import import_home
from agent.settings import load_settings
from tests.support.hermes_home import HermesHome


@pytest.fixture
def hermes(environ):
    with HermesHome(Path(environ["HOME"], ".hermes")) as hermes:
        yield hermes


@pytest.fixture
def reload(environ):
    """The settings of a user whose environment names no endpoint."""
    return lambda: load_settings({name: environ[name] for name in ("HOME", "HERMES_TUI_HOME")})


@pytest.fixture
def run_import(hermes, reload):
    """Every import in these tests also proves that the source was not touched."""

    async def run():
        before = hermes.fingerprint()
        summary = await import_home(reload(), hermes.path, lambda progress: None)
        assert hermes.fingerprint() == before
        return summary

    return run
