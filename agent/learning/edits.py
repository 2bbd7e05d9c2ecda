"""A change to one file as exact bytes, and how to carry it over a file that has changed since. These block."""

import stat
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher, unified_diff
from pathlib import Path

from agent.common.files import read_text, write_atomically
from agent.errors import UserError
from agent.learning import memory

MAX_FILE_BYTES = 16 * 1024 * 1024


class Conflict(UserError):
    """The file was edited since, in the very place that the change touches."""


@dataclass(frozen=True)
class Edit:
    path: Path
    before: bytes | None  # None: there is no such file
    after: bytes | None
    mode: int = 0o600  # for a file that has to be created, such as a deleted script that comes back

    @classmethod
    def of(cls, path: Path, after: bytes | None) -> "Edit":
        """From what the file holds now."""
        before = read_bytes(path)
        return cls(path, before, after) if before is None else cls(path, before, after, path.stat().st_mode & 0o777)

    def reversed(self) -> "Edit":
        return replace(self, before=self.after, after=self.before)

    def rebased(self, is_memory: bool) -> "Edit":
        """The same change, made to what the file holds now."""
        current = read_bytes(self.path)
        if current in (self.before, self.after):
            return replace(self, before=current)
        merged = _merge_entries(self, current) if is_memory else _merge_lines(self, current)
        if merged is None:
            raise Conflict(f"{self.path} was edited since, in the same place, so it is left as it is.")
        return replace(self, before=current, after=merged)

    def write(self) -> None:
        if self.after == self.before:
            return
        try:
            if self.after is None:
                self.path.unlink(missing_ok=True)
            else:
                write_atomically(self.path, self.after, self.mode)
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror}.") from error

    def diff(self, label: str) -> str:
        if any(b"\0" in (data or b"") for data in (self.before, self.after)):
            return f"Binary file {label} differs\n"
        lines = unified_diff(
            _text(self.before).splitlines(),
            _text(self.after).splitlines(),
            "/dev/null" if self.before is None else f"a/{label}",
            "/dev/null" if self.after is None else f"b/{label}",
            lineterm="",
        )
        return "".join(f"{line}\n" for line in lines)


def read_bytes(path: Path) -> bytes | None:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode) or status.st_size > MAX_FILE_BYTES:
            raise UserError(f"{path} is not a regular file of at most {MAX_FILE_BYTES:,} bytes. Change it by hand.")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def entries_in(data: bytes | None) -> list[str]:
    return memory.parse(_text(data))


def _text(data: bytes | None) -> str:
    """As `read_text` would give it, for bytes from the journal."""
    return (data or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def _merge_entries(edit: Edit, current: bytes | None) -> bytes | None:
    before, after = entries_in(edit.before), entries_in(edit.after)
    entries = memory.parse(read_text(edit.path)) if current is not None else []
    going = [entry for entry in before if entry not in after]
    if any(entry not in entries for entry in going):
        return None
    entries = [entry for entry in entries if entry not in going]
    for index, entry in enumerate(after):
        if entry not in before and entry not in entries:
            earlier = next((other for other in reversed(after[:index]) if other in entries), None)
            entries.insert(0 if earlier is None else entries.index(earlier) + 1, entry)
    return memory.render(entries)


def _merge_lines(edit: Edit, current: bytes | None) -> bytes | None:
    if edit.before is None or edit.after is None or current is None:
        return None
    base, ours, theirs = (data.splitlines(keepends=True) for data in (edit.before, edit.after, current))
    hunks = sorted({*_hunks(base, ours), *_hunks(base, theirs)})
    merged: list[bytes] = []
    position, last_start = 0, -1
    for start, end, lines in hunks:
        if start < position or start == last_start:
            return None
        merged += [*base[position:start], *lines]
        position, last_start = end, start
    merged += base[position:]
    # A line that had no end, and is no longer the last, would swallow the next.
    return b"".join(merged) if all(line.endswith((b"\n", b"\r")) for line in merged[:-1]) else None


def _hunks(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int, tuple[bytes, ...]]]:
    """Each range of `old` that differs, and what `new` has there."""
    changes = SequenceMatcher(None, old, new).get_opcodes()
    return [(start, end, tuple(new[first:last])) for tag, start, end, first, last in changes if tag != "equal"]
