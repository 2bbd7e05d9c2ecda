"""What the commands that have no screen share: plain output, and ending in good order on a signal."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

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


async def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Run `work`, which SIGINT, SIGTERM or SIGHUP cancels. Only once, so that its clean-up is never cut short."""
    task = asyncio.create_task(work)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
