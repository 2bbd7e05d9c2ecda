"""`/login`: the set-up's steps for a provider, in the middle of a session."""

from functools import partial

from agent.configuration.endpoints import Endpoint
from agent.errors import UserError
from agent.onboarding.accounts import PROVIDERS, provider_named
from agent.settings import Settings
from hermes_tui.screens.setup import SetupScreen, Way


class LoginScreen(SetupScreen):
    LEAVING = "cancel"

    def __init__(self, settings: Settings, name: str = "") -> None:
        super().__init__(settings)
        self.chosen = ""  # as `/model` takes it
        self.remark = ""  # why it did not become the default
        self._named = provider_named(name) if name else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return True

    def action_back(self) -> None:
        if self._at_start:
            self.action_leave(is_set_up=False)
        else:
            super().action_back()

    async def _choose_way(self) -> Way:
        provider, self._named = self._named, None
        if not provider:
            self._set_at_start(at_start=True)
            await self.page.show("Which provider?", "The model that you choose becomes your default.")
            self.page.tell(self._fault, fault=True)
            self._fault = ""
            provider = PROVIDERS[await self.page.choose([(each.title, each.remark) for each in PROVIDERS])]
        self._set_at_start(at_start=False)
        return partial(self._provider, provider)

    async def _keep(self, endpoint: Endpoint) -> None:
        self.chosen = f"{endpoint.provider}:{endpoint.model}"
        try:
            await super()._keep(endpoint)
        except UserError as error:
            self.remark = f"This is for the present session only. {error}"
