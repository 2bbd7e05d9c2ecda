"""Finding a Hermes Agent home, and reading its database without a write of any kind. These functions block."""

import shutil
import time
from pathlib import Path

from agent.common.files import read_text
from agent.errors import UserError
from agent.settings import Settings

_SIGNS = ("config.yaml", ".env", "state.db", "SOUL.md", "memories", "skills", "session-templates")
_WAL_HEADER_BYTES = 32
COPY_ATTEMPTS = 50


def find_source(settings: Settings) -> Path | None:
    """The home that Hermes Agent itself would use, if there is one."""
    if named := settings.environ.get("HERMES_HOME"):
        root = Path(named).expanduser()
    else:
        root = Path(settings.environ.get("HOME") or Path.home(), ".hermes")
    active = read_text(root / "active_profile").strip() if (root / "active_profile").is_file() else ""
    return next((home for home in (root / "profiles" / active, root) if is_home(home)), None)


def is_home(folder: Path) -> bool:
    return any((folder / name).exists() for name in _SIGNS)


def copy_database(source: Path, target: Path) -> None:
    """Copy a database that other processes may be writing, with its write-ahead log.

    SQLite cannot be asked to: even a read-only connection creates `-wal` and `-shm` files and writes to the latter.
    """
    source = source.resolve()
    for _ in range(COPY_ATTEMPTS):
        before = _generation(source)
        shutil.copyfile(source, target)
        for suffix in ("-wal", "-journal"):
            try:
                shutil.copyfile(f"{source}{suffix}", f"{target}{suffix}")
            except FileNotFoundError:
                Path(f"{target}{suffix}").unlink(missing_ok=True)
        if _generation(source) == before:
            return
        time.sleep(0.05)
    raise UserError(
        f"{source} changed during each of {COPY_ATTEMPTS} tries to copy it. Import again in a quiet moment."
    )


def _generation(database: Path) -> object:
    """While this stays the same, a copy of the file and then of its log is whole.

    The log's header changes when the log starts over. Until then it holds every page that a checkpoint may have torn.
    """
    try:
        with open(f"{database}-wal", "rb") as log:
            if header := log.read(_WAL_HEADER_BYTES):
                return header
    except FileNotFoundError:
        pass
    status = database.stat()
    return status.st_mtime_ns, status.st_size
