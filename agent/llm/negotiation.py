"""Finding a form of one request that the endpoint takes."""

from collections.abc import Awaitable, Callable

from agent.llm.base import Request
from agent.llm.corrections import corrections
from agent.llm.dialect import Dialect
from agent.llm.failure import Failure
from agent.llm.fitting import Fitter
from agent.llm.wire import Writer

MAX_CORRECTIONS = 24
TRIAL_CAP = 16
SMALL_CAP = 4096  # for a format that must send one, when the usual cap overflows the window


class Preparer:
    """Makes the bodies of requests in one dialect."""

    def __init__(self, dialect: Dialect, writer: Writer) -> None:
        self.dialect = dialect
        self._fitter = Fitter(dialect)
        self._writer = writer

    async def prepare(self, request: Request, cap: int) -> tuple[Request, bytes]:
        """The request as it is sent, and its body."""
        fitted = await self._fitter.fit(request)
        return fitted, self._writer.body(fitted, self.dialect.cap(cap))


class Negotiation:
    """One request's present form, and those that were refused."""

    def __init__(self, preparer: Preparer, request: Request, cap: int, make: Callable[[Dialect], Preparer]) -> None:
        self.preparer = preparer
        self.started = preparer.dialect
        self._request = request
        self._cap = request.max_tokens or cap
        self._make = make
        self._refused: set[int] = set()  # hashes of bodies

    @property
    def dialect(self) -> Dialect:
        return self.preparer.dialect

    @property
    def is_guessing(self) -> bool:
        """Whether a tool or image is left out, which only an accepted request shows to be right."""
        now, before = self.dialect, self.started
        return (now.refused_tools, now.refused_images) != (before.refused_tools, before.refused_images)

    async def current(self) -> tuple[Request, bytes]:
        return await self.preparer.prepare(self._request, self._cap)

    async def correct(self, failure: Failure, accepts: Callable[[bytes], Awaitable[bool]]) -> bool:
        """Move on to a form that the error asks for and that has not been refused yet. Was there one?

        `accepts` sends a small trial request, for when nothing else tells which tool or image is at fault.
        """
        from agent.llm.culprits import RefusedRequest, narrowed, without_culprit

        async def takes(trial: Request, dialect: Dialect) -> bool:
            _, body = await self._make(dialect).prepare(trial, TRIAL_CAP)
            return await accepts(body)

        fitted, body = await self.current()
        refused = RefusedRequest(self._request, fitted, body, self.dialect, self.started, failure)
        guesses = without_culprit(refused)
        dialects = guesses + corrections(self.dialect, failure)
        options = [(dialect, self._cap) for dialect in dialects] + [(self.dialect, cap) for cap in self._caps(failure)]
        if not options or len(self._refused) >= MAX_CORRECTIONS:
            return False
        self._refused.add(hash(body))
        may_try = self._request.retry and len(guesses) > 2  # with fewer, the error has named what it means
        for dialect, cap in options:
            if await self._move_to(dialect, cap):
                if (
                    may_try
                    and dialect in guesses[-1:]
                    and (narrow := await narrowed(refused, dialect, takes)) != dialect
                ):
                    await self._move_to(narrow, cap)
                return True
        return False

    async def _move_to(self, dialect: Dialect, cap: int) -> bool:
        preparer = self.preparer if dialect is self.dialect else self._make(dialect)
        _, body = await preparer.prepare(self._request, cap)
        if is_new := hash(body) not in self._refused:
            self.preparer, self._cap = preparer, cap
        return is_new

    def _caps(self, failure: Failure) -> list[int]:
        """Smaller caps for this request alone, when the cap is what does not fit."""
        if failure.status not in (400, 422) or not failure.mentions("max_\\w*tokens|completion|output tok"):
            return []
        if not (failure.is_overflow or failure.mentions("too large|at most|range")):
            return []
        return [min(self._cap or SMALL_CAP, SMALL_CAP)] if self.dialect.anthropic else [0]
