"""A turn outlasts its provider's bad minute: waits, rejected calls and the fallback model."""

import pytest

from agent.events import Notice, Retrying, TextDelta, TurnEnd, TurnFailed
from agent.handle.submit import FrontEnd, submit
from agent.llm import remote
from agent.llm.base import ModelError
from agent.llm.failure import Failure
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.learning import is_review, review_now
from tests.support.model import DONE, ScriptedModel, call, chunk, fail, say

RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}
GEMINI = [{"error": {"code": 429, "message": "You exceeded your current quota", "details": [RETRY_INFO]}}]
PLAN = ("todo", {"todos": [{"id": "1", "content": "step", "status": "pending"}]})


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        (GEMINI, {}, 37),  # AtomicBot-ai/atomic-agent#271
        ({"error": {"message": "Upstream", "metadata": {"raw": '{"retryDelay": "12.5s"}'}}}, {}, 12.5),
        ("Rate limit reached. Please try again in 1m20.5s.", {}, 80.5),  # Groq
        ("Rate limit reached. Please try again in 250ms.", {}, 0.25),  # OpenAI
        ("Please retry after 20 seconds.", {}, 20),  # Azure
        ({"error": {"message": "Slow", "retry_after": 7}}, {}, 7),
        ({"error": {"message": "Slow", "retry_after_seconds": 7}}, {}, 7),
        ({"error": {"message": "Slow", "retryAfterMs": 1500}}, {}, 1.5),
        ({"error": {"message": "Slow", "details": [{"retry_delay": {"seconds": 9}}]}}, {}, 9),
        ("Slow", {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6s"}, 6),
        ("Slow", {"x-ratelimit-remaining-tokens": "900", "x-ratelimit-reset-tokens": "6s"}, None),
        (GEMINI, {"retry-after": "3"}, 3),
        ("Limit of 20 per minute. Try again in a while.", {}, None),
    ],
)
def test_a_wait_is_found_wherever_it_is_stated(body, headers, seconds):
    assert Failure.from_body(body, 429, headers).retry_after == seconds


@pytest.fixture
def without_waiting(monkeypatch):
    """Gives the waits that the client meant to make."""
    waits, delay = [], remote._delay
    monkeypatch.setattr(remote, "FIRST_DELAY", 0.5)
    monkeypatch.setattr(remote, "_delay", lambda *arguments: waits.append(delay(*arguments)) or 0)
    return waits


async def test_the_wait_in_a_body_is_made(talk, without_waiting):
    await talk.ask(fail(429, GEMINI))
    assert without_waiting == [37]


@pytest.mark.parametrize("busy", [fail(429, "Too many requests"), fail(503, "The model is overloaded")])
async def test_a_busy_provider_that_states_no_wait_gets_about_a_minute(talk, without_waiting, busy):
    talk.server.script = lambda request: busy
    with pytest.raises(ModelError, match="Try again in a while"):
        await talk.ask()
    assert 60 <= sum(without_waiting) <= 80


GROQ = {"message": "tool call validation failed: parameters for tool ls did not match schema"}
GROQ |= {"type": "invalid_request_error", "code": "tool_use_failed"}
BY_A_ROUTER = {"choices": [{"delta": {}, "finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}


@pytest.mark.parametrize(
    "rejection",
    [
        [chunk("function_call_filter: MALFORMED_FUNCTION_CALL"), DONE],  # NousResearch/hermes-agent#83882
        [BY_A_ROUTER, DONE],
        fail(400, {"error": GROQ}),
        [{"error": GROQ}],
    ],
)
async def test_a_call_that_the_provider_rejects_is_asked_for_again(talk, rejection):
    assert (await talk.ask(rejection, call(("ls", {})))).message.calls
    assert len(talk.retries) == 1 and talk.server.requests[0].raw == talk.sent.raw


@pytest.mark.parametrize("replies", [[call(PLAN), say("")], [say("", reasoning="hm", finish="length")]])
def test_a_run_with_no_answer_fails(cli, model, replies):
    model.play(*replies)
    result = cli("-p", "hi")
    assert (result.returncode, result.stdout) == (1, "") and result.stderr


class TestFallback:
    @pytest.fixture
    def spare(self):
        with ScriptedModel() as spare:
            spare.script = lambda request: "From the spare."
            yield spare

    @pytest.fixture
    def environ(self, environ, home, spare, monkeypatch):
        monkeypatch.setattr(remote, "FIRST_DELAY", 0)
        providers = f"providers: {{spare: {{base_url: '{spare.url}'}}}}"
        (home / "config.yaml").write_text(f"{providers}\nfallback_model: {{provider: spare, model: second}}\n")
        return environ

    async def events_of(self, conversation, text):
        seen = []
        with conversation.subscribe() as events:
            conversation.send(text)
            async for event in events:
                seen.append(event)
                if isinstance(event, TurnEnd):
                    break
        return seen

    @pytest.mark.parametrize(
        ("trouble", "attempts"),
        [(fail(503), 5), (fail(402, "Pay"), 1), (fail(429, "Later", {"retry-after": "3600"}), 1)],
    )
    async def test_it_takes_over_visibly_for_one_turn(self, conversation, model, spare, trouble, attempts):
        model.play(*[trouble] * attempts)
        spare.play(call(PLAN))
        events = await self.events_of(conversation, "First")
        (notice,) = [event.text for event in events if isinstance(event, Notice)]
        assert events[-1].output == "From the spare." and "second takes over" in notice
        assert (len(model.requests), [each.body["model"] for each in spare.requests]) == (attempts, ["second"] * 2)
        assert spare.requests[0].headers["authorization"] is None
        assert (await conversation.ask("Second")).output == "ok"

    async def test_half_a_reply_is_withdrawn(self, conversation, model):
        model.script = lambda request: [chunk(content="Half"), {"error": {"code": 502, "message": "Gone"}}]
        events = await self.events_of(conversation, "hi")
        last_retry = max(n for n, event in enumerate(events) if isinstance(event, Retrying))
        assert "".join(event.text for event in events[last_retry:] if isinstance(event, TextDelta)) == "From the spare."

    async def test_a_sub_agent_has_it_too(self, conversation, model, spare):
        model.play(call(("delegate_task", {"goal": "Count"})), fail(402, "Pay"))
        events = await self.events_of(conversation, "hi")
        assert "From the spare." in model.requests[-1].last
        assert any(isinstance(event, Notice) and "takes over" in event.text for event in events)

    async def test_so_has_a_compaction_that_the_user_asks_for(self, conversation, model):
        for _ in range(4):
            await conversation.ask("hi")
        model.play(fail(402, "Pay"))
        await submit(conversation, "/compact", FrontEnd())
        assert "From the spare." in conversation.history[-1].text

    async def test_so_have_a_side_question_and_a_review(self, conversation, model, spare):
        await conversation.ask("I always indent with tabs.")
        model.script = lambda request: fail(503)
        assert (await conversation.side_questions.ask("why?")).text == "From the spare."
        assert len(model.requests) == 2  # a side question is not tried again
        await review_now(conversation)
        assert is_review(spare.requests[1])

    async def test_a_fault_of_the_request_is_not_passed_on(self, conversation, model, spare):
        model.play(fail(401, "Who?"))
        assert isinstance(await conversation.ask("hi"), TurnFailed) and not spare.requests

    async def test_the_turn_fails_when_it_is_unavailable_too(self, conversation, model, spare):
        model.play(fail(402, "Pay"))
        spare.play(fail(402, "Pay me too"))
        assert "Pay me too" in (await conversation.ask("hi")).error


async def test_a_fallback_with_no_provider_is_on_the_main_server(environ, home, project, model):
    with ScriptedModel() as other:
        other.play(fail(402, "Pay"))
        auxiliary = f"auxiliary: {{side_question: {{base_url: '{other.url}', model: small}}}}"
        (home / "config.yaml").write_text(f"{auxiliary}\nfallback_model: second\n")
        async with Runtime(load_settings(environ)) as runtime:
            await (await runtime.start(Options(project))).side_questions.ask("why?")
    assert [request.body["model"] for request in model.requests] == ["second"]


class TestMistypedFallback:
    @pytest.fixture
    def environ(self, environ, home):
        (home / "config.yaml").write_text("fallback_model: {provider: nowhere, model: second}\n")
        return environ

    async def test_it_is_named_beside_the_first_failure(self, conversation, model):
        assert (await conversation.ask("hi")).output == "ok"
        model.play(fail(402, "Pay"))
        error = (await conversation.ask("hi")).error
        assert "Pay" in error and "fallback_model.provider" in error
