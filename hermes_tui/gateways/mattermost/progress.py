"""Showing that a turn is at work: the typing signal, and one quiet post that is edited at a limited rate."""

import asyncio
import logging
from collections import deque
from dataclasses import dataclass

from agent.common.tasks import Tasks
from agent.common.text import counted, one_line
from agent.messages import Outcome
from hermes_tui.gateways.mattermost.poster import Poster
from hermes_tui.gateways.mattermost.posts import Post
from hermes_tui.gateways.mattermost.transport import ApiError

TYPING_SECONDS = 4  # clients show the signal for five
STEPS_SHOWN = 10
_MARKS: dict[Outcome | None, str] = {None: "…", "ok": "✓", "failed": "✗", "denied": "denied", "interrupted": "stopped"}
log = logging.getLogger(__name__)


@dataclass
class _Step:
    call_id: str
    label: str
    outcome: Outcome | None = None


class Progress:
    """A turn that uses no tool gets no post."""

    def __init__(self, outlet: Poster, seconds: float) -> None:
        self.remark = ""  # what the model last said between its steps
        self._poster = outlet
        self._seconds = seconds
        self._steps: deque[_Step] = deque(maxlen=STEPS_SHOWN)
        self._count = 0
        self._post: Post | None = None
        self._shown = ""
        self._changed = asyncio.Event()
        self._showing = asyncio.Lock()
        self._tasks = Tasks()
        self._tasks.spawn(self._keep_typing())
        self._tasks.spawn(self._keep_editing())

    async def started(self, call_id: str, tool: str, preview: str) -> None:
        label = one_line(f"{tool} {preview}", 120).replace("`", "'")
        self._steps.append(_Step(call_id, f"`{label}`"))
        self._count += 1
        if self._count == 1:
            await self._show("Working…")  # at once, so that it stands above any request for approval
        self._changed.set()

    def completed(self, call_id: str, outcome: Outcome) -> None:
        for step in self._steps:
            if step.call_id == call_id:
                step.outcome = outcome
                self._changed.set()

    async def finish(self, state: str) -> None:
        async with self._showing:  # an edit on its way must not overtake the last one
            self.cancel()
        self.remark = ""
        if self._count:
            await self._show(state)

    def cancel(self) -> None:
        self._tasks.cancel()

    async def _keep_typing(self) -> None:
        while True:
            await asyncio.sleep(TYPING_SECONDS)
            await self._poster.typing()

    async def _keep_editing(self) -> None:
        while await self._changed.wait():
            await asyncio.sleep(self._seconds)
            self._changed.clear()
            await self._show("Working…")

    async def _show(self, state: str) -> None:
        async with self._showing:
            lines = [f"_{state}_ · {counted(self._count, 'step')}"]
            lines += [f"- {step.label} {_MARKS[step.outcome]}" for step in self._steps]
            if (text := "\n".join([*lines, "", one_line(self.remark, 400)])) == self._shown:
                return
            try:
                if self._post:
                    await self._poster.edit(self._post, text)
            except ApiError as error:
                log.debug("Cannot edit the progress post: %s.", error)
                if error.passing:
                    return
                self._post = None  # too old to edit, or deleted
            self._post, self._shown = self._post or await self._poster.say(text, "progress"), text
