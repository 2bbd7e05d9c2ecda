"""The first run: choosing a model. Each way through it is one coroutine, which Esc cancels."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from agent.common.text import printable
from agent.configuration.endpoints import Endpoint
from agent.errors import UserError
from agent.importing.job import Summary
from agent.importing.source import find_source
from agent.llm.local.hub import DEFAULT_MODEL
from agent.llm.local.progress import Progress, size_in_words
from agent.llm.local.server import downloads
from agent.onboarding import setup
from agent.onboarding.accounts import PROVIDERS, Provider
from agent.settings import Settings, load_settings
from hermes_tui.screens.accounts import connect
from hermes_tui.widgets.keys import hints
from hermes_tui.widgets.setup_page import Field, SetupPage

ON_FIRST_PAGE = 5  # of the providers, so that every other way fits beside them in 24 rows
Way = Callable[[], Awaitable[bool]]  # True once a choice is saved; False to go back to the start


class SetupScreen(Screen[bool | None]):
    """Dismisses with True once the config names a model, and with False when the user would rather quit."""

    LEAVING = "quit"  # what the foot says that leaving does
    CSS_PATH = "setup.tcss"
    BINDINGS = [
        Binding("escape", "back", "Back", id="setup.back"),
        Binding("ctrl+c", "leave(False)", "Quit", priority=True, id="setup.quit"),
    ]

    def __init__(self, settings: Settings, ports: Mapping[str, int] = setup.USUAL_PORTS, fault: str = "") -> None:
        """`fault` is why an earlier choice did not work."""
        super().__init__()
        self.page = SetupPage()
        self._settings = settings
        self._ports = ports
        self._fault = fault
        self._at_start = True

    def compose(self) -> ComposeResult:
        yield self.page
        yield Static(id="keys")

    def on_mount(self) -> None:
        self._guide()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or not self._at_start

    def action_leave(self, is_set_up: bool) -> None:
        if self.is_active:  # Ctrl+C may come just as the last step ends
            self.workers.cancel_node(self)  # before the widgets that it uses go
            self.dismiss(is_set_up)

    def action_back(self) -> None:
        self._guide()

    @work(exclusive=True)
    async def _guide(self) -> None:
        while True:
            way = await self._choose_way()
            try:
                if await way():
                    break
            except UserError as error:
                self._fault = str(error)
        self.action_leave(is_set_up=True)

    async def _choose_way(self) -> Way:
        self._set_at_start(at_start=True)
        await self.page.show("Which model will you work with?", "You can switch at any time with /model.")
        offers = [*setup.configured_offers(self._settings), *await setup.running_servers(self._ports)]
        ways: list[tuple[str, str, Way]] = [(each.name, each.reason, partial(self._offered, each)) for each in offers]
        try:
            if source := await asyncio.to_thread(find_source, self._settings):
                ways.insert(
                    0, ("Import from Hermes Agent", "model, sessions, memory, skills", partial(self._import, source))
                )
        except (UserError, OSError) as error:
            self._fault = self._fault or f"Cannot look for a Hermes Agent home: {error}"
        keyless = [each for each in PROVIDERS if not (each.key_page and self._settings.environ.get(each.variable))]
        first, others = keyless[:ON_FIRST_PAGE], keyless[ON_FIRST_PAGE:]
        ways += [(each.title, each.remark, partial(self._provider, each)) for each in first]
        if others:
            some = ", ".join(each.title for each in others[:4]) + "…" * (len(others) > 4)
            ways.append(("Another provider", some, partial(self._one_of, others)))
        size = size_in_words(DEFAULT_MODEL.size)
        ways.append(("Run a model on this machine", f"no account; a {size} download", self._local))
        ways.append(("Type an endpoint", "any OpenAI-compatible server", self._typed))
        self.page.tell(self._fault, fault=True)
        self._fault = ""
        chosen = await self.page.choose([way[:2] for way in ways])
        self._set_at_start(at_start=False)
        return ways[chosen][2]

    async def _offered(self, offer: setup.Offer) -> bool:
        self.page.tell(f"Asking {offer.name} for its models…")
        return await self._pick_model(*await setup.list_models(offer.endpoint))

    async def _one_of(self, providers: Sequence[Provider]) -> bool:
        await self.page.show("Which provider?", "Each needs an account.")
        return await self._provider(providers[await self.page.choose([(p.title, p.remark) for p in providers])])

    async def _provider(self, provider: Provider) -> bool:
        found = await connect(self.page, self._settings, provider)
        self._settings = await asyncio.to_thread(load_settings, self._settings.environ)
        return await self._pick_model(*found)

    async def _typed(self) -> bool:
        fields = (
            Field("Address", "http://localhost:8080/v1"),
            Field("API key", "if the server needs one", secret=True),
            Field("Model", "leave empty to choose from a list"),
        )
        await self.page.show("Where is the server?", "The key is kept in .env, and goes to this server only.", fields)
        while True:
            with self.page.showing_faults():
                endpoint = setup.typed_endpoint(*await self.page.filled())
                self.page.tell(f"Connecting to {endpoint.host}…")
                if not endpoint.model:
                    return await self._pick_model(*await setup.list_models(endpoint))
                return await self._save(*await setup.list_models(endpoint, optional=True))

    async def _pick_model(self, endpoint: Endpoint, models: list[str]) -> bool:
        if not models:
            raise UserError(f"The server at {endpoint.host} has no models. Download or load one there first.")
        on_plan = "Requests count towards your ChatGPT plan: chatgpt.com/settings/usage"
        note = on_plan if endpoint.token_file else "It must be able to call tools."
        await self.page.show("Which of its models?", note, [Field("Model", "type to filter")])
        while True:
            with self.page.showing_faults():
                return await self._save(replace(endpoint, model=await self.page.pick(models)), models)

    async def _save(self, endpoint: Endpoint, models: list[str]) -> bool:
        self.page.tell(f"Trying {endpoint.model}…")
        await setup.check(endpoint, models)
        await self._keep(endpoint)
        return True

    async def _keep(self, endpoint: Endpoint) -> None:
        await asyncio.to_thread(setup.save_endpoint, self._settings, endpoint)

    async def _local(self) -> bool:
        await self.page.show("Which model should run here?", "It is private and free, but slower than a hosted one.")
        default = (DEFAULT_MODEL.name, f"{size_in_words(DEFAULT_MODEL.size)}; needs about 5 GB of memory")
        if await self.page.choose([default, ("A GGUF file", "one that you already have")]) == 0:
            return await self._confirm_local("")
        await self.page.show(
            "Where is the file?", "The model must be able to call tools.", [Field("File", "~/model.gguf")]
        )
        while True:
            with self.page.showing_faults():
                if path := (await self.page.filled())[0].strip("'\""):  # a dropped file arrives in quotes
                    return await self._confirm_local(path if path.startswith("~") else str(Path.cwd() / path))

    async def _confirm_local(self, gguf: str) -> bool:
        self.page.tell("Working out what to download…")
        if needed := await downloads(self._settings, gguf):
            total = size_in_words(sum(download.size for download in needed))
            await self.page.show(f"Download {total}?", "\n".join(map(str, needed)))
            if await self.page.choose([("Download and start", "resumes if it is cut off"), ("Go back", "")]):
                return False
        await asyncio.to_thread(setup.save_local, self._settings, gguf)
        return True

    async def _import(self, source: Path) -> bool:
        from agent.importing.home import import_home

        def report(progress: Progress) -> None:
            self.page.tell(progress.label + (f": {progress.done:,} of {progress.total:,}" if progress.total else "…"))

        await self.page.show("Importing from Hermes Agent", f"{source} is only read, never changed.")
        summary = await import_home(self._settings, source, report)
        self._settings = await asyncio.to_thread(load_settings, self._settings.environ)
        ready = self._settings.endpoint is not None or self._settings.local is not None
        await self.page.show("Imported from Hermes Agent", _described(summary))
        self.page.tell("Press Enter to start." if ready else "No model came with it. Press Enter to choose one.")
        await self.page.accepted()
        return ready

    def _set_at_start(self, at_start: bool) -> None:
        self._at_start = at_start
        own = hints(self, back="" if at_start else "back", quit=self.LEAVING)
        self.query_one("#keys", Static).update(hints(self.page, down="next", accept="continue") + "   " + own)


def _described(summary: Summary) -> Content:
    parts = [Content.styled(", ".join(summary.lines()) + ".", "$foreground")]
    for heading, style, lines in (
        ("Failed", "$error", summary.failures),
        ("Left behind", "$foreground", summary.left_behind),
    ):
        if lines:
            parts.append(Content.assemble((heading, style), *(f"\n· {printable(line)}" for line in lines)))
    return Content("\n\n").join(parts)
