from tests.support.model import Gate, call, fail, say


async def test_it_answers_over_a_turn_that_goes_on_streaming_and_takes_follow_ups(open_app, model, home):
    more, end, side = Gate(), Gate(), Gate()
    model.play(
        say("Main begins.\n\n", more, "Main goes on, in full view from edge to edge.", end),
        say("Because **aardvarks** ", side, "dig.", usage=(1000, 5, 900)),
        say("Zebras do not.", usage=(1000, 5)),
    )
    async with open_app(size=(80, 24)) as user:
        await user.submit("start")
        await user.see("Main begins.")
        await user.submit("/btw why aardvarks?")
        await user.see("Side question", "Because aardvarks")
        more.open()
        await user.see("Main goes on, in full view from edge to edge.")
        await user.submit("too soon")
        await user.see("still being answered")
        side.open()
        await user.see("aardvarks dig.", "s · 90% from cache")
        end.open()
        await user.see("Ask anything", "Side question")
        await user.press("ctrl+u")
        await user.submit("and zebras?")
        await user.see("Zebras do not.", "cache unknown")
        assert "aardvarks** dig." in model.requests[2].last and b"Main goes on" in model.requests[2].raw

        await user.press("escape")
        await user.lose_sight_of("Side question")
        await user.submit("/usage")
        await user.see("Side questions", "2,000")
        await user.press("f2")
        await user.see("Zebras do not.")
        await user.press("escape")
        await user.lose_sight_of("Zebras do not.")
        await user.submit("/new")
        await user.lose_sight_of("Main begins.")
        await user.submit("/btw")
        await user.see("Ask a side question")
        assert "Zebras" not in user.text
    written = b"".join(path.read_bytes().lower() for path in home.rglob("*") if path.is_file())
    assert b"start" in written and b"aardvark" not in written and b"zebra" not in written


async def test_esc_cancels_only_its_own_request(open_app, model):
    model.play(say("Main", main := Gate(), " ends."), say("Side", Gate()))
    async with open_app() as user:
        await user.submit("start")
        await user.see("Main")
        await user.submit("/btw why?")
        await user.see("answering")
        await user.press("escape")
        await user.wait(model.requests[1].disconnected.is_set)
        main.open()
        await user.see("Main ends.")


async def test_a_long_answer_opens_at_its_top_and_can_be_copied_or_kept(open_app, model):
    model.play(say(answer := "\n\n".join(f"Point {n}." for n in range(40)), piece=50))
    async with open_app() as user:
        await user.press("f2")
        await user.see("Ask a side question")
        await user.submit("list them")
        await user.see("Point 0.", "Ctrl+Y copy")
        assert "Point 39." not in user.text
        await user.press("ctrl+y")
        assert user.app.clipboard == answer
        await user.press("ctrl+k")
        await user.lose_sight_of("Side question")
        assert "list them" in user.chat.prompt.text and answer in user.chat.prompt.text
        assert len(user.conversation.history) == 0 and user.chat.prompt.has_focus


async def test_an_approval_shows_beside_it_and_its_text_never_answers(open_app, model, project):
    model.play(say(gate := Gate(), ("terminal", {"command": "touch made"})))
    async with open_app(size=(80, 24)) as user:
        await user.submit("start")
        await user.wait(gate.reached.is_set)
        await user.press("f2")
        await user.see("Side question")
        gate.open()
        await user.see("Run this command?", "touch made", "Side question", "Tab to answer")
        await user.press("y", "enter")
        await user.see("Ask a follow-up")
        assert model.requests[1].last.endswith("\ny") and user.conversation.approvals.pending
        await user.press("escape")
        await user.answer_approval("y")
        await user.wait((project / "made").exists)


async def test_a_long_edit_that_waits_leaves_room_to_ask_about_it(open_app, model):
    content = "".join(f"row_{n} = {n}\n" for n in range(5))
    model.play(call(("write_file", {"path": "a.py", "content": content})), say("First reason.\n\nSecond reason."))
    async with open_app(size=(80, 24)) as user:
        await user.submit("start")
        await user.see("row_4")
        await user.press("f2")
        await user.submit("why?")
        await user.see("First reason.", "Second reason.", "Make this edit?", "there is more")
        await user.press("tab")
        await user.see("row_4", "Yes, once")
        await user.lose_sight_of("there is more")


async def test_a_failure_offers_a_retry_a_tool_is_refused_and_quitting_mid_answer_is_clean(open_app, model, project):
    model.play(fail(500, "Engine on fire"), call(("terminal", {"command": "touch made"}), text="Let me look."))
    async with open_app(mode="auto") as user:
        await user.submit("/btw why?")
        await user.see("Engine on fire", "Ctrl+R retry")
        await user.press("ctrl+r")
        await user.see("Let me look.", "Nothing was run")
        model.play(say("Never ends", Gate()))
        await user.submit("more?")
        await user.see("Never ends")
    await user.wait(model.requests[2].disconnected.is_set)
    assert list(project.iterdir()) == []


async def test_on_a_server_with_one_slot_it_says_that_it_waits(open_app, model):
    model.context_length = None
    model.routes["/props"] = {"total_slots": 1, "default_generation_settings": {"n_ctx": 8192}}
    model.play(say("Main", Gate()), say(Gate()))
    async with open_app() as user:
        await user.submit("start")
        await user.wait(lambda: "Main" in user.text and user.conversation.model.slots == 1)
        await user.submit("/btw why?")
        await user.see("waiting its turn")


async def test_a_follow_up_rises_to_the_top_as_its_answer_grows(open_app, model):
    rest = Gate()
    model.play(say("Short."), say("Begun.\n\n", rest, "".join(f"- point {n}\n" for n in range(30))))
    async with open_app() as user:
        await user.submit("/btw first question")
        await user.see("Short.", "cache unknown")
        await user.submit("second question")
        await user.see("first question", "Begun.")
        rest.open()
        await user.lose_sight_of("Short.")
        await user.see("second question", "point 9")
        await user.press("pagedown", "pagedown", "pagedown")
        await user.see("point 29")


async def test_keys_in_one_burst_follow_the_focus(open_app, model):
    async with open_app() as user:
        user.burst(["f2", *"aside", "escape", *"main", "enter", "f2", "enter"])
        await user.wait(lambda: len(model.requests) == 2)
    assert sorted(request.last.split("\n")[-1] for request in model.requests) == ["aside", "main"]
