"""Which hosts and loopback ports confined commands may reach. The rest are asked about."""

import asyncio
import fnmatch
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from agent.common.tasks import Tasks
from agent.sandbox.sockets import is_loopback

_ABOUT_A_HOST = "A confined command wants to reach a new host. A plain yes is remembered for this project."
_ABOUT_A_PORT = "A confined command wants to reach a service on this machine. A plain yes lasts for this session."


@dataclass(frozen=True)
class Question:
    description: str
    detail: str
    rule: str = ""  # what remembers a yes


Ask = Callable[[Question], Awaitable[str]]  # answers with the reason for a no, or with "" for a yes


async def ask_nobody(question: Question) -> str:
    return "Nobody is here to ask."


class Gate:
    def __init__(self, allowed: Iterable[str]) -> None:
        """An entry is `host`, `*.domain` or either with `:port`."""
        self.ask: Ask = ask_nobody
        self.questions = Tasks()
        self._allowed = [_split(entry) for entry in allowed]
        self._answers: dict[str, asyncio.Task[str]] = {}
        self._notes: dict[str, None] = {}

    def begin(self, ask: Ask) -> None:
        """A command starts. No answer is kept here past that: a yes has become a rule, which can be taken back."""
        self.ask = ask
        self._answers = {name: answer for name, answer in self._answers.items() if not answer.done()}

    def note(self, text: str) -> None:
        """Tell the model, with the next result."""
        if len(self._notes) < 10:
            self._notes[text] = None

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, {}
        return list(notes)

    def is_listed(self, host: str, port: int) -> bool:
        host = _plain(host)
        return any(fnmatch.fnmatchcase(host, name) and only in ("", str(port)) for name, only in self._allowed)

    async def admits(self, host: str, port: int) -> bool:
        """However many connections wait for one host, there is one question."""
        if self.is_listed(host, port):
            return True
        name = f"localhost:{port}" if is_loopback(host) else _plain(host)
        if name not in self._answers:
            question = Question(_ABOUT_A_PORT if is_loopback(host) else _ABOUT_A_HOST, name, f"network: {name}")
            self._answers[name] = self.questions.spawn(self._put(question))
        await asyncio.wait([answer := self._answers[name]])
        return not _is_no(answer)

    async def _put(self, question: Question) -> str:
        if refusal := await self.ask(question):
            self.note(f"The sandbox refused the connection to {question.detail}. {refusal}")
        return refusal


def _is_no(answer: asyncio.Task[str]) -> bool:
    return answer.done() and (answer.cancelled() or bool(answer.exception() or answer.result()))


def _plain(host: str) -> str:
    host = host.lower().strip("[]").removesuffix(".")
    return "localhost" if is_loopback(host) else host


def _split(entry: str) -> tuple[str, str]:
    entry = entry.rpartition("://")[2].partition("/")[0]  # people paste addresses
    host, _, port = entry.rpartition(":")
    return (_plain(host), port) if host and port.isdigit() else (_plain(entry), "")
