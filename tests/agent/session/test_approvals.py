"""What follows from an answer to an approval, and from a change of mode while one is open."""

import asyncio

import pytest

from agent.events import ApprovalRequested, Notice, QuestionAsked, Remarks
from agent.extension import Extension
from agent.policy.rules import Verdict
from agent.session import approvals
from agent.session.approvals import is_go_ahead, is_refusal
from tests.support.model import call, say, text_of
from tests.support.waiting import next_event, until

PLAN = "## Plan\n\n1. Write it.\n2. Test it."
WRITE = ("write_file", {"path": "made", "content": "x"})
PASSWORD = "hunter2-correct-horse"


def run(command):
    return "terminal", {"command": command}


def results(request):
    return [text_of(message) for message in request.messages if message["role"] == "tool"]


@pytest.fixture(autouse=True)
def modes_settle_at_once(monkeypatch):
    monkeypatch.setattr(approvals, "SETTLE_SECONDS", 0)


@pytest.fixture
def converse(conversation):
    """One turn, with an answer or a function for each request that it makes. Gives those requests."""

    async def converse(*answers, text="go"):
        asked, left, emit = [], list(answers), conversation.emit
        with conversation.subscribe() as events:
            turn = asyncio.create_task(conversation.ask(text))
            turn.add_done_callback(lambda _: emit(Notice("over")))
            async for event in events:
                if event == Notice("over"):
                    break
                if isinstance(event, ApprovalRequested) and event not in asked:
                    asked.append(event)
                    assert left, event
                    if callable(answer := left.pop(0)):
                        answer()
                    else:
                        conversation.approvals.answer(
                            event.request_id, *([answer] if isinstance(answer, str) else answer)
                        )
        assert not left
        return asked

    return converse


@pytest.mark.parametrize(
    "first", [run("sed -i s/a/b/ a.txt"), WRITE, ("read_file", {"path": "../outside"})], ids=lambda first: first[0]
)
async def test_a_no_skips_the_rest_of_that_reply_and_no_more(conversation, converse, model, project, first):
    (project.parent / "outside").write_text("a")
    await conversation.approvals.policy.remember(["commands starting with: touch"], forever=False)
    model.play(call(first, ("read_file", {"path": "../outside"}), run("touch rest")), call(run("touch later")))
    await converse(("deny", Remarks("use make")))
    denied, *rest = results(model.requests[1])
    assert "who says: use make" in denied and ["Skipped" in result for result in rest] == [True, True]
    assert [path.name for path in project.iterdir()] == ["later"]


async def test_a_refusal_by_the_mode_skips_nothing(conversation, converse, model):
    conversation.set_mode("plan")
    model.play(call(WRITE, run("echo $((1)) > x"), run("echo still")))
    await converse()
    assert "Plan mode" in results(model.requests[1])[0] and "still" in results(model.requests[1])[2]


async def test_this_session_is_remembered_but_not_saved(converse, model, project, home):
    model.play(call(run("touch a")), call(run("timeout 9 touch b")))
    await converse("session")
    assert (project / "b").exists() and not list(home.rglob("permissions.json"))


@pytest.mark.parametrize(("mode", "is_made"), [("auto", True), ("edits", True), ("plan", False)])
async def test_a_new_mode_answers_what_is_open(conversation, converse, model, project, mode, is_made):
    model.play(call(WRITE))
    await converse(lambda: conversation.set_mode(mode))
    assert (project / "made").exists() == is_made


@pytest.mark.parametrize(("mode", "is_made"), [("auto", True), ("edits", False)])
async def test_a_new_mode_is_put_to_the_extensions_too(conversation, converse, model, project, mode, is_made):
    class Guard(Extension):
        async def before_approval(self, call, action, verdict):
            return {"ask": Verdict("ask", "Guarded."), "edits": Verdict("deny", "Guarded.")}.get(conversation.mode)

    conversation.extensions.append(Guard(conversation))
    model.play(call(WRITE))
    await converse(lambda: conversation.set_mode(mode))
    assert (project / "made").exists() == is_made


async def test_a_side_question_knows_that_a_call_waits_for_approval(conversation, model):
    model.play(call(run("touch a"), run("touch b")))
    conversation.send("go")
    await until(lambda: conversation.approvals.pending)
    waiting, following = (await conversation.frozen_copy()).messages[-2:]
    assert "waiting for approval" in waiting.text and "not started" in following.text


async def test_a_side_question_knows_that_a_question_waits(conversation, model):
    model.play(call(("clarify", {"question": "Which?"})))
    with conversation.subscribe() as events:
        conversation.send("go")
        await next_event(events, QuestionAsked)
    assert "waiting for the user's answer" in (await conversation.frozen_copy()).messages[-1].text


async def test_a_request_says_who_asks_and_what_it_destroys(converse, model):
    model.play(call(("delegate_task", {"goal": "Push"})), call(run("ls && git push --force")))
    [request] = await converse("deny")
    assert request.asker.startswith("Sub-agent") and request.destructive == ("git push --force",)
    assert request.asker in request.explanation and request.warning in request.explanation


@pytest.mark.parametrize(
    "reading",
    [("read_file", {"path": ".env"}), run("cat .env"), run("grep PASS .env*"), run("cd app && head -1 ../.env")],
    ids=str,
)
async def test_a_secret_file_is_asked_about(converse, model, project, reading):
    (project / "app").mkdir()
    (project / ".env").write_text(f"DB_PASSWORD={PASSWORD}\n")
    model.play(call(reading), call(reading))
    request, _ = await converse("deny", "once")
    assert "holds secrets" in request.description
    assert [PASSWORD.encode() in request.raw for request in model.requests] == [False, False, True]


@pytest.mark.parametrize("saved", ["{}\n", "\ufeff\r\n\r\nexport {}\r\n"], ids=["plain", "BOM and CRLF"])
async def test_a_secret_met_in_passing_is_hidden_but_programs_get_it(converse, model, project, home, saved):
    (project / ".env").write_text(saved.format(f"DB_PASSWORD={PASSWORD}"), newline="")
    (project / ".env.example").write_text("DB_PASSWORD=changeme\n")
    program = run("cp .env loaded && sh -c 'cat loaded'")
    model.play(call(run("grep -r DB_ ."), ("search_files", {"pattern": "DB_"}), run("cat .env.example"), program))
    await converse("once")
    found, _, example, printed = results(model.requests[1])
    assert "DB_PASSWORD=[secret hidden]" in found and "changeme" in example and "[secret hidden]" in printed
    assert PASSWORD in (project / "loaded").read_text() and PASSWORD.encode() not in model.requests[1].raw
    assert not [path for path in home.glob("sessions.db*") if PASSWORD.encode() in path.read_bytes()]


async def test_an_approved_plan_is_built_in_the_chosen_mode(conversation, converse, model, project):
    conversation.set_mode("plan")
    model.play(say(PLAN), call(WRITE))
    [offer] = await converse(("once", Remarks(mode="edits", plan="1. Only write it.")))
    assert (offer.command, offer.build_modes, conversation.mode) == (PLAN, ("ask", "edits"), "edits")
    assert all(text in model.requests[1].last for text in ("Plan mode has ended", "edited", "Only write it."))
    assert (project / "made").exists() and model.requests[1].tools == model.requests[0].tools


async def test_planning_goes_on_until_a_go_ahead_brings_the_offer_back(conversation, converse, model):
    conversation.set_mode("plan")
    model.play(say(PLAN), say(f"{PLAN}\n3. Write docs."), say("It needs no migration."))
    await converse(("deny", Remarks("add docs")), "deny")
    await converse(text="yes, but is there a migration?")
    assert "add docs" in model.requests[1].last and conversation.mode == "plan"
    await converse(("once", Remarks(mode="auto")), text="yes go ahead")  # which was not on offer
    assert conversation.mode == "ask" and "approved your plan" in model.requests[3].last
    assert "change nothing" not in model.requests[3].last


async def test_leaving_plan_mode_in_a_turn_is_told_with_the_next_request(conversation, converse, model):
    conversation.set_mode("plan")
    model.play(call(("read_file", {"path": "../outside"})))
    await converse(lambda: conversation.set_mode("auto"))
    assert "change nothing" in model.requests[0].last and "Plan mode has ended" in model.requests[1].last


def test_what_typed_words_mean():
    refusals = ["no", "No, run make clean", "nope", "don't push", "no use uv"]
    go_aheads = ["yes go ahead", "LGTM!", "ok, build it please", "Looks good. Proceed"]
    neither = ["no tests exist for that", "note the typo", "yes, but add docs", "go through it again", "thanks", ""]
    everything = refusals + go_aheads + neither
    assert list(filter(is_refusal, everything)) == refusals
    assert list(filter(is_go_ahead, everything)) == go_aheads
