"""What a command changed, as its result shows it. It comes from the same records as /diff and /undo. This blocks."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agent.checkpoints.restoring import file_diff
from agent.checkpoints.shadow import ABSENT, FOLDER, UNSAVED, Change, Shadow
from agent.common.text import well_formed
from agent.messages import ToolMessage
from agent.policy.secrets import has_secret_name
from agent.tools.workspace import Workspace

MAX_FILES = 50
MAX_DIFF_CHARACTERS = 30_000


def recorded_by(record: Callable[[], None], shadow: Shadow, message: int) -> list[Change]:
    """Call `record`, and return the changes that it added since that message."""
    with shadow.transaction() as store:
        known = set(store.changes_since(message))
    record()
    with shadow.transaction() as store:
        return [change for change in store.changes_since(message) if change not in known]


def with_changes(result: ToolMessage, changes: list[Change], shadow: Shadow, workspace: Workspace) -> ToolMessage:
    files = [c for c in changes if {c.before, c.after} - {ABSENT, FOLDER} and c.path != str(workspace.project)]
    files, diff = sorted(files, key=lambda change: change.path)[:MAX_FILES], ""
    with shadow.transaction() as store:
        for change in files:
            path, after = Path(change.path), change.after
            if has_secret_name(path, workspace.project):  # a result is stored with its session
                after = f"{UNSAVED}it holds secrets"
            name = well_formed(workspace.name(path))
            whole = file_diff(store, name, change.before, after, brief=False)
            fits = len(diff) + len(whole) <= MAX_DIFF_CHARACTERS
            diff += whole if fits else file_diff(store, name, change.before, after, brief=True)
    return replace(result, diff=diff, paths=tuple(dict.fromkeys(well_formed(change.path) for change in files)))
