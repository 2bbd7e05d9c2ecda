"""The conversation that the command line asks for, shared by the app and `-p`."""

import argparse
import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from agent.errors import UserError
from agent.options import Options

if TYPE_CHECKING:
    from agent.conversation import Conversation
    from agent.runtime import Runtime
    from agent.store.sessions import Session, Sessions


@dataclass(frozen=True)
class Opening:
    options: Options
    prompt: str = ""
    resume: str | None = None  # an id or a title
    continue_last: bool = False
    local_flag: bool = False
    until: str = ""
    dash: bool = False  # with -p, the last word was `-`: piped input is sure to come
    worktree: str | None = None
    attach: str | None = None  # the id or title of a live session; empty for any
    as_commands: tuple[str, ...] = ()  # what the flags ask for, should the session turn out to be live

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> "Opening":
        try:
            cwd = Path.cwd()
        except FileNotFoundError:
            raise UserError("This folder no longer exists. Change to one that does.") from None
        options = Options(
            cwd,
            tools=arguments.tools,
            template=arguments.template,
            template_type=arguments.template_type,
            no_template=arguments.no_template,
            jobs_wake=arguments.print is None,
        )
        words = list(filter(None, [arguments.print, *arguments.prompt]))
        dash = arguments.print is not None and words[-1:] == ["-"]
        prompt, until = " ".join(words[:-1] if dash else words), arguments.until or ""
        local_flag = arguments.local is not None
        worktree, attach = (getattr(arguments, name, None) for name in ("worktree", "attach"))
        flags = {name: getattr(arguments, name, None) for name in ("mode", "model", "until")}
        commands = tuple(f"/{name} {value}" for name, value in flags.items() if value)
        resume, continues = arguments.resume, arguments.continue_
        return cls(options, prompt, resume, continues, local_flag, until, dash, worktree, attach, commands)

    async def session(self, sessions: "Sessions") -> "Session | None":
        """The stored session to carry on, if any."""
        if self.resume is not None:
            return await sessions.find(self.resume)
        if self.continue_last:
            return next(iter(await sessions.list(cwd=str(self.options.cwd.resolve()), scope="", limit=1)), None)
        return None

    async def open(self, runtime: "Runtime") -> "Conversation":
        from agent.extensions.until import Until

        conversation = await self._start_or_resume(runtime)
        conversation.extension(Until).set(self.until)
        return conversation

    async def _start_or_resume(self, runtime: "Runtime") -> "Conversation":
        from agent.events import Notice

        if self.worktree is not None:
            return await self._in_worktree(runtime, self.worktree)
        if session := await self.session(runtime.store.sessions):
            return await runtime.resume(session.id, replace(self.options, cwd=session.folder(self.options.cwd)))
        conversation = await runtime.start(self.options)
        if self.continue_last:
            conversation.emit(Notice("This folder has no earlier session, so this is a new one."))
        return conversation

    async def _in_worktree(self, runtime: "Runtime", name: str) -> "Conversation":
        from agent.worktrees.worktree import Worktree

        # These two can fail, and must then leave no worktree behind.
        runtime.endpoint_named(self.options.model)
        session = await runtime.store.sessions.find(self.resume) if self.resume is not None else None
        start = self.options.cwd.resolve()
        options = replace(self.options, cwd=await asyncio.to_thread(lambda: Worktree(start, name).enter(start)))
        if session:
            return await runtime.resume(session.id, options)
        return await replace(self, options=options, worktree=None).open(runtime)
