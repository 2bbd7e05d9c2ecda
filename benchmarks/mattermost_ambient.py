"""Ambient posts through forced disconnects, while threads are answered: python -m benchmarks.mattermost_ambient

The real command runs against the stand-in server and the scripted model. The baseline is the same 20 threads in a quiet
channel. It exits with 1 if a post is lost, doubled or out of order, a root is wrong, or a post caused a model call.
"""

import argparse
import asyncio
import itertools
import os
import re
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.mattermost.people import until
from tests.support.mattermost.team import assembled
from tests.support.model import ScriptedModel, say

THREADS = 20
DROPS = 9
BURST = 20  # posts between pauses
# A clean close that can be resumed, a cut that cannot, and a server's error.
CLOSES = ((1000, False), (None, True), (1011, True))


async def measure(posts, rate, folder, model):
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "HERMES_TUI_HOME": str(folder / "home")}
    environ |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "key", "HERMES_MODEL": model.name}
    (project := folder / "project").mkdir()
    model.script = lambda request: say(re.findall(r"question \d+", request.last)[-1])
    async with assembled(environ, project, real=()) as team:
        world, hub = team.server.world, team.server.hub
        await team.start(as_command=True, ambient_channels=team.channel)
        await team.ask("question 0", await team.alice.direct_channel(team.bot))  # loads the model's client
        process, closes = psutil.Process(team.process.pid), itertools.cycle(CLOSES)
        cpu_before, roots, drops = sum(process.cpu_times()[:2]), {}, 0

        def post(person, text, root_id=""):
            body = {"channel_id": team.channel, "message": text, "root_id": root_id}
            return world.create_post(world.users[person.id], body)

        texts = [f"post {number}: the build on runner {number % 97} is green again" for number in range(posts)]
        steps, last_root = max(posts, THREADS * BURST), ""
        for step in range(steps):
            if step < posts:
                last_root = post(team.bob, texts[step])["id"]
            if (step + 1) % (steps // THREADS) == 0 and len(roots) < THREADS:
                question = f"question {len(roots)}"  # every other one is asked inside a thread
                roots[question] = post(team.alice, f"{team.mention} {question}", last_root * (len(roots) % 2))
            if posts and step and step % (steps // (DROPS + 1)) == 0:
                drops += any(connection.transport for connection in hub.of(team.bot.id))
                await hub.drop(team.bot.id, *next(closes))
            await asyncio.sleep(0 if step % BURST else BURST / rate)
        ended = time.monotonic()
        await until(lambda: team.rows("SELECT count(*) FROM room_posts")[0][0] >= posts, 300)
        lag = time.monotonic() - ended
        await team.settle()

        answers = [row for row in world.channels[team.channel]["rows"] if row["user_id"] == team.bot.id]
        expected = sorted((question, asked["root_id"] or asked["id"]) for question, asked in roots.items())
        sound = sorted((row["message"], row["root_id"]) for row in answers) == expected
        sound &= team.stored() == [f"[bob]: {text}" for text in texts] and len(model.requests) - 1 == THREADS
        return {
            "posts": posts,
            "stored": len(team.stored()),
            "drops": drops,
            "model calls": len(model.requests) - 1,
            "right roots": len({(row["message"], row["root_id"]) for row in answers} & set(expected)),
            "median answer, ms": round(
                statistics.median(a["create_at"] - roots[a["message"]]["create_at"] for a in answers)
            ),
            "lag at the end, s": round(lag, 2),
            "CPU, s": round(sum(process.cpu_times()[:2]) - cpu_before, 2),
            "memory, MB": process.memory_info().rss >> 20,
            "sound": sound,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, nargs="+", default=[10_000])
    parser.add_argument("--rate", type=float, default=1000, help="posts a second, at most")
    arguments = parser.parse_args()
    results = []
    for posts in (0, *arguments.posts):
        with TemporaryDirectory() as folder, ScriptedModel() as model:
            results.append(asyncio.run(measure(posts, arguments.rate, Path(folder), model)))
    for result in results:
        result["CPU to baseline"] = round(result["CPU, s"] / results[0]["CPU, s"], 1)
    for name in results[0]:
        print(f"{name:20}", *(f"{result[name]!s:>10}" for result in results))
    return not all(result["sound"] for result in results)


if __name__ == "__main__":
    sys.exit(main())
