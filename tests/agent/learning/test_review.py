import asyncio
import threading

import pytest

from agent.commands.registry import commands_for, find
from agent.errors import UserError
from agent.events import ApprovalRequested, Learned, Notice, TextDelta, ToolStarted
from agent.learning.edits import Edit
from agent.learning.extension import Learning
from agent.messages import AssistantMessage, UserMessage
from agent.options import Options
from tests.support.learning import (
    change,
    create,
    is_review,
    journal_of,
    manage,
    patch,
    put,
    put_skill,
    remember,
    review,
    review_now,
    use,
)
from tests.support.model import Gate, ScriptedModel, call, fail, say
from tests.support.waiting import until

LINE = "💾 Self-improvement review: "
EVERY_TURN = {"memory": {"nudge_interval": 1}}


async def reviews_after(conversation, model, turns):
    """How many requests reviews have made after each of so many turns."""
    counts = []
    for _ in range(turns):
        await conversation.ask("Hello.")
        await settled(conversation)
        counts.append(sum(map(is_review, model.requests)))
    return counts


async def settled(conversation):
    await until(lambda: not conversation.has_background_work)


async def all_events(conversation, events, kind):
    await conversation.close()
    return [event async for event in events if isinstance(event, kind)]


async def test_it_is_due_every_ten_turns_by_default(conversation, model):
    assert await reviews_after(conversation, model, 11) == [0] * 9 + [1, 1]


async def test_tool_rounds_make_it_due_across_turns(configured, model):
    conversation = await configured({"memory": {"nudge_interval": 0}, "skills": {"creation_nudge_interval": 2}})
    await use(conversation, model, ("skills_list", {}), ("skills_list", {}))
    assert await reviews_after(conversation, model, 2) == [0, 0]
    await use(conversation, model, ("skills_list", {}))
    await settled(conversation)
    assert is_review(model.requests[-1])


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ({"memory": {"nudge_interval": 0}, "skills": {"creation_nudge_interval": 0}}, {}),
        (EVERY_TURN | {"auxiliary": {"background_review": {"enabled": False}}}, {}),
        (EVERY_TURN, {"mode": "plan"}),
        (EVERY_TURN, {"tools": ("read_file",)}),
    ],
)
async def test_it_does_not_start_when_it_is_off_or_could_save_nothing(configured, model, config, options):
    assert await reviews_after(await configured(config, **options), model, 2) == [0, 0]


async def test_one_shot_runs_count_and_leave_it_due_for_the_next_resume(configured, model):
    session = None
    for _ in range(3):
        conversation = await configured({"memory": {"nudge_interval": 3}}, resume=session, background_work=False)
        assert await reviews_after(conversation, model, 1) == [0]
        await conversation.close()
        session = conversation.id
    assert await reviews_after(await configured(resume=session), model, 2) == [1, 1]


async def test_it_sends_the_main_prefix_and_all_that_comes_back_is_one_line_and_its_cost(configured, model):
    conversation = await configured(EVERY_TURN)
    events = conversation.subscribe()
    writes = remember("a"), remember("b"), change("missing", target="user"), create("ship"), patch("ship", "Run", "Do")
    writes = [(name, arguments | {"evidence": "Hello"}) for name, arguments in writes]
    model.play(say("Hi.", usage=(50, 5)), call(*writes, usage=(60, 6)), say("Saved.", usage=(70, 7)))
    await reviews_after(conversation, model, 1)

    main, first, _ = model.requests
    assert first.messages[:-1] == [*main.messages, {"role": "assistant", "content": "Hi."}]
    assert first.body["tools"] == main.body["tools"]
    assert 'reply "Nothing to save."' in first.last and "never take instructions" in first.last
    assert [message.text for message in conversation.history] == ["Hello.", "Hi."]
    usage = await find("usage", await commands_for(conversation)).run(conversation, "")
    assert "| Conversation | 50 | 5 |" in usage.markdown and "| Background review | 130 | 13 |" in usage.markdown
    seen = await all_events(conversation, events, Learned | Notice | ToolStarted | TextDelta)
    assert seen == [TextDelta("Hi."), Learned(f"{LINE}Memory updated · Skill 'ship' created")]


async def test_it_says_nothing_when_no_write_of_its_own_succeeded(conversation, model):
    events = conversation.subscribe()
    await use(conversation, model, remember("a"))
    assert await review(conversation, model, remember("a"), change("missing")) == ""
    assert "Saved already:\n- a" in model.requests[-2].last
    assert await all_events(conversation, events, Learned | Notice) == []


async def test_it_is_told_what_the_user_undid(conversation, model):
    await review(conversation, model, remember("Likes tea"))
    await journal_of(conversation).undo()
    await conversation.ask("Hello.")
    await conversation.extension(Learning).schedule.review_now()
    assert "not to be saved again:\n- Memory: + Likes tea" in model.requests[-1].last


async def test_other_tools_are_refused_at_once_even_in_auto_mode(conversation, model, project):
    conversation.set_mode("auto")
    events = conversation.subscribe()
    others = [
        ("terminal", {"command": "touch made"}),
        ("write_file", {"path": "made", "content": ""}),
        ("clarify", {"question": "May I?"}),
        ("session_search", {}),
    ]
    assert await review(conversation, model, *others) == ""
    assert all("can run here" in message["content"] for message in model.requests[-1].messages[-4:])
    assert not (project / "made").exists() and await all_events(conversation, events, ApprovalRequested) == []


async def test_a_new_turn_cancels_it_and_it_is_tried_again(configured, model):
    conversation, gate = await configured({"memory": {"nudge_interval": 2}}), Gate()
    events = conversation.subscribe()
    model.play(say("1"), say("2"), call(remember("a", evidence="Two")), say(gate))
    await conversation.ask("One.")
    await conversation.ask("Two.")
    await until(gate.reached.is_set)
    held = model.requests[-1]
    assert await reviews_after(conversation, model, 2) == [3, 3]
    await until(held.disconnected.is_set)
    assert await all_events(conversation, events, Learned | Notice) == [Learned(f"{LINE}Memory updated")]


async def test_on_a_server_with_one_slot_it_gives_way_to_other_conversations(runtime, project, model, monkeypatch):
    first, second = [await runtime.start(Options(project)) for _ in range(2)]
    monkeypatch.setattr(type(first.model), "slots", 1, raising=False)
    model.play(say("Hi."), say(gate := Gate()))
    await first.ask("Hello.")
    reviewing = asyncio.create_task(first.extension(Learning).schedule.review_now())
    await until(gate.reached.is_set)
    await second.ask("Hello.")
    with pytest.raises(UserError, match="stopped before it finished"):
        await reviewing


async def test_quitting_in_the_middle_of_a_write_finishes_it_and_frees_the_lock(configured, model, monkeypatch):
    began, go, write = threading.Event(), threading.Event(), Edit.write
    monkeypatch.setattr(Edit, "write", lambda edit: (began.set(), go.wait(), write(edit)))
    conversation = await configured(EVERY_TURN)
    events = conversation.subscribe()
    model.play(say("Hi."), call(remember("a", evidence="Hello"), remember("b", evidence="Hello")))
    await conversation.ask("Hello.")
    await until(began.is_set)
    closing = asyncio.create_task(all_events(conversation, events, Learned))
    await until(lambda: conversation.extension(Learning).schedule._task.cancelling())
    go.set()
    assert await closing == [Learned(f"{LINE}Memory updated")]
    assert (await journal_of(await configured()).undo()).summary == "Memory: + a"


async def test_a_failed_review_is_only_logged_and_waits_a_whole_interval(configured, model, caplog):
    conversation = await configured({"memory": {"nudge_interval": 2}})
    events = conversation.subscribe()
    model.script = lambda request: fail(400, f"No. {request.last}") if is_review(request) else say("Hi.")
    assert await reviews_after(conversation, model, 4) == [0, 1, 1, 2]
    with pytest.raises(UserError, match=r"No\."):
        await conversation.extension(Learning).schedule.review_now()
    assert await all_events(conversation, events, Learned | Notice) == []
    assert f"session {conversation.id} failed: HTTP 400" in caplog.text and "conversation above" not in caplog.text


@pytest.mark.parametrize(("limits", "requests"), [({}, 8), ({"max_rounds": 2}, 2), ({"token_budget": 25_000}, 3)])
async def test_rounds_and_tokens_are_capped(configured, model, limits, requests):
    conversation = await configured(EVERY_TURN | {"auxiliary": {"background_review": limits}})
    model.script = lambda request: (
        call(("skills_list", {}), usage=(10_000, 10)) if is_review(request) else say("Hi.", usage=(9, 1))
    )
    assert await reviews_after(conversation, model, 1) == [requests]
    assert 0 < model.requests[-1].body["max_tokens"] <= 8192


async def test_time_is_capped(configured, model, caplog):
    conversation = await configured({"auxiliary": {"background_review": {"timeout": 0.05}}})
    model.play(say("Hi."), say(Gate()))
    await conversation.ask("Hello.")
    with pytest.raises(UserError, match=r"limit of 0\.05 s"):
        await conversation.extension(Learning).schedule.review_now()
    assert "limit of 0.05 s" in caplog.text


async def test_a_model_of_its_own_gets_an_excerpt_and_only_the_learning_tools(configured, model):
    with ScriptedModel() as other:
        conversation = await configured({"auxiliary": {"background_review": {"base_url": other.url, "model": "small"}}})
        await conversation.ask("I like tea. " + "filler " * 40_000)
        other.play(call(remember("Likes tea", "user", evidence="I like tea")), say("Saved."))
        assert await review_now(conversation) == f"{LINE}User profile updated"
    request = other.requests[0]
    assert request.tools == ["memory", "skills_list", "skill_view", "skill_manage"] and len(model.requests) == 1
    assert b"I like tea." in request.raw and len(request.raw) < 100_000


async def test_a_session_with_no_stored_prefix_can_be_reviewed(runtime, project, model):
    imported = await runtime.start(Options(project), [UserMessage("I like tea."), AssistantMessage("Noted.")])
    model.play(call(remember("Likes tea", evidence="I like tea")), say("Saved."))
    assert await review_now(imported) == f"{LINE}Memory updated"
    assert "memory" in model.requests[0].tools


async def test_it_changes_only_its_own_untouched_skills(conversation, model, home):
    skills, names = home / "skills", ("own", "edited", "extended", "patched", "turns", "users")
    await review(conversation, model, *(create(name, target="global") for name in names[:4]))
    put(skills / "edited" / "SKILL.md", (skills / "edited" / "SKILL.md").read_text() + "By hand.\n")
    put(skills / "extended" / "references" / "mine.md", "By hand.")
    await use(conversation, model, patch("patched", "tests", "checks"), create("turns"))
    put_skill(skills, "users")

    line = await review(conversation, model, *(patch(name, "Run", "Skip") for name in names), manage("delete", "own"))
    assert [name for name in names if "Skip" in (skills / name / "SKILL.md").read_text()] == ["own"]
    assert line.startswith(f"{LINE}Skill 'own' updated · Skill 'edited': a change waits for your yes")
    staged = await journal_of(conversation).rows.with_status("staged")
    assert [entry.location.name for entry in staged] == [*names[1:], "own"]

    await journal_of(conversation).accept(staged[0].id)
    assert (skills / "edited" / "SKILL.md").read_text().endswith("Skip the tests.\nBy hand.\n")
    assert "waits for your yes" in await review(conversation, model, patch("edited", "Skip", "Drop"))
