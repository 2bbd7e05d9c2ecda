"""The file of tasks for a trial: YAML or JSON, a list of `prompt`, `folder` and `check`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from agent.common.files import read_text
from agent.configuration.config import Section
from agent.errors import UserError


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    folder: Path
    check: str  # a shell command, run in the copy of the folder afterwards; exit status 0 is a pass


def read_tasks(path: Path) -> list[Task]:
    """This blocks. A folder is taken from where the file is."""
    items = _parsed(path)
    if isinstance(items, Mapping):
        items = Section(items).get("tasks")
    if not isinstance(items, list) or not items or not all(isinstance(item, Mapping) for item in items):
        raise UserError(f"{path}: expected a list of tasks, each with `prompt`, `folder` and `check`.")
    tasks: dict[str, Task] = {}
    for number, item in enumerate(items, 1):
        section = Section(item, f"{path}, task {number}")
        for key in ("prompt", "folder", "check"):
            if not section.text(key):
                raise section.error(key, "is missing")
        folder = (path.parent / Path(section.text("folder")).expanduser()).resolve()
        if not folder.is_dir():
            raise section.error("folder", f"does not exist: {folder}")
        if (name := section.text("name", default=f"task {number}")) in tasks:
            raise section.error("name", f"is used twice: {name}")
        tasks[name] = Task(name, section.text("prompt"), folder, section.text("check"))
    return list(tasks.values())


def _parsed(path: Path) -> Any:
    text = read_text(path)
    try:
        # The base loader leaves every value as text, so that `check: true` stays a command.
        return json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, yaml.BaseLoader)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: not valid YAML ({error.problem}).") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
