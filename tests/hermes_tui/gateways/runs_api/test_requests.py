import json

import pytest
from jsonschema import Draft202012Validator

from agent.errors import UserError
from agent.options import Options
from agent.settings import load_settings
from hermes_tui.gateways.runs_api.guards import MAX_BODY_BYTES
from hermes_tui.gateways.runs_api.runs import Runs
from hermes_tui.gateways.runs_api.server import application, serving
from hermes_tui.gateways.runs_api.settings import read_api_settings
from tests.support.model import Gate, say
from tests.support.runs_api import DOCUMENT, KEY

OPERATIONS = {
    (method.upper(), path): operation
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
UNKNOWN = "run_" + "0" * 32
BAD_RUNS = [
    ({}, "input"),
    ({"input": " \n"}, "input"),
    ({"input": 7}, "input"),
    ({"input": []}, "input"),
    ({"input": ["hi"]}, "input[0]"),
    ({"input": [{"role": "assistant", "content": "hi"}]}, "input"),
    ({"input": [{"role": "king", "content": "hi"}]}, "input[0].role"),
    ({"input": [{"content": 7}]}, "input[0].content"),
    ({"input": [{"content": [{"type": "text", "text": 7}]}]}, "input[0].content[0]"),
    (
        {"input": [{"content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]}]},
        "input[0].content[0]",
    ),
    ({"input": [{"content": "a"}] * 10_001}, "input"),
    ({"input": "hi", "conversation_history": "earlier"}, "conversation_history"),
    ({"input": "hi", "conversation_history": [{"content": "a"}]}, "conversation_history[0]"),
    ({"input": "hi", "instructions": ["a"]}, "instructions"),
    ({"input": "hi", "session_id": 7}, "session_id"),
    ({"input": "hi", "session_id": "a\nb"}, "session_id"),
    ({"input": "hi", "session_id": "s" * 257}, "session_id"),
    ({"input": "hi", "model": {}}, "model"),
    ({"input": "hi", "previous_response_id": True}, "previous_response_id"),
]


@pytest.fixture
def api_settings(environ):
    return read_api_settings(load_settings(environ | {"API_SERVER_KEY": KEY}))


async def test_the_description_has_exactly_the_real_routes(runtime, project, api_settings):
    served = await application(Runs(runtime, Options(project), api_settings, None), api_settings)
    assert {(route.method, route.resource.canonical) for route in served.router.routes()} == set(OPERATIONS)
    for schema in DOCUMENT["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


async def test_the_server_describes_itself(serve):
    api = await serve(env={"API_SERVER_MODEL_NAME": "helper"})
    assert (await api.get("/openapi.json")).json() == DOCUMENT
    assert [model["id"] for model in (await api.get("/v1/models")).json()["data"]] == ["helper"]
    capabilities = (await api.get("/v1/capabilities")).json()
    assert capabilities["features"]["run_events_sse"] and not capabilities["features"]["chat_completions"]
    assert {(each["method"], each["path"]) for each in capabilities["endpoints"].values()} <= set(OPERATIONS)


async def test_every_route_but_health_needs_the_key(api):
    for (method, path), operation in OPERATIONS.items():
        for header in ("", KEY, f"Bearer {KEY[:-1]}", f"Basic {KEY}", b"Bearer \xff\xfe"):
            response = await api.request(method, path.format(run_id=UNKNOWN), headers={"Authorization": header})
            assert response.status_code == (200 if operation.get("security") == [] else 401)
    assert response.json() == {
        "error": {"message": "Invalid API key", "type": "invalid_request_error", "code": "invalid_api_key"}
    }


async def test_unknown_runs_and_routes_get_json_errors(api):
    for method, path in (each for each in OPERATIONS if "{run_id}" in each[1]):
        response = await api.request(method, path.format(run_id=UNKNOWN), json={})
        assert (response.status_code, response.json()["error"]["code"]) == (404, "run_not_found")
    assert "openapi.json" in (await api.post("/v1/chat/completions")).json()["error"]["message"]
    assert (await api.get("/v1/runs")).headers["Allow"] == "POST"


async def test_a_wrong_field_is_named(api, model):
    for body, field in BAD_RUNS:
        response = await api.post("/v1/runs", json=body)
        error = response.json()["error"]
        assert (response.status_code, error["param"], error["code"]) == (400, field, None) and field in error["message"]
    long_key = await api.post("/v1/runs", json={"input": "hi"}, headers={"X-Hermes-Session-Key": "k" * 257})
    assert long_key.json()["error"]["param"] == "X-Hermes-Session-Key"
    assert not model.requests


async def test_wrong_bodies_for_a_live_run_leave_it_running(api, model):
    model.play(say(Gate()))
    run_id = await api.start()
    for action, body, field in (
        ("approval", {"choice": "maybe"}, "choice"),
        ("approval", {"choice": ["once"]}, "choice"),
        ("approval", {"choice": "once", "all": []}, "all"),
        ("steer", {}, "input"),
        ("steer", {"text": 7}, "text"),
        ("btw", {"question": 7}, "question"),
        ("btw", {"question": " "}, "question"),
        ("btw", {"question": "?" * 100_001}, "question"),
    ):
        response = await api.act(run_id, action, **body)
        assert (response.status_code, response.json()["error"]["param"]) == (400, field)
    for path in ("/v1/runs", *(f"/v1/runs/{run_id}/{action}" for action in ("approval", "steer", "btw"))):
        for content in (b"", b"{", b"[]", b"null", b'{"input": "\xff"}', b"[" * 100_000, b"9" * 5000):
            assert (await api.post(path, content=content)).status_code == 400
    assert (await api.status(run_id))["status"] == "running"


async def test_json_as_other_tools_write_it_is_taken(api, model):
    body = json.dumps({"input": "caf\u00e9 \ud800", "session_id": None, "stream": True})
    for encoding in ("utf-8-sig", "utf-16"):
        await api.events((await api.post("/v1/runs", content=body.encode(encoding))).json()["run_id"])
    assert [request.last for request in model.requests] == ["caf\u00e9 \ufffd"] * 2


async def test_an_oversized_body_gets_413_with_or_without_a_length(api):
    body = b" " * (MAX_BODY_BYTES + 1)

    async def chunked():
        yield body

    for content in (body, chunked()):
        assert (await api.post("/v1/runs", content=content)).json()["error"]["code"] == "body_too_large"


async def test_browsers_are_refused_unless_configured(api):
    for method in ("GET", "OPTIONS"):
        response = await api.request(method, "/health", headers={"Origin": "https://app.example"})
        assert response.status_code == 403 and "Access-Control-Allow-Origin" not in response.headers


async def test_a_configured_origin_can_read_streams(serve):
    api = await serve(env={"API_SERVER_CORS_ORIGINS": "https://a.example, https://App.example/"})
    origin = {"Origin": "https://app.example"}
    preflight = await api.options("/v1/runs", headers=origin | {"Authorization": ""})
    assert "Last-Event-ID" in preflight.headers["Access-Control-Allow-Headers"]
    stream = await api.get(f"/v1/runs/{await api.start()}/events", headers=origin)
    assert stream.headers["Access-Control-Allow-Origin"] == "https://app.example"
    assert (await api.get("/health", headers={"Origin": "https://b.example"})).status_code == 403


def test_a_flag_beats_the_environment_which_beats_the_config(environ, home, api_settings):
    assert (api_settings.host, api_settings.port, api_settings.max_runs) == ("127.0.0.1", 8642, 10)
    (home / "config.yaml").write_text(f"platforms: {{api_server: {{extra: {{key: {KEY}, port: 1, host: a}}}}}}")
    settings = load_settings(environ | {"API_SERVER_PORT": "2"})
    assert (read_api_settings(settings).host, read_api_settings(settings).port) == ("a", 2)
    assert (read_api_settings(settings, "b", 0).host, read_api_settings(settings, "b", 0).port) == ("b", 0)
    with pytest.raises(UserError, match="shorter than 16"):
        read_api_settings(load_settings(environ | {"API_SERVER_KEY": "k" * 15}))


async def test_a_port_in_use_is_explained(api, project, environ):
    taken = read_api_settings(load_settings(environ | {"API_SERVER_KEY": KEY}), port=api.base_url.port)
    with pytest.raises(UserError, match=r"already in use.*--port"):
        async with serving(api.runtime, Options(project), taken):
            pass
