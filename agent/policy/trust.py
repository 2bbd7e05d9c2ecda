"""Whether the user trusts a project's own files to run things. The mark is kept where those files cannot reach."""

from pathlib import Path

from agent.common.files import write_atomically
from agent.configuration.home import Home
from agent.errors import UserError


def is_trusted(home: Home, project: Path) -> bool:
    return _mark(home, project).is_file()


def set_trusted(home: Home, project: Path, trusted: bool) -> None:
    mark = _mark(home, project)
    try:
        if trusted:
            write_atomically(mark, b"")
        else:
            mark.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot change {mark}: {error.strerror}.") from error


def _mark(home: Home, project: Path) -> Path:
    return home.project_state(project.resolve()) / "trusted"
