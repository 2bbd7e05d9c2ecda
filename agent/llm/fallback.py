"""Going on with another model when the first stays unavailable."""

from collections.abc import Callable, Iterable

from agent.events import Emit, Event, Notice, Retrying
from agent.llm.base import Model, Reply, Request, Unavailable


class WithFallback:
    """A `Model` that stays with whichever model took over. Make one for each turn, so that each tries the first."""

    def __init__(self, first: Model, others: Callable[[], Iterable[Model]]) -> None:
        self.endpoint = first.endpoint
        self._model = first
        self._others = others
        self._spent: list[Model] = []

    @property
    def context_window(self) -> int:
        return self._model.context_window

    @property
    def slots(self) -> int | None:
        return self._model.slots

    async def reply(self, request: Request, emit: Emit) -> Reply:
        streamed = False

        def watch(event: Event) -> None:
            nonlocal streamed
            if not isinstance(event, Notice):
                streamed = not isinstance(event, Retrying)
            emit(event)

        while True:
            try:
                return await self._model.reply(request, watch)
            except Unavailable as error:
                self._spent.append(self._model)
                if not (other := next((each for each in self._others() if each not in self._spent), None)):
                    raise
                if streamed:
                    watch(Retrying(1, 1, 0, error.reason))  # which voids the half reply
                cause = f"{self.endpoint.model} is unavailable ({error.reason})."
                emit(Notice(f"{cause} {other.endpoint.model} takes over for the rest of this turn.", "warning"))
                self._model, self.endpoint = other, other.endpoint
            await other.probe()

    async def probe(self) -> None:
        await self._model.probe()

    async def list_models(self) -> list[str]:
        return await self._model.list_models()

    async def close(self) -> None:
        """The models belong to the runtime, which closes them."""
