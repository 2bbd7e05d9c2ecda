"""The rules that "always" has saved for a project. Every process reads them afresh. These block."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from agent.common.files import read_text, write_atomically
from agent.configuration.home import Home
from agent.errors import UserError

PREFIX_RULE = "commands starting with: "
EXACT_RULE = "the command"
_OTHER_RULES = ("edits to: ", "reading: ", "network: ")


def as_typed(rule: str, offered: Collection[str]) -> str:
    """The rule that the user means by an edited one. Bare words, or a command that ends in `*`, are a prefix."""
    if (rule := rule.strip()) in offered:
        return rule
    if rule.startswith(f"{EXACT_RULE}: ") and rule.endswith("*"):
        return PREFIX_RULE + rule.removeprefix(f"{EXACT_RULE}: ").removesuffix(" *")
    if rule.startswith(_OTHER_RULES):  # a folder's rule covers all that is in it
        return os.path.normpath(rule.replace(" ~/", f" {Path.home()}/", 1).removesuffix("*"))
    is_about_commands = any(each.startswith((PREFIX_RULE, EXACT_RULE)) for each in offered)
    return PREFIX_RULE + rule if is_about_commands and not rule.startswith((PREFIX_RULE, EXACT_RULE)) else rule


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
