"""Retries, limits, and what the user is told."""

import asyncio
import itertools
import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from agent.events import Retrying
from agent.llm.base import ContextOverflow, ModelError, Request
from agent.llm.failure import Failure
from tests.support.model import Gate, ScriptedModel, chunk, fail, say
from tests.support.talk import HELLO, PREFIX, fragment, fragments

KEY = "sk-test-0123456789"


async def test_retries_are_visible_and_bounded(talk):
    talk.server.script = lambda request: fail(503, b"<html><h1>Service\nUnavailable</h1></html>")
    with pytest.raises(ModelError, match=r"HTTP 503: Service Unavailable\. Try again"):
        await talk.ask()
    assert [(retry.attempt, retry.attempts) for retry in talk.retries] == [(n, 5) for n in (2, 3, 4, 5)]
    assert len(talk.server.requests) == 5


@pytest.mark.parametrize("header", ["retry-after", "retry-after-ms", "date"])
async def test_the_wait_is_the_servers_and_can_be_cancelled(talk, header):
    date = formatdate(time.time() + 60, usegmt=True)
    headers = {"retry-after": {header: "60"}, "retry-after-ms": {header: "60000"}, "date": {"retry-after": date}}
    talk.server.play(fail(429, "slow down", headers[header]))
    events = asyncio.Queue()
    asking = asyncio.create_task(talk.model.reply(Request(PREFIX, [HELLO]), events.put_nowait))
    retry = await events.get()
    asking.cancel()
    await asyncio.wait([asking])
    assert isinstance(retry, Retrying) and 30 < retry.delay <= 60
    assert asking.cancelled() and len(talk.server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        (fail(429, "later", {"retry-after": "600"}), "wait of 600 s"),
        (fail(429, {"error": {"code": "insufficient_quota", "message": "No funds"}}), "No funds. Add credit"),
        (fail(402, "Pay"), "Add credit"),
        (fail(401, "Who?"), "No API key is set"),
        (fail(404, b""), "Not Found. Check the model's name"),
        (fail(400, b'[{"error": {"message": "\\u001b[31mOdd"}}]'), "HTTP 400: Odd. Run"),
        (fail(400, {"error": {"message": "Upstream", "metadata": {"raw": '{"message": "why"}'}}}), "Upstream: why"),
        (fail(400, "llama2 does not support tools"), "calls tools"),
    ],
)
async def test_what_a_retry_cannot_mend_fails_at_once_with_the_cure(talk, failure, told):
    with pytest.raises(ModelError, match=told):
        await talk.ask(failure)
    assert len(talk.server.requests) == 1


@pytest.mark.parametrize(
    "failure", [fail(429, "You exceeded your current quota"), fail(402, "x", {"retry-after": "0"})]
)
async def test_limits_that_pass_are_retried(talk, failure):
    assert (await talk.ask(failure, say("now"))).message.text == "now"


@pytest.mark.parametrize("failure", [fail(500), fail(400, "stream_options is unknown"), []])
async def test_without_retry_there_is_exactly_one_call(talk, failure):
    with pytest.raises(ModelError):
        await talk.ask(failure, retry=False)
    assert (len(talk.server.requests), talk.server.other_requests, talk.retries) == (1, [], [])


async def test_a_dead_endpoint_gets_three_attempts(talk):
    talk.server.__exit__()
    with pytest.raises(ModelError, match="Check that the server is running"):
        await talk.ask()
    assert talk.retries[-1].attempts == 3


async def test_https_to_a_plain_server_names_the_scheme(talk):
    talk.use(base_url=talk.server.url.replace("http", "https"))
    with pytest.raises(ModelError, match=r"http://|could not connect"):
        await talk.ask(retry=False)


async def test_cancelling_hangs_up(talk):
    asking = asyncio.create_task(talk.ask(say("a", gate := Gate())))
    await asyncio.to_thread(gate.reached.wait)
    asking.cancel()
    assert await asyncio.to_thread(talk.sent.disconnected.wait, 30)


def comments():
    while True:
        time.sleep(0.01)
        yield b": PROCESSING\n\n"


async def test_comments_do_not_keep_a_silent_stream_alive(talk, monkeypatch):
    monkeypatch.setattr("agent.llm.exchange.SILENCE_SECONDS", 0.05)
    with pytest.raises(ModelError, match="sent nothing"):
        await talk.ask(itertools.chain([chunk(content="a")], comments()), retry=False)


async def test_a_local_first_token_may_take_any_time(talk, monkeypatch):
    monkeypatch.setattr("agent.llm.exchange.SILENCE_SECONDS", 0.001)
    slow = [chunk(role="assistant")]
    reply = await talk.ask(itertools.chain(slow, itertools.islice(comments(), 5), [chunk("stop", content="late")]))
    assert (reply.message.text, talk.retries) == ("late", [])


@pytest.mark.parametrize(
    ("stream", "told"),
    [
        (lambda: itertools.repeat(chunk(content="x" * 100_000)), "2,000,000 characters"),
        (lambda: itertools.repeat(chunk(tool_calls=[fragment("ls", "x" * 100_000)])), "2,000,000 characters"),
        (lambda: itertools.repeat(b"x" * 1_000_000), "no end"),
        (lambda: fragments(*(fragment("ls", "{}", index=n) for n in range(501))), "500 tool calls"),
    ],
)
async def test_an_endless_stream_is_stopped(talk, stream, told):
    with pytest.raises(ModelError, match=told):
        await talk.ask(stream())
    assert len(talk.server.requests) == 1


async def test_two_hundred_requests_stream_at_once(talk):
    gate, waiting = Gate(), asyncio.Queue()
    talk.server.script = lambda request: say("a", gate, "b")
    asking = asyncio.gather(*(talk.model.reply(Request(PREFIX, [HELLO]), waiting.put_nowait) for _ in range(200)))
    for _ in range(200):
        await waiting.get()
    gate.open()
    assert {reply.message.text for reply in await asking} == {"ab"}


async def test_openai_variables_are_not_picked_up(talk, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Secret: ambient")
    await talk.ask()
    assert talk.sent.headers["authorization"] is None and "ambient" not in str(talk.sent.headers)
    talk.use(api_key=KEY)
    await talk.ask()
    assert talk.sent.headers.get_all("authorization") == [f"Bearer {KEY}"]


async def test_a_redirect_is_not_followed(talk):
    talk.use(api_key=KEY)
    with ScriptedModel() as other, pytest.raises(ModelError, match=f"redirected to {other.url}"):
        await talk.ask(fail(307, b"", {"location": f"{other.url}/chat/completions"}))
    assert other.requests == []


@pytest.mark.parametrize("key", [KEY, f"{KEY}\nmore", f"“{KEY}”"])
async def test_a_key_is_never_shown(talk, key):
    talk.use(api_key=key, base_url=f"{talk.server.url}?token={KEY}")
    with pytest.raises(ModelError, match="API key") as raised:
        await talk.ask(fail(500, f"{key} broke"), fail(401, f"{key} is wrong"))
    assert KEY not in f"{raised.value} {talk.retries}"


@pytest.mark.parametrize(
    ("status", "error", "window"),
    [
        (400, "This model's maximum context length is 8192 tokens. However, you requested 9000", 8192),
        (400, {"code": "context_length_exceeded"}, None),
        (400, "Input tokens exceed the configured limit of 272000 tokens", 272000),
        (400, "Your input exceeds the context window of this model", None),
        (400, "Input length 9 exceeds the maximum allowed input length of 131,072 tokens", 131072),
        (400, "prompt is too long: 213462 tokens > 200000 maximum", 200000),
        (400, "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000", 200000),
        (413, {"type": "request_too_large"}, None),
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", 1048575),
        (400, "Your request exceeded model token limit: 262144", 262144),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768),
        (400, "Please reduce the length of the messages or completion", None),
        (413, {"code": "rate_limit_exceeded", "message": "Limit 8000, Requested 9000"}, None),
        (500, {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}, 4096),
        (400, "The number of tokens to keep is greater than the context length", None),
        (400, "the model is loaded with context length of only 4096 tokens", 4096),
        (400, "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)", 4096),
        (400, "Context size has been exceeded.", None),
        (400, "the prompt is longer than the context length", None),
    ],
)
def test_overflow_is_known_in_each_providers_words(status, error, window):
    failure = Failure.from_body({"error": error}, status)
    assert (failure.is_overflow, failure.window, failure.attempts) == (True, window, 1)


@pytest.mark.parametrize(("status", "said"), [(429, "Too many tokens"), (400, "Throttling: too many tokens, wait")])
def test_throttling_is_not_overflow(status, said):
    assert not Failure.from_body(said, status).is_overflow


async def test_an_overflow_teaches_the_window(talk):
    await talk.model.probe()
    with pytest.raises(ContextOverflow, match="/compact"):
        await talk.ask([{"error": {"code": 500, "type": "exceed_context_size_error", "n_ctx": 4096}}])
    assert (talk.model.context_window, talk.retries) == (4096, [])


async def test_no_output_is_overflow_only_when_the_prompt_is_full(talk):
    talk.use(context_length=4096)
    assert (await talk.ask(say("", finish="length", usage=(100, 0)))).finish == "length"
    with pytest.raises(ContextOverflow):
        await talk.ask(say("", finish="length", usage=(4090, 0)))


def test_the_client_loads_without_the_packages_types_and_leaves_the_package_whole():
    program = """
import sys
from agent.configuration.endpoints import Endpoint
from agent.llm.client import open_model, preload
open_model(Endpoint("http://localhost/v1", "m"))
assert not {"httpx2", "pydantic", "openai"} & set(sys.modules)
preload()
assert "openai" not in sys.modules and sum("openai" in name and ".types." in name for name in sys.modules) < 5
import openai
assert openai.OpenAI(api_key="k").chat.completions.create and openai.types.Batch
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_whole_package_is_used_when_its_private_modules_have_moved(model):
    program = f"""
import asyncio, sys
sys.modules["_openai_client_only._client"] = None  # importing it now fails
from agent.configuration.endpoints import Endpoint
from agent.llm import base, client, sdk
from agent.messages import Prefix, UserMessage
assert sdk.AsyncOpenAI is sys.modules["openai"].AsyncOpenAI
model = client.open_model(Endpoint("{model.url}", "scripted"))
reply = asyncio.run(model.reply(base.Request(Prefix(""), [UserMessage("hi")]), lambda event: None))
assert reply.message.text == "whole"
"""
    model.play(say("whole"))
    subprocess.run([sys.executable, "-c", program], check=True)
