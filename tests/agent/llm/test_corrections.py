"""A correction is as narrow as its cause. Each error is worded as in the report or package that its test names."""

import base64
import io
import json
import re

import PIL.Image
import pytest

from agent.llm import schemas
from agent.llm.base import ModelError
from agent.messages import Prefix, UserMessage
from agent.options import Options
from tests.agent.llm.test_responses import STREAM
from tests.support.model import chunk, fail
from tests.support.talk import HELLO, LS, picture

TEXT = {"type": "string"}
EITHER = {
    "anyOf": [
        {"type": "object", "properties": {"page": TEXT, "title": TEXT}, "required": ["page", "title"]},
        {"$ref": "#/$defs/ByUrl"},
    ],
    "$defs": {"ByUrl": {"type": "object", "properties": {"url": TEXT, "title": TEXT}, "required": ["url", "title"]}},
}


def foreign(name, **properties):
    return {"name": f"mcp_notes_{name}", "description": "d", "parameters": {"type": "object", "properties": properties}}


def offering(*tools):
    return Prefix("Be brief.", (LS, *tools))


def images_sent(request):
    found = re.findall(rb"base64,([^\"]+)", request.raw)
    return [PIL.Image.open(io.BytesIO(base64.b64decode(data))).size for data in found]


def refuses(talk, objection):
    talk.server.script = lambda request: fail(400, said) if (said := objection(request)) else "ok"


async def test_a_choice_at_a_schemas_root_becomes_one_object(talk):
    """makenotion/notion-mcp-server#340"""
    await talk.ask(prefix=offering(foreign("open") | {"parameters": EITHER}))
    sent = talk.sent.body["tools"][1]["function"]["parameters"]
    assert (sent["type"], list(sent["properties"]), sent["required"]) == ("object", ["page", "title", "url"], ["title"])
    assert "anyOf" not in sent and "anyOf" in EITHER


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"type": ["string", "null"], "format": "uri", "default": None}, TEXT),
        ({"anyOf": [TEXT, {"type": "null"}]}, TEXT),
        ({"const": "a"}, {"type": "string", "enum": ["a"]}),
        ({"type": "integer", "enum": [1, 2]}, {"type": "integer", "description": "One of [1, 2]."}),
        ({"type": "array"}, {"type": "array", "items": TEXT}),
        ({"type": "object", "additionalProperties": True}, {"description": "A JSON object."}),
        ({"$ref": "#/$defs/Text"}, TEXT),
        (True, {}),
    ],
)
async def test_gemini_gets_the_part_of_json_schema_that_it_takes(talk, given, plain):
    talk.use(model="gemini-3-pro")
    tool = foreign("open", value=given)
    tool["parameters"] |= {"$defs": {"Text": TEXT}, "$schema": "draft-07", "required": ["value", "absent"]}
    await talk.ask(prefix=offering(tool))
    expected = {"type": "object", "properties": {"value": plain}, "required": ["value"]}
    assert talk.sent.body["tools"][1]["function"]["parameters"] == expected


def test_a_schema_that_refers_to_itself_stays_small():
    tree = {"type": "object", "properties": {side: {"$ref": "#"} for side in "abcdef"}}
    assert len(json.dumps(schemas.plain(tree))) < 100_000
    assert schemas.with_object_root({"anyOf": [{"$ref": "#"}] * 9})["type"] == "object"


@pytest.mark.parametrize(
    "said",
    [
        "Invalid schema for function 'mcp_notes_bad': 'x' is not valid.",  # OpenAI
        "tools.31.custom.input_schema: JSON schema is invalid.",  # Anthropic
        "Invalid schema at tools[0].tools[31].parameters",  # tools in a namespace
        "* GenerateContentRequest.tools[0].function_declarations[31].parameters.properties[odd]: bad",  # Gemini
        "tools.function.parameters is not a valid moonshot flavored json schema, details: <At path 'properties.odd'>",
    ],
)
async def test_a_refused_tool_is_named_and_dropped_and_its_neighbours_stay(talk, said):
    tools = [*(foreign(str(n), p=TEXT) for n in range(30)), foreign("bad", odd=TEXT), foreign("last")]
    refuses(talk, lambda request: "mcp_notes_bad" in request.tools and said)
    await talk.ask(prefix=offering(*tools))
    tries = len(talk.server.requests)
    await talk.ask(prefix=offering(*tools))
    assert len(talk.sent.tools) == 32 and tries <= 4 and len(talk.server.requests) == tries + 1
    assert talk.notices == ["The endpoint refuses the definition of mcp_notes_bad, so that is left out."]


@pytest.mark.parametrize("bad", [["3"], ["17"], ["1", "4", "15"]])
async def test_tools_are_found_by_trial_when_the_error_names_none(talk, bad):
    bad = {f"mcp_notes_{name}" for name in bad}
    refuses(talk, lambda request: bad & set(request.tools) and "JSON schema conversion failed")
    await talk.ask(prefix=offering(*(foreign(str(n)) for n in range(20))))
    assert len(talk.sent.tools) == 21 - len(bad) and all(name in talk.notices[0] for name in bad)


async def test_a_tool_is_kept_if_a_plainer_schema_is_taken(talk):
    refuses(talk, lambda request: b'"format"' in request.raw and "Invalid schema for function 'mcp_notes_open': uri")
    await talk.ask(prefix=offering(foreign("open", url=TEXT | {"format": "uri"})))
    assert (talk.sent.tools, talk.notices) == (["ls", "mcp_notes_open"], [])


async def test_a_wrong_guess_is_not_remembered(talk):
    refuses(talk, lambda request: "The schema service is down")
    with pytest.raises(ModelError, match="schema service"):
        await talk.ask(prefix=offering(foreign("open")))
    await talk.ask("ok", prefix=offering(foreign("open")))
    assert (talk.sent.tools, talk.notices) == (["ls", "mcp_notes_open"], [])


@pytest.mark.parametrize(
    "said",
    [
        "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length 131",
        "'tools' : maximum number of items is 128",  # Groq
    ],
)
async def test_tools_over_the_limit_are_named_and_our_own_come_first(talk, said):
    refuses(talk, lambda request: len(request.tools) > 128 and said)
    await talk.ask(prefix=Prefix("", (*(foreign(str(n)) for n in range(130)), LS)))
    assert len(talk.sent.tools) == 128 and "ls" in talk.sent.tools
    assert talk.notices[0].endswith("Left out: mcp_notes_127, mcp_notes_128, mcp_notes_129.")


async def test_a_stored_prefix_loses_a_refused_tool_whose_server_is_gone(runtime, model, project):
    stored = await runtime.start(Options(project), [HELLO], prefix=offering(foreign("bad")))
    await stored.close()
    refusal = fail(400, "Invalid schema for function 'mcp_notes_bad'")
    model.script = lambda request: refusal if "mcp_notes_bad" in request.tools else "Answered"
    resumed = await runtime.resume(stored.id, Options(project))
    assert (await resumed.ask("Again")).output == "Answered"


async def test_no_tool_of_our_own_has_an_object_without_properties(conversation, model):
    def bare_objects(schema, path):
        if schema.get("type") == "object" and not schema.get("properties"):
            yield path
        for name, inner in (
            schema.get("properties", {}) | ({"items": schema["items"]} if "items" in schema else {})
        ).items():
            yield from bare_objects(inner, f"{path}.{name}")

    await conversation.ask("hi")
    tools = [tool["function"] for tool in model.requests[0].body["tools"]]
    assert [path for tool in tools for path in bare_objects(tool["parameters"], tool["name"]) if "." in path] == []


TOO_WIDE = "messages.1.content.2.image.source.base64.data: At least one of the image dimensions exceed max allowed size"


@pytest.mark.parametrize(("name", "requests"), [("scripted", 3), ("claude-opus-5-6", 2)])
async def test_an_image_over_8000_pixels_is_scaled_and_later_ones_still_go(talk, name, requests):
    """can1357/oh-my-pi#10633"""
    talk.use(model=name)
    refuses(talk, lambda request: max(map(max, images_sent(request))) > 8000 and f"{TOO_WIDE}: 8000 pixels")
    history = [UserMessage("see", (picture(), picture(10_000, 50)))]
    reply = await talk.ask(history=history)
    await talk.ask(history=[*history, reply.message, UserMessage("and", (picture(9, 9),))])
    assert images_sent(talk.sent) == [(8, 8), (8000, 40), (9, 9)] and len(talk.server.requests) == requests


@pytest.mark.parametrize(("said", "side"), [("Invalid image", 8000), ("An image may be 4,000 px a side", 4000)])
async def test_a_huge_image_is_scaled_however_it_is_refused(talk, said, side):
    refuses(talk, lambda request: max(map(max, images_sent(request))) > side and said)
    await talk.ask(history=[UserMessage("see", (picture(10_000, 50),))])
    assert (images_sent(talk.sent), talk.notices) == ([(side, side // 200)], [])


@pytest.mark.parametrize("said", ["Could not process image", "messages.1.content.2.image_url: Invalid image data"])
async def test_one_bad_image_is_left_out_alone(talk, said):
    refuses(talk, lambda request: (2, 2) in images_sent(request) and said)
    history = [UserMessage("see", tuple(picture(n, n) for n in (1, 2, 3)))]
    reply = await talk.ask(history=history)
    await talk.ask(history=[*history, reply.message, UserMessage("and", (picture(),))])
    assert images_sent(talk.sent) == [(1, 1), (3, 3), (8, 8)] and b"An image was left out" in talk.sent.raw
    assert talk.notices == ["The endpoint refused 1 of the images. The others are still sent."]


async def test_two_bad_images_are_found_by_trial(talk):
    refuses(talk, lambda request: {(2, 2), (4, 4)} & set(images_sent(request)) and "Could not process image")
    await talk.ask(history=[UserMessage("see", tuple(picture(n, n) for n in (1, 2, 3, 4)))])
    assert images_sent(talk.sent) == [(1, 1), (3, 3)]


async def test_a_heavy_image_is_made_lighter(talk):
    refuses(talk, lambda request: (400, 400) in images_sent(request) and "image exceeds 5 MB maximum")
    await talk.ask(history=[UserMessage("see", (picture(400, 400), picture()))])
    assert (images_sent(talk.sent), talk.notices) == ([(300, 300), (8, 8)], [])


async def test_of_too_many_images_the_newest_are_kept(talk):
    refuses(talk, lambda request: len(images_sent(request)) > 2 and "This model supports up to 2 images")
    await talk.ask(history=[UserMessage("see", tuple(picture(n, n) for n in (1, 2, 3)))])
    assert images_sent(talk.sent) == [(2, 2), (3, 3)]


@pytest.mark.parametrize(
    ("effort", "said", "used"),
    [
        ("xhigh", "`reasoning_effort` must be one of `none`, `default`, `low`, `medium`, or `high`", "high"),  # Groq
        ("max", "Invalid reasoning_effort", "xhigh"),
        ("xhigh", "'xhigh' is not supported with this model. Supported values are: 'low' and 'medium'.", "medium"),
        ("minimal", "'reasoning_effort' does not support 'minimal'. Supported values are: 'low' and 'high'.", "low"),
        ("none", "'reasoning_effort' does not support 'none'. Supported values are: 'low' and 'high'.", "low"),
        ("high", "Unsupported parameter: 'reasoning_effort'", None),
    ],
)
async def test_a_refused_effort_becomes_the_nearest_one(talk, effort, said, used):
    talk.use(reasoning_effort=effort)
    await talk.ask(fail(400, said))
    assert talk.sent.body.get("reasoning_effort") == used
    assert effort in talk.notices[0] and "tools" not in talk.notices[0]


async def test_a_reply_is_capped_at_what_the_credit_affords(talk):
    """can1357/oh-my-pi#9569"""
    said = "This request requires more credits, or fewer max_tokens. You requested up to 65536 tokens, but can only"
    await talk.ask(fail(402, f"{said} afford 4000."))
    assert 3000 < talk.sent.body["max_tokens"] <= 4000 and "credit is low" in talk.notices[0]
    with pytest.raises(ModelError, match="Add credit"):
        await talk.ask(fail(402, f"{said} afford 12."))


async def test_signed_thinking_that_a_gateway_refuses_is_stripped_and_later_thinking_still_goes_back(talk):
    """anomalyco/opencode#48637"""

    def signed(signature):
        return [chunk("stop", content="hi", reasoning_details=[{"type": "reasoning.text", "signature": signature}])]

    history = [HELLO, (await talk.ask(signed("old"))).message, HELLO]
    reply = await talk.ask(fail(400, "Invalid `signature` in `thinking` block"), signed("new"), history=history)
    await talk.ask(history=[*history, reply.message, HELLO])
    assert b'"old"' not in talk.sent.raw and b'"new"' in talk.sent.raw


async def test_the_id_of_reasoning_that_was_never_stored_is_dropped(talk):
    """maximhq/bifrost#5410"""
    talk.use(api_mode="responses")
    reply = await talk.ask(STREAM)
    unknown = fail(404, "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.")
    await talk.ask(unknown, STREAM, history=[HELLO, reply.message])
    assert b"rs_1" not in talk.sent.raw and b"sealed" in talk.sent.raw


async def test_a_request_that_must_not_wait_can_still_be_corrected(talk):
    await talk.ask(fail(400, "Unknown parameter: 'stream_options'"), retry=False, correct=True)
    with pytest.raises(ModelError):
        await talk.ask(fail(503), retry=False, correct=True)
    assert len(talk.server.requests) == 3
