"""Asking a server for a model's context window, slots and prices."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from agent.common import safe_json
from agent.llm.failure import Failure
from agent.messages import Json

if TYPE_CHECKING:
    from agent.llm.connection import Connection

DEFAULT_WINDOW = 128_000  # for a model that neither its server nor the catalogue knows
PROBE_SECONDS = 5
_WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_PRICE_KEYS = {"input": "prompt", "output": "completion", "cached": "input_cache_read"}
_PRICE_KEYS |= {"cache_write": "input_cache_write"}


@dataclass
class Facts:
    window: int | None = None
    slots: int | None = None
    prices: dict[str, float] = field(default_factory=dict)
    enlarge: str = ""  # how to give this kind of local server a larger window
    settled: bool = True  # False: ask again, as the model is not loaded yet


def listed(document: object) -> list[Json]:
    return safe_json.mappings(safe_json.at(document, "data") or safe_json.at(document, "models") or document)


def model_names(document: object) -> list[str]:
    """A ChatGPT plan lists `slug`s, some of them hidden."""
    names = (_name(entry) for entry in listed(document) if entry.get("visibility") != "hide")
    return [safe_json.repaired(name) for name in dict.fromkeys(names) if name]


def _name(entry: Json) -> str:
    return safe_json.string(entry.get("id") or entry.get("slug") or entry.get("name"))


async def discover(connection: "Connection", model: str, *, local: bool) -> Facts:
    facts = Facts()

    async def ask(path: str, body: bytes | None = None) -> Any:
        try:
            return await connection.fetch(path, body, PROBE_SECONDS)
        except Failure as failure:
            if failure.status in (0, 503):  # not up yet. Any other answer means that it has no such page
                facts.settled = False
            return None

    paths = [connection.models_path, *([f"/props?model={quote(model, safe='', errors='replace')}"] if local else [])]
    models, *props = await asyncio.gather(*map(ask, paths))
    entries = {_name(entry): entry for entry in listed(models)}
    entry = entries.get(model) or entries.get(model.rpartition(":")[0]) or {}  # without a suffix such as :nitro
    facts.window = safe_json.count(*map(entry.get, _WINDOW_KEYS)) or None
    for kind, key in _PRICE_KEYS.items():
        if (price := safe_json.number(safe_json.at(entry, "pricing", key))) is not None:
            facts.prices[kind] = price * 1e6
    if not local:
        return facts

    facts.slots = safe_json.count(safe_json.at(props[0], "total_slots")) or None
    if window := safe_json.count(safe_json.at(props[0], "default_generation_settings", "n_ctx")):
        facts.window, facts.enlarge = window, "Start llama-server with a larger --ctx-size."
    if facts.window or not facts.settled:
        return facts

    ollama, studio = await asyncio.gather(ask("/api/ps"), ask("/api/v1/models"))
    if isinstance(safe_json.at(ollama, "models"), list):
        facts.enlarge = "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or set num_ctx in a Modelfile."
        facts.slots = 1  # its default; it does not tell when OLLAMA_NUM_PARALLEL has raised that
        running = [each for each in listed(ollama) if each.get("name") in (model, f"{model}:latest")]
        facts.window, facts.settled = safe_json.count(*(each.get("context_length") for each in running)), bool(running)
        if not facts.window:
            shown = await ask("/api/show", json.dumps({"model": model}).encode())
            found = re.search(r"num_ctx\s+(\d{1,9})", safe_json.string(safe_json.at(shown, "parameters")))
            facts.window = int(found[1]) if found else None
    for each in listed(studio):
        instances = safe_json.mappings(each.get("loaded_instances"))
        if loaded := [one for one in instances if model in (one.get("id"), each.get("key"))]:
            facts.window = safe_json.count(safe_json.at(loaded[0], "config", "context_length"))
            facts.slots = safe_json.count(safe_json.at(loaded[0], "config", "parallel"))
            facts.enlarge = "Load the model in LM Studio with a larger context length."
        elif each.get("key") == model:
            facts.settled = False
    return facts
