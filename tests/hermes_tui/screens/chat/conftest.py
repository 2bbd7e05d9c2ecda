import logging
from functools import partial

import pytest

from tests.support.app import attached_app, running_app
from tests.support.handle import DataOnlyHandle


def pytest_generate_tests(metafunc):
    if "open_app" in metafunc.fixturenames:
        only_here = metafunc.definition.get_closest_marker("in_process")
        metafunc.parametrize("open_app", ["here"] if only_here else ["here", "socket"], indirect=True)


@pytest.fixture
def open_app(request, environ, project, model, caplog, monkeypatch):
    monkeypatch.setattr("hermes_tui.screens.chat.open_sessions.LocalHandle", DataOnlyHandle)
    yield partial(running_app if request.param == "here" else attached_app, environ, project)
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []
    assert [request.refused for request in model.requests if request.refused] == []
