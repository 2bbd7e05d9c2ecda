"""A trial's runs on disk, one JSON object a line, so that a long one can be stopped and carried on. These block."""

import json
from dataclasses import asdict
from pathlib import Path

from agent.common.files import read_text
from agent.errors import UserError
from agent.trial.report import Run


def read_results(path: Path) -> list[Run]:
    _append(path, "")  # an unwritable file should fail now, and not after the first run
    runs = []
    for number, line in enumerate(read_text(path, 64 * 1024 * 1024).split("\n"), 1):
        try:
            runs += [Run(**json.loads(line))] if line.strip() else []
        except (ValueError, TypeError, RecursionError) as error:
            raise UserError(f"{path}, line {number}: not a run of a trial. Mend it, or name another file.") from error
    return runs


def append_result(path: Path, run: Run) -> None:
    _append(path, json.dumps(asdict(run)) + "\n")


def _append(path: Path, text: str) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
