"""Our model client beside plain use of the `openai` package: `python -m benchmarks.model_client`.

Each runs in a fresh process against a scripted server. Times are CPU times, and each figure is a median of three.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import time

ROWS = ("load and first request, ms", "memory for that, MB", "1,500 chunks at 300/s, ms", "2,000-turn request, ms")
TURNS = [("q" * 50, "a" * 300)] * 2000


def ours(url):
    from agent.configuration.endpoints import Endpoint
    from agent.llm.base import Request
    from agent.llm.client import open_model
    from agent.messages import AssistantMessage, Prefix, UserMessage

    model = open_model(Endpoint(url, "scripted", "key"))

    async def ask(history):
        await model.reply(Request(Prefix(""), history), lambda event: None)

    return ask, UserMessage, AssistantMessage


def plain(url):
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=url, api_key="key")

    async def ask(history):
        async for _ in await client.chat.completions.create(model="scripted", messages=history, stream=True):
            pass

    return ask, lambda text: {"role": "user", "content": text}, lambda text: {"role": "assistant", "content": text}


async def measure(make, url):
    import psutil

    async def milliseconds(history):
        started = time.process_time()
        await ask(history)
        return (time.process_time() - started) * 1000

    memory, started = psutil.Process().memory_info().rss, time.process_time()
    ask, user, assistant = make(url)
    await ask([user("short")])
    figures = [(time.process_time() - started) * 1000, (psutil.Process().memory_info().rss - memory) / 1e6]
    history = [message for asked, said in TURNS for message in (user(asked), assistant(said))]
    await ask([*history, user("short")])
    return [*figures, await milliseconds([user("stream")]), await milliseconds([*history, user("short")])]


def main():
    from tests.support.model import ScriptedModel, say

    with ScriptedModel() as server:
        server.script = lambda request: say("word" * 1500, per_second=300) if request.last == "stream" else say("ok")
        runs = {"ours": [], "plain": []}
        for name in [*runs] * 3:
            runs[name].append(
                json.loads(subprocess.check_output([sys.executable, "-m", __spec__.name, name, server.url]))
            )
    print("| | ours | plain `openai` | ratio |\n|---|---|---|---|")
    for column, row in enumerate(ROWS):
        mine, theirs = (statistics.median(run[column] for run in each) for each in runs.values())
        print(f"| {row} | {mine:,.0f} | {theirs:,.0f} | {mine / theirs:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(asyncio.run(measure({"ours": ours, "plain": plain}[sys.argv[1]], sys.argv[2]))))
    else:
        main()
