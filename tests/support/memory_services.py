"""Stand-ins for the hosted memory services. The tests check each one with its vendor's own SDK."""

import re
from collections import defaultdict

from aiohttp import web

KEY = "memory-service-test-key"
NOW = "2026-01-01T00:00:00Z"


class StandIn:
    """Keeps what each user said, and recalls all of it."""

    scheme = "Bearer"

    def __init__(self):
        self.kept = defaultdict(list)
        self.requests = []  # (method, route, names of the fields sent)

    async def __aenter__(self):
        app = web.Application(middlewares=[self._check])
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @web.middleware
    async def _check(self, request, handler):
        if request.headers.get("Authorization") != f"{self.scheme} {KEY}":
            return web.json_response({"detail": "Invalid API key"}, status=401)
        if request.match_info.http_exception:
            raise request.match_info.http_exception
        body = await request.json() if request.can_read_body else dict(request.query)
        self.requests.append((request.method, request.match_info.route.resource.canonical, frozenset(body)))
        return web.json_response(await handler({**request.match_info, **body}))


class Mem0StandIn(StandIn):
    scheme = "Token"

    def routes(self):
        return [
            web.get("/v1/ping/", self.ping),
            web.post("/v3/memories/add/", self.add),
            web.post("/v3/memories/search/", self.search),
        ]

    async def ping(self, sent):
        return {"org_id": "org", "project_id": "project", "user_email": "user@example.com"}

    async def add(self, sent):
        self.kept[sent["user_id"]] += [message["content"] for message in sent["messages"]]
        return {"status": "PENDING", "event_id": "1"}

    async def search(self, sent):
        kept = self.kept[sent["filters"]["user_id"]]
        return {"results": [{"id": str(n), "memory": text, "score": 0.9} for n, text in enumerate(kept)]}


class HonchoStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.created = set()

    def routes(self):
        workspace = "/v3/workspaces/{workspace_id}"
        return [
            web.post("/v3/workspaces", self.create),
            web.post(f"{workspace}/peers", self.create),
            web.post(f"{workspace}/sessions", self.create),
            web.post(f"{workspace}/sessions/{{session_id}}/messages", self.add),
            web.get(f"{workspace}/peers/{{peer_id}}/context", self.context),
        ]

    def require(self, *names):
        if not self.created.issuperset(filter(None, names)):
            raise web.HTTPNotFound

    async def create(self, sent):
        self.require(sent.get("workspace_id"))
        if not re.fullmatch(r"[A-Za-z0-9_-]+", sent["id"]):
            raise web.HTTPUnprocessableEntity
        self.created.add(sent["id"])
        return {**sent, "created_at": NOW, "is_active": True}

    async def add(self, sent):
        self.require(sent["workspace_id"], sent["session_id"], *(message["peer_id"] for message in sent["messages"]))
        for message in sent["messages"]:
            self.kept[message["peer_id"]].append(message["content"])
        return [{**sent, **message, "id": "1", "created_at": NOW, "token_count": 1} for message in sent["messages"]]

    async def context(self, sent):
        self.require(sent["workspace_id"], peer := sent["peer_id"])
        return {"peer_id": peer, "target_id": peer, "representation": "\n".join(self.kept[peer]), "peer_card": None}


class SupermemoryStandIn(StandIn):
    def routes(self):
        return [
            web.post("/ns/{namespace}/document", self.add),
            web.post("/ns/{namespace}/search", self.search),
            web.post("/ns/{namespace}/profile", self.profile),
        ]

    async def add(self, sent):
        self.kept[sent["namespace"]].append(sent["content"])
        return {"id": sent["id"], "status": "queued"}

    async def search(self, sent):
        kept = self.kept[sent["namespace"]]
        return {"results": [{"id": str(n), "chunk": text, "similarity": 0.9} for n, text in enumerate(kept)]}

    async def profile(self, sent):
        static = [{"id": "1", "memory": "Has a profile"}] if self.kept[sent["namespace"]] else []
        return {"profile": {"static": static, "dynamic": [], "buckets": {}}}
