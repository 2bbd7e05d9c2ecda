import pytest
from rich.cells import cell_len
from textual.geometry import Size

from agent import events
from agent.checkpoints.preview import revert_notice
from agent.common.diffs import unified_diff
from agent.messages import ToolCall, ToolMessage, UserMessage
from agent.session.replay import replay
from agent.tools.arguments import preview
from hermes_tui.widgets import clock
from hermes_tui.widgets.status_bar import Status, StatusBar
from hermes_tui.widgets.tool_sidebar import ToolSidebar
from tests.support.widgets import hosted

TASKS = {"tasks": [{"goal": "Review it", "agent": "reviewer"}, {"goal": "Test it"}]}


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: 0.0)


def drawn(widget, width=32, height=30):
    lines = widget.draw(Size(width, height))
    assert all(cell_len(line.text) <= width for line in lines)
    return [" ".join(line.text.split()) for line in lines]


def run(sidebar, call_id, command, parent_id=None, **result):
    sidebar.show(events.ToolStarted(call_id, "terminal", command, {}, parent_id))
    sidebar.show(events.ToolCompleted(ToolMessage(call_id, "terminal", "", "ok", "output", **result)))


async def test_finished_commands_take_one_row_and_keep_the_part_that_differs():
    async with hosted(sidebar := ToolSidebar()):
        sidebar.show(events.ToolStarted("slow", "terminal", "make", {}))
        sidebar.show(events.ToolOutput("slow", "compiling\n\n10%\r90%"))
        for name in ("cart", "till"):
            run(sidebar, name, f".venv/bin/pytest tests/shop/checkout/test_{name}.py -x --tb=short --maxfail=1")
        heading, cart, till, *running = drawn(sidebar)
        assert heading == "Tools 3" and cart.startswith("✓ $ pytest …") and "…test_cart" in cart and "test_till" in till
        assert running == ["⠋ terminal 0s", "make", "│ compiling", "│ 90%"]


async def test_each_sub_agent_has_its_calls_under_its_name_even_when_room_is_short():
    async with hosted(sidebar := ToolSidebar()):
        sidebar.show(events.ToolStarted("d", "delegate_task", "", TASKS))
        for n in range(5):
            run(sidebar, f"d.{n % 2}.{n}", f"step {n}", "d")
        assert drawn(sidebar)[2:] == [
            *("reviewer 3 calls", "Review it", "✓ $ step 0", "✓ $ step 2", "✓ $ step 4"),
            *("Sub-agent 2 2 calls", "Test it", "✓ $ step 1", "✓ $ step 3"),
        ]
        assert drawn(sidebar, height=6)[2:] == ["reviewer 3 calls", "✓ $ step 4", "Sub-agent 2 2 calls", "✓ $ step 3"]
        sidebar.show(events.SubAgentEnded("d", 0, "ok"))
        assert drawn(sidebar)[2::4] == ["✓ reviewer 3 calls", "Sub-agent 2 2 calls"]


async def test_a_files_counts_are_of_what_stands_after_all_its_edits():
    async with hosted(sidebar := ToolSidebar()):
        sidebar.folder = "/p"
        first = unified_diff("a", "1\n2\n", "1\ntry\n") + unified_diff("b/a", None, "x\ny\n")
        run(sidebar, "1", "edit", diff=first, paths=("/p/a", "/p/b/a"))
        run(sidebar, "2", "edit", diff=unified_diff("a", "1\ntry\n", "1\nagain\n"), paths=("/p/a",))
        assert drawn(sidebar)[:3] == ["Files changed 2", "b/a +2", "a +1 −1"]
        for event in replay([UserMessage(revert_notice("a"), origin="notice")]):
            sidebar.show(event)
        assert drawn(sidebar)[:3] == ["Files changed 1", "b/a +2", ""]


@pytest.mark.parametrize("arguments", [{"tasks": "x"}, {"tasks": [1, None]}, {"agent": ["\x1b[2J中" * 50]}])
async def test_unchecked_arguments_and_wide_text_fit_any_size(arguments):
    async with hosted(sidebar := ToolSidebar()):
        sidebar.show(events.TodosChanged((events.Todo("1", "中文\x1b[2J" * 40, "in_progress"),)))
        sidebar.show(events.ToolStarted("d", "delegate_task", "", arguments))
        sidebar.show(events.ToolStarted("d.7.1", "terminal", "中文 " * 90, {}, "d"))
        sidebar.show(events.ToolOutput("d.7.1", "\x1b]52;c;eA==\x07" + "中" * 200))
        for size in ((1, 1), (5, 40), (28, 5), (40, 40)):
            assert "\x1b" not in "".join(drawn(sidebar, *size))


@pytest.mark.parametrize(("status", "stays"), [("pending", True), ("completed", False)])
async def test_a_plan_stays_for_the_next_turn_unless_it_is_finished(status, stays):
    async with hosted(sidebar := ToolSidebar()):
        sidebar.show(events.TodosChanged((events.Todo("1", "Look", status),)))
        assert drawn(sidebar)[0].startswith("To do")
        sidebar.show(events.TurnStarted(UserMessage("next")))
        assert drawn(sidebar)[0].startswith("To do") == stays


def test_a_v4a_patch_names_its_files():
    patch = "*** Begin Patch\\n*** Update File: a.py\\r\\n-x\\n*** Add File: b c.py\\n+y\\n*** End Patch"
    assert preview(ToolCall("1", "patch", f'{{"mode": "patch", "patch": "{patch}"}}')) == "a.py, b c.py"


@pytest.mark.parametrize(
    ("width", "shown"),
    [
        (120, "model · ~/shop · main sandbox mode · bubblewrap · 1 more working · ━━━━━━━━ 12% context · 24k of 200k"),
        (80, "model · ~/shop · main sandbox mode · 1 more working · 12% context · 24k of 200k"),
        (68, "model · ~/shop · main sandbox mode · 1 more working · 12% context"),
    ],
)
def test_the_status_bar_shows_the_windows_use_and_gives_up_its_extras_first(width, shown):
    status = Status("model", "~/shop", "main", "sandbox", 0.12, 24_100, others_working=1, sandbox="bubblewrap")
    assert drawn(StatusBar(status._replace(window=200_000)), width) == [shown]
