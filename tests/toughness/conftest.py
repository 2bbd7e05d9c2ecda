"""HERMES_TUI_TOUGH=full turns each quick run into its full form. HERMES_TUI_SEED gives other random choices."""

import logging
import os

import pytest

IS_FULL = os.environ.get("HERMES_TUI_TOUGH") == "full"
SEED = int(os.environ.get("HERMES_TUI_SEED", 0))
slow = pytest.mark.skipif(not IS_FULL, reason="part of HERMES_TUI_TOUGH=full")


def amount(quick, full):
    return full if IS_FULL else quick


@pytest.fixture
def no_faults(caplog, model):
    """The app turns a crash into a logged error and goes on, so the log is where one shows."""
    yield
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not errors, "\n".join(map(logging.Formatter().format, errors[:3]))
    assert not [request.refused for request in model.requests if request.refused]
