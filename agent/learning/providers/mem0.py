"""mem0: the hosted platform through its REST API, or the open-source library on this machine."""

from agent.learning.providers.base import MemoryProvider, Turn, bullets
from agent.learning.providers.mem0_local import START_SECONDS, LocalMem0
from agent.learning.providers.rest import Service
from agent.messages import Json
from agent.settings import Settings


class Mem0(MemoryProvider):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        modes = ("platform", "oss")
        configured = settings.config.section("memory").section("mem0").word("mode", modes, "platform")
        self._backend: LocalMem0 | Service
        if settings.env.word("MEM0_MODE", modes, configured) == "oss":
            self._backend = LocalMem0(settings)
            self.start_seconds = START_SECONDS
        else:
            url = settings.env.text("MEM0_HOST")
            self._backend = Service(settings, url, "https://api.mem0.ai", "MEM0_API_KEY", "Token")

    async def start(self) -> None:
        if isinstance(self._backend, LocalMem0):
            await self._backend.start()

    async def recall(self, turn: Turn) -> str:
        found = await self._call("search", {"query": turn.text, "filters": {"user_id": turn.user_id}, "top_k": 8})
        return bullets([result.get("memory") for result in found["results"]])

    async def sync(self, turn: Turn, answer: str) -> None:
        messages = [{"role": "user", "content": turn.text}, {"role": "assistant", "content": answer}]
        await self._call("add", {"messages": messages, "user_id": turn.user_id})

    async def shutdown(self) -> None:
        await self._backend.close()

    async def _call(self, method: str, arguments: Json) -> Json:
        """The library's methods take the same arguments as the routes of the same name."""
        reply: Json
        if isinstance(self._backend, LocalMem0):
            reply = await self._backend.call(method, arguments)
        else:
            reply = await self._backend.post(f"/v3/memories/{method}/", arguments)
        return reply
