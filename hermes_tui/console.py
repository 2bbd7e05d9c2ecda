"""Plain output for the commands that have no screen."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from agent.common.text import printable

if TYPE_CHECKING:
    from agent.llm.local.server import Progress


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(printable(text), file=sys.stderr, flush=True)


def progress_printer() -> Callable[["Progress"], None]:
    """Tells of a local model's download and start: a line for each step, and for each tenth of it."""
    last = ""

    def show(progress: "Progress") -> None:
        nonlocal last
        share = f" {progress.done * 10 // progress.total * 10}%" if progress.total else ""
        if (line := progress.label + share) != last:
            note(last := line)

    return show
