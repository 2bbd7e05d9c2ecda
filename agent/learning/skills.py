"""Finding and reading skills: folders with a SKILL.md in the agentskills.io form. These functions block."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from agent.common.files import read_text
from agent.common.text import one_line
from agent.configuration.config import Section
from agent.configuration.home import project_root
from agent.errors import UserError
from agent.learning.front_matter import split_front_matter
from agent.settings import Settings

PROJECT_FOLDERS = (".agents/skills", ".claude/skills", ".hermes/skills")
MAX_DESCRIPTION = 1024
MAX_FOLDERS = 20_000  # searched under one root
INDEX_CHARACTERS = 8000
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_SKIPPED = {".archive", ".hub", ".git", ".github", ".venv", ".cache", "venv", "node_modules", "__pycache__"}
_SUPPORT = {"references", "templates", "scripts", "assets"}
_PLATFORM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path  # its SKILL.md
    source: str  # project, home or external
    category: str = ""

    @property
    def folder(self) -> Path:
        return self.path.parent

    def instructions(self, session_id: str) -> str:
        body = split_front_matter(read_text(self.path), str(self.path))[1]
        return self.expand(body, session_id)

    def expand(self, text: str, session_id: str) -> str:
        return text.replace("${HERMES_SKILL_DIR}", str(self.folder)).replace("${HERMES_SESSION_ID}", session_id)

    def file(self, relative: str) -> Path:
        """The path of a supporting file, which may not exist yet."""
        if "\0" not in relative:
            path = self.folder / relative
            if path == self.path or self.folder.resolve() in Path(os.path.realpath(path)).parents:
                return Path(os.path.normpath(path))
        raise UserError(f"{one_line(relative)!r} is outside the skill. Give a path such as references/notes.md.")


@dataclass
class Catalogue:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # one for each broken skill, with its path

    def get(self, name: str) -> Skill:
        if skill := self.skills.get(name.strip().lower().rpartition("/")[2]):
            return skill
        broken = [problem for problem in self.problems if f"{os.sep}{name}{os.sep}" in problem]
        raise UserError(broken[0] if broken else f"No skill is named {one_line(name)!r}. skills_list shows them all.")

    def index(self) -> str:
        """A line a skill for the system prompt. Descriptions shrink as the list grows, so its cost is bounded."""
        width = max(60, min(250, INDEX_CHARACTERS // max(1, len(self.skills)) - 30))
        lines: list[str] = []
        room = INDEX_CHARACTERS
        for skill in self.skills.values():
            line = f"- {skill.name}: {one_line(skill.description, width)}"
            if (room := room - len(line) - 1) < 0:
                return "\n".join([*lines, f"({len(self.skills) - len(lines)} more: use skills_list)"])
            lines.append(line)
        return "\n".join(lines)


def files_in(folder: Path) -> list[Path]:
    """Every file of a skill, SKILL.md included. A link to a folder counts as a file."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _SKIPPED]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name) for name in (*names, *links)]
    return sorted(found)


def project_folders(cwd: Path, names: tuple[str, ...]) -> list[Path]:
    return [base / name for base in dict.fromkeys((cwd, project_root(cwd))) for name in names]


def find_skills(settings: Settings, cwd: Path) -> Catalogue:
    """Of two skills with one name, the project's beats the home's, which beats an external one."""
    config = settings.config.section("skills")
    external = [settings.home.path / os.path.expanduser(folder) for folder in config.items("external_dirs")]
    disabled = {name.lower() for name in config.items("disabled")}
    roots = [(folder, "project") for folder in project_folders(cwd, PROJECT_FOLDERS)]
    roots += [(settings.home.skills, "home"), *((folder, "external") for folder in external)]
    catalogue = Catalogue()
    catalogue.problems += [f"skills.external_dirs: {path} is not a folder." for path in external if not path.is_dir()]
    for root, source in roots:
        for path in skill_files(root, catalogue.problems):
            try:
                status = path.stat()
                name, description, platforms = _header(path, status.st_mtime_ns, status.st_size)
            except (UserError, OSError) as error:
                if path.parent.name.lower() not in disabled:
                    catalogue.problems.append(str(error))
                continue
            if name not in disabled and (not platforms or _PLATFORM in platforms):
                category = "/".join(path.relative_to(root).parts[:-2])
                catalogue.skills.setdefault(name, Skill(name, description, path, source, category))
    return catalogue


def check_skill(text: str, source: str) -> Section:
    """The front matter of a SKILL.md that can be used."""
    header, body = split_front_matter(text, source)
    if header is None:
        raise UserError(f"{source} must start with a `---` line, then name and description, then another `---`.")
    if not _NAME.fullmatch(header.text("name").lower()):
        raise header.error("name", "must be 1 to 64 letters, digits, hyphens, dots or underscores")
    if not header.text("description"):
        raise header.error("description", "is missing: say what the skill does and when to use it")
    if not body:
        raise UserError(f"{source} has no instructions below its front matter.")
    return header


@lru_cache(maxsize=8192)
def _header(path: Path, modified: int, size: int) -> tuple[str, str, tuple[str, ...]]:
    """Parsed again only when the file's time or size changes."""
    header = check_skill(read_text(path), str(path))
    platforms = tuple(platform.lower() for platform in header.items("platforms"))
    return header.text("name").lower(), one_line(header.text("description"), MAX_DESCRIPTION), platforms


def skill_files(root: Path, problems: list[str]) -> Iterator[Path]:
    visited: set[str] = set()  # linked folders are followed, but never in a circle
    for parent, folders, names in os.walk(root, followlinks=True):
        if len(visited) >= MAX_FOLDERS:
            problems.append(f"{root} has over {MAX_FOLDERS:,} folders, and the rest were not searched for skills.")
            return
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        found = sorted(name for name in names if name.lower() == "skill.md")
        folders[:] = sorted(set(folders) - _SKIPPED - (_SUPPORT if found else set()))
        if found:
            yield Path(parent, found[0])
