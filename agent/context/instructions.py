"""A project's instruction files, the files that they import, and its rules. All of this blocks."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agent.common.files import read_text
from agent.common.text import FENCED_BLOCK, clipped
from agent.configuration.front_matter import split_front_matter
from agent.configuration.home import project_root
from agent.errors import UserError
from agent.policy.secrets import is_secret
from agent.policy.trust import is_trusted
from agent.settings import Settings

MAX_CONTEXT_FILE_BYTES = 16 * 1024 * 1024
MAX_HOPS = 4
MAX_FULL_FILES = 10  # what is read at one time may be as long as this many files of context_file_max_chars
MAX_PATTERNS = 1000
# Of these, a folder's first counts. The later ones are usually the same text, kept for another agent.
_KINDS = (".hermes.md", "hermes.md", "agents.override.md", "agents.md", "claude.md", ".cursorrules")
_NOT_OURS = {".git", ".venv", "node_modules", "site-packages"}
_IMPORT = re.compile(r"`[^`\n]*`|(?<![^\s(*_])@((?:\\ |[^\s`])+)")
_BRACES = re.compile(r"\{([^{}]*)\}")


class Instructions:
    """Reads each file once, as a section for the model. What cannot be used is left out, and named in `problems`."""

    def __init__(self, settings: Settings, cwd: Path) -> None:
        self.sections: dict[str, str] = {}  # by the file's path from the working folder
        self.problems: list[str] = []
        self._settings = settings
        self._cwd = cwd
        self._root = project_root(cwd)
        self._seen: set[Path] = set()
        self._room = MAX_FULL_FILES * settings.context_file_max_chars

    def read_for_start(self) -> None:
        """Read the instructions that apply in the working folder."""
        for folder in _folders_down_to(self._cwd, self._root):
            for file in _files_in(folder):
                self._add(file)
            self._add_rules(folder, None, general=True)

    def read_for(self, path: Path) -> None:
        """Read the instructions for a file or folder, beyond those that apply in the working folder."""
        if not path.is_relative_to(self._root) or _NOT_OURS.intersection(path.relative_to(self._root).parts):
            return
        for folder in _folders_down_to(path if os.path.isdir(path) else path.parent, self._root):
            is_new = not self._cwd.is_relative_to(folder)
            for file in _files_in(folder) if is_new else ():
                self._add(file)
            self._add_rules(folder, path, general=is_new)

    def text_of(self, file: Path) -> str:
        """Cut to `context_file_max_chars`; empty when it cannot be read."""
        try:
            text = read_text(file, MAX_CONTEXT_FILE_BYTES).strip()
        except UserError as error:
            self.problems.append(f"{error} It is left out of this session.")
            return ""
        if len(text) > (limit := self._settings.context_file_max_chars):
            self.problems.append(f"{file} is over context_file_max_chars ({limit:,}), so its middle is left out.")
        return clipped(text, limit)

    def _add_rules(self, folder: Path, path: Path | None, *, general: bool) -> None:
        """The rules whose `paths` match, and if `general` those that have no `paths`."""
        for file in _rule_files(folder / ".claude" / "rules"):
            if not self._may_read(file):
                continue
            try:
                header, body = split_front_matter(self.text_of(file), str(file))
                patterns = _patterns(header.get("paths")) if header else []
                if _matches(patterns, folder, path) if patterns else general:
                    self._add(file, body)
            except UserError as error:
                self.problems.append(str(error))
            except ValueError as error:
                self.problems.append(f"{file}: paths cannot be used: {error}.")

    def _add(self, file: Path, text: str | None = None, hops: int = 0) -> None:
        if (real := Path(os.path.realpath(file))) in self._seen or not self._may_read(file):
            return
        self._seen.add(real)
        if not (text := self.text_of(file) if text is None else text):
            return
        if len(text) > self._room:
            self.problems.append(f"{file} is left out: the instructions are over {MAX_FULL_FILES} full files in all.")
            return
        self._room -= len(text)
        name = os.path.relpath(file, self._cwd)
        self.sections[name] = f"## Project instructions ({name})\n\n{text}"
        for written in _imports_in(text):
            imported = self._locate(written, real.parent)
            if not os.path.isfile(imported):
                if written.lower().endswith(".md"):  # anything else may be a person or a package
                    self.problems.append(f"{file} imports @{written}, and there is no such file.")
            elif hops < MAX_HOPS:
                self._add(imported, hops=hops + 1)
            elif imported not in self._seen:
                self.problems.append(f"{file} imports @{written}, which is over {MAX_HOPS} imports deep.")

    def _locate(self, written: str, folder: Path) -> Path:
        if written.startswith("~/"):
            folder, written = self._settings.user_home, written[2:]
        return Path(os.path.normpath(folder / written))

    def _may_read(self, file: Path) -> bool:
        """A cloned repository could otherwise link or import one of the user's private files."""
        real = Path(os.path.realpath(file))
        is_inside = real.is_relative_to(self._root.resolve())
        if (is_inside and not is_secret(real, self._root)) or is_trusted(self._settings.home, self._root):
            return True
        why = "may hold secrets" if is_inside else "is outside the project"
        self.problems.append(f"The project's instructions lead to {real}, which {why}. It is read only after /trust.")
        return False


def context_files(cwd: Path) -> list[Path]:
    """The instruction files from the project's root down to `cwd`, less the links that lead out of it."""
    root = project_root(cwd)
    files = (file for folder in _folders_down_to(cwd, root) for file in _files_in(folder))
    return [file for file in files if file.resolve().is_relative_to(root.resolve())]


def _folders_down_to(folder: Path, root: Path) -> list[Path]:
    return [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(root)]


def _files_in(folder: Path) -> list[Path]:
    if not os.path.isdir(folder):
        return []
    main = _named(folder, *_KINDS)[:1]
    if not main or main[0].name.lower() == ".cursorrules":
        main += sorted(folder.glob(".cursor/rules/*.mdc"))
    return [*main, *_named(folder / ".claude", "claude.md"), *_named(folder, "claude.local.md")]


def _named(folder: Path, *names: str) -> list[Path]:
    """The files with these names, in any letter case."""
    present = sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    return [
        folder / each for name in names for each in present if each.lower() == name and os.path.isfile(folder / each)
    ]


def _rule_files(folder: Path) -> list[Path]:
    """Teams share rules by linking a folder of them into this one."""
    if not os.path.isdir(folder):
        return []
    linked = [each for each in folder.iterdir() if each.is_symlink() and each.is_dir()]
    return sorted({file for each in (folder, *linked) for file in each.rglob("*.[mM][dD]")})


def _imports_in(text: str) -> Iterator[str]:
    for found in _IMPORT.finditer(FENCED_BLOCK.sub("", text)):
        if found[1]:  # else it is inline code
            yield found[1].partition("#")[0].rstrip(".,;:!?)*_").replace("\\ ", " ")


def _patterns(paths: object) -> list[str]:
    """A rule's patterns, from a list or from text with commas, with `{a,b}` spelt out."""
    waiting = [str(each) for each in (paths if isinstance(paths, list) else [paths or ""])]
    patterns: list[str] = []
    while waiting:
        if len(waiting) + len(patterns) > MAX_PATTERNS:
            raise ValueError(f"it stands for over {MAX_PATTERNS:,} patterns")
        if braces := _BRACES.search(text := waiting.pop(0)):
            waiting[:0] = [
                text[: braces.start()] + each.strip() + text[braces.end() :] for each in braces[1].split(",")
            ]
        else:
            patterns += [pattern for each in text.split(",") if (pattern := each.strip(" \"'"))]
    return patterns


def _matches(patterns: list[str], folder: Path, path: Path | None) -> bool:
    if path is None:
        return False
    from pathspec import GitIgnoreSpec

    anchored = [pattern.removeprefix(".") if pattern.startswith("./") else pattern for pattern in patterns]
    return GitIgnoreSpec.from_lines(anchored).match_file(path.relative_to(folder))
