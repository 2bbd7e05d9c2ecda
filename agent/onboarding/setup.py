"""The first run: finding a model to use, checking it, and saving the choice."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

import httpx2
import yaml

from agent.common.safe_json import mappings
from agent.common.text import counted
from agent.configuration import config_edit
from agent.configuration.config import Section
from agent.configuration.endpoints import Endpoint, read_endpoint, same_server
from agent.configuration.sign_in.chatgpt import is_signed_in
from agent.errors import UserError
from agent.llm.base import ModelError, Request
from agent.llm.client import open_model
from agent.llm.network import is_local, is_loopback
from agent.messages import Json, Prefix, UserMessage
from agent.onboarding.accounts import PROVIDERS, checked_key
from agent.settings import Settings

USUAL_PORTS: Mapping[str, int] = {"Ollama": 11434, "LM Studio": 1234, "llama-server": 8080}
PROBE_SECONDS = 3
KEY_VARIABLE = "MODEL_API_KEY"
_SERVERS_OWN = {"provider", "base_url", "url", "api", "api_key", "key_env", "api_key_env", "api_mode", "transport"}
_SERVERS_OWN |= {"extra_headers", "extra_body", "context_length", "prices"}
_OVERRULED = "{} is set, and would overrule this choice. Unset it and start again."
_NOT_FOR_CHAT = re.compile(
    "embed|whisper|tts|transcribe|audio|realtime|image|dall-e|sora|moderation|guard|babbage|davinci"
)


@dataclass(frozen=True)
class Offer:
    name: str
    reason: str  # how it was found
    endpoint: Endpoint


def configured_offers(settings: Settings) -> list[Offer]:
    """What the environment and the config hold. No provider is contacted until it is chosen."""
    offers = []
    if url := settings.env.text("OPENAI_BASE_URL"):
        endpoint = typed_endpoint(url, settings.env.text("OPENAI_API_KEY"))
        offers.append(Offer(urlsplit(url).netloc.rpartition("@")[2], "OPENAI_BASE_URL is set", endpoint))
    for name, endpoint in settings.providers.items():
        known = next((each for each in PROVIDERS if each.name == name and each.key_page), None)
        if endpoint.token_file:
            offers += [Offer("ChatGPT", "signed in", endpoint)] if is_signed_in(endpoint.token_file) else []
        elif known and settings.env.text(known.variable):
            offers.append(Offer(known.title, f"{known.variable} is set", endpoint))
        else:
            offers.append(Offer(name, "named in config.yaml", endpoint))
    return offers


async def running_servers(ports: Mapping[str, int] = USUAL_PORTS) -> list[Offer]:
    async def probe(name: str, port: int) -> Offer | None:
        url = f"http://127.0.0.1:{port}/v1"
        with suppress(httpx2.HTTPError, TimeoutError, ValueError):  # nothing is there, or some other program is
            async with asyncio.timeout(PROBE_SECONDS):
                document = json.loads((await client.get(f"{url}/models")).raise_for_status().content)
            if isinstance(document, dict) and "data" in document:
                return Offer(name, f"running here, {counted(len(mappings(document['data'])), 'model')}", Endpoint(url))
        return None

    async with httpx2.AsyncClient(trust_env=False, verify=False) as client:  # plain HTTP: loads no certificates
        return [offer for offer in await asyncio.gather(*(probe(*server) for server in ports.items())) if offer]


def typed_endpoint(address: str, key: str = "", model: str = "") -> Endpoint:
    if not (address := address.strip()):
        raise UserError("Give the server's address, such as http://localhost:8080/v1.")
    if "://" not in address:
        address = f"{'http' if is_local(address.partition('/')[0].partition(':')[0]) else 'https'}://{address}"
    typed = Section({"base_url": address, "api_key": checked_key(key), "default": model})
    try:
        return read_endpoint(typed, Section({}), {}, Endpoint(""))
    except UserError as error:
        raise UserError(str(error).replace("base_url", "That", 1)) from None


async def list_models(endpoint: Endpoint, *, optional: bool = False) -> tuple[Endpoint, list[str]]:
    """The endpoint, with `/v1` added if that was all that it lacked, and its models. Some servers list none."""
    try:
        return endpoint, await _models_at(endpoint)
    except ModelError:
        if not urlsplit(endpoint.base_url).path:
            with suppress(ModelError):
                completed = replace(endpoint, base_url=f"{endpoint.base_url}/v1")
                return completed, await _models_at(completed)
        if optional:
            return endpoint, []
        raise


async def check(endpoint: Endpoint, models: list[str]) -> None:
    """Ask the model for a word. A provider's list of models may be public, and so says nothing of the key."""
    if endpoint.model in models and is_loopback(endpoint.host):
        return  # a local server would first have to load the model
    request = Request(Prefix("Reply with one word."), [UserMessage("Hello")], retry=False, correct=True)
    model = open_model(endpoint)
    try:
        await model.reply(request, lambda event: None)
    finally:
        await model.close()


def save_endpoint(settings: Settings, endpoint: Endpoint) -> None:
    """This blocks. A key from the environment stays there; a typed one goes to `.env`."""
    from_environment = settings.env.text("OPENAI_BASE_URL")
    if from_environment and not same_server(from_environment, endpoint.base_url):
        raise UserError(_OVERRULED.format("OPENAI_BASE_URL"))
    _require_effect(settings, endpoint.model)
    choice = {"provider": endpoint.provider or "custom", "default": endpoint.model}
    if not endpoint.provider:
        choice["base_url"] = endpoint.base_url
        if endpoint.api_key and not (from_environment and endpoint.api_key == settings.env.text("OPENAI_API_KEY")):
            names = (KEY_VARIABLE, *(f"{KEY_VARIABLE}_{number}" for number in range(2, 1000)))
            name = next(name for name in names if settings.env.text(name) in ("", endpoint.api_key))
            dotenv = config_edit.with_variables(config_edit.text_of(settings.home.dotenv), {name: endpoint.api_key})
            config_edit.save(settings.home.dotenv, dotenv)
            choice["key_env"] = name
    _save_choice(settings, choice)


def save_local(settings: Settings, gguf: str = "") -> None:
    """This blocks."""
    if gguf and settings.env.text("OPENAI_BASE_URL"):
        raise UserError(_OVERRULED.format("OPENAI_BASE_URL"))
    _require_effect(settings, gguf)
    _save_choice(settings, {"provider": "local", "default": gguf})


def _require_effect(settings: Settings, model: str) -> None:
    """Not from `settings.env`, which also holds `--model`: a flag is gone by the next launch."""
    if (settings.environ.get("HERMES_MODEL") or settings.dotenv.get("HERMES_MODEL") or model).strip() != model:
        raise UserError(_OVERRULED.format("HERMES_MODEL"))


async def _models_at(endpoint: Endpoint) -> list[str]:
    model = open_model(endpoint)
    try:
        return sorted(await model.list_models(), key=lambda name: bool(_NOT_FOR_CHAT.search(name)))
    finally:
        await model.close()


def _save_choice(settings: Settings, choice: Json) -> None:
    text = config_edit.text_of(settings.home.config)
    stored = Section(yaml.safe_load(text) or {}).get("model")
    old = Section(stored if isinstance(stored, dict) else {})
    # What was set for another server, its key above all, must not reach this one.
    same = same_server(old.text("base_url"), choice.get("base_url", "")) and (
        "base_url" in choice or old.text("provider") in ("", choice["provider"])
    )
    dropped = {"api_key", "api"} if same and "key_env" in choice else set() if same else _SERVERS_OWN
    kept = {key.lower(): old.get(key) for key in old if key.lower() not in dropped}
    if len(kept) < len(old.values):
        text = config_edit.with_value(text, ["model"], kept | choice)
    for key, value in choice.items():
        text = config_edit.with_value(text, ["model", key], value)
    config_edit.save(settings.home.config, text)
