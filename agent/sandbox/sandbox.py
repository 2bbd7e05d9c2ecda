"""One conversation's sandbox. It starts with the first confined command."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from agent.common.files import write_atomically
from agent.common.tasks import Tasks
from agent.common.text import one_line
from agent.errors import ToolError
from agent.sandbox import seccomp
from agent.sandbox.bubblewrap import Bubblewrap
from agent.sandbox.choice import read_sandbox_settings, user_home
from agent.sandbox.enclosure import Enclosure, Launch
from agent.sandbox.gate import Ask, Question
from agent.sandbox.landlock import Landlock
from agent.sandbox.layout import TMP, secret_places
from agent.sandbox.mechanisms import GAPS, USUAL_GAPS, Mechanism, Unavailable
from agent.sandbox.protected import real
from agent.sandbox.seatbelt import Seatbelt
from agent.sandbox.watch import Change, Watch
from agent.settings import Settings

TICK_SECONDS = 0.25
_GAP_LABELS = {"secrets": "secrets", "home": "home", "settings": "hooks", "loopback": "ports"}  # the worst first
_MECHANISMS: dict[str, type[Mechanism]] = (
    {"seatbelt": Seatbelt} if sys.platform == "darwin" else {"bubblewrap": Bubblewrap, "landlock": Landlock}
)


class Process(Protocol):
    exit_code: int | None


class Sandbox:
    def __init__(self, settings: Settings, project: Path, cwd: Path, spill: Path, on_known: Callable[[], None]) -> None:
        """`on_known` is called when `name` has changed."""
        self.name: str | None = None  # of the mechanism; "" when none works, None until one has been tried
        self.gaps: tuple[str, ...] = ()  # keys of GAPS
        self.faults: list[str] = []  # why each better mechanism is not in force
        self._settings = settings
        self._project = project
        self._cwd = cwd
        self.watch = Watch(project)
        self._spill = spill
        self._on_known = on_known
        self._enclosure: Enclosure | None = None
        self._launching = 0  # the commands between `launch` and `started`
        self._processes: list[Process] = []  # the mechanism does not know of one in its first instants
        self._starting = asyncio.Lock()
        self._watching = asyncio.Lock()
        self._in_use = asyncio.Event()
        self._ticking = Tasks()

    @property
    def label(self) -> str | None:
        """For the status bar."""
        wide = [short for gap, short in _GAP_LABELS.items() if gap in self.gaps]
        return f"{self.name} ({wide[0]} unguarded)" if wide else self.name

    @property
    def busy(self) -> bool:
        """Whether anything runs in it."""
        running = any(process.exit_code is None for process in self._processes)
        return bool(self._launching or running or (self._enclosure and self._enclosure.mechanism.busy))

    async def works(self, *, again: bool = False) -> bool:
        """Finds out by running a command, and leaves nothing running."""
        async with self._starting:
            if not self._enclosure and (self.name is None or again) and (enclosure := await self._open()):
                await enclosure.close()
        return bool(self.name)

    async def start(self) -> bool:
        """False where no mechanism works."""
        async with self._starting:
            if not self._enclosure and self.name != "":
                self._enclosure = await self._open()
                if self._enclosure:
                    self._ticking.spawn(self._tick(self._enclosure))
        return self._enclosure is not None

    def describe(self, *, briefly: bool = False) -> str:
        faults = "".join(f" {fault}." for fault in self.faults)
        if not self.name:
            return f"No sandbox works here, so commands ask first.{faults}"
        told = "; ".join(GAPS[gap] for gap in self.gaps if not (briefly and gap in USUAL_GAPS))
        gaps = f" It cannot guard {told}." if told else ""
        return f"Commands are confined by {self.name}.{gaps}{faults}"

    async def launch(
        self, arguments: Sequence[str], folder: Path, environment: Mapping[str, str], ask: Ask, *, read_only: bool
    ) -> Launch:
        """Start the result, then call `started`."""
        async with self._starting:
            try:
                if self._enclosure:
                    await self._enclosure.mechanism.refresh()
            except Unavailable:
                await self.close()
        if not await self.start() or not (enclosure := self._enclosure):
            raise ToolError(f"The command was not run, since the sandbox has stopped working. {' '.join(self.faults)}")

        def prepare() -> Launch:
            launch = enclosure.launch(arguments, folder, environment, read_only=read_only)
            layout, mechanism = launch.layout, enclosure.mechanism
            if not read_only:
                protected = layout.protected + layout.watched
                self.watch.begin(protected, mechanism.unguarded(layout), mechanism.mounted_files(layout))
            return launch

        enclosure.gate.begin(ask)
        async with self._watching:
            launch = await asyncio.to_thread(prepare)
            self._launching += 1
        return launch

    def started(self, process: Process | None) -> None:
        """None when it could not be."""
        self._launching -= 1
        self._in_use.set()
        self._processes = [each for each in (*self._processes, process) if each and each.exit_code is None]

    def withdraw_questions(self) -> None:
        if self._enclosure:
            self._enclosure.gate.questions.cancel()

    async def notes(self) -> list[str]:
        """What has been refused since the last call. It waits for the answers to open questions."""
        if not (enclosure := self._enclosure):
            return []
        await self._look(enclosure)
        late = bool(enclosure.gate.questions)
        await enclosure.gate.questions.wait()
        notes = enclosure.gate.take_notes()
        return notes or (["The user has now said yes. If the command gave up waiting, run it again."] if late else [])

    async def close(self) -> None:
        await self._ticking.close()
        enclosure, self._enclosure = self._enclosure, None
        if enclosure:
            await enclosure.gate.questions.close()
            await enclosure.close()
            await asyncio.to_thread(lambda: self._keep(self.watch.put_back()))
            self.watch.end()

    async def _open(self) -> Enclosure | None:
        chosen = read_sandbox_settings(self._settings).mechanism
        kinds = [kind for name, kind in _MECHANISMS.items() if chosen in ("auto", name)]
        self.faults = [] if kinds else [f"The setting sandbox.mechanism, or HERMES_TUI_SANDBOX, is {chosen}"]
        if sys.platform != "darwin" and not (sys.platform == "linux" and seccomp.IS_KNOWN_MACHINE):
            kinds, self.faults = [], ["It needs macOS, or Linux on x86-64 or ARM64"]
        for kind in kinds:
            enclosure = Enclosure(self._settings, self._project, self._cwd, self._spill)
            try:
                await enclosure.start(kind)
                gaps = await asyncio.to_thread(self._gaps, enclosure.mechanism)
            except BaseException as error:
                await enclosure.close()
                if not isinstance(error, Unavailable | OSError):
                    raise
                self.faults.append(f"Cannot use {kind.name}: {one_line(str(error), 200).rstrip('.')}")
            else:
                self.name, self.gaps = kind.name, gaps
                self._on_known()
                return enclosure
        self.name, self.gaps = "", ()
        self._on_known()
        return None

    def _gaps(self, mechanism: Mechanism) -> tuple[str, ...]:
        gaps = list(mechanism.gaps)
        if any(place.is_relative_to(self._project) for place in (user_home(self._settings), TMP)):
            gaps.append("home")
        secrets = (real(path) for path in secret_places(self._settings, self._project) if os.path.exists(path))
        if "settings" in gaps and any(path.is_relative_to(self._project) for path in secrets):
            gaps.append("secrets")  # what cannot protect a file in the project cannot hide one there
        return tuple(gaps)

    async def _tick(self, enclosure: Enclosure) -> None:
        """Rests once it has had a look after the last confined process ended."""
        while await self._in_use.wait():
            await asyncio.sleep(TICK_SECONDS)
            was_busy = self.busy
            await self._look(enclosure)
            if not (was_busy or self.watch or self.busy):
                self._in_use.clear()

    async def _look(self, enclosure: Enclosure) -> None:
        """Offer new servers' ports, and take back changes to protected files."""
        with contextlib.suppress(Unavailable):  # the next command starts it afresh
            await enclosure.mechanism.refresh()
        async with self._watching:
            was_busy = bool(self.watch) and self.busy
            if self.watch and (changes := await asyncio.to_thread(self.watch.put_back)):
                enclosure.gate.questions.spawn(self._ask_to_keep(changes, enclosure))
            if not was_busy:  # what changes from now on is the user's doing
                self.watch.end()

    async def _ask_to_keep(self, changes: list[Change], enclosure: Enclosure) -> None:
        kept = await asyncio.to_thread(self._keep, changes)
        names = ", ".join(map(self._name, changes[:5]))
        size = sum(len(each.data) for change in changes for each in (change.before, change.after) if each)
        detail = await asyncio.to_thread("\n".join, map(Change.shown, changes)) if size < 200_000 else ""
        description = f"{names} changed while a confined command ran, and was put back."
        if not 0 < len(detail) <= 20_000:
            refusal = "It is too long to show to the user."
        elif not (refusal := await enclosure.gate.ask(Question(description, detail))):
            async with self._watching:
                await asyncio.to_thread(self.watch.allow, changes)
            enclosure.gate.note(f"The user allowed the change to {names}.")
            return
        enclosure.gate.note(
            f"The sandbox put back {names}, which would run unconfined (a copy is in {kept}). {refusal}"
        )

    def _keep(self, changes: list[Change]) -> Path:
        """The user may have made the change, while a job ran."""
        folder = self._settings.home.project_state(self._project) / "put-back"
        for change in changes:
            if change.after:
                write_atomically(folder / self._name(change).replace("/", "_")[-200:], change.after.data)
        return folder

    def _name(self, change: Change) -> str:
        return str(change.path).removeprefix(f"{self._project}/")
