"""A question from the agent. It is answered in the prompt, by a choice's number or in the user's own words."""

from textual.content import Content
from textual.widgets import Static

from agent.common.text import one_line, printable
from agent.events import QuestionAsked


class Question(Static):
    DEFAULT_CSS = """
    Question {
        height: auto; max-height: 50vh; margin: 0 1; padding: 0 1; border: round $accent;
        border-title-color: $accent; border-title-style: bold; border-subtitle-color: $text-muted;
    }
    """

    def __init__(self, asked: QuestionAsked) -> None:
        choices = (Content.assemble((f"{n}  ", "$accent"), one_line(c, 300)) for n, c in enumerate(asked.choices, 1))
        super().__init__(Content("\n").join([Content(printable(asked.question).expandtabs(4)), *choices]))
        self.asked = asked
        self.border_title = "The agent asks"
        self.border_subtitle = f"type {'a number or ' if asked.choices else ''}your answer below · Esc skips"
