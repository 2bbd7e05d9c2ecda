"""Honcho, hosted or on the user's own server, through version 3 of its REST API."""

import re
from urllib.parse import quote

from agent.learning.providers.base import MemoryProvider, Turn, bullets
from agent.learning.providers.rest import Service
from agent.settings import Settings

ASSISTANT = "hermes"
MAX_QUERY_CHARACTERS = 500  # it travels in the address


class Honcho(MemoryProvider):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        url = settings.env.text("HONCHO_BASE_URL", "HONCHO_URL")
        self._service = Service(settings, url, "https://api.honcho.dev", "HONCHO_API_KEY")
        self._workspace = settings.env.text("HONCHO_WORKSPACE_ID", default="hermes")
        self._path = f"/v3/workspaces/{quote(self._workspace, safe='')}"
        self._created: set[tuple[str, str]] = set()

    async def recall(self, turn: Turn) -> str:
        await self._ensure_peer(turn.user_id)
        query = {"search_query": turn.text[:MAX_QUERY_CHARACTERS], "search_top_k": 10}
        context = await self._service.get(f"{self._path}/peers/{turn.user_id}/context", query)
        return f"{bullets(context.get('peer_card') or [])}\n{context.get('representation') or ''}".strip()

    async def sync(self, turn: Turn, answer: str) -> None:
        session = re.sub(r"[^A-Za-z0-9_-]", "-", turn.session_id)
        await self._ensure_peer(turn.user_id)
        await self._ensure_peer(ASSISTANT)
        await self._ensure(f"{self._path}/sessions", session)
        messages = [{"peer_id": turn.user_id, "content": turn.text}, {"peer_id": ASSISTANT, "content": answer}]
        await self._service.post(f"{self._path}/sessions/{session}/messages", {"messages": messages})

    async def shutdown(self) -> None:
        await self._service.close()

    async def _ensure_peer(self, name: str) -> None:
        await self._ensure("/v3/workspaces", self._workspace)
        await self._ensure(f"{self._path}/peers", name)

    async def _ensure(self, collection: str, name: str) -> None:
        """Posting to a collection gets the item or creates it."""
        if (collection, name) not in self._created:
            await self._service.post(collection, {"id": name})
            self._created.add((collection, name))
