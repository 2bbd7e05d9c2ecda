import logging
from functools import partial

import pytest

from tests.support.app import running_app
from tests.support.handle import DataOnlyHandle


@pytest.fixture
def open_app(environ, project, model, caplog, monkeypatch):
    monkeypatch.setattr("agent.handle.local.LocalHandle", DataOnlyHandle)
    yield partial(running_app, environ, project)
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []
    assert [request.refused for request in model.requests if request.refused] == []
