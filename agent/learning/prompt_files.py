"""Prompts that the user keeps as Markdown files, to be sent with `/NAME`. Finding and reading them blocks."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from agent.common.files import read_text
from agent.common.text import one_line
from agent.configuration.home import Home
from agent.errors import UserError
from agent.learning.front_matter import split_front_matter
from agent.learning.skills import project_folders

PROJECT_FOLDERS = (".agents/prompts", ".claude/commands")
_PLACEHOLDER = re.compile(r"\$(ARGUMENTS\b|@|[1-9](?![0-9]|[.,][0-9]))")  # $10 and $1.50 are prices
_HINT_LINE = re.compile(r"^argument-hint:(.*)$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class PromptFile:
    name: str
    description: str
    hint: str
    body: str

    def expand(self, arguments: str) -> str:
        """The prompt with its placeholders filled. One that has none gets the arguments at its end."""
        if not _PLACEHOLDER.search(self.body):
            return f"{self.body}\n\n{arguments}".strip()
        try:
            words = shlex.split(arguments)
        except ValueError:  # an apostrophe, not an open quote
            words = arguments.split()
        values = {"ARGUMENTS": arguments, "@": arguments, **{str(n): word for n, word in enumerate(words, 1)}}
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], ""), self.body)


def find_prompts(home: Home, cwd: Path) -> tuple[list[PromptFile], list[str]]:
    """The prompts, with the project's ahead of the home's, and a line for each file that cannot be used."""
    prompts: dict[str, PromptFile] = {}
    problems = []
    folders = [(folder, folder.parent.parent) for folder in project_folders(cwd, PROJECT_FOLDERS)]
    for folder, project in [*folders, (home.path / "prompts", None)]:
        for path in sorted(folder.rglob("*.[mM][dD]")):
            try:
                if project and not path.resolve().is_relative_to(project.resolve()):
                    raise UserError(f"{path} is a link out of the project. Move it to {home.path / 'prompts'}.")
                prompt = _read(path)
            except UserError as error:
                problems.append(str(error))
            else:
                prompts.setdefault(prompt.name, prompt)
    return list(prompts.values()), problems


def _read(path: Path) -> PromptFile:
    text = read_text(path)
    # The usual hint, `[issue] [priority]`, is not valid YAML, so that line is read apart.
    hint = _HINT_LINE.search(text) if text.lstrip().startswith("---") else None
    header, body = split_front_matter(_HINT_LINE.sub("", text, count=1) if hint else text, str(path))
    if not body:
        raise UserError(f"{path} has no prompt in it.")
    description = (header.text("description") if header else "") or body.partition("\n")[0].lstrip("# ")
    name = one_line(path.stem.lower(), 64).replace(" ", "-")
    return PromptFile(name, one_line(description, 200), one_line(hint[1].strip(" \"'")) if hint else "", body)
