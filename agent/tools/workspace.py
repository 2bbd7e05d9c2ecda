"""What one conversation's tools share: its folders, the files that it has read, and its child processes."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from agent.configuration.home import project_root
from agent.errors import ToolError
from agent.settings import Mode, Settings
from agent.tools.look_alikes import as_on_disk

if TYPE_CHECKING:
    from agent.sandbox.sandbox import Sandbox
    from agent.tools.job import Job


class Workspace:
    def __init__(
        self,
        cwd: Path,
        settings: Settings,
        on_job: Callable[[str, "Job"], None] | None = None,
        *,
        mode: Callable[[], Mode] = lambda: "ask",
        on_sandbox: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_job` is given each background job that starts, and its name. `on_sandbox` hears which one works."""
        self.mode = mode
        self.confining_modes: tuple[Mode, ...] = ("sandbox", "plan")
        self.sandbox: Sandbox | None = None  # loaded on first use
        self._on_sandbox = on_sandbox
        self.cwd = cwd.resolve()
        self.settings = settings
        self.spill = settings.home.spill / os.urandom(6).hex()  # made on first use
        self.seen: dict[Path, int] = {}  # a hash of each file as the model last saw it
        self.seen_up_to: dict[Path, int] = {}  # the last line read, of those that it has not read to the end
        self.background: dict[str, Job] = {}
        self.foreground: set[Job] = set()  # the model's commands that the user may send to the background
        self.free_tokens: Callable[[], int] = lambda: 1_000_000  # the model's window, less its prefix
        self._jobs: list[Job] = []
        self._on_job = on_job

    @cached_property
    def project(self) -> Path:
        return project_root(self.cwd)

    @property
    def running_jobs(self) -> list["Job"]:
        return [job for job in self.background.values() if job.exit_code is None]

    def keep_in_background(self, job: "Job") -> str:
        """Returns the name by which the model knows it."""
        name = f"proc_{os.urandom(3).hex()}"
        self.background[name] = job
        if self._on_job:
            self._on_job(name, job)
        return name

    def child_environment(self) -> dict[str, str]:
        from agent.tools.environment import child_environment

        return child_environment(self.settings)

    async def load_sandbox(self) -> "Sandbox":
        if not self.sandbox:
            module = await asyncio.to_thread(import_module, "agent.sandbox.sandbox")
            places = self.project, self.cwd, self.spill
            self.sandbox = self.sandbox or module.Sandbox(self.settings, *places, self._on_sandbox)
        return self.sandbox

    def resolve(self, path: str) -> Path:
        """The real file behind a path that the model gave."""
        try:
            return Path(os.path.realpath(as_on_disk(self.cwd / os.path.expanduser(path))))
        except ValueError as error:
            raise ToolError(f"{path!r} is not a path: {error}.") from error

    def name(self, path: Path) -> str:
        """The short form of a path, for the model and the user."""
        return str(path.relative_to(self.cwd) if path.is_relative_to(self.cwd) else path)

    async def start(
        self,
        arguments: Sequence[str],
        folder: Path,
        *,
        label: str = "",
        background: bool = False,
        on_output: Callable[[str], None] | None = None,
        environment: Mapping[str, str] | None = None,
        redirection: str = "",
    ) -> "Job":
        """Start a child. It, and whatever it leaves running, ends with this workspace at the latest."""
        from agent.tools.job import Job

        for job in self._jobs:
            job.release_if_gone()
        job = Job(label, background, on_output)
        self._jobs = [*(other for other in self._jobs if not other.released), job]
        try:
            await job.start(arguments, folder, environment or self.child_environment(), redirection)
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            raise ToolError(f"Cannot start the command: {error.strerror}{place}.") from error
        except ValueError as error:
            raise ToolError(f"Cannot start the command: {error}.") from error
        return job

    async def close(self) -> None:
        jobs, self._jobs = self._jobs, []
        await asyncio.gather(*(job.stop() for job in jobs))
        if self.sandbox:
            await self.sandbox.close()
