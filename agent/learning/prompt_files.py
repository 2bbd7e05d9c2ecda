"""Prompts that the user keeps as Markdown files, to be sent with `/NAME`. Finding and reading them blocks."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from agent.common.files import read_text
from agent.common.names import Place, distinct_names, slug
from agent.common.text import one_line
from agent.configuration.front_matter import described, split_front_matter
from agent.configuration.home import Home
from agent.errors import UserError
from agent.learning.placeholders import filled
from agent.learning.skills import project_folders

PROJECT_FOLDERS = (".agents/prompts", ".claude/commands")
_HINT_LINE = re.compile(r"^argument-hint:(.*)$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class PromptFile:
    name: str
    description: str
    hint: str
    body: str
    source: str = ""  # project or home
    aliases: tuple[str, ...] = ()  # `folder:name`, for one in a subfolder

    def expand(self, arguments: str) -> str:
        """The prompt with its placeholders filled. If none takes the arguments, they go at its end."""
        text, took_them = filled(self.body, arguments)
        return text if took_them else f"{text}\n\n{arguments}".strip()


def find_prompts(home: Home, cwd: Path) -> tuple[list[PromptFile], list[str]]:
    """The prompts, with the project's ahead of the home's, and a line for each file that cannot be used."""
    found: list[tuple[Place, PromptFile]] = []
    problems = []
    folders = [(folder, folder.parent.parent) for folder in project_folders(cwd, PROJECT_FOLDERS)]
    for folder, project in [*folders, (home.path / "prompts", None)]:
        for path in sorted(folder.rglob("*.[mM][dD]")):
            try:
                if project and not path.resolve().is_relative_to(project.resolve()):
                    raise UserError(f"{path} is a link out of the project. Move it to {home.path / 'prompts'}.")
                prompt = _parse(read_text(path), path)
            except UserError as error:
                problems.append(str(error))
            else:
                subfolders = map(slug, path.relative_to(folder).parts[:-1])
                found.append((("project" if project else "home", *subfolders, prompt.name), prompt))
    found = list(dict.fromkeys(found))  # the same file, kept for two agents
    names = distinct_names([place for place, _ in found])
    return [
        replace(prompt, name=name, source=source, aliases=tuple({":".join(rest)}.difference(names)))
        for name, ((source, *rest), prompt) in zip(names, found, strict=True)
    ], problems


@lru_cache(maxsize=1024)
def _parse(text: str, path: Path) -> PromptFile:
    header, body = split_front_matter(text, str(path))
    if not body:
        raise UserError(f"{path} has no prompt in it.")
    # YAML would take the hint `[issue]` for a list, so that line is read as it is written.
    written = _HINT_LINE.search(text) if header and header.get("argument-hint") else None
    hint = one_line(written[1].strip(" \"'")) if written else ""
    return PromptFile(slug(path.stem), one_line(described(header, body), 200), hint, body)
