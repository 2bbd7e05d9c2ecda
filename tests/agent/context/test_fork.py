import json

from hypothesis import given, settings
from hypothesis import strategies as st

from agent.context.fork import Fork
from agent.messages import AssistantMessage, Prefix, ToolCall, ToolMessage, UserMessage, tokens_in
from agent.store.export import session_json
from agent.store.sessions import Session
from tests.support.model import objection

TEXT = st.builds(lambda word, times: word * times, st.sampled_from(["a ", "語", '"\\']), st.sampled_from([1, 30, 3000]))
PREFIX = Prefix("You are a test.", ({"name": "look", "description": "", "parameters": {}},))


@st.composite
def histories_cut_anywhere(draw):
    messages = [UserMessage("the opening request")]
    for step in range(draw(st.integers(0, 25))):
        calls = [
            ToolCall(f"c{step}_{n}", "look", json.dumps({"x": draw(TEXT)})) for n in range(draw(st.integers(0, 3)))
        ]
        messages.append(AssistantMessage(draw(TEXT), calls=tuple(calls)))
        messages += [ToolMessage(call.id, "look", draw(TEXT), "ok") for call in draw(st.permutations(calls))]
        messages += [UserMessage(draw(TEXT))] * (not calls or draw(st.booleans()))
    return messages[: draw(st.integers(0, len(messages)))]


def refusal(fork):
    messages = session_json(Session(*[""] * 8, 0, 0), [*fork.messages, UserMessage("question")])["messages"]
    return objection({"model": "m", "messages": messages})


@settings(max_examples=120)
@given(histories_cut_anywhere(), st.sampled_from([300, 3000, 100_000]))
def test_a_fork_is_valid_at_every_instant_whole_or_bounded(history, budget):
    fork = Fork.of(PREFIX, history, {"c0_0": "some output"})
    assert refusal(fork) == ""
    assert list(fork.messages[: len(history)]) == history

    bounded = fork.bounded(budget)
    assert refusal(bounded) == ""
    assert bounded.prefix.tools == () and len(bounded.messages) <= 34
    assert sum(map(tokens_in, bounded.messages)) <= budget * 1.5
    assert not history or bounded.messages[0].text == "the opening request"


def test_a_running_call_stands_in_with_its_latest_output():
    calls = (ToolCall("a", "terminal", "{}"), ToolCall("b", "terminal", "{}"))
    fork = Fork.of(PREFIX, [UserMessage("go"), AssistantMessage(calls=calls)], {"a": "\x1b[31mtest_x FAILED"})
    assert [json.loads(message.text) for message in fork.messages[2:]] == [
        {"status": "still running", "latest_output": "test_x FAILED"},
        {"status": "not started"},
    ]
