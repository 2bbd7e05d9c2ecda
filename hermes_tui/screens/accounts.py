"""The steps of the set-up that get a provider's key: pasted into a masked field, or through a sign-in."""

import asyncio
from dataclasses import replace
from functools import partial

from textual.content import Content
from textual.style import Style

from agent.configuration.endpoints import Endpoint
from agent.configuration.sign_in import browser, chatgpt, openrouter
from agent.onboarding import accounts, setup
from agent.onboarding.accounts import Provider
from agent.settings import Settings
from hermes_tui.widgets.setup_page import Field, SetupPage


async def connect(page: SetupPage, settings: Settings, provider: Provider) -> tuple[Endpoint, list[str]]:
    """The provider's endpoint and its models. What got us in is saved at once, so that Esc does not lose it."""
    endpoint = accounts.endpoint_of(provider, settings)
    guide = partial(_guide, page, settings)
    if not provider.key_page:
        await chatgpt.sign_in(settings.home.chatgpt_tokens, guide)
        return await _models(page, endpoint)
    accounts.require_room_for_key(settings, provider)
    if provider.name == "openrouter":
        await page.show("How will you connect to OpenRouter?", "Either way you get a key, which hermes-tui keeps.")
        if await page.choose([("Sign in", "in your browser"), ("Paste a key", "if you have one")]) == 0:
            endpoint = replace(endpoint, api_key=await openrouter.sign_in(guide))
            await asyncio.to_thread(accounts.save_key, settings, provider, endpoint.api_key)
            return await _models(page, endpoint)
    kept = f"\nIt stays in hermes-tui's own .env, and goes to {endpoint.host} only."
    note = Content.assemble("Make one at ", _link(provider.key_page), kept)
    await page.show(f"Paste your {provider.title} API key", note, [Field("API key", "it is not shown", secret=True)])
    while True:
        with page.showing_faults(select=True):
            if key := accounts.checked_key((await page.filled())[0]):
                found = await _models(page, replace(endpoint, api_key=key))
                await asyncio.to_thread(accounts.save_key, settings, provider, key)
                return found


async def _models(page: SetupPage, endpoint: Endpoint) -> tuple[Endpoint, list[str]]:
    page.tell(f"Asking {endpoint.host} for its models…")
    return await setup.list_models(endpoint)


async def _guide(page: SetupPage, settings: Settings, url: str, callback: browser.Callback) -> None:
    note = Content.assemble(_link(url), "\n\n", browser.PASTE_ADVICE)
    await page.show("Sign in on this page", note, [Field("Address", "only if the browser is elsewhere")])
    if await asyncio.to_thread(browser.open_page, url, settings.environ):
        page.tell("Waiting for your browser…")
    else:
        page.app.copy_to_clipboard(url)
        page.tell("The link was sent to your clipboard. Waiting for the browser…")
    while True:
        with page.showing_faults(select=True):
            callback.paste((await page.filled())[0])
            return


def _link(url: str) -> Content:
    return Content(url).stylize("$accent").stylize(Style(link=url))
