from rich.style import Style
from textual import events
from textual.app import App

from hermes_tui.widgets.choice_list import ChoiceList


async def test_a_click_on_a_row_that_has_gone_does_nothing():
    async with (app := App()).run_test() as pilot:
        await app.mount(choices := ChoiceList("a", "b"))
        for row in (1, 2):
            style = Style.from_meta({"option": row})
            choices.post_message(events.Click(choices, 0, row, 0, 0, 1, False, False, False, style=style))
        await pilot.pause()
        assert choices.highlighted == 1
