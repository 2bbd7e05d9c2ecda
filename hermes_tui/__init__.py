"""The front ends: they turn input into calls on the core, and its events into output."""

import os
import sys

# A project on PYTHONPATH may have an `agent/` or a `yaml.py` too. Ours go first; commands still get the variable.
if _variable := os.environ.get("PYTHONPATH"):
    _users = {os.path.abspath(entry) for entry in _variable.split(os.pathsep)} - {os.path.dirname(__path__[0])}
    sys.path.sort(key=_users.__contains__)

import hermes_moved  # noqa: F401 (keeps old import paths working)

__version__ = "0.2.0"
