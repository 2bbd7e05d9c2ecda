"""Runs the open-source mem0 library in a process of its own.

It takes seconds to import, blocks, prints, and obeys environment variables over its settings. In a child it can
do none of that to us, and it can be stopped in the middle of a slow call.

Only one process can open the embedded store. To share it, set `vector_store.config.url` to a Qdrant server.
"""

import asyncio
import importlib.util
import itertools
import json
import sys
from pathlib import Path
from typing import Any

from agent.configuration.endpoints import same_server
from agent.errors import UserError
from agent.messages import Json
from agent.settings import Settings

START_SECONDS = 15
EXIT_SECONDS = 2
# With the first, mem0 sends conversations to OpenRouter whatever it is told. The rest would pair a key with
# a server that it was not given for.
_WITHHELD = ("OPENROUTER_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE")


class LocalMem0:
    def __init__(self, settings: Settings) -> None:
        if importlib.util.find_spec("mem0") is None:
            raise UserError("mem0's open-source mode needs its library. Install hermes-tui[mem0].")
        folder = settings.home.path / "mem0"
        folder.mkdir(exist_ok=True)
        settings.home.logs.mkdir(exist_ok=True)
        self._config = library_config(settings, folder)
        self._log = settings.home.logs / "mem0.log"
        self._environ = {name: value for name, value in settings.environ.items() if name not in _WITHHELD}
        self._environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
        self._process: asyncio.subprocess.Process | None = None
        self._reader: asyncio.Task[None] | None = None
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._numbers = itertools.count()

    async def start(self) -> None:
        with await asyncio.to_thread(self._log.open, "wb") as log:
            # -P keeps the worker's folder, where our own mem0.py is, off its import path.
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", Path(__file__).with_name("mem0_worker.py")),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=self._environ,
                limit=2**24,
                start_new_session=True,  # Ctrl+C must not end it before the last turn is kept
            )
        assert self._process.stdout
        self._reader = asyncio.create_task(self._read(self._process.stdout))
        await self.call("open", self._config)

    async def call(self, method: str, arguments: Json) -> Json:
        assert self._process and self._process.stdin and self._reader
        number = next(self._numbers)
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._waiting[number] = reply
        try:
            if not self._reader.done():
                self._process.stdin.write(json.dumps([number, method, arguments]).encode() + b"\n")
            either: list[asyncio.Future[Any]] = [reply, self._reader]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if not reply.done():
            raise UserError(f"mem0's process ended. See {self._log}.")
        if error := reply.result().get("error"):
            raise UserError(error)
        return reply.result()

    async def close(self) -> None:
        if self._process and self._process.stdin and self._reader:
            self._process.stdin.close()
            await asyncio.wait([self._reader], timeout=EXIT_SECONDS)
            if not self._reader.done():
                self._process.kill()
            await self._process.wait()

    async def _read(self, replies: asyncio.StreamReader) -> None:
        async for line in replies:
            number, reply = json.loads(line)
            if number in self._waiting:
                self._waiting[number].set_result(reply)


def library_config(settings: Settings, folder: Path) -> Json:
    """Our own endpoint and a store in the home, changed by what `memory.mem0.oss` sets in mem0's own terms."""
    main = settings.require_endpoint()
    own = settings.config.section("memory").section("mem0").section("oss")
    server = {"openai_base_url": main.base_url, "api_key": main.api_key or "none"}
    defaults: dict[str, tuple[str, Json]] = {
        "llm": ("openai", {**server, "model": main.model}),
        "embedder": ("openai", server),
        "vector_store": ("qdrant", {"path": str(folder / "qdrant"), "on_disk": True}),
    }
    config: Json = {"history_db_path": str(folder / "history.db"), **own.values}
    for part, (provider, values) in defaults.items():
        chosen = own.section(part).text("provider", default=provider).lower()
        given = own.section(part).section("config")
        if chosen != provider or given.text("url", "host"):
            values = {}
        elif (url := given.text("openai_base_url")) and not same_server(url, main.base_url):
            values = {**values, "api_key": "none"}
        config[part] = {"provider": chosen, "config": {**values, **given.values}}
    return config
