"""The stand-in server: logins, error bodies, the rate limit, and faults on demand."""

import json
import math
import re
import time
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from tests.support.mattermost.hub import new_id
from tests.support.mattermost.routes import ROUTES, call_webhook
from tests.support.mattermost.world import Refusal, World


@dataclass
class Fault:
    """Makes a bot's matching requests fail: with `status`, or with 0 by cutting the connection."""

    pattern: str  # against "METHOD /path"
    status: int
    times: float = 1
    after_effect: bool = False  # the request is carried out, and only its answer is lost


@dataclass
class Seen:
    line: str
    query: dict
    time: float
    status: int = 0


def as_json(value, status):
    """With no charset after the type, like the real server: clients compare the whole header."""
    return web.Response(body=json.dumps(value).encode(), status=status, content_type="application/json")


class StandIn:
    def __init__(self, sub_path=""):
        self.world = World()
        self.hub = self.world.hub
        self.sub_path = sub_path
        self.url = ""
        self.faults = []
        self.requests = []  # those made by bots
        self._rate = None

    async def __aenter__(self):
        app = web.Application(middlewares=[self._gate], client_max_size=2**27)
        api = f"{self.sub_path}/api/v4"
        app.router.add_get(f"{api}/websocket", self.hub.serve)
        app.router.add_post(f"{self.sub_path}/hooks/{{id}}", partial(call_webhook, self.world))
        for method, path, status, handler in ROUTES:
            app.router.add_route(method, api + path, partial(self._answer, handler, status))
        app.router.add_route("*", "/{rest:.*}", self._web_app)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}{self.sub_path}"
        return self

    async def __aexit__(self, *_):
        for transport in list(self.hub.sockets):
            transport.abort()
        await self._runner.cleanup()

    def fail(self, *arguments, **keywords):
        self.faults.append(Fault(*arguments, **keywords))
        return self.faults[-1]

    def limit_rate(self, per_second=10, burst=100):
        """For bots, which stand for the one remote address that is counted."""
        self._rate, self._allowance, self._counted_at = (per_second, burst), burst, time.monotonic()

    def seen(self, pattern):
        return [request for request in self.requests if re.fullmatch(pattern, request.line)]

    def _caller(self, request):
        return self.world.user_for(request.headers.get("Authorization", "").removeprefix("Bearer "))

    async def _answer(self, handler, status, request):
        if (user := self._caller(request)) is None:
            raise Refusal(401, "api.context.session_expired.app_error")
        answer = await handler(self.world, user, request)
        return answer if isinstance(answer, web.Response) else as_json(answer, status)

    async def _web_app(self, request):
        if request.path.startswith(f"{self.sub_path}/api/"):
            raise Refusal(404, "api.context.404.app_error")
        return web.Response(text="<!doctype html><title>Mattermost</title>", content_type="text/html")

    @web.middleware
    async def _gate(self, request, handler):
        if not (self._caller(request) or {}).get("is_bot"):
            return await self._handle(request, handler)
        line = f"{request.method} {request.path.removeprefix(f'{self.sub_path}/api/v4')}"
        self.requests.append(seen := Seen(line, dict(request.query), time.monotonic()))
        headers = self._count()
        if "Retry-After" in headers:
            response = web.Response(status=429, text="limit exceeded\n")
        elif fault := next((fault for fault in self.faults if fault.times and re.fullmatch(fault.pattern, line)), None):
            fault.times -= 1
            if fault.after_effect:
                await self._handle(request, handler)
            if not fault.status:
                request.transport.abort()
            response = web.Response(status=fault.status or 500, text="<html>Trouble at the proxy</html>")
            headers |= {"Retry-After": "1"} if fault.status == 429 else {}
        else:
            response = await self._handle(request, handler)
        seen.status = response.status
        if not response.prepared:
            response.headers.update(headers)
        return response

    async def _handle(self, request, handler):
        try:
            return await handler(request)
        except Refusal as refusal:
            body = {"id": refusal.error_id, "message": "Refused.", "detailed_error": "", "request_id": new_id()}
            return as_json(body | {"status_code": refusal.status}, refusal.status)

    def _count(self):
        if self._rate is None:
            return {}
        (per_second, burst), now = self._rate, time.monotonic()
        self._allowance, self._counted_at = min(burst, self._allowance + (now - self._counted_at) * per_second), now
        headers = {"X-RateLimit-Limit": burst, "X-RateLimit-Reset": math.ceil((burst - self._allowance) / per_second)}
        if self._allowance < 1:
            headers["Retry-After"] = math.ceil((1 - self._allowance) / per_second)
        else:
            self._allowance -= 1
        return {name: str(value) for name, value in (headers | {"X-RateLimit-Remaining": int(self._allowance)}).items()}
