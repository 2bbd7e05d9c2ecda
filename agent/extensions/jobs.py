"""Tells the model of each background job's end, and of the jobs that did not outlive an earlier process."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent.common.tasks import Tasks
from agent.common.text import fenced, one_line
from agent.events import JobEnded, TurnCompleted, TurnEnd
from agent.extension import Extension, Host
from agent.extensions.secrets import HiddenSecrets
from agent.messages import Message, ToolMessage, UserMessage
from agent.tools.shell.terminal import verdict_on

if TYPE_CHECKING:
    from agent.tools.job import Job

MAX_WAKES = 3  # in a row, with no word from the user between them
LAST_OUTPUT_BYTES = 1500
_WAKE = UserMessage("[Carry on if the job's end calls for it. Otherwise, say in a line how it ended.]", origin="notice")
_STARTED = re.compile(r'"session_id": "(proc_\w+)", "pid"')
_SEEN_TO_END = re.compile(
    r'"session_id": "(proc_\w+)"(?:(?!"session_id").){0,1500}?"status": "(?:exited|killed|already)'
)
_TOLD = re.compile(r"\[Background job (proc_\w+) ")


class Jobs(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._watching = Tasks()
        self._wakes_left = 0
        self._history_length = math.inf  # at the last request

    def watch(self, name: str, job: "Job") -> None:
        async def wait() -> None:
            await job.wait(None)
            if not self.conversation.closed:
                self.conversation.emit(JobEnded(name, job.label, verdict_on(job).exit_code, bool(job.stopped_by)))
                self._wake()

        self._watching.spawn(wait())

    async def on_message(self, message: UserMessage) -> None:
        if message.origin == "user":
            self._wakes_left = MAX_WAKES

    async def before_request(self) -> str:
        jobs, reports = self.conversation.workspace.background, []
        history = self.conversation.history
        if len(history) < self._history_length:  # it has just been opened, or rewound
            for name in _thought_to_run(history):
                if name in jobs:
                    jobs[name].end_told = False
                else:
                    reports.append(f"[Background job {name} is gone: jobs end when their session is closed.]")
        self._history_length = len(history)
        for name, job in self._untold():
            reports.append(await self.conversation.extension(HiddenSecrets).hide(await _report(name, job)))
            job.end_told = True
        return "\n".join(reports)

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if not isinstance(end, TurnCompleted) or end.limit_reached:
            self._wakes_left = 0  # what was stopped stays stopped
        self._wake()

    async def close(self) -> None:
        await self._watching.close()

    def _untold(self) -> list[tuple[str, "Job"]]:
        jobs = self.conversation.workspace.background
        return [(name, job) for name, job in jobs.items() if job.exit_code is not None and not job.end_told]

    def _wake(self) -> None:
        conversation = self.conversation
        may_wake = (
            conversation.options.jobs_wake and self._wakes_left and not (conversation.busy or conversation.closed)
        )
        if may_wake and any(not job.stopped_by for _, job in self._untold()):
            self._wakes_left -= 1
            conversation.queue(_WAKE)


async def _report(name: str, job: "Job") -> str:
    await job.wait(None)  # for its last output
    start, job.polled = max(job.polled, job.output.size - LAST_OUTPUT_BYTES), job.output.size
    verdict, output = verdict_on(job), await job.output.text(start)
    ending = f"was stopped by the {job.stopped_by}" if job.stopped_by else f"ended with exit code {verdict.exit_code}"
    report = f"[Background job {name} (`{one_line(job.label, 200)}`) {ending}. {verdict.explanation}".rstrip()
    if job.layout:
        from agent.sandbox.refusals import explain

        report = f"{report} {explain(job.label, output, job.layout, failed=not verdict.ok)}".rstrip()
    return f"{report} Its last output:]\n{fenced(output)}" if output else f"{report}]"


def _thought_to_run(history: Sequence[Message]) -> list[str]:
    """The jobs that the model saw start, and has not seen end."""
    started, ended = [], set()
    for message in history:
        if isinstance(message, UserMessage):
            ended.update(_TOLD.findall(message.content))
        elif isinstance(message, ToolMessage) and message.name in ("terminal", "process"):
            started += _STARTED.findall(message.text)
            ended.update(_SEEN_TO_END.findall(message.text))
    return [name for name in started if name not in ended]
