"""Reads a trial's tasks, and runs each in a scratch copy of its folder and with a scratch home."""

import asyncio
import json
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from agent.common.files import read_text
from agent.common.text import one_line
from agent.configuration.config import Section
from agent.configuration.home import Home
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import RequestStarted, ToolCompleted, TurnCompleted, TurnEnd, TurnFailed, UsageReported
from agent.messages import AssistantMessage, Message, ToolMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.sandbox.gate import ask_nobody
from agent.settings import Settings
from agent.templates.library import Library
from agent.templates.template import Template
from agent.tools.workspace import Workspace
from agent.trial.report import CONTROL, Run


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


@dataclass(frozen=True)
class Step:
    task: Task
    repeat: int
    template: Template | None

    @property
    def key(self) -> tuple[str, int, str]:
        return self.task.name, self.repeat, self.template.name if self.template else CONTROL


def schedule(tasks: Sequence[Task], templates: Sequence[Template], runs: int) -> Iterator[Step]:
    """A task's arms run back to back and take turns to go first, so that drift in the server favours none."""
    arms = [None, *templates]
    for repeat in range(runs):
        for number, task in enumerate(tasks):
            first = (number + repeat) % len(arms)
            yield from (Step(task, repeat + 1, arm) for arm in arms[first:] + arms[:first])


def transcript(messages: Sequence[Message]) -> list[str]:
    lines = []
    for message in messages:
        if isinstance(message, AssistantMessage):
            lines += [f"model: {message.text}"] * bool(message.text)
            lines += [f"call: {call.name} {call.arguments}" for call in message.calls]
        elif isinstance(message, ToolMessage):
            lines.append(f"{message.outcome}: {message.display or message.text}")
        else:
            lines.append(f"{message.origin}: {message.text}")
    return [one_line(line, 300) for line in lines]


class Runner:
    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        tools: tuple[str, ...] | None,
        max_rounds: int,
        timeout: float,
        *,
        confined: bool = False,
    ) -> None:
        """Unless they are `confined`, the model's commands and the checks run with all the user's rights."""
        # The path is in the system prompt, so every run has the same one and can be served from the cache.
        self._place = scratch.resolve() / "run"
        self._folder = self._place / "work"
        # An outside memory would carry one run's findings into the next, and keep them afterwards.
        config = Section({key: value for key, value in settings.config.values.items() if str(key).lower() != "memory"})
        self._settings = replace(settings, home=Home(self._place / "home"), config=config, local=None)
        self._timeout = timeout
        self._options = Options(
            self._folder,
            mode="sandbox" if confined else "auto",
            tools=tools,
            max_rounds=max_rounds,
            interactive=False,
            can_answer_questions=False,
            background_work=False,
        )

    async def run(self, step: Step) -> Run:
        await asyncio.to_thread(self._prepare, step)
        options = replace(self._options, template="seed" if step.template else "", no_template=not step.template)
        began = time.monotonic()
        async with Runtime(self._settings) as runtime:
            conversation = await runtime.start(options)
            end, counts = await self._converse(conversation, step.task.prompt)
            tokens = sum(usage.total_tokens for usage in conversation.usage.values())
            lines = transcript(conversation.history)
        seconds = round(time.monotonic() - began, 1)
        ending = end.reason if isinstance(end, TurnCompleted) else "error" if isinstance(end, TurnFailed) else "timeout"
        # A turn that fails after a whole reply, such as a broken call, is the model's doing and counts.
        error = end.error if isinstance(end, TurnFailed) and (counts["unanswered"] or not counts["rounds"]) else ""
        passed = await self._passes(step.task.check)
        rounds, calls, failed = counts["rounds"], counts["calls"], counts["failed"]
        return Run(*step.key, passed, rounds, calls, failed, tokens, seconds, ending, error, lines)

    def _prepare(self, step: Step) -> None:
        if self._place.is_relative_to(step.task.folder):
            raise UserError(f"{step.task.folder} holds the scratch folder. Give the task a folder of its own.")
        try:
            if self._place.exists():
                with TemporaryDirectory(dir=self._place.parent) as trash:  # its clean-up copes with read-only folders
                    self._place.rename(Path(trash, "run"))
            shutil.copytree(step.task.folder, self._folder, symlinks=True)
        except OSError as error:
            raise UserError(f"Cannot make a scratch copy of {step.task.folder}: {error}") from error
        self._settings.home.create()
        if step.template:
            Library(self._settings.home.templates).add(replace(step.template, name="seed"))

    async def _converse(self, conversation: Conversation, prompt: str) -> tuple[TurnEnd, Counter[str]]:
        counts: Counter[str] = Counter()
        deadline = asyncio.get_running_loop().call_later(self._timeout, conversation.interrupt)
        with conversation.subscribe() as events:
            try:
                end = await conversation.ask(prompt)
            finally:
                deadline.cancel()
        async for event in events:
            if isinstance(event, RequestStarted):
                counts["unanswered"] = 1
            elif isinstance(event, UsageReported) and event.purpose == "main":
                counts["unanswered"] = 0
                counts["rounds"] += 1
            elif isinstance(event, ToolCompleted):
                counts.update(calls=1, failed=int(event.result.outcome != "ok"))
        return end, counts

    async def _passes(self, check: str) -> bool:
        if not await asyncio.to_thread(self._folder.is_dir):
            return False
        workspace, environment = Workspace(self._folder, self._settings), self._settings.environ
        arguments, redirection = ["/bin/sh", "-c", f"exec >/dev/null 2>&1\n{check}"], ""
        try:
            if self._options.mode == "sandbox":  # a check runs what the model wrote
                sandbox = await workspace.load_sandbox()
                launch = await sandbox.launch(arguments, self._folder, environment, ask_nobody, read_only=False)
                arguments, environment, redirection = launch.arguments, launch.environment, launch.redirection
            job = await workspace.start(arguments, self._folder, environment=environment, redirection=redirection)
            return await job.finish(self._timeout) and job.exit_code == 0
        finally:
            await workspace.close()
