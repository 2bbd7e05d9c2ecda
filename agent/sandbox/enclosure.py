"""A mechanism at work for one conversation, with its proxy, its caches and its private folder."""

import asyncio
import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.common.programs import Watcher
from agent.common.tasks import Tasks
from agent.sandbox.caches import PNPM_STORE, Caches
from agent.sandbox.choice import read_sandbox_settings, user_home
from agent.sandbox.gate import Gate
from agent.sandbox.layout import OUR_PREFIX, TMP, Layout, lay_out, named_in_tmp
from agent.sandbox.logins import Mirrors, without_logins
from agent.sandbox.mechanisms import Mechanism, Unavailable
from agent.sandbox.protected import git_folders
from agent.sandbox.proxy import Proxy, proxy_variables
from agent.sandbox.sockets import serve
from agent.settings import Settings

# Its input ends when we close or die, even by SIGKILL. Without a process table of the sandbox's own, a daemon that has
# left its job's session is known only by the TMPDIR that it was given.
_SWEEPER = """
read -r _
for file in $(grep -lszxF "TMPDIR=$0/tmp" /proc/[0-9]*/environ); do file=${file%/*}; kill -s KILL "${file##*/}"; done
rm -rf "$0" || { sleep 1; chmod -R u+rwX "$0"; rm -rf "$0"; }
"""


@dataclass(frozen=True)
class Launch:
    """What starts a command confined."""

    arguments: list[str]
    redirection: str  # in the shell's words
    environment: dict[str, str]
    layout: Layout


class Enclosure:
    def __init__(self, settings: Settings, project: Path, cwd: Path, spill: Path) -> None:
        """`spill` holds the conversation's long outputs and scripts, which its commands may read."""
        self._settings = settings
        self._project = project
        self._cwd = cwd
        self._spill = spill
        self._shown: set[Path] = set()  # of the real /tmp
        self._stack = contextlib.AsyncExitStack()

    async def start(self, kind: type[Mechanism]) -> None:
        """It counts as working only once it has run a command. Raises `Unavailable` or `OSError`."""
        # Not in $TMPDIR, which may be too long for a socket's path.
        folder = tempfile.mkdtemp(prefix=f"{OUR_PREFIX}box-", dir=TMP)
        self._stack.push_async_callback(asyncio.to_thread, Watcher(_SWEEPER, folder).dismiss)
        await asyncio.to_thread(self._prepare, kind, Path(folder))
        self._stack.push_async_callback(self.mechanism.close)
        await self.mechanism.start(self._caches)
        bound, connections = await self.mechanism.proxy_socket(), Tasks()
        self._variables = await asyncio.to_thread(self._caches.variables, self.mechanism.covered)
        self._variables |= self._mirrors.variables | proxy_variables(bound.getsockname()[1])
        self._stack.push_async_callback(connections.close)
        proxy = Proxy(self.gate, self._settings.environ, self.mechanism.connect)
        self._stack.callback((await serve(bound, proxy.handle, connections)).close)
        await self.mechanism.refresh()

        trial = await asyncio.to_thread(self.launch, ["/bin/sh", "-c", ":"], Path("/"), {}, read_only=True)
        command = ["/bin/sh", "-c", f'exec "$@" {trial.redirection}', "sh", *trial.arguments]
        done = await asyncio.to_thread(subprocess.run, command, input=b"", capture_output=True, env={})
        if done.returncode:
            raise Unavailable(done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}")

    def launch(self, arguments: Sequence[str], folder: Path, given: Mapping[str, str], *, read_only: bool) -> Launch:
        """This blocks."""
        wanted = self._settings.config.section("terminal").items("env_passthrough")
        environment = without_logins(given, wanted) | self._variables
        environment |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(self.mechanism.temporary_name))
        environment |= self._git_variables(int(given.get("GIT_CONFIG_COUNT") or 0))
        if any("pnpm" in word for word in arguments) or (self._project / "pnpm-lock.yaml").exists():
            environment["npm_config_store_dir"] = environment[PNPM_STORE]  # its name up to pnpm 10, which npm warns of
        if read_only:
            environment["CARGO_TARGET_DIR"] = str(self._caches.own / "cargo_target")

        layout = lay_out(self._settings, self._project, self._cwd, hidden=self._mirrors.hidden, read_only=read_only)
        for path in named_in_tmp([*arguments, str(folder), str(self._project), sys.prefix, *environment.values()]):
            if not os.path.lexists(self.mechanism.temporary / path.name):  # a command's own file of that name wins
                self._shown.add(path)
        layout.add(self._shown - layout.places.keys(), "read")
        layout.add([self._spill, self._copies], "read")
        layout.add([self._caches.own, *self.mechanism.covered], "write")
        return Launch(
            self.mechanism.command(arguments, folder, layout), self.mechanism.redirection, environment, layout
        )

    async def close(self) -> None:
        await self._stack.aclose()

    def _prepare(self, kind: type[Mechanism], folder: Path) -> None:
        _sweep_abandoned()
        self._stack.callback(os.close, held := os.open(folder, os.O_RDONLY))
        fcntl.flock(held, fcntl.LOCK_EX)
        (folder / "locked").touch()
        settings, home = self._settings, user_home(self._settings)
        self._copies = folder / "settings"
        self._copies.mkdir()
        self._git_folder = git_folders(self._project)[0]
        (self._copies / "gitconfig").write_text("[branch]\nautoSetupMerge = false\n")
        self._mirrors = Mirrors(home, settings.environ, self._copies)
        caches = settings.home.project_state(self._project).resolve() / "sandbox-caches"
        self._caches = Caches(caches, home, settings.environ, self._project)
        self.gate = Gate([*read_sandbox_settings(settings).allowed_hosts, *self._mirrors.hosts])
        self.mechanism = kind(settings, folder, self.gate)
        self.mechanism.temporary.mkdir()

    def _git_variables(self, count: int) -> dict[str, str]:
        """A branch made from a remote one would note that in the project's read-only config, and fail."""
        return {
            "GIT_CONFIG_COUNT": str(count + 1),
            f"GIT_CONFIG_KEY_{count}": f"includeIf.gitdir:{self._git_folder}.path",
            f"GIT_CONFIG_VALUE_{count}": str(self._copies / "gitconfig"),
        }


def _sweep_abandoned() -> None:
    """The folders of sessions whose sweeper was killed along with them. A live one holds its folder's lock."""
    for folder in TMP.glob(f"{OUR_PREFIX}box-*"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:  # in use, gone, or another user's
            stack.callback(os.close, held := os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
            if os.fstat(held).st_uid == os.getuid() and (folder / "locked").exists():
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                Watcher(_SWEEPER, folder).dismiss()
