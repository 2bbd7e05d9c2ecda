"""Supermemory, through version 5 of its REST API. Each user or room is a namespace, and each session a document."""

import asyncio

from agent.learning.providers.base import MemoryProvider, Turn, bullets
from agent.learning.providers.rest import Service
from agent.settings import Settings


class Supermemory(MemoryProvider):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        url = settings.env.text("SUPERMEMORY_BASE_URL")
        self._service = Service(settings, url, "https://api.supermemory.ai", "SUPERMEMORY_API_KEY")

    async def recall(self, turn: Turn) -> str:
        profile, found = await asyncio.gather(
            self._service.post(f"/ns/{turn.user_id}/profile", {}),
            self._service.post(f"/ns/{turn.user_id}/search", {"query": turn.text, "limit": 8}),
        )
        facts = [*profile["profile"]["static"], *found["results"]]
        return bullets([fact.get("memory") or fact.get("chunk") for fact in facts])

    async def sync(self, turn: Turn, answer: str) -> None:
        # The label also keeps a message that is just an address from being fetched as a page.
        document = {"id": turn.session_id, "content": f"User: {turn.text}\n\nAssistant: {answer}"}
        await self._service.post(f"/ns/{turn.user_id}/document", document)

    async def shutdown(self) -> None:
        await self._service.close()
