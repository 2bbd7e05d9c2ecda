"""The runs API under load: python -m benchmarks.runs_api

It exits 1 if an event is lost or memory grows.

The scripted model numbers and stamps each piece as it sends it. One client reads the same streams twice, straight
from the model and through `hermes-tui serve`; the difference is the delay that the server adds.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import psutil

from tests.support.model import DONE, ScriptedModel, chunk, say

KEY = "a-key-for-the-benchmark"
ALLOWED_GROWTH = 0.05  # between the first fifth of the runs and the last


def host_model(connection):
    barriers = {}

    def stamped(name, streams, pieces, per_second):
        barriers.setdefault(name, threading.Barrier(streams)).wait(300)  # so all are known to be open at once
        began = time.monotonic() + 0.5 + random.random() / per_second
        for number in range(pieces):
            time.sleep(max(0, began + number / per_second - time.monotonic()))
            yield chunk(content=f"{number}@{time.monotonic():.6f};")
        time.sleep(1)  # so that no stream's end is timed as part of another's delay
        yield from (chunk("stop"), DONE)

    def script(request):
        model.requests.clear()
        return stamped(*json.loads(request.last)) if request.last.startswith("[") else say("word " * 40, piece=10)

    with ScriptedModel() as model:
        model.script = script
        connection.send(model.url)
        connection.recv()


@contextmanager
def servers():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=host_model, args=(theirs,), daemon=True).start()
    model_url = ours.recv()
    with tempfile.TemporaryDirectory() as folder:
        (home := Path(folder, "home")).mkdir()
        (home / "config.yaml").write_text("gateway: {api_server: {max_concurrent_runs: 0}}")
        env = {"PATH": os.environ["PATH"], "HOME": folder, "HERMES_TUI_HOME": str(home), "API_SERVER_KEY": KEY}
        env |= {"OPENAI_BASE_URL": model_url, "OPENAI_API_KEY": "none", "HERMES_MODEL": ScriptedModel.name}
        command = [Path(sys.executable).with_name("hermes-tui"), "serve", "--port", "0"]
        with subprocess.Popen(command, env=env, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            try:
                yield model_url, re.search(r"http://\S+", server.stderr.readline())[0], psutil.Process(server.pid)
            finally:
                server.terminate()


async def direct(client, url, prompt):
    body = {"model": ScriptedModel.name, "stream": True, "messages": [{"role": "user", "content": prompt}]}
    async with client.post(f"{url}/chat/completions", json=body) as response:
        async for line in response.content:
            if line.startswith(b"data: {"):
                yield json.loads(line[6:])["choices"][0]["delta"].get("content", "")


async def served(client, url, prompt):
    async with client.post(f"{url}/v1/runs", json={"input": prompt}) as response:
        run_id = (await response.json())["run_id"]
    ids, event = [], {}
    async with client.get(f"{url}/v1/runs/{run_id}/events") as response:
        async for line in response.content:
            if line.startswith(b"id: "):
                ids.append(int(line[4:]))
            elif line.startswith(b"data: ") and (event := json.loads(line[6:]))["event"] == "message.delta":
                yield event["delta"]
    if ids != list(range(1, len(ids) + 1)) or event.get("event") != "run.completed":
        sys.exit(f"{run_id} had a gap in its ids, or ended with {event}")


async def delays(source, client, url, streams, pieces, per_second):
    """The median and 99th percentile, in milliseconds."""
    prompt, seen = json.dumps([os.urandom(4).hex(), streams, pieces, per_second]), []

    async def read():
        numbers = []
        async for text in source(client, url, prompt):
            for number, stamp in re.findall(r"(\d+)@([\d.]+);", text):
                seen.append((time.monotonic() - float(stamp)) * 1000)
                numbers.append(int(number))
        if numbers != list(range(pieces)):
            sys.exit(f"A stream lost pieces, or had them out of order: {numbers}")

    await asyncio.gather(*(read() for _ in range(streams)))
    return statistics.median(seen), statistics.quantiles(seen, n=100)[98]


async def memory(client, url, server, runs):
    """Resident megabytes after each fifth of the runs, ten at a time."""

    async def work(count):
        for _ in range(count):
            if "".join([text async for text in served(client, url, "hi")]) != "word " * 40:
                sys.exit("A run's text was not the model's.")

    sizes, began, cpu = [], time.monotonic(), sum(server.cpu_times()[:2])
    for fifth in range(1, 6):
        await asyncio.gather(*(work(runs // 50) for _ in range(10)))
        sizes.append(server.memory_info().rss / 1e6)
        print(f"after {runs // 50 * 10 * fifth:,} runs: {sizes[-1]:.1f} MB, {server.num_fds()} open files", flush=True)
    cost = (sum(server.cpu_times()[:2]) - cpu) / runs * 1000
    print(f"{runs / (time.monotonic() - began):.0f} runs a second, {cost:.1f} ms of the server's CPU each")
    return sizes


async def measure(arguments, model_url, url, server):
    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=600)
    headers = {"Authorization": f"Bearer {KEY}"}
    async with aiohttp.ClientSession(connector=connector, timeout=timeout, headers=headers) as client:
        sizes = await memory(client, url, server, arguments.runs)
        print("\n| Streams | Pieces | Direct, median / p99 | Served, median / p99 | Added | CPU a piece |")
        print("|---" * 6 + "|")
        for shape in ((1, 100, arguments.rate), (1, 500, 100), (arguments.streams, 100, arguments.rate)):
            base, cpu = await delays(direct, client, model_url, *shape), sum(server.cpu_times()[:2])
            ours = await delays(served, client, url, *shape)
            cost = (sum(server.cpu_times()[:2]) - cpu) / shape[0] / shape[1] * 1000
            cells = [f"{shape[0]} at {shape[2]} pieces a second", f"{shape[0] * shape[1]:,}"]
            cells += [f"{median:.2f} / {worst:.1f} ms" for median, worst in (base, ours)]
            print(f"| {' | '.join(cells)} | {ours[0] - base[0]:.2f} ms | {cost:.2f} ms |", flush=True)
    print(f"\nNo event lost or out of order. {server.memory_info().rss / 1e6:.0f} MB after the streams.")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}.")
    if sizes[-1] > sizes[0] * (1 + ALLOWED_GROWTH):
        sys.exit("Memory grew with the number of runs.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=200, help="runs that stream at once")
    parser.add_argument("--rate", type=int, default=10, help="pieces a second in each of them")
    parser.add_argument("--runs", type=int, default=5000, help="short runs over which memory is watched")
    arguments = parser.parse_args()
    with servers() as started:
        asyncio.run(measure(arguments, *started))


if __name__ == "__main__":
    main()
