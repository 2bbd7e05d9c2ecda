"""A user who does anything at all, and a model that says anything at all."""

import asyncio
import string

from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key

from tests.support.learning import create, remember
from tests.support.model import DONE, DROP, call, chunk, fail, respond, say

COMMANDS = ("echo plain", "printf '\\033[31m[/bold]\\r\\377\\n'; exit 3", "seq 3000; sleep 0.2; touch made")
TEXTS = (
    *("", " ", "\n\n", "\t", "a", "check", "1", "-1", "0.5", "hello there", "x" * 3000, "word " * 400, "line\n" * 300),
    *("[/bold]", "[@click=app.quit]a[/]", "[", "\\", "$accent", "{0}%s", "'", '"', "*", "NEAR(", "%_", "../up", "~x"),
    *("@notes.txt", "@", "@~x", "/", "!", "§", "a\r\nb\rc", "\x00", "\x1b[2J\x1b]0;t\x07", "\ud83d", "\u2028\x85\x0c"),
    *(
        "日本語のテキスト" * 9,
        "👩‍👩‍👧‍👦🇯🇵❤️" * 9,
        "e\u0301\u200b\u0301",
        "\u202eשלום",
        "İß",
        "²",
        "http://[",
        "file://[a.png",
    ),
    *("# Title\n", "```python\ndef f():\n\treturn '日本'\n", "```\n", "> " * 40 + "deep", "- a\n  - b\n    1. c\n"),
    *(
        "| a | b |\n|--|:-:|\n| 日本 | `x` |\n",
        "|" * 60 + "\n" + "|-" * 59 + "|\n",
        "**bold** [a](b) ![c](d) <b>\n",
        "---\n",
    ),
)
KEYS = (
    *["enter", "escape", "tab", "up", "down", "backspace"] * 4,
    *("left", "right", "home", "end", "pageup", "pagedown", "delete", "space", "f1", "f2", "f3", "f4", "y", "n", "a"),
    *(f"shift+{key}" for key in ("tab", "enter", "left", "right", "up", "down", "home", "end")),
    *(f"ctrl+{key}" for key in (*string.ascii_lowercase, "home", "end", "left", "right", "underscore")),
    *(f"alt+{key}" for key in ("b", "f", "d", "enter", "backspace", "up")),
)
SIZES = ((20, 5), (20, 5), (21, 40), (200, 5), (40, 10), (50, 12), (80, 24), (80, 24), (101, 30), (140, 40))


class Monkey:
    """It posts events as a terminal's driver does, without waiting for the app to keep up."""

    def __init__(self, app, chance, commands=()):
        self.app, self.chance, self.commands = app, chance, commands
        self.done = []

    async def act(self):
        acts = {self.key: 10, self.letters: 4, self.paste: 2, self.mouse: 5, self.resize: 1, self.line: 1}
        act = self.chance.choices(list(acts), list(acts.values()))[0]
        self.done.append(f"{type(self.app.screen).__name__} {act.__name__} {ascii(act())[:60]}")
        await asyncio.sleep(self.chance.choice((0, 0, 0.002, 0.01, 0.03)))

    def key(self, name=None):
        name = name or self.chance.choice(KEYS)
        character = {"space": " ", "enter": "\r", "tab": "\t"}.get(name, name if len(name) == 1 else None)
        self.app.post_message(events.Key(_character_to_key(name) if len(name) == 1 else name, character))
        return name

    def letters(self):
        return [self.key(letter) for letter in self.chance.choices(string.ascii_lowercase + "12/@![?日", k=2)]

    def paste(self, text=None):
        text = self.chance.choice(TEXTS).replace("\ud83d", "") if text is None else text  # no terminal can send that
        self.app.post_message(events.Paste(text))
        return text

    def line(self, text=None):
        command = f"/{self.chance.choice(self.commands)} " if self.commands and self.chance.random() < 0.6 else ""
        argument = self.chance.choice(TEXTS).replace("\ud83d", "") * (not command or self.chance.random() < 0.5)
        self.key("ctrl+u")
        text = self.paste(text or command + argument)
        self.key("enter")
        return text

    def mouse(self):
        press, move, release = events.MouseDown, events.MouseMove, events.MouseUp
        click, wheel = [press, release], self.chance.choice([events.MouseScrollUp, events.MouseScrollDown])
        gesture = self.chance.choice([click, click, click * 2, click * 3, [press, move, move, release], [wheel] * 3])
        done = []
        for kind in gesture:
            if kind is move or not done:
                x, y = (self.chance.randrange(length + 1) for length in self.app.size)
            self.app.post_message(kind(None, x, y, 0, 0, int(kind is not wheel), False, False, False, x, y))
            done.append((kind.__name__[5:], x, y))
        return done

    def resize(self, size=None):
        size = self.app._driver._size = Size(*size or self.chance.choice(SIZES))
        self.app.post_message(events.Resize(size, size))
        return tuple(size)


def odd_text(chance, most=6):
    return "".join(chance.choices(TEXTS, k=chance.randint(1, most)))


def odd_value(chance):
    text = chance.choice(TEXTS)
    return chance.choice([text, text, None, True, -1, 1e308, 10**30, [], [text, None], {}, {text: [1]}, [{}]])


def odd_call(chance):
    text = odd_text(chance, 2)
    name, arguments = chance.choice(
        [
            ("terminal", {"command": chance.choice(COMMANDS)}),
            ("process", {"action": chance.choice(["list", "poll", "kill"]), "session_id": text}),
            ("read_file", {"path": "notes.txt", "offset": 1, "limit": 5}),
            ("write_file", {"path": f"new{chance.randrange(99)}{text[:9].replace('/', '')}.py", "content": text}),
            ("patch", {"path": "notes.txt", "old_string": "two", "new_string": f"{text} two"}),
            ("todo", {"todos": [{"id": text[:9], "content": text, "status": "in_progress"}]}),
            ("clarify", {"question": text, "choices": chance.sample(TEXTS, 3)}),
            ("session_search", {"query": text}),
            ("skill_view", {"name": text}),
            remember(text),
            create(f"skill-{chance.randrange(9)}", text),
            (text, {text: text}),
        ]
    )
    if chance.random() < 0.25 and name != "terminal":
        arguments = chance.choice([arguments | {chance.choice(list(arguments)): odd_value(chance)}, text, "[1]", '{"a'])
    return name, arguments, *chance.choice([(), (), (), ("same",), (text,)])


def odd_reply(chance, per_second=None):
    text, pace = odd_text(chance), {"per_second": per_second, "piece": chance.choice([40, 400])}
    calls = [odd_call(chance) for _ in range(chance.randint(1, 3))]
    field = chance.choice(["content", "reasoning_content", "tool_calls", "role"])
    failures = [
        fail(chance.choice([400, 401, 404]), text),
        respond(text.encode(errors="replace")),
        [chunk(content=text), DROP],
        [chunk(content=text), {"error": odd_value(chance)}],
        [chunk(**{field: odd_value(chance)}), chunk(odd_value(chance)) | {"usage": odd_value(chance)}, DONE],
        say(text, finish="length", usage={"prompt_tokens": odd_value(chance), "cost": odd_value(chance)}, **pace),
        call(*calls, finish="length", **pace),
    ]
    plain = say(text, reasoning=chance.choice(TEXTS), **pace)
    return chance.choice([plain, plain, *[call(*calls, text=text, **pace)] * 2, chance.choice(failures)])
