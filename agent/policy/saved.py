"""The rules that "always" has saved for a project. Every process reads them afresh. These block."""

import json
from collections.abc import Collection
from pathlib import Path

from agent.common.files import read_text, write_atomically
from agent.configuration.home import Home
from agent.errors import UserError


class SavedRules:
    def __init__(self, home: Home, project: Path) -> None:
        self._home = home
        self._project = project

    @property
    def path(self) -> Path:
        return self._home.project_state(self._project.resolve()) / "permissions.json"

    def read(self) -> list[str]:
        if not (path := self.path).exists():
            return []
        advice = "Mend it, or start afresh with `/permissions clear`."
        try:
            rules = json.loads(read_text(path).strip() or "[]")
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not valid JSON: {error}. {advice}") from error
        if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
            raise UserError(f"{path} must hold a JSON list of strings. {advice}")
        return rules

    def change(self, add: Collection[str] = (), remove: Collection[str] | None = ()) -> None:
        """`remove=None` removes all."""
        from filelock import FileLock

        path = self.path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock"), timeout=30):
                kept = [] if remove is None else [rule for rule in self.read() if rule not in remove]
                write_atomically(path, json.dumps(list(dict.fromkeys([*kept, *add])), indent=1).encode())
        except OSError as error:
            raise UserError(f"Cannot save the permissions in {path}: {error.strerror or error}.") from error
