"""Which hooks the user has said yes to. A yes is for a hook as it was then, and its scripts. All of this blocks."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from agent.common.files import explain_os_errors, read_text, write_atomically
from agent.configuration.home import Home
from agent.hooks.definitions import Hook
from agent.hooks.places import Source
from agent.policy.trust import is_trusted

_SCRIPT_ENDINGS = {".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php"}
_PROJECT_VARIABLE = re.compile(r"\"?\$\{?CLAUDE_PROJECT_DIR\}?\"?")
_WORD = re.compile(r"[^\s\"';|&<>()=]+")


class Consent:
    def __init__(self, home: Home, project: Path, cwd: Path) -> None:
        self._home = home
        self._project = project
        self._cwd = cwd

    def allows(self, hook: Hook) -> bool:
        """The user's own config.yaml needs no yes."""
        if hook.source == "project" and not is_trusted(self._home, self._project):
            return False
        return hook.source == "config" or self._answers(hook.source).get(self._digest(hook)) == "yes"

    def was_refused(self, hook: Hook) -> bool:
        return self._answers(hook.source).get(self._digest(hook)) == "no"

    def has_other_scripts(self, hook: Hook) -> bool:
        """Whether the user said yes to this very hook, but a script that it names has since changed or gone."""
        was_allowed = self._answers(hook.source).get(self._name(hook)) == "yes"
        return was_allowed and is_trusted(self._home, self._project) and not self.allows(hook)

    def answer(self, source: Source, hooks: Iterable[Hook], *, yes: bool) -> None:
        """A yes adds to the earlier ones, since a project's worktrees may differ. A no ends them all."""
        answers = self._answers(source) if yes else {}
        keys = [key for hook in hooks if hook.source == source for key in (self._digest(hook), self._name(hook))]
        answers |= dict.fromkeys(keys, "yes" if yes else "no")
        lines = "".join(f"{digest} {answer}\n" for digest, answer in answers.items())
        with explain_os_errors("change", file := self._file(source)):
            write_atomically(file, lines.encode())

    def _file(self, source: Source) -> Path:
        return (self._home.project_state(self._project) if source == "project" else self._home.path) / "allowed-hooks"

    def _answers(self, source: Source) -> dict[str, str]:
        lines = read_text(file).splitlines() if (file := self._file(source)).exists() else []
        return dict(line.partition(" ")[::2] for line in lines)

    def _name(self, hook: Hook) -> str:
        """A key for the hook that stays the same when its scripts change."""
        return "hook-" + hashlib.sha256(_as_written(hook)).hexdigest()

    def _digest(self, hook: Hook) -> str:
        digest = hashlib.sha256(_as_written(hook))
        for script in self._scripts(hook) if hook.source == "project" else ():
            with script.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def _scripts(self, hook: Hook) -> Iterator[Path]:
        """The project's scripts that the command names. What those run in turn cannot be known."""
        from_root = os.path.relpath(self._project, self._cwd)
        for word in _WORD.findall(_PROJECT_VARIABLE.sub(from_root, hook.command)):
            path = Path(os.path.normpath(self._cwd / word))
            if path.is_relative_to(self._project) and os.path.isfile(path) and os.access(path, os.R_OK):
                # An installed program differs between worktrees, and changes with each upgrade.
                is_installed = not {".venv", "node_modules"}.isdisjoint(path.parts)
                if not is_installed and (path.suffix in _SCRIPT_ENDINGS or os.access(path, os.X_OK)):
                    yield path


def _as_written(hook: Hook) -> bytes:
    return ascii((hook.event, hook.matcher, hook.condition, hook.command)).encode()
