"""A client of the runs API that holds every answer and event to the OpenAPI description."""

import json
import re
from functools import cache

import httpx
from httpx_sse import aconnect_sse
from jsonschema import Draft202012Validator

from hermes_tui.gateways.runs_api.server import description

KEY = "a-key-for-the-tests-0123"
FINAL = ("run.completed", "run.failed", "run.cancelled")
DOCUMENT = description()


@cache
def _validator(method, path, status):
    response = DOCUMENT["paths"][path][method]["responses"][str(status)]
    if "$ref" in response:
        response = DOCUMENT["components"]["responses"][response["$ref"].rpartition("/")[2]]
    [content] = response["content"].values()
    return Draft202012Validator(content["schema"] | {"components": DOCUMENT["components"]})


def names(events):
    return [event["event"] for event in events]


def only(events, name):
    return [event for event in events if event["event"] == name]


def text(events):
    return "".join(event["delta"] for event in only(events, "message.delta"))


class RunsClient(httpx.AsyncClient):
    def __init__(self, url):
        headers = {"Authorization": f"Bearer {KEY}"}
        # Plain HTTP: without `verify`, each client would load every certificate.
        super().__init__(base_url=url, headers=headers, timeout=45, trust_env=False, verify=False)

    async def send(self, request, *, stream=False, **options):
        response = await super().send(request, stream=stream, **options)
        path, method = re.sub(r"^/v1/runs/[^/]+", "/v1/runs/{run_id}", request.url.path), request.method.lower()
        is_json = response.headers.get("content-type", "").startswith("application/json")
        if is_json and not stream and method in DOCUMENT["paths"].get(path, {}) and response.status_code != 403:
            _validator(method, path, response.status_code).validate(response.json())
        return response

    async def start(self, prompt="hi", headers=None, **fields):
        response = await self.post("/v1/runs", json={"input": prompt, **fields}, headers=headers)
        assert response.status_code == 202, response.text
        return response.json()["run_id"]

    async def act(self, run_id, action, **body):
        return await self.post(f"/v1/runs/{run_id}/{action}", json=body)

    async def status(self, run_id):
        return (await self.get(f"/v1/runs/{run_id}")).json()

    async def events(self, run_id, *, until=None, after=None):
        """Each with its frame's `id`. With `until`, the connection is dropped at the first event of that name."""
        headers, events = {} if after is None else {"Last-Event-ID": str(after)}, []
        async with aconnect_sse(self, "GET", f"/v1/runs/{run_id}/events", headers=headers) as source:
            async for frame in source.aiter_sse():
                if frame.data:  # httpx-sse reports a comment as an empty event
                    event = json.loads(frame.data)
                    if event["event"] != "message.delta" or len(events) < 20:
                        _validator("get", "/v1/runs/{run_id}/events", 200).validate(event)
                    events.append(event | {"id": int(frame.id)})
                    if event["event"] == until:
                        return events
        assert until is None, f"no {until} in {events}"
        assert [name for name in names(events) if name in FINAL] == names(events)[-1:]
        return events

    async def run(self, prompt="hi", headers=None, **fields):
        return await self.events(await self.start(prompt, headers, **fields))
