"""The routes about runs, and the stream of a run's events."""

import asyncio
from contextlib import suppress

from aiohttp import web

from agent.errors import UserError
from agent.events import Remarks, usage_json
from agent.llm.base import ModelError
from agent.session.side_question import SideQuestionBusy
from hermes_tui.gateways.runs_api import bodies
from hermes_tui.gateways.runs_api.archive import Feed
from hermes_tui.gateways.runs_api.guards import ApiError, bad_field, run_not_found
from hermes_tui.gateways.runs_api.run import Run
from hermes_tui.gateways.runs_api.runs import Runs
from hermes_tui.gateways.runs_api.settings import ApiSettings

OPENING_SECONDS = 2  # how long `steer` and `btw` wait for a run that is still opening its session
_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class RunRoutes:
    def __init__(self, runs: Runs, api: ApiSettings) -> None:
        self._runs = runs
        self._api = api

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/runs", self.start, name="runs"),
            web.get("/v1/runs/{run_id}", self.status, name="run_status", allow_head=False),
            web.get("/v1/runs/{run_id}/events", self.events, name="run_events", allow_head=False),
            web.post("/v1/runs/{run_id}/stop", self.stop, name="run_stop"),
            web.post("/v1/runs/{run_id}/approval", self.approval, name="run_approval"),
            web.post("/v1/runs/{run_id}/steer", self.steer, name="run_steer"),
            web.post("/v1/runs/{run_id}/btw", self.btw, name="run_btw"),
        ]

    async def start(self, request: web.Request) -> web.Response:
        order = await asyncio.to_thread(bodies.read_order, await bodies.read_object(request), request.headers)
        run_id, replayed = await self._runs.start(order)
        headers = {"X-Hermes-Session-Key": order.memory_key, "Idempotency-Replayed": "true" if replayed else ""}
        headers = {name: value for name, value in headers.items() if value}
        return web.json_response({"run_id": run_id, "status": "started"}, status=202, headers=headers)

    async def status(self, request: web.Request) -> web.Response:
        record, _ = await self._runs.find(request.match_info["run_id"])
        return web.json_response(record.status)

    async def events(self, request: web.Request) -> web.StreamResponse:
        _, feed = await self._runs.find(request.match_info["run_id"])
        return await stream(request, feed, self._api)

    async def stop(self, request: web.Request) -> web.Response:
        if not (run := await self._unfinished(request)):
            raise run_not_found(request.match_info["run_id"])
        run.stop()
        return web.json_response({"run_id": run.id, "status": "stopping"})

    async def approval(self, request: web.Request) -> web.Response:
        run, body = await self._unfinished(request), await bodies.read_object(request)
        choice, request_id = bodies.read_choice(body), bodies.text_field(body, "request_id")
        remarks = Remarks(bodies.text_field(body, "reason"))
        if not run:
            raise ApiError(409, "The run has ended, so there is nothing to approve.", "approval_not_active")
        approvals = run.conversation.approvals if run.conversation else None
        waiting = approvals and approvals.pending
        if not (approvals and waiting and approvals.answer(request_id or waiting.request_id, choice, remarks)):
            raise ApiError(409, f"Run has no such pending approval: {run.id}", "approval_not_pending")
        choice = waiting.plain_yes if choice == "once" else choice
        answer = {"object": "hermes.run.approval_response", "run_id": run.id, "choice": choice, "resolved": 1}
        return web.json_response(answer)

    async def steer(self, request: web.Request) -> web.Response:
        run, text = await self._opened(request), bodies.read_steering(await bodies.read_object(request))
        if not run or not run.steer(text):
            raise ApiError(409, "The run is not running, so it cannot be steered.", "run_not_accepting_steer")
        return web.json_response({"object": "hermes.run.steer", "run_id": run.id, "accepted": True})

    async def btw(self, request: web.Request) -> web.Response:
        run, question = await self._opened(request), bodies.text_field(await bodies.read_object(request), "question")
        if not question.strip():
            raise bad_field("question", "is missing or empty")
        if not run or not run.conversation:
            raise ApiError(409, "The run is not running. Ask in a new run on its session.", "run_not_active")
        try:
            answer = await run.conversation.side_questions.ask(question)
        except SideQuestionBusy as error:
            raise ApiError(409, str(error), "side_question_busy") from None
        except ModelError as error:
            raise ApiError(502, str(error), "model_error") from None
        except UserError as error:
            raise ApiError(400, f"'question': {error}", param="question") from None
        return web.json_response({"answer": answer.markdown, "usage": usage_json(answer.usage)})

    async def _unfinished(self, request: web.Request) -> Run | None:
        """None for a run that has ended; 404 for one that is unknown."""
        _, feed = await self._runs.find(run_id := request.match_info["run_id"])
        return None if feed.ended else self._runs.live[run_id]

    async def _opened(self, request: web.Request) -> Run | None:
        if run := await self._unfinished(request):
            with suppress(TimeoutError):
                await asyncio.wait_for(run.settled.wait(), OPENING_SECONDS)
        return run


async def stream(request: web.Request, feed: Feed, api: ApiSettings) -> web.StreamResponse:
    given = request.headers.get("Last-Event-ID", "").strip() or "0"
    if not given.isdecimal() or len(given) > 18 or (sent := int(given)) > feed.last_id:
        raise bad_field("Last-Event-ID", "must be the id of one of this run's events")
    if feed.ended and sent == feed.last_id:
        return web.Response(status=204, headers=_HEADERS)  # the one answer that makes an EventSource stop reconnecting
    response = web.StreamResponse(headers=_HEADERS)
    try:
        await response.prepare(request)
        while not (feed.ended and sent == feed.last_id):
            sent, frames = await _next(feed, sent, api.keepalive_seconds)
            if not frames:
                break
            async with asyncio.timeout(api.stalled_seconds):
                await response.write(frames)
        async with asyncio.timeout(api.stalled_seconds):
            await response.write_eof(b": stream closed\n\n")
    except (TimeoutError, ConnectionError):
        if request.transport:  # the reader has stalled or left, and may come back with `Last-Event-ID`
            request.transport.abort()
    return response


async def _next(feed: Feed, sent: int, patience: float) -> tuple[int, bytes]:
    try:
        async with asyncio.timeout(patience):
            await feed.wait(sent)
    except TimeoutError:
        return sent, b": keepalive\n\n"
    return await feed.read(sent)
