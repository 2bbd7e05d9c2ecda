"""What each `skill_manage` action would do to the files. Nothing is written here. These functions block."""

import re
from pathlib import Path

from agent.common.files import read_text
from agent.common.text import well_formed
from agent.configuration.config import Section
from agent.errors import UserError
from agent.learning.edits import Edit
from agent.learning.skills import MAX_DESCRIPTION, Catalogue, Skill, check_skill, files_in, skill_files, skill_name
from agent.messages import Json

MAX_SKILL_CHARACTERS = 100_000
MAX_SUPPORT_BYTES = 1024 * 1024
MAX_FILES = 500
_STRICT_NAME = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(-[a-z0-9]+)*")


def plan(arguments: Json, catalogue: Catalogue, home_skills: Path) -> tuple[Path, list[Edit]]:
    """The skill's folder, and the edits."""
    action = arguments["action"]
    if action == "create":
        return _create(arguments, catalogue, home_skills)
    skill = catalogue.get(arguments["name"])
    if action == "delete":
        return skill.folder, _delete(skill, catalogue)
    if action == "edit":
        return skill.folder, [_rewrite(skill, skill.path, _needed(arguments, "content"))]
    if action == "patch":
        path = skill.file(arguments.get("file_path") or skill.path.name)
        return skill.folder, [_rewrite(skill, path, _patched(read_text(path), arguments))]
    path = skill.file(_needed(arguments, "file_path"))
    if path.name.lower() == "skill.md":
        raise UserError("Change SKILL.md with patch or edit, and remove a skill with delete.")
    if action == "write_file":
        return skill.folder, [_rewrite(skill, path, _needed(arguments, "file_content"))]
    if not path.is_file():
        raise UserError(f"The skill has no file {arguments['file_path']!r}.")
    return skill.folder, [Edit.of(path, None)]


def _create(arguments: Json, catalogue: Catalogue, home_skills: Path) -> tuple[Path, list[Edit]]:
    name, category = arguments["name"], arguments.get("category") or ""
    for label, value in (("name", name), ("category", category or name)):
        if not _STRICT_NAME.fullmatch(value):
            raise UserError(f"{label} must be 1 to 64 lower-case letters, digits and single inner hyphens.")
    if category in catalogue.skills:
        raise UserError(f"{category!r} is a skill, so it cannot be a category.")
    folder = home_skills / category / name
    if name in catalogue.skills or any(skill_files(folder, [])):
        raise UserError(f"A skill or category named {name!r} exists. Change it with patch, or choose another name.")
    content = _needed(arguments, "content")
    if _check(content).text("name").lower() != name:
        raise UserError(f"The front matter must have `name: {name}`.")
    return folder, [Edit.of(folder / "SKILL.md", content.encode())]


def _delete(skill: Skill, catalogue: Catalogue) -> list[Edit]:
    if any(skill.folder in other.folder.parents for other in catalogue.skills.values()):
        raise UserError(f"{skill.folder} holds other skills. Delete them first.")
    return _removals(skill.folder)


def _removals(folder: Path) -> list[Edit]:
    files = files_in(folder)
    if len(files) > MAX_FILES or any(path.is_symlink() for path in (folder, *files)):
        raise UserError(f"{folder} has links or over {MAX_FILES} files, so undo could not bring it back.")
    return [Edit.of(path, None) for path in files]


def moved(source: Path, target: Path) -> list[Edit]:
    """The copies come first, so that a move which is cut short loses nothing."""
    if target.exists() and files_in(target):
        raise UserError(f"{target} exists already. Remove or rename one of the two.")
    if len(list(skill_files(source, []))) > 1:
        raise UserError(f"{source} holds other skills. Move them first.")
    removals = _removals(source)
    return [Edit(target / old.path.relative_to(source), None, old.before, old.mode) for old in removals] + removals


def _rewrite(skill: Skill, path: Path, text: str) -> Edit:
    if path == skill.path:
        if skill_name(_check(text), skill.folder) != (name := skill.name.rpartition(":")[2]):
            raise UserError(f"The front matter must have `name: {name}`.")
    elif len(text.encode()) > MAX_SUPPORT_BYTES:
        raise UserError(f"A supporting file may have at most {MAX_SUPPORT_BYTES:,} bytes.")
    edit = Edit.of(path, b"")
    # A file keeps its BOM and line ends, so that the diff shows only what was meant.
    old = edit.before or b""
    text = text.replace("\n", "\r\n") if b"\r\n" in old else text
    return Edit(path, edit.before, text.encode("utf-8-sig" if old.startswith(b"\xef\xbb\xbf") else "utf-8"), edit.mode)


def _patched(text: str, arguments: Json) -> str:
    old, new = _needed(arguments, "old_string"), _needed(arguments, "new_string")
    if not old or old not in text:
        raise UserError("old_string is not in the file. Read it with skill_view and quote it exactly.")
    if text.count(old) > 1 and not arguments.get("replace_all"):
        raise UserError(f"old_string occurs {text.count(old)} times. Quote more, or set replace_all.")
    return text.replace(old, new)


def _check(text: str) -> Section:
    if len(text) > MAX_SKILL_CHARACTERS:
        raise UserError(f"SKILL.md may have at most {MAX_SKILL_CHARACTERS:,} characters. Move details to other files.")
    header = check_skill(text, "SKILL.md")
    if len(header.text("description")) > MAX_DESCRIPTION:
        raise UserError(f"description may have at most {MAX_DESCRIPTION:,} characters.")
    return header


def _needed(arguments: Json, key: str) -> str:
    if not isinstance(value := arguments.get(key), str):
        raise UserError(f"{arguments['action']} needs {key}.")
    if "\0" in value:
        raise UserError(f"{key} must be text, with no NUL characters.")
    return well_formed(value).removeprefix("\ufeff").replace("\r\n", "\n")
