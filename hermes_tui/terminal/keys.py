"""What Textual knows of keys, and keeps private."""

import string
from collections.abc import Mapping
from typing import Any

from textual.app import App
from textual.keys import Keys, _character_to_key

KEY_NAMES = {*(key.value for key in Keys), *map(_character_to_key, string.punctuation)}


def keymap_of(app: App[Any]) -> Mapping[str, str]:
    """The keys that the user has moved, by the id of their binding."""
    return app._keymap
