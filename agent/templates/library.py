"""The folder of template files. Everything here blocks: call it in a thread."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from agent.common.files import explain_os_errors, read_text, write_atomically
from agent.common.text import one_line, well_formed
from agent.errors import UsageError, UserError
from agent.templates.template import Template, from_json, task_type

MAX_FILE_BYTES = 4 * 1024 * 1024
RESERVED_NAMES = ("none", "auto")  # what `/template` takes besides a name


@dataclass(frozen=True)
class Shelf:
    """What the folder held when it was read."""

    files: dict[Path, Template]  # newest first
    faults: list[str]  # one line for each broken file

    @property
    def templates(self) -> list[Template]:
        return list(self.files.values())

    def of_type(self, word: str) -> list[Template]:
        """All of them for an empty word."""
        wanted = task_type(word) if word else None
        return [template for template in self.templates if wanted in (None, template.task_type)]

    def named(self, name: str) -> Template:
        return self.files[self.path_of(name)]

    def path_of(self, name: str) -> Path:
        for path, template in self.files.items():
            if template.name == name:
                return path
        raise UserError(" ".join([f"No template is named {name!r}.", self._advice(name), *self.faults]))

    def free_name(self, wanted: str) -> str:
        """`wanted`, or the first of `wanted-2`, `wanted-3`, … that is not taken."""
        taken = {*RESERVED_NAMES, *(template.name.casefold() for template in self.templates)}
        names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 2)))
        return next(name for name in names if name.casefold() not in taken)

    def _advice(self, name: str) -> str:
        import difflib

        if not (names := [template.name for template in self.templates]):
            return "There are none yet: make one with `hermes-tui templates extract SESSION`, or Ctrl+S in the app."
        wanted = name.casefold()
        scores = {other: difflib.SequenceMatcher(None, wanted, other.casefold()).ratio() for other in names}
        near = [other for other in names if scores[other] >= 0.6 or (wanted and wanted in other.casefold())]
        if near := sorted(near, key=lambda other: -scores[other])[:5]:
            return f"Did you mean {', '.join(map(one_line, near))}?"
        return "`hermes-tui templates` lists them."


@dataclass(frozen=True)
class Deleted:
    """What it takes to undo a deletion."""

    name: str
    path: Path
    content: bytes


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self) -> Shelf:
        files, faults = {}, []
        for path in sorted(self.folder.glob("[!.]*.[jJ][sS][oO][nN]")):
            try:
                files[path] = _read_file(path)
            except UserError as fault:
                faults.append(one_line(str(fault), 1000))
        # Files from elsewhere may share a name. Each then goes by its file's name, so that a name means one file.
        uses = Counter(template.name for template in files.values())
        newest_first = sorted(files.items(), key=lambda item: -item[1].created_at)
        return Shelf({path: replace(t, name=path.stem) if uses[t.name] > 1 else t for path, t in newest_first}, faults)

    def add(self, template: Template) -> Path:
        """Save a new template. It never replaces another."""
        return self._claim(template, self.read().templates)

    def describe(self, name: str, description: str) -> None:
        shelf = self.read()
        _write(shelf.path_of(name), _encoded(replace(shelf.named(name), description=description)))

    def rename(self, name: str, new_name: str) -> None:
        shelf = self.read()
        path, renamed = shelf.path_of(name), replace(shelf.named(name), name=new_name)
        self._claim(renamed, [other for other in shelf.templates if other.name != name], moved_from=path)

    def delete(self, name: str) -> Deleted:
        path = self.read().path_of(name)
        with explain_os_errors("delete", path):
            deleted = Deleted(name, path, path.read_bytes())
            path.unlink()
        return deleted

    def restore(self, deleted: Deleted) -> None:
        _require_free(deleted.name, self.read().templates)
        _write(deleted.path, deleted.content, new=True)

    def _claim(self, template: Template, others: list[Template], moved_from: Path | None = None) -> Path:
        check_name(template.name)
        _require_free(template.name, others)
        path = self.folder / f"{template.task_type}_{template.name}.json"
        # Where the file system ignores case, `api` and `API` are one file.
        in_place = moved_from is not None and path.exists() and path.samefile(moved_from)
        _write(path, _encoded(template), new=not in_place)
        if moved_from and not in_place:
            moved_from.unlink()
        return path


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w(?:[\w .-]{0,58}\w)?", name) or ".." in name:
        raise UsageError(
            f"{name!r} cannot name a template. Use up to 60 letters and digits, with - _ . or spaces between them."
        )
    if name.casefold() in RESERVED_NAMES:
        raise UsageError(f"{name!r} cannot name a template, because `/template {name}` has a meaning. Choose another.")


def _require_free(name: str, others: list[Template]) -> None:
    for other in others:
        if other.name.casefold() == name.casefold():
            raise UserError(f"A template named {other.name!r} already exists. Choose another name, or delete it first.")


def _read_file(path: Path) -> Template:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        template = from_json(json.loads(text), path.stem, path.stat().st_mtime)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend or remove it.") from error
    except (ValueError, RecursionError, OSError) as error:
        raise UserError(f"{path}: {error}. Mend or remove it.") from error
    return replace(template, name=one_line(template.name, 200))


def _encoded(template: Template) -> bytes:
    return well_formed(json.dumps(template.to_json(), indent=2, ensure_ascii=False) + "\n").encode()


def _write(path: Path, content: bytes, *, new: bool = False) -> None:
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"The template would be over {MAX_FILE_BYTES:,} bytes. Keep fewer calls.")
    claimed = False
    try:
        if new:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600, exist_ok=False)  # of two processes that save one name, one fails here
            claimed = True
        write_atomically(path, content)
    except FileExistsError as error:
        raise UserError(f"{error.filename} already exists. Choose another name, or remove that file.") from error
    except OSError as error:
        if claimed:
            path.unlink()
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
