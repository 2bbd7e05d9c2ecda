"""Shows that one long block streams in linear time, and that opening a session hardly depends on its length.

    uv run python benchmarks/long_block.py

Every frame goes through the real transcript and is painted at 120x40. Times are CPU seconds.
"""

import asyncio
import time

from textual.app import App, ComposeResult

from agent.events import ReplyCompleted, TextDelta
from agent.messages import AssistantMessage, UserMessage
from hermes_tui.widgets.transcript.view import Transcript

CHARACTERS_A_FRAME = 160
BLOCKS = {
    "code": ("```python\n", "total_{n} = renew(entry, {n})  # lease {n}\n"),
    "table": ("| case | before | after |\n|---|--:|--:|\n", "| case {n} | {n} ms | **9** ms |\n"),
    "list": ("", "- check the lease of `entry_{n}` first\n"),
    "paragraph": ("", "The cache keeps entry {n} for a *while*.\n"),
    "one endless line": ("", "The cache keeps entry {n} for a while. "),
}


class Bench(App[None]):
    def compose(self) -> ComposeResult:
        yield Transcript()


def paint(view: Transcript) -> None:
    view.redraw()
    view.render_lines(view.region.reset_offset)


def block(name: str, lines: int) -> str:
    start, line = BLOCKS[name]
    return start + "".join(line.format(n=f"{lines + n:05}") for n in range(lines))


def stream(view: Transcript, text: str) -> float:
    view.clear()
    started = time.process_time()
    for start in range(0, len(text), CHARACTERS_A_FRAME):
        view.show(TextDelta(text[start : start + CHARACTERS_A_FRAME]))
        paint(view)
    view.show(ReplyCompleted(AssistantMessage(text)))
    paint(view)
    return time.process_time() - started


def load(view: Transcript, turns: int) -> float:
    history = [UserMessage("go on"), AssistantMessage(block("list", 40) + str(turns))] * turns
    started = time.process_time()
    view.load(history, str)
    paint(view)
    return time.process_time() - started


async def main() -> None:
    async with Bench().run_test(size=(120, 40)) as pilot:
        view = pilot.app.query_one(Transcript)
        print("| block | 500 lines, s | 5,000 lines, s | ratio (10 is linear) |\n|---|--:|--:|--:|")
        for name in BLOCKS:
            stream(view, block(name, 50))
            await view.highlighted()
            short, long = stream(view, block(name, 500)), stream(view, block(name, 5000))
            print(f"| {name} | {short:.2f} | {long:.2f} | {long / short:.1f} |")
        print("\n| turns | load and paint, ms |\n|--:|--:|")
        for turns in (2, 200, 2000):
            print(f"| {turns:,} | {load(view, turns) * 1000:.0f} |")


if __name__ == "__main__":
    asyncio.run(main())
