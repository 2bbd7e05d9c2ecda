"""Checks what a session needs, and says how to mend what is wrong."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Literal

from agent.common.text import counted, one_line
from agent.configuration.endpoints import Endpoint
from agent.errors import UserError
from agent.events import Event, Notice
from agent.llm import catalogue, discovery, explain
from agent.llm.base import Model, ModelError, Reply, Request
from agent.llm.client import open_model
from agent.llm.local.progress import Report
from agent.llm.local.server import downloads, local_model
from agent.llm.network import is_local
from agent.llm.remote import connection_to
from agent.messages import Json, Prefix, UserMessage
from agent.settings import Settings
from agent.store import Store

Verdict = Literal["ok", "warning", "failed", "skipped"]
SMALLEST_WINDOW = 8192
HOSTED_SECONDS, LOCAL_SECONDS = 90, 600
_MODEL_CHECKS = ("Endpoint", "Tool calling", "Context window")
_PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_TOOL: Json = {"name": "read_file", "description": "Read a text file.", "parameters": _PARAMETERS}
_TOOLS_ADVICE = (
    "Choose a model that is trained for tools. On your own server, turn tool parsing on: "
    "--jinja for llama-server, --enable-auto-tool-choice and --tool-call-parser for vLLM."
)


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    text: str  # for anything but `ok`, with the advice


async def examine(settings: Settings, progress: Report) -> AsyncIterator[Finding]:
    """One finding for each check, as soon as it is known."""
    yield (first := _settings(settings))
    waiting = list(_MODEL_CHECKS)
    if first.verdict != "failed":
        try:
            async for finding in _model(settings, progress):
                waiting.remove(finding.check)
                yield finding
        except UserError as error:
            yield Finding(waiting.pop(0), "failed", str(error))
    for check in waiting:
        yield Finding(check, "skipped", "Needs a model that answers.")
    yield await _database(settings)


def _settings(settings: Settings) -> Finding:
    if settings.mistakes:
        return Finding("Settings", "failed", " ".join(settings.mistakes))
    try:
        model = settings.require_endpoint().model if settings.local is None else settings.local or "the local default"
        for task in ("side_question", "background_review"):  # otherwise read only when first needed
            settings.auxiliary(task, Endpoint(""))
    except UserError as error:
        return Finding("Settings", "failed", str(error))
    if settings.warnings:
        return Finding("Settings", "warning", " ".join(settings.warnings))
    return Finding("Settings", "ok", f"Home {settings.home.path}, model {model}, {settings.mode} mode.")


async def _model(settings: Settings, progress: Report) -> AsyncIterator[Finding]:
    async with AsyncExitStack() as stack:
        if settings.local is None:
            endpoint = settings.require_endpoint()
        elif missing := await downloads(settings, settings.local):
            listed = " and ".join(map(str, missing))
            yield Finding("Endpoint", "warning", f"Not downloaded yet: {listed}. Start `hermes-tui` to fetch it.")
            return
        else:
            endpoint = await stack.enter_async_context(local_model(settings, settings.local, progress))
        stack.push_async_callback((model := open_model(endpoint)).close)
        tools = await _tool_calling(model)
        yield Finding("Endpoint", "ok", f"{endpoint.model} answers at {explain.address(endpoint.base_url)}.")
        yield tools
        yield await _window(endpoint)  # last, since Ollama knows the window only once the model is loaded


async def _tool_calling(model: Model) -> Finding:
    """Raises `UserError` when the model does not answer at all, with tools or without."""
    events: list[Event] = []
    try:
        reply = await _ask(model, "Read the file notes.txt with the read_file tool.", (_TOOL,), events)
    except ModelError as refusal:
        try:
            await _ask(model, "Reply with one word.", (), events)
        except ModelError as error:
            raise UserError(f"{error}{await _other_models(model)}") from error
        return Finding("Tool calling", "failed", f"A request with a tool is refused. {refusal} {_TOOLS_ADVICE}")
    if not any(call.name == _TOOL["name"] and not call.fault for call in reply.message.calls):
        did = "sent a broken call" if reply.message.calls else f"only said {one_line(reply.message.text, 60)!r}"
        return Finding("Tool calling", "failed", f"Asked to call a tool, the model {did}. {_TOOLS_ADVICE}")
    if notices := [event.text for event in events if isinstance(event, Notice) and "window" not in event.text]:
        return Finding("Tool calling", "warning", " ".join(notices))
    return Finding("Tool calling", "ok", "The model called a tool when asked to.")


async def _ask(model: Model, text: str, tools: tuple[Json, ...], events: list[Event]) -> Reply:
    request = Request(Prefix("You are a helpful assistant.", tools), [UserMessage(text)], retry=False)
    seconds = LOCAL_SECONDS if is_local(model.endpoint.host) else HOSTED_SECONDS
    try:
        async with asyncio.timeout(seconds):
            try:
                return await model.reply(request, events.append)
            except ModelError:  # a refusal may have taught it the server's dialect
                return await model.reply(request, events.append)
    except TimeoutError:
        raise UserError(f"No whole answer came in {seconds} seconds. Check that the server is not stuck.") from None


async def _other_models(model: Model) -> str:
    try:
        names = await model.list_models()
    except ModelError:  # the failure that is being reported covers this one
        return ""
    if not names or model.endpoint.model in names:
        return ""
    return f" The server does not list {model.endpoint.model}. It has: {one_line(', '.join(names), 300)}"


async def _window(endpoint: Endpoint) -> Finding:
    connection = await asyncio.to_thread(connection_to, endpoint)
    try:
        facts = await discovery.discover(connection, endpoint.model, local=is_local(endpoint.host))
    finally:
        await connection.close()
    await catalogue.fill_in(facts, endpoint, local=is_local(endpoint.host))
    verdict, text = _judge_window(endpoint, facts)
    waits = " The server has one slot, so a side question waits its turn." if facts.slots == 1 else ""
    return Finding("Context window", verdict, text + waits)


def _judge_window(endpoint: Endpoint, facts: discovery.Facts) -> tuple[Verdict, str]:
    stated = endpoint.context_length
    setting = "local.context_length" if endpoint.provider == "local" else "model.context_length"
    if not (known := [window for window in (stated, facts.window) if window]):
        assumed = discovery.DEFAULT_WINDOW
        return "warning", f"The server does not say, so {assumed:,} tokens are assumed. Set {setting} in config.yaml."
    if (window := min(known)) < SMALLEST_WINDOW:
        advice = f"Raise {setting}." if window == stated else facts.enlarge or "Choose a model with a larger one."
        return "failed", f"{window:,} tokens; work with tools needs {SMALLEST_WINDOW:,} or more. {advice}"
    if stated > window:
        return "warning", f"{setting} is {stated:,}, but the server gives {window:,} tokens. Lower or remove it."
    return "ok", f"{window:,} tokens."


async def _database(settings: Settings) -> Finding:
    path = settings.home.database
    try:
        async with Store(settings.home) as store:
            if (state := (await store.database.fetch("PRAGMA quick_check(1)"))[0][0]) != "ok":
                raise UserError(
                    f"{path} is damaged ({one_line(state, 120)}), and has been left as it is. Move it aside to start "
                    "afresh; `sqlite3 FILE .recover` can often rescue its sessions."
                )
            sessions = (await store.database.fetch("SELECT count(*) FROM sessions"))[0][0]
    except UserError as error:
        return Finding("Database", "failed", str(error))
    return Finding("Database", "ok", f"{path} is sound, with {counted(sessions, 'session')}.")
