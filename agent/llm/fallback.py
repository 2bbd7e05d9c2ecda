"""Going on with another model when the first stays unavailable."""

from collections.abc import Callable

from agent.configuration.endpoints import Endpoint, read_fallbacks
from agent.errors import UserError
from agent.events import Emit, Event, Notice, Retrying
from agent.llm.base import Model, Reply, Request, Unavailable
from agent.settings import Settings


class WithFallback:
    """A `Model` that stays with whichever model took over. Make one for each turn, so that each tries the first."""

    def __init__(self, first: Model, settings: Settings, open_model: Callable[[Endpoint], Model]) -> None:
        self.endpoint = first.endpoint
        self._model = first
        self._settings = settings
        self._open_model = open_model
        self._tried = [first.endpoint]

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
                if not (other := self._next_model(error)):
                    raise
                if streamed:
                    watch(Retrying(len(self._tried), len(self._tried), 0, error.reason))  # which voids the half reply
                cause = f"{self.endpoint.model} is unavailable ({error.reason})."
                emit(Notice(f"{cause} {other.endpoint.model} takes over for now.", "warning"))
                self._model, self.endpoint = other, other.endpoint
            await other.probe()

    def _next_model(self, cause: Unavailable) -> Model | None:
        settings = self._settings
        main = settings.endpoint or self._tried[0]  # the first model may be an auxiliary one, on another server
        try:
            endpoints = read_fallbacks(settings.config, settings.env, settings.providers, main)
        except UserError as error:
            raise Unavailable(f"{cause} No other model took over. {error}", cause.reason) from error
        if not (endpoint := next((each for each in endpoints if each not in self._tried), None)):
            return None
        self._tried.append(endpoint)
        return self._open_model(endpoint)

    async def probe(self) -> None:
        await self._model.probe()

    async def list_models(self) -> list[str]:
        return await self._model.list_models()

    async def close(self) -> None:
        """The models belong to the runtime, which closes them."""
