import json
import random

import pytest
from textual import events as ui

from agent import events
from agent.common.diffs import unified_diff
from agent.messages import AssistantMessage, ToolCall, ToolMessage, Usage, UserMessage
from agent.tools.arguments import preview
from hermes_tui.rendering.lines import Span
from hermes_tui.widgets.diff_view import DiffView
from hermes_tui.widgets.transcript.view import Transcript
from tests.support.waiting import until
from tests.support.widgets import hosted, painted, place_of, rows, strips, style_of

DIFF = "--- a/x.sql\n+++ b/x.sql\n@@ -9,2 +9,2 @@\n--- old comment\n+-- new comment\n select 1\n"


def numbered(count, word="line"):
    return "".join(f"{word} {n}\n" for n in range(count))


def run_tool(view, call_id, output, name="terminal", outcome="ok", **more):
    view.show(events.ToolStarted(call_id, name, f"target-{call_id}", {}))
    view.show(events.ToolCompleted(ToolMessage(call_id, name, "{}", outcome, output, **more)))


async def drag(pilot, view, start, end):
    await pilot.mouse_down(view, start)
    await pilot.hover(view, end)
    await pilot.mouse_up(view, end)


async def test_the_first_token_and_the_end_are_drawn_at_once_and_then_nothing_ticks():
    async with hosted(view := Transcript(empty=(Span("Ask anything"),))) as pilot:
        assert painted(view) == "Ask anything"
        view.show(events.TextDelta("one"))
        assert painted(view) == "  one"
        view.show(events.TextDelta(" two"))
        assert painted(view) == "  one"
        await until(lambda: painted(view) == "  one two")
        view.show(events.TextDelta(" three"))
        pieces = view.viewport.entries[0].pieces
        frames = pilot.app.frames
        view.show(events.ReplyCompleted(AssistantMessage("one two three")))
        assert pilot.app.frames == frames + 1
        assert painted(view) == "  one two three"
        assert view.viewport.entries[0].pieces is pieces
        await until(lambda: view._next_frame is None)
        view.clear()
        assert painted(view) == "Ask anything"


async def test_notices_stand_under_the_hints_until_the_conversation_begins():
    async with hosted(view := Transcript(empty=(Span("Ask anything"),))):
        view.show(events.Notice("One"))
        view.show(events.Notice("Two", "warning"))
        assert painted(view) == "Ask anything\n\n· One\n\n! Two"
        view.show(events.UserSpoke(UserMessage("hi")))
        assert painted(view) == "· One\n\n! Two\n\n❯ hi"


async def test_a_new_file_shows_its_start_and_an_edit_only_what_is_near_its_changes():
    before = numbered(30)
    async with hosted(view := Transcript()):
        run_tool(view, "1", "+40", "write_file", diff=unified_diff("a", None, numbered(40)))
        after = before.replace("line 5\n", "five\n").replace("line 20\n", "")
        run_tool(view, "2", "+1 −2", "patch", diff=unified_diff("a", before, after))
        assert [" ".join(row.split()) for row in painted(view).splitlines()[6:]] == [
            *("6 + line 5", "… 34 more lines", "", "✓ patch target-2 · +1 −2"),
            *("5 line 4", "6 - line 5", "6 + five", "7 line 6", "⋯", "20 line 19", "21 - line 20", "21 line 21"),
        ]
        view.unfold("2")
        assert "line 23" in painted(view)


async def test_a_command_names_the_file_that_it_changed_and_its_progress_bars_are_folded_away():
    async with hosted(view := Transcript()):
        run_tool(view, "1", "Fetching\n  ━━━━━━━━━━ 1.3/1.3 MB\nDone", diff=unified_diff("a.py", "x\n", "y\n"))
        assert painted(view).splitlines()[1:4] == ["  │ Fetching", "  │ Done  … 1 more line", "  a.py"]


async def test_a_folded_diff_gives_a_long_unchanged_line_one_row():
    long = "word " * 30
    async with hosted(view := Transcript()):
        run_tool(view, "1", "", "patch", diff=unified_diff("a", f"{long}kept\n", f"{long}kept\n{long}added\n"))
        assert "kept" not in painted(view) and "added" in painted(view)
        view.unfold("1")
        assert "kept" in painted(view)


@pytest.mark.parametrize(("tool", "key"), [("terminal", "command"), ("execute_code", "code")])
async def test_an_unfolded_call_shows_all_that_was_run_live_and_when_loaded(tool, key):
    program = "start " + "word " * 60 + "\n```\n\x1b[2J**the end**"
    stored = ToolCall("1", tool, json.dumps({key: program}))
    async with hosted(view := Transcript()):
        view.show(events.ToolStarted("1", tool, preview(stored), stored.parsed()))
        assert "the end" not in painted(view)
        view.toggle_details()
        live = painted(view)
        view.load([AssistantMessage(calls=(stored,))], preview)
        assert painted(view) == live and live.endswith("**the end**") and "\x1b" not in live
        assert view.find("the end") == (1, 1) == view.find("start")


async def test_a_tab_in_a_diff_is_as_wide_as_four_spaces_and_a_typescript_module_has_colours():
    async with hosted(view := DiffView(unified_diff("a.mts", "    return x\n", "\treturn y\n"))) as pilot:
        await view.highlighted()
        await pilot.pause()
        assert [row.index("return") for row in painted(view).splitlines()[1:]] == [8, 8]
        assert style_of(view, "return").color.name == pilot.app.get_css_variables()["hue-keyword"]


@pytest.mark.parametrize("tool", ["terminal", "patch"])
async def test_a_deleted_file_is_only_named_until_it_is_unfolded(tool):
    async with hosted(view := Transcript()):
        run_tool(view, "1", "", tool, diff=unified_diff("old.txt", numbered(30), None))
        assert painted(view).splitlines() == [f"✓ {tool}  target-1 · −30", "  old.txt (deleted)"]
        view.unfold("1")
        assert "line 29" in painted(view)


async def test_the_users_command_looks_the_same_live_as_when_it_is_loaded():
    async with hosted(view := Transcript()):
        view.show(events.ToolStarted("user-shell-1", "terminal", "ls", {}))
        view.show(events.ToolCompleted(ToolMessage("user-shell-1", "terminal", "", "ok", "a.txt")))
        live = painted(view)
        view.load([UserMessage("$ ls\na.txt", origin="shell")], str)
        assert live == painted(view) == "$ ls\n  │ a.txt"


async def test_a_diff_has_each_files_syntax_colours_and_each_changed_word_marked():
    code = unified_diff("a.py", "return round(total, digits)\n", "return cents(total)\n")
    async with hosted(view := DiffView(code + unified_diff("b.txt", None, "import duty\n"))) as pilot:
        await view.highlighted()
        await pilot.pause()
        assert style_of(view, "return").color.name == pilot.app.get_css_variables()["hue-keyword"]
        assert style_of(view, "import").color == style_of(view, "duty").color
        same, first, second = (style_of(view, word).bgcolor for word in ("total", "round", "digits"))
        assert same != first == second


async def test_the_completed_reply_overrules_the_stream_and_a_retry_voids_it():
    async with hosted(view := Transcript(), (100, 20)):
        view.show(events.ReasoningDelta("hmm"))
        view.show(events.TextDelta("half a rep"))
        view.show(events.Retrying(1, 5, 2, "Overloaded"))
        assert (
            painted(view).strip() == "↻ Overloaded. Retrying in 2s (attempt 1 of 5). The partial reply was discarded."
        )
        view.show(events.TextDelta("<tool_call>"))
        view.show(events.ReplyCompleted(AssistantMessage("Done.")))
        assert painted(view).endswith("discarded.\n\n  Done.")


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (events.TurnCancelled(), "■ Interrupted"),
        (events.TurnFailed("Wrong key [/bold]\x1b]52;c;eA==\x07"), "✗ Wrong key [/bold]"),
        (events.TurnCompleted("", Usage(), "max_rounds"), "! Stopped"),
        (events.Learned("Saved a memory"), "  Saved a memory"),
        (events.Notice("Careful", "warning"), "! Careful"),
        (events.Compacted("gist", 9000, 800), "≡ Compacted the conversation from 9,000 to 800 tokens ▸"),
        (events.UserSpoke(UserMessage("**as typed**")), "❯ **as typed**"),
        (events.UserSpoke(UserMessage("[ann]: ship it", sender_name="ann")), "❯ ann: ship it"),
        (events.UserSpoke(UserMessage("$ ls\na.txt", origin="shell")), "$ ls\n  │ a.txt"),
        (events.UserSpoke(UserMessage("A job ended", origin="notice")), "· A job ended"),
        (events.UserSpoke(UserMessage("[Build it.]\n\n[Surroundings]\nDate", origin="notice")), "· Build it. ▸"),
        (
            events.UserSpoke(UserMessage("[Carry on.]", context="Date\n\n[Background job 1 ended.]", origin="notice")),
            "· Background job 1 ended. ▸",
        ),
        (events.UserSpoke(UserMessage("[A job ended:]\n```\n===\n```", origin="notice")), "· A job ended: ▸"),
    ],
)
async def test_what_follows_a_partial_reply_leaves_it_standing(event, line):
    async with hosted(view := Transcript()):
        view.show(events.TextDelta("partial"))
        view.show(event)
        assert painted(view).startswith(f"  partial\n\n{line}")
        assert "\x1b" not in painted(view)


async def test_a_call_shows_its_live_tail_then_folds_and_a_click_unfolds_it():
    async with hosted(view := Transcript()) as pilot:
        view.show(events.ToolStarted("1", "terminal", "make", {}))
        view.show(events.ToolOutput("1", numbered(9) + "10%\r\x1b[32m90%"))
        assert painted(view).splitlines() == ["● terminal  make", *(f"  │ line {n}" for n in range(5, 9)), "  │ 90%"]
        view.show(events.ToolCompleted(ToolMessage("1", "terminal", "{}", "failed", numbered(40), duration=61)))
        folded = painted(view)
        assert folded.startswith("✗ terminal  make · 1m 01s\n  │ line 37\n  │ line 38\n  │ line 39  … 37 more lines")
        await pilot.click(view, (4, 0))
        assert rows(view)[:2] == ["✗ terminal  make · 1m 01s", "  │ line 0"]
        await pilot.click(view, (4, 5))
        assert painted(view) == folded
        view.unfold("1")
        assert "more lines" not in painted(view) and "line 30" in painted(view)


async def test_edits_nested_calls_and_reasoning_unfold_together():
    async with hosted(view := Transcript()):
        view.show(events.ReplyCompleted(AssistantMessage(reasoning="First.\n\n" + "x " * 40 + "\n\nHidden thought")))
        run_tool(view, "1", "Edited", "patch", diff=DIFF)
        view.show(events.ToolStarted("2", "delegate_task", "look", {"goal": "look", "agent": "reviewer"}))
        view.show(events.ToolStarted("3", "terminal", "ls", {}, parent_id="2"))
        view.show(events.ToolCompleted(ToolMessage("3", "terminal", "", "ok", "inner output"), parent_id="2"))
        assert painted(view).splitlines()[2:] == [
            "✓ patch  target-1 · +1 −1",
            "   9 - -- old comment",
            "   9 + -- new comment",
            "  10   select 1",
            "",
            "● delegate_task  look · 1 call",
            "  │ reviewer  ✓ terminal  ls",
        ]
        assert len({style_of(view, word).bgcolor for word in ("old", "new", " comment", "select")}) == 4
        assert "Hidden" not in painted(view)
        view.toggle_details()
        assert "Hidden thought" in painted(view) and "inner output" in painted(view)


@pytest.mark.parametrize(
    ("text", "hint"), [(numbered(50), "38 more lines"), ("word " * 900, "3,000 more characters")], ids=["tall", "wide"]
)
async def test_a_long_message_is_folded(text, hint):
    async with hosted(view := Transcript()):
        view.show(events.UserSpoke(UserMessage(text)))
        assert painted(view).endswith(f"… {hint}")
        view.toggle_details()
        assert painted(view).endswith(text.split()[-1])


async def test_it_follows_the_end_until_the_user_scrolls_away():
    async with hosted(view := Transcript()) as pilot:
        view.add_markdown(numbered(100))
        assert rows(view)[-1] == "  line 99"
        view.post_message(ui.MouseScrollUp(view, 1, 1, 0, 0, 0, False, False, False))
        await until(lambda: rows(view)[-1] == "  line 96")
        before = rows(view)
        view.add_markdown(numbered(30, "later"))
        assert rows(view) == before
        assert any(strip.text.endswith("▐") for strip in strips(view))
        view.scroll_page_down()
        view.scroll_page_down()
        view.add_markdown("newest")
        assert rows(view)[-1] == "  newest"
        view.scroll_home()
        assert rows(view)[0] == "  line 0"
        await drag(pilot, view, (59, 0), (59, 19))
        assert rows(view)[-1] == "  newest"


async def test_a_panel_grows_with_its_content_and_keeps_its_top():
    view = Transcript(follow=False)
    view.styles.height, view.styles.max_height, view.styles.padding = "auto", 8, (1, 2)
    async with hosted(view):
        view.add_markdown(numbered(2))
        await until(lambda: rows(view) == ["", "    line 0", "    line 1", ""])
        view.add_markdown(numbered(50))
        await until(lambda: len(rows(view)) == 8)
        assert rows(view)[1] == "    line 0"


async def test_loading_a_history_looks_only_at_what_is_in_view():
    history, previewed = [], []
    for n in range(2000):
        history += [UserMessage(f"ask {n}"), AssistantMessage(calls=(ToolCall(f"c{n}", "read_file", "{}"),))]
        history += [ToolMessage(f"c{n}", "read_file", "{}", "ok", "3 lines"), AssistantMessage(f"answer {n}")]
    async with hosted(view := Transcript()):
        view.load(history, lambda call: previewed.append(call.id) or f"{call.id}.py")
        assert painted(view).endswith("❯ ask 1999\n\n✓ read_file  c1999.py · 3 lines\n\n  answer 1999")
        view.jump_to("c700")
        assert rows(view)[1] == "✓ read_file  c700.py"
        before = rows(view)
        view.scroll_page_up()
        view.scroll_page_down()
        assert rows(view) == before
        assert len(previewed) < 20


async def test_find_counts_marks_and_unfolds():
    async with hosted(view := Transcript()):
        run_tool(view, "1", "a Needle here\n" + numbered(50))
        view.add_markdown(numbered(40) + "the **needle** again, " + "x" * 36 + " needle\n" + numbered(40))
        assert view.find("needle", backwards=True) == (3, 3)
        marked = [segment.style.bgcolor for strip in strips(view) for segment in strip if segment.text == "needle"]
        assert len({*marked, style_of(view, "again").bgcolor}) == 3
        assert view.find("needle") == (1, 3)
        assert "a Needle here" in painted(view)
        assert view.find("the needle again") == (1, 1)
        assert view.find("absent") == view.find("") == (0, 0)


async def test_a_selection_is_copied_without_margins_or_wrapping():
    command = "run " + "--flag " * 12 + "中文 end"
    async with hosted(view := Transcript()) as pilot:
        view.add_markdown(f"Try src/a.py now\n```\n{command}\n  two\n```")
        x, y = place_of(view, "two")
        await drag(pilot, view, place_of(view, "run"), (x + 2, y))
        assert pilot.app.clipboard == f"{command}\n  two"
        assert style_of(view, "two").bgcolor != style_of(view, "Try").bgcolor
        await pilot.double_click(view, place_of(view, "a.py"))
        assert pilot.app.clipboard == "src/a.py"


async def test_only_safe_links_open():
    async with hosted(view := Transcript()) as pilot:
        view.add_markdown("[web](https://a.example/x)\n[app](vscode://run)\nsee https://b.example/y.")
        for label in ("web", "app", "b.example"):
            await pilot.click(view, place_of(view, label))
        assert pilot.app.opened == ["https://a.example/x", "https://b.example/y"]


async def test_colours_follow_the_theme():
    async with hosted(view := Transcript()) as pilot:
        view.add_markdown("```ruby\ndef f # note\n```")
        await view.highlighted()
        for theme in ("dark", "light"):
            pilot.app.theme = theme
            await until(lambda: style_of(view, "def").color.name == pilot.app.get_css_variables()["hue-keyword"])
        for theme in ("textual-dark", "ansi-light"):
            pilot.app.theme = theme
            await pilot.pause()
            note, plain = style_of(view, "note"), next(iter(strips(view)[-1])).style
            assert note.dim or note.color != plain.color


async def test_resizes_scrolls_and_clicks_during_a_stream_leave_the_same_picture():
    text = "# T\n\n中文 words and **more** words\n\n> - a\n\n```\ncode here\n```\n\na|b\n-|-\n1|2\n\n" * 6
    chance = random.Random(1)
    async with hosted(view := Transcript()) as pilot:
        run_tool(view, "1", numbered(30), diff=DIFF)
        for start in range(0, len(text), 23):
            view.show(events.TextDelta(text[start : start + 23]))
            await pilot.resize_terminal(chance.choice([2, 5, 20, 90]), chance.choice([1, 5, 30]))
            view.scroll_lines(chance.randint(-30, 20))
            chance.choice([view.toggle_details, lambda: view.find("words"), view.scroll_end])()
            await pilot.click(view, (1, 0))
        view.show(events.ReplyCompleted(AssistantMessage(text)))
        await pilot.resize_terminal(60, 20)
        view.scroll_end()
        after_all = painted(view)
        view.load([AssistantMessage(text)], str)
        assert after_all == painted(view)


async def test_a_diff_view_names_its_files_and_scrolls_by_key():
    added = "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1,50 @@\n" + numbered(50, "+row")
    async with hosted(view := DiffView(DIFF + added)) as pilot:
        assert [rows(view)[0], *rows(view)[4:6]] == ["x.sql", "new.txt", " 1 + row 0"]
        await pilot.press("down")
        assert rows(view)[0] == " 9 - -- old comment"
        await pilot.press("end")
        assert rows(view)[-1] == "50 + row 49"
