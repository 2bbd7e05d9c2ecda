"""Runs the hooks that an occasion calls for, side by side, and shows each. No hook's failure stops a turn."""

import asyncio
import json
import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from agent.common.tasks import Tasks
from agent.common.text import counted, one_line
from agent.context.fork import running_sub_agent
from agent.errors import ToolError, UserError
from agent.events import HookRan, Notice, warn_of_failure
from agent.extension import Host
from agent.extensions.secrets import HiddenSecrets
from agent.hooks.answers import Answer, combined, read_answer
from agent.hooks.claude_tools import ToolUse, Transcript
from agent.hooks.consent import Consent
from agent.hooks.definitions import Hook, read_hooks
from agent.hooks.places import settings_files
from agent.messages import Json

MAX_PARALLEL = 16
_GUARDS = ("PreToolUse", "pre_tool_call")
_MODES = {"ask": "default", "edits": "acceptEdits", "sandbox": "acceptEdits", "auto": "bypassPermissions"}
# A job joins its errors to its output. A hook's go to descriptor 9 instead, which the job keeps apart.
_START = 'export CLAUDE_PROJECT_DIR="$0"; exec "$@" 2>&9 9>&-'
_WAITING = {
    "project": "{} of this project will not run until you /trust it, and again after each change. /hooks lists them.",
    "user": "{} in ~/.claude will not run until you say `/hooks allow`. `/hooks deny` ends this reminder.",
}


@dataclass(frozen=True)
class Occasion:
    """One occurrence of an event that hooks can run on."""

    event: str
    fields: Json = field(default_factory=dict)  # for the hook's input
    names: Collection[str] = ()  # what a matcher is tried on
    use: ToolUse | None = None  # what an `if` is tried on
    call_id: str = ""


class HookRunner:
    def __init__(self, conversation: Host) -> None:
        self.hooks: list[Hook] = []
        self.problems: list[str] = []
        self.consent = Consent(conversation.settings.home, conversation.project, conversation.cwd)
        self.background = Tasks(warn_of_failure(conversation.emit))
        self._conversation = conversation
        self._transcript = Transcript(conversation.workspace.spill / "transcript.jsonl", conversation.cwd)
        self._slots = asyncio.Semaphore(MAX_PARALLEL)
        self._told: set[str] = set()

    async def load(self) -> None:
        """Only at the start and on the user's command, so that the model cannot edit a guard away."""
        conversation, settings = self._conversation, self._conversation.settings
        files = await asyncio.to_thread(settings_files, conversation)
        self.hooks, self.problems = await asyncio.to_thread(read_hooks, settings.config, settings.home.config, files)

    async def allowed(self, hooks: Collection[Hook]) -> list[Hook]:
        """The hooks that may run now. The user is told of any that wait for a yes."""

        def sort() -> tuple[list[Hook], list[Hook]]:
            allowed = [hook for hook in hooks if self.consent.allows(hook)]
            return allowed, [hook for hook in hooks if hook not in allowed and not self.consent.was_refused(hook)]

        allowed, waiting = await asyncio.to_thread(sort)
        for source, advice in _WAITING.items():
            if count := sum(hook.source == source for hook in waiting):
                self.warn_once(advice.format(counted(count, "hook")), topic=source)
        return allowed

    def warn_once(self, text: str, topic: str = "") -> None:
        """A chat room is not told of the operator's files."""
        if (topic or text) not in self._told and not self._conversation.options.scope:
            self._told.add(topic or text)
            self._conversation.emit(Notice(text, "warning"))

    def forget_warnings(self) -> None:
        self._told -= _WAITING.keys()

    async def fire(self, *occasions: Occasion) -> Answer:
        events = {occasion.event for occasion in occasions}
        if not (hooks := [hook for hook in self.hooks if hook.event in events]):
            return Answer()
        allowed = await self.allowed(hooks)  # first, since even a stranger's matcher can take for ever
        stopped = [hook for hook in hooks if hook not in allowed]
        questions = await asyncio.to_thread(self._in_place_of_guards, stopped, occasions) if stopped else []
        due = [(hook, occasion) for occasion in occasions for hook in allowed if self._is_due(hook, occasion)]
        # The same command under two matchers, or in two files, runs once.
        runs = {(hook.arguments, id(occasion)): (hook, occasion) for hook, occasion in due}
        if any(not hook.is_hermes for hook, _ in due):
            await self._update_transcript()
        running = []
        async with asyncio.TaskGroup() as group:
            for hook, occasion in runs.values():
                if hook.in_background:
                    self.background.spawn(self._run_for_context(hook, occasion))
                else:
                    running.append(group.create_task(self._run(hook, occasion)))
        return combined([*(task.result() for task in running), *questions])

    def _in_place_of_guards(self, stopped: Collection[Hook], occasions: Collection[Occasion]) -> list[Answer]:
        """The model can edit a guard's script, so the user is asked about what that guard checked. This blocks."""
        return [
            Answer("ask", f"The script of `{one_line(hook.command)}` has changed, so it checks nothing until /trust.")
            for hook in stopped
            if hook.event in _GUARDS and not hook.in_background and self.consent.has_other_scripts(hook)
            if any(self._is_due(hook, occasion) for occasion in occasions)
        ]

    def _is_due(self, hook: Hook, occasion: Occasion) -> bool:
        if hook.event != occasion.event or not hook.matches(occasion.names):
            return False
        return not hook.condition or bool(
            occasion.use and occasion.use.fits(hook.condition, self._conversation.project)
        )

    async def _update_transcript(self) -> None:
        try:
            await asyncio.to_thread(self._transcript.update, tuple(self._conversation.history))
        except OSError as error:
            self.warn_once(f"Hooks get no transcript: cannot write {self._transcript.path}: {error.strerror}.")

    async def _run_for_context(self, hook: Hook, occasion: Occasion) -> None:
        self._conversation.notices.add((await self._run(hook, occasion)).context)

    async def _run(self, hook: Hook, occasion: Occasion) -> Answer:
        emit, started = self._conversation.emit, time.monotonic()
        emit(shown := HookRan(os.urandom(8).hex(), hook.event, hook.command, occasion.call_id, hook.in_background))
        try:
            async with self._slots:
                answer = await self._answer(hook, occasion)
        except asyncio.CancelledError:
            emit(replace(shown, state="interrupted"))
            raise
        if answer.failure and hook.fails_closed:
            answer = replace(answer, decision="deny", reason=f"The hook that checks this call {answer.failure}")
        objects = answer.decision == "deny" or answer.halt
        output = answer.failure or answer.halt or answer.reason or answer.message
        ended = replace(shown, output=output, duration=time.monotonic() - started)
        emit(replace(ended, state="failed" if answer.failure else "denied" if objects else "ok"))
        if answer.failure:
            self.warn_once(f"The {hook.event} hook `{one_line(hook.command)}` {answer.failure}")
        if answer.message:
            emit(Notice(answer.message))
        return answer

    async def _answer(self, hook: Hook, occasion: Occasion) -> Answer:
        conversation, project = self._conversation, str(self._conversation.project)
        arguments = list(hook.arguments)
        if arguments[1:2] != ["-c"]:  # no shell will fill it in
            arguments = [word.replace("${CLAUDE_PROJECT_DIR}", project) for word in arguments]
        try:
            job = await conversation.workspace.start(
                ["/bin/sh", "-c", _START, project, *arguments], conversation.cwd, background=True
            )
        except (ToolError, UserError) as error:
            return Answer(failure=f"did not start. {error}")
        job.stdin.write(json.dumps(self._input(hook, occasion)).encode() + b"\n")
        job.stdin.write_eof()
        if not await job.finish(hook.timeout):
            return Answer(failure=f"was stopped after its timeout of {hook.timeout:g} s.")
        stdout, stderr = (data.decode(errors="replace") for data in (job.output.since(0), job.reports))
        return read_answer(hook, job.exit_code or 0, stdout, await conversation.extension(HiddenSecrets).hide(stderr))

    def _input(self, hook: Hook, occasion: Occasion) -> Json:
        conversation = self._conversation
        common: Json = {"hook_event_name": hook.event, "session_id": conversation.id, "cwd": str(conversation.cwd)}
        if hook.is_hermes:
            extra = {"model": conversation.model.endpoint.model, "platform": conversation.options.source}
            extra |= occasion.fields
            tool = {key: extra.pop(key, None) for key in ("tool_name", "tool_input")}
            return common | tool | {"extra": extra}
        common["transcript_path"] = str(self._transcript.path)
        common["permission_mode"] = _MODES.get(conversation.mode, conversation.mode)
        if sub_agent := running_sub_agent.get():
            common |= {"agent_id": sub_agent.id, "agent_type": sub_agent.kind or "general-purpose"}
        return common | occasion.fields
