"""The conversation that the command line asks for, shared by the app and `-p`."""

import argparse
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
        return cls(options, prompt, arguments.resume, arguments.continue_, local_flag, until, dash)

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

        if session := await self.session(runtime.store.sessions):
            return await runtime.resume(session.id, replace(self.options, cwd=session.folder(self.options.cwd)))
        conversation = await runtime.start(self.options)
        if self.continue_last:
            conversation.emit(Notice("This folder has no earlier session, so this is a new one."))
        return conversation
