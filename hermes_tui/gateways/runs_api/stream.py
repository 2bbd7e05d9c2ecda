"""Sends a run's feed as server-sent events."""

import asyncio

from aiohttp import web

from hermes_tui.gateways.runs_api.errors import bad_field
from hermes_tui.gateways.runs_api.feed import Feed
from hermes_tui.gateways.runs_api.settings import ApiSettings

_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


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
