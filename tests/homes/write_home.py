"""Writes a sample home with the real commands: `python -m tests.homes.write_home tests/homes/v2`.

Add one whenever a stored format changes. Never write an old one again: it stands for what users have on disk.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.conftest import COMMAND
from tests.support.learning import create, put, remember
from tests.support.mattermost.team import assembled
from tests.support.model import ScriptedModel, call, say
from tests.support.terminal import Terminal

PLACE = Path("/tmp/example")  # the home records folders, so they get names that say nothing of the machine
PROJECT, HOME = PLACE / "shop", PLACE / "home"
CONFIG = "model:\n  default: scripted\n  base_url: ${MODEL_URL}\n  key_env: MODEL_KEY\napprovals:\n  mode: edits\n"


def use_the_app(model, environ):
    with Terminal([COMMAND], environ, PROJECT, size=(120, 50)) as terminal:

        def say_and_see(line, answer):
            terminal.submit(line)
            terminal.see(answer, "Ask anything")

        model.play(
            call(("read_file", {"path": "prices.txt"}), ("read_file", {"path": "absent"}), reasoning="Look first."),
            call(("patch", {"path": "prices.txt", "old_string": "tea 3", "new_string": "tea 4"})),
            call(("terminal", {"command": "touch checked"})),
            call(("todo", {"todos": [{"id": "1", "content": "Tell the staff", "status": "pending"}]})),
            say("Tea now costs 4 €."),
        )
        terminal.see("Ask anything")
        terminal.submit("Raise the price of tea")
        terminal.see("yes, once")
        time.sleep(2)  # the dialog takes no key sooner than a person could have read it
        terminal.press("a")
        terminal.see("Tea now costs", "Ask anything")
        model.play(call(remember("Prices are in prices.txt"), create("reprice")), say("Noted."), say("Gladly."))
        say_and_see("Remember how", "Noted.")
        say_and_see("Thank you", "Gladly.")
        model.play(say("The user had tea repriced."))
        say_and_see("/compact", "ompacted")
        say_and_see("/title Tea", "Title: Tea")
        terminal.submit("/theme light")
        terminal.wait(lambda: "light" in (HOME / "config.yaml").read_text())
        terminal.press("ctrl+d")
        assert terminal.ended() == 0


async def overhear(environ):
    async with assembled(environ, PROJECT, real=None) as team:
        await team.start(as_command=True, ambient_channels=team.channel)
        await team.alice.say(team.channel, "Stocktaking is on Friday")
        await team.settle()


def main(target):
    def run(*words):
        subprocess.run([COMMAND, *words], env=environ, cwd=PROJECT, stdin=subprocess.DEVNULL, check=True)

    PLACE.mkdir()
    try:
        put(PROJECT / "prices.txt", "tea 3\ncake 5\n")
        put(HOME / "config.yaml", CONFIG)
        put(HOME / ".env", "MODEL_KEY=not-a-real-key\n")
        put(HOME / "SOUL.md", "You help to run a tea shop.\n")
        with ScriptedModel() as model:
            environ = {"PATH": os.defpath, "HOME": str(PLACE), "HERMES_TUI_HOME": str(HOME), "MODEL_URL": model.url}
            use_the_app(model, environ)
            facts = ("Prefers short answers", "user"), ("A mistake", "memory")
            model.play(call(*(remember(*fact, evidence="Remember how") for fact in facts)), say("Saved."))
            run("review", "Tea")
            run("learned", "undo")
            run("templates", "extract", "Tea", "--name", "reprice")
            run("-p", "Now the cake", "--template", "reprice")
            asyncio.run(overhear(environ))
        shutil.copytree(HOME, target, ignore=shutil.ignore_patterns("logs", "locks", "*.lock"))
    finally:
        shutil.rmtree(PLACE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
