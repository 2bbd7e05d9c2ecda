"""Serves a model on this machine for as long as we run, fetching first whatever is missing."""

import asyncio
import os
import secrets
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import httpx2

from agent.common.text import printable
from agent.configuration.endpoints import Endpoint
from agent.errors import UserError
from agent.llm.local import hub
from agent.llm.local.engines import Engine, Launch, channel, choose_engine, engines_folder
from agent.llm.local.gguf import Header, read_header
from agent.llm.local.progress import Download, Progress, Report
from agent.settings import Settings
from agent.store.locks import lock_file

__all__ = ["Download", "Progress", "downloads", "local_model"]

DEFAULT_WINDOW = 16_384
# The engine's process group holds a shell that waits on a pipe from us, and kills the group when the pipe closes.
# The system closes it however we end, so stopping and `kill -9` take the same path.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&- </dev/null'


async def downloads(settings: Settings, gguf: str) -> list[Download]:
    """What `local_model` would have to fetch. Only an engine's size needs the network."""
    engine = await _engine_for(settings, gguf)
    needed = [hub.DEFAULT_MODEL.remaining(settings)] if _lacks_model(settings, gguf) else []
    if not engine.find(settings):
        from agent.llm.local import conda

        needed.append(await conda.size_up(engine, engines_folder(settings), channel(settings)))
    return needed


@asynccontextmanager
async def local_model(settings: Settings, gguf: str, progress: Report) -> AsyncIterator[Endpoint]:
    """`gguf` is a file, or "" for the default model."""
    engine = await _engine_for(settings, gguf)
    path = _model_path(settings, gguf)
    async with AsyncExitStack() as stack:
        try:
            program = await _fetch_missing(settings, gguf, engine, progress)
            header = await _usable_header(path)
            window = _window(settings, header)
            launch = Launch(path, header, window, _free_port(), secrets.token_urlsafe(), engines_folder(settings))
            progress(Progress(f"Loading {launch.name} in {engine.name}"))
            arguments, variables = await asyncio.to_thread(engine.prepare, launch)
            settings.home.logs.mkdir(exist_ok=True)
            log = settings.home.logs / "local-model.log"
            process = await stack.enter_async_context(
                tethered([program, *arguments], {**settings.environ, **variables}, log)
            )
        except OSError as error:
            raise UserError(f"Cannot start {engine.name}: {error}.") from error
        await _until_loaded(engine, launch, process, log)
        endpoint = Endpoint(f"http://127.0.0.1:{launch.port}/v1", launch.name, launch.key, "local", "chat_completions")
        yield replace(endpoint, context_length=window)


async def _engine_for(settings: Settings, gguf: str) -> Engine:
    """The default model is known to fit our template, so it need not be here yet."""
    return choose_engine(settings, not gguf or (await _usable_header(_model_path(settings, gguf))).fits_our_template)


async def _usable_header(path: Path) -> Header:
    header = await asyncio.to_thread(read_header, path)
    if not header.shows_tools and not header.is_chatml:
        raise UserError(
            f"The chat template in {path} has no place for tools, so this model cannot work as an agent. "
            "Choose an instruction-tuned model that calls tools, or pass --local alone for the default one."
        )
    return header


async def _fetch_missing(settings: Settings, gguf: str, engine: Engine, progress: Report) -> str:
    """Returns the engine's program."""
    if (program := engine.find(settings)) and not _lacks_model(settings, gguf):
        return program
    with await _download_lock(settings, progress):
        if not engine.find(settings):
            from agent.llm.local import conda

            await conda.install(engine, engines_folder(settings), channel(settings), progress)
        if _lacks_model(settings, gguf):
            await hub.download(hub.DEFAULT_MODEL, settings, progress)
    return engine.find(settings) or engine.program


async def _download_lock(settings: Settings, progress: Report) -> BinaryIO:
    while True:  # a thread that waited for it could not be cancelled
        try:
            return await asyncio.to_thread(lock_file, settings.home.locks / "local-model.lock", wait=False)
        except BlockingIOError:
            progress(Progress("Waiting for another hermes-tui to finish the download"))
            await asyncio.sleep(0.25)


async def _until_loaded(engine: Engine, launch: Launch, process: asyncio.subprocess.Process, log: Path) -> None:
    """There is no time limit, since a large model on a slow disk takes minutes."""
    address = f"http://127.0.0.1:{launch.port}"
    async with httpx2.AsyncClient(base_url=address, timeout=None, trust_env=False, verify=False) as client:
        while process.returncode is None:
            with suppress(httpx2.TransportError):  # it is not listening yet, or it has just died
                if (await client.get(engine.health_path)).is_success:
                    return await engine.load(launch, client)
            await asyncio.sleep(0.1)
    last_words = printable((await asyncio.to_thread(log.read_bytes))[-2000:].decode(errors="replace")).splitlines()[-6:]
    raise UserError(
        f"{engine.name} stopped with status {process.returncode} while loading {launch.gguf}:\n"
        + "".join(f"  {line}\n" for line in last_words)
        + f"If memory ran out, use a smaller model or lower local.context_length. The whole log is {log}."
    )


def _model_path(settings: Settings, gguf: str) -> Path:
    if gguf:
        return Path(os.path.expanduser(gguf)).absolute()
    former = (default := hub.DEFAULT_MODEL.path(settings)).with_name(hub.FORMER_DEFAULT_FILE)
    return former if former.exists() else default


def _lacks_model(settings: Settings, gguf: str) -> bool:
    return not gguf and not _model_path(settings, "").exists()


def _window(settings: Settings, header: Header) -> int:
    wanted = settings.config.section("local").integer("context_length", DEFAULT_WINDOW, minimum=2048)
    return min(wanted, header.context_length or wanted)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@asynccontextmanager
async def tethered(
    command: Sequence[str], environ: Mapping[str, str], log: Path
) -> AsyncIterator[asyncio.subprocess.Process]:
    theirs, ours = os.pipe()
    with open(ours, "wb") as tether:  # noqa: ASYNC230 (a pipe)
        with open(theirs, "rb") as stdin, await asyncio.to_thread(log.open, "wb") as output:  # noqa: ASYNC230
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _TETHER, "sh", *command),
                stdin=stdin,
                stdout=output,
                stderr=output,
                env=environ,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            tether.close()
            await process.wait()
