import asyncio
import json

import pytest

from agent.events import Notice
from agent.learning.extension import Learning
from agent.options import Options
from tests.support.learning import change, journal_of, put, put_skill, remember, use
from tests.support.model import call, say
from tests.support.waiting import next_event


@pytest.fixture
def notes(home):
    return home / "memories" / "MEMORY.md"


async def test_facts_are_kept_in_hermes_format_and_enter_the_next_sessions_prompt(conversation, model, notes, project):
    await use(conversation, model, remember("Uses uv"), remember("Two\nlines § here"), remember("Is Ada", "user"))
    assert notes.read_bytes() == "Uses uv\n§\nTwo\nlines § here".encode()
    assert notes.with_name("USER.md").read_text() == "Is Ada"

    await conversation.ask("Again.")
    assert model.requests[-1].system == model.requests[0].system
    await (await conversation.runtime.start(Options(project))).ask("Hello.")
    assert "Uses uv" in model.requests[-1].system and "Is Ada" in model.requests[-1].system


async def test_a_fact_is_stored_once(conversation, model, notes):
    results = await use(conversation, model, remember("Uses uv"), remember(" uses  UV. "), remember("Other"))
    await use(conversation, model, change("Other", "Uses uv"))
    assert results[1]["message"] == "That is stored already."
    assert notes.read_text() == "Uses uv"
    assert len(await journal_of(conversation).entries()) == 3


async def test_a_write_over_the_limit_is_refused_but_a_batch_may_make_room(conversation, model, notes):
    over, batch = await use(
        conversation,
        model,
        remember("x" * 1376, "user"),
        ("memory", {"target": "memory", "operations": [{"content": "a" * 2000}, {"content": "b" * 197}]}),
    )
    assert "over its limit of 1,375" in over["error"] and batch["usage"] == "2,200/2,200 characters"
    operations = [{"action": "add", "content": "c" * 500}, {"action": "remove", "old_text": "aaa"}]
    await use(conversation, model, remember("c"), ("memory", {"target": "memory", "operations": operations}))
    assert notes.read_text() == "b" * 197 + "\n§\n" + "c" * 500


async def test_a_file_that_is_already_too_long_loads_whole_and_may_shrink(conversation, model, notes):
    put(notes, "a" * 3000 + "\n§\nsmall")
    await use(conversation, model, change("small"))
    assert "a" * 3000 in model.requests[0].system
    assert notes.read_text() == "a" * 3000


async def test_bad_calls_say_what_is_wrong_and_change_nothing(conversation, model, notes, environ):
    put(notes, "likes tea\n§\nlikes cats")
    cases = [
        (remember("The key is sk-proj-A1b2C3d4E5f6G7h8I9j0K1"), "secret"),
        (remember(f"Log in with {environ['OPENAI_API_KEY']}"), "secret"),
        (change("tea", "ghp_" + "a1" * 18), "secret"),
        (change("likes"), "2 entries contain"),
        (change("dogs"), "No entry contains"),
        (change(""), "old_text is needed"),
        (remember(" "), "needs content"),
        (remember("one\n§\ntwo"), "separates entries"),
        (("memory", {"target": "memory", "operations": [{"content": "new"}, {"content": [5]}]}), "of type string"),
        (("memory", {"target": "memory", "operations": [{"content": "new"}, {"action": "wipe"}]}), "must be one of"),
    ]
    results = await use(conversation, model, *(each for each, _ in cases))
    assert [words for result, (_, words) in zip(results, cases, strict=True) if words not in result["error"]] == []
    assert notes.read_text() == "likes tea\n§\nlikes cats"


@pytest.mark.parametrize(
    "typed",
    ["\ufeffone\r\n§\r\ntwo\r\n", "\n\none\n\n  §  \n\n§\ntwo\n§\n", "one\r§\rtwo", "one\n§\ntwo\n§\none"],
    ids=["bom-crlf", "blank-lines", "cr", "repeated"],
)
async def test_a_file_edited_by_hand_loses_nothing_and_undo_gives_its_bytes_back(conversation, model, notes, typed):
    put(notes, typed)
    await use(conversation, model, remember("three"))
    assert notes.read_bytes() == "one\n§\ntwo\n§\nthree".encode()
    await journal_of(conversation).undo()
    assert notes.read_bytes() == typed.encode()


async def test_in_a_typed_list_only_the_quoted_line_changes(conversation, model, notes):
    put(notes, "- uses npm\n- likes tea\n- has a cat\n")
    await use(conversation, model, change("npm", "- uses pnpm"), change("tea"), remember("has a cat"))
    assert notes.read_text() == "- uses pnpm\n- has a cat"
    await use(conversation, model, remember("Deploy:\nrun make"), change("make", "Deploy with just"))
    assert notes.read_text() == "- uses pnpm\n- has a cat\n§\nDeploy with just"


async def test_a_file_that_is_not_utf8_is_named_and_never_overwritten(conversation, model, notes):
    put(notes, "café".encode("cp1252"))
    events = conversation.subscribe()
    [result] = await use(conversation, model, remember("new"))
    assert "MEMORY.md, line 1: not UTF-8" in (await next_event(events, Notice)).text
    assert result["outcome"] == "failed" and notes.read_bytes() == b"caf\xe9"


async def test_several_processes_lose_none_of_each_others_facts(cli, model, notes):
    def script(request):
        if request.messages[-1]["role"] == "tool":
            return say("Done.")
        return call(*(remember(f"{request.last} {n}") for n in range(15)), remember("shared"), piece=200)

    model.script = script
    processes = [cli.start("-p", name, "--tools", "memory") for name in "ab"]
    assert [await asyncio.to_thread(process.wait) for process in processes] == [0, 0]
    assert sorted(notes.read_text().split("\n§\n")) == sorted(
        ["shared", *(f"{p} {n}" for p in "ab" for n in range(15))]
    )


async def test_plan_mode_saves_nothing(conversation, model, home):
    conversation.set_mode("plan")
    results = await use(conversation, model, remember("a"), ("skill_manage", {"action": "delete", "name": "x"}))
    assert [result["outcome"] for result in results] == ["denied", "denied"]
    assert not (home / "memories").exists()


async def test_a_target_that_is_turned_off_is_neither_shown_nor_written(configured, model, notes):
    put(notes.with_name("USER.md"), "Is Ada")
    conversation = await configured({"memory": {"user_profile_enabled": False}})
    [result] = await use(conversation, model, remember("Is Bo", "user"))
    assert result["outcome"] == "failed" and "Is Ada" not in model.requests[0].system


async def test_the_operator_and_each_room_remember_apart(runtime, model, project):
    for scope, fact in (("", "operator's"), ("room:../a", "first room's"), ("room:b", "second room's")):
        await use(await runtime.start(Options(project, scope=scope)), model, remember(f"The {fact} fact"))
    for scope, fact in (("", "operator's"), ("room:../a", "first room's")):
        await (await runtime.start(Options(project, scope=scope))).ask("Hello.")
        assert [line for line in model.requests[-1].system.split("\n") if "'s fact" in line] == [f"The {fact} fact"]


async def test_the_definitions_and_fixed_prompt_stay_small(conversation, home, notes):
    learning = conversation.extension(Learning)
    assert await learning.prompt_section("") == ""
    assert len(json.dumps([{"type": "function", "function": t.definition} for t in await learning.tools()])) < 2650
    put(notes, "a"), put(notes.with_name("USER.md"), "b"), put_skill(home / "skills", "c")
    await conversation.refresh_tools()
    assert 100 < len(await learning.prompt_section("")) < 400
