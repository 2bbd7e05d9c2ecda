"""Finding and reading skills: folders with a SKILL.md in the agentskills.io form. These functions block."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from agent.common.files import read_text
from agent.common.names import Place, distinct_names, namesakes, slug
from agent.common.text import one_line
from agent.configuration.config import Section
from agent.configuration.front_matter import described, split_front_matter
from agent.configuration.home import project_root
from agent.errors import UserError
from agent.settings import Settings

PROJECT_FOLDERS = (".agents/skills", ".claude/skills", ".hermes/skills")
MAX_DESCRIPTION = 1024
MAX_FOLDERS = 20_000  # searched under one root
INDEX_CHARACTERS = 8000
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_SKIPPED = {
    ".projects",
    ".archive",
    ".hub",
    ".git",
    ".github",
    ".venv",
    ".cache",
    "venv",
    "node_modules",
    "__pycache__",
}
_SUPPORT = {"references", "templates", "scripts", "assets"}
_PLATFORM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path  # its SKILL.md
    source: str  # project, home or external
    category: str = ""
    listed: bool = True  # False: the model is not told of it, and only the user's command brings it in

    @property
    def folder(self) -> Path:
        return self.path.parent

    def instructions(self, session_id: str) -> str:
        body = split_front_matter(read_text(self.path), str(self.path))[1]
        return self.expand(body, session_id)

    def expand(self, text: str, session_id: str) -> str:
        values = {"SKILL_DIR": str(self.folder), "SESSION_ID": session_id}
        return re.sub(r"\$\{(?:HERMES|CLAUDE)_(SKILL_DIR|SESSION_ID)\}", lambda found: values[found[1]], text)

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

    @property
    def listed(self) -> list[Skill]:
        return [skill for skill in self.skills.values() if skill.listed]

    def get(self, name: str) -> Skill:
        """By `name`, `category/name` or `category:name`."""
        in_full = name.strip().lower().replace("/", ":")
        if skill := self.skills.get(in_full) or self.skills.get(in_full.rpartition(":")[2]):
            return skill
        if several := namesakes(in_full, self.skills):
            raise UserError(f"Several skills have that name. Choose one: {', '.join(several)}.")
        broken = [problem for problem in self.problems if f"{os.sep}{name}{os.sep}" in problem]
        raise UserError(broken[0] if broken else f"No skill is named {one_line(name)!r}. skills_list shows them all.")

    def index(self) -> str:
        """A line a skill for the system prompt. Descriptions shrink as the list grows, so its cost is bounded."""
        skills = self.listed
        width = max(60, min(250, INDEX_CHARACTERS // max(1, len(skills)) - 30))
        lines: list[str] = []
        room = INDEX_CHARACTERS
        for skill in skills:
            line = f"- {skill.name}: {one_line(skill.description, width)}"
            if (room := room - len(line) - 1) < 0:
                return "\n".join([*lines, f"({len(skills) - len(lines)} more: use skills_list)"])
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
    """Of two skills with one name, the project's beats the home's, which beats an external one.

    The other stays within the user's reach, as `source:name`.
    """
    config = settings.config.section("skills")
    external = [settings.home.path / os.path.expanduser(folder) for folder in config.items("external_dirs")]
    disabled = {name.lower() for name in config.items("disabled")}
    roots = [(folder, "project") for folder in project_folders(cwd, PROJECT_FOLDERS)]
    roots.append((settings.home.project_skills(cwd), "project"))
    roots += [(settings.home.skills, "home"), *((folder, "external") for folder in external)]
    catalogue = Catalogue()
    catalogue.problems += [f"skills.external_dirs: {path} is not a folder." for path in external if not path.is_dir()]
    found: dict[tuple[Place, str], Skill] = {}
    for root, source in roots:
        for path in skill_files(root, catalogue.problems):
            try:
                status = path.stat()
                skill = _read(path, status.st_mtime_ns, status.st_size)
            except (UserError, OSError) as error:
                if path.parent.name.lower() not in disabled:
                    catalogue.problems.append(str(error))
                continue
            if skill and skill.name not in disabled:
                folders = path.relative_to(root).parts[:-2]
                skill = replace(skill, source=source, category="/".join(folders))
                # A project often keeps the same skill in the folders of two agents.
                found.setdefault(((source, *folders, skill.name), skill.description), skill)
    for name, skill in zip(distinct_names([place for place, _ in found]), found.values(), strict=True):
        winner = catalogue.skills.get(skill.name)
        overridden = winner is not None and winner.source != skill.source
        if name not in disabled:
            catalogue.skills[name] = replace(skill, name=name, listed=skill.listed and not overridden)
    return catalogue


def check_skill(text: str, source: str) -> Section:
    """The front matter of a SKILL.md that is fit to be written: other agents may be stricter readers than we are."""
    header, body = split_front_matter(text, source, strict=True)
    if header is None:
        raise UserError(f"{source} must start with a `---` line, then name and description, then another `---`.")
    if not header.text("description"):
        raise header.error("description", "is missing: say what the skill does and when to use it")
    if not body:
        raise UserError(f"{source} has no instructions below its front matter.")
    return header


def skill_name(header: Section | None, folder: Path) -> str:
    """A `name` that is missing, or is a title such as `Release Notes`, gives way to the folder's."""
    name = str(header.get("name") or "" if header else "").strip().lower()
    return name if _NAME.fullmatch(name) else slug(folder.name)


@lru_cache(maxsize=8192)
def _read(path: Path, modified: int, size: int) -> Skill | None:
    """None when it is for another platform. Parsed again only when the file's time or size changes."""
    header, body = split_front_matter(read_text(path), str(path))
    if not body:
        raise UserError(f"{path} has no instructions in it.")
    header = header or Section({})
    if (platforms := header.items("platforms")) and _PLATFORM not in map(str.lower, platforms):
        return None
    description = one_line(described(header, body), MAX_DESCRIPTION)
    listed = not header.flag("disable-model-invocation", default=False)
    return Skill(skill_name(header, path.parent), description, path, "", listed=listed)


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
