"""Tells the model where and when it is, and what needs approval.

These facts differ from session to session, so they come with a message and not in the cached prefix. Each is told
again when it changes, or when a compaction or a rewind has taken it out of the model's sight.
"""

import asyncio
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from agent.common.programs import git_program
from agent.common.tasks import Tasks
from agent.common.text import printable
from agent.context.small_model import is_small
from agent.extension import Extension, Host
from agent.messages import SURROUNDINGS, Message, UserMessage
from agent.policy.git import objection_to_git
from agent.policy.places import Places

GIT_PATIENCE_SECONDS = 1.0  # a slower repository is told of with a later request
_BLOCK = re.compile(rf"^{re.escape(SURROUNDINGS)}((?:.+\n?)+)", re.MULTILINE)
_FACT = re.compile(r"^(\w+).*(?:\n .*)*", re.MULTILINE)  # known by its first word
_WORKTREE = "Worktree: the main checkout is two folders up. Ignored files, such as installed packages, stayed there."
_FREE_AND_NOT = {
    "ask": "reading the project and read-only commands are free; edits and other commands need the user's approval",
    "edits": "edits in the project and read-only commands are free; other commands need the user's approval",
    "sandbox": "edits in the project and confined commands are free; anything beyond needs the user's approval",
    "auto": "nothing needs approval",
    "plan": "reading is free, and so are tests where a sandbox keeps the project read-only; changes are refused",
}
MAX_STATUS_LINES = 12
COMMITS = 4
LARGE_INDEX_BYTES = 500_000  # about 5,000 files
_LINE_CHARACTERS = 90
_SETTINGS = ("-c", "core.quotepath=off", "-c", "core.fsmonitor=false")


class Surroundings(Extension):
    def __init__(self, conversation: Host) -> None:
        super().__init__(conversation)
        self._view: list[Message] | None = None  # the history as the model has it, which a compaction replaces
        self._scanned = 0
        self._told: dict[str, str] = {}
        self._git = ""
        self._reading = Tasks()

    async def before_request(self) -> str:
        if is_small(self.conversation.settings, self.conversation.model.endpoint):
            return ""  # it would answer with a block of its own, and call no tool
        view = self.conversation.history.for_model
        if view is not self._view:
            self._view, self._scanned, self._told, self._git = view, 0, {}, ""
            await asyncio.wait([self._reading.spawn(self._begin_with_git())], timeout=GIT_PATIENCE_SECONDS)
        for message in view[self._scanned :]:
            if isinstance(message, UserMessage):
                for block in _BLOCK.findall(message.text if message.origin == "notice" else message.context):
                    self._told |= {fact[1]: fact[0] for fact in _FACT.finditer(block)}
        self._scanned = len(view)
        facts = (*self._facts(), self._fate_of_jobs(), self._git)
        return _block([fact for fact in facts if fact not in self._told.values()])

    async def close(self) -> None:
        await self._reading.close()

    def for_a_sub_agent(self) -> str:
        return _block(self._facts())

    async def _begin_with_git(self) -> None:
        self._git = await asyncio.to_thread(branch_if_large, self.conversation.cwd)
        if self._git:
            self._reading.spawn(self._read_git())
        else:
            await self._read_git()

    async def _read_git(self) -> None:
        conversation = self.conversation
        places = Places(conversation.settings.home, conversation.project)
        self._git = await asyncio.to_thread(git_state, conversation.cwd, places)

    def _fate_of_jobs(self) -> str:
        options = self.conversation.options
        if options.jobs_wake:
            return "Background jobs: you are told when one ends, even after your answer, so do not poll."
        return "Background jobs: " + (
            "they outlive your answer." if options.background_work else "your answer ends them."
        )

    def _facts(self) -> list[str]:
        conversation, system = self.conversation, os.uname()
        approvals = f"Approvals ({conversation.mode} mode): {_FREE_AND_NOT[conversation.mode]}."
        if not conversation.options.interactive and conversation.mode not in ("auto", "plan"):
            approvals += " Nobody is here to approve, so only what the user has allowed beforehand passes."
        return [
            time.strftime("Date: %A %Y-%m-%d"),
            f"Platform: {system.sysname.replace('Darwin', 'macOS')} {system.machine}",
            f"Working folder: {' '.join(str(conversation.cwd).splitlines())}",
            _WORKTREE if conversation.project.parent.name == ".worktrees" else "",
            f"Timeout for a command: {conversation.settings.terminal_timeout:g} s, unless you set another.",
            approvals,
        ]


def _block(facts: list[str]) -> str:
    return SURROUNDINGS + "\n".join(filter(None, facts)) if any(facts) else ""


def git_state(folder: Path, places: Places) -> str:
    """Where the repository stands, for the model: a line that starts with "Git", then indented ones. This blocks."""
    try:
        if (branch := _git(folder, "branch", "--show-current")) is None:
            return "Git: this is not a repository."
        lead = _lead(branch)
        if objection_to_git(folder, places):
            return f"{lead} Its status was not read."
        status = _git(folder, "status", "--short", "--no-branch", "--ignore-submodules")
        commits = _git(folder, "log", f"-{COMMITS}", "--no-show-signature", "--format=%h %s")
    except FileNotFoundError:
        return "Git: not installed."
    except (OSError, subprocess.TimeoutExpired):
        return "Git: it did not answer."
    changed = ["(not known)"] if status is None else status[:MAX_STATUS_LINES] or ["(clean)"]
    if status and len(status) > MAX_STATUS_LINES:
        changed.append(f"… and {len(status) - MAX_STATUS_LINES:,} more")
    sections = (["Status as of this message:", *changed], ["Last commits:", *(commits or ["(none)"])])
    return "\n ".join([lead, *("\n  ".join(lines) for lines in sections)])


def branch_if_large(folder: Path) -> str:
    """The branch alone if the repository's status would keep the user waiting, or else nothing. This blocks."""
    top = next((place for place in (folder, *folder.parents) if os.path.lexists(place / ".git")), None)
    with suppress(OSError, subprocess.TimeoutExpired):  # `git_state` tells of these
        index = top and _git(top, "rev-parse", "--git-path", "index", width=None)
        if top and index and (top / index[0]).stat().st_size > LARGE_INDEX_BYTES:
            return f"{_lead(_git(folder, 'branch', '--show-current'))} Its status follows."
    return ""


def _lead(branch: list[str] | None) -> str:
    return f"Git branch: {branch[0] if branch else 'none (detached HEAD)'}."


def _git(folder: Path, *arguments: str, width: int | None = _LINE_CHARACTERS) -> list[str] | None:
    # Without the optional lock, this never gets in the way of the user's own git.
    command = [git_program(), "--no-optional-locks", *_SETTINGS, *arguments]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    lines = printable(done.stdout.decode(errors="replace")).splitlines()
    return None if done.returncode else [line[:width] for line in lines]
