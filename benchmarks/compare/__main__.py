"""This app beside pi and opencode, each in a pseudo-terminal, with the same work from a scripted model. For Linux.

    unshare -rn sh -c 'ip link set lo up; python -m benchmarks.compare --json figures.json'

The agents take turns, so that a machine whose speed drifts slows them alike. Lower is better in every row. This app
runs on its defaults, so with checkpoints and in its sandbox: where none works, it waits at the first command.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.compare.agents import OURS, PROGRAMS
from benchmarks.compare.work import ECHO, LARGE, Runner, make_repository
from tests.support.model import ScriptedModel

IDLE_SECONDS = 5
RESUMES = 3


def _progress(text):
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr)


def in_turn(runners, rounds):
    """Each round in another order, since an agent pays for what the one before it leaves to clear up."""
    orders = itertools.islice(itertools.cycle(itertools.permutations(runners)), rounds)
    return itertools.chain.from_iterable(orders)


def launches(runners, count):
    _progress("Launches")
    for runner in runners:
        runner.launch()  # the first one makes files and caches
        runner.samples.clear()
    for runner in in_turn(runners, count):
        runner.launch()


def conversation(runners, answers, turns):
    def stream(label):
        _progress("Streamed answers")
        for runner in in_turn(runners, answers):
            runner.stream(windows[runner], label)
        for runner, window in windows.items():
            runner.samples[f"{label}Memory, MB"].append(window.megabytes())

    def chat(runner):
        for _ in range(turns):
            runner.ask(windows[runner], "chat")
        windows[runner].rest()

    with contextlib.ExitStack() as stack:
        windows = {runner: stack.enter_context(runner.open()) for runner in runners}
        for runner, window in windows.items():
            window.takes_keys()
            runner.ask(window, "chat")
            window.rest()
        stream("")
        time.sleep(2)
        before = {runner: window.cpu() for runner, window in windows.items()}
        time.sleep(IDLE_SECONDS)
        for runner, window in windows.items():
            runner.samples["Idle CPU, %"].append((window.cpu() - before[runner]) / IDLE_SECONDS * 100)
        if not turns:
            return
        _progress(f"{turns} turns")
        with ThreadPoolExecutor() as pool:  # nothing is timed here
            list(pool.map(chat, runners))
        stream(label := f"After {turns} turns: ")
        time.sleep(1)
    _progress("Resuming")
    for runner in in_turn(runners, RESUMES):
        runner.resume(label)


def summarise(samples):
    """For each row, each agent's figure, and ours divided by the best of the others."""
    rows = {}
    for row in next(iter(samples.values())):
        middle = (
            (lambda each: statistics.quantiles(each, n=20, method="inclusive")[-1])
            if row.endswith(ECHO)
            else statistics.median
        )
        figures = {name: middle(by_row[row]) for name, by_row in samples.items()}
        # pi keeps no snapshots, so in the large repository it does less.
        others = [value for name, value in figures.items() if name != OURS and (name, row) != ("pi", LARGE)]
        rows[row] = figures | {"ratio": figures[OURS] / min(others) if OURS in figures and min(others or [0]) else None}
    return rows


def table(rows):
    def cell(value):
        return (
            ""
            if value is None
            else f"{value:,.0f}"
            if value >= 100
            else f"{value:.1f}"
            if value >= 3
            else f"{value:.2f}"
        )

    names = list(next(iter(rows.values())))
    lines = [["", *names], ["---", *["--:"] * len(names)], *([row, *map(cell, rows[row].values())] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS), help="the agents to measure")
    for name, program in PROGRAMS.items():
        add(f"--{name}", dest=name, default=program, metavar="COMMAND", help="what starts it")
    add("--launches", type=int, default=15, help="0 skips them")
    add("--answers", type=int, default=15, help="streamed answers for each median; 0 skips the conversation")
    add("--tokens", type=int, default=2400, help="in a streamed answer, at least 300")
    add("--turns", type=int, default=200, help="of the long conversation; 0 skips it")
    add("--large", action=argparse.BooleanOptionalAction, default=True, help="the turn in a large repository")
    add("--json", type=Path, metavar="FILE", help="save the figures, the ratios and every sample")
    options = parser.parse_args()
    if options.tokens < 300 or not (options.launches or options.answers or options.large):
        parser.error("that leaves too little to measure")
    if any(card.isup for name, card in psutil.net_if_stats().items() if name != "lo"):
        parser.error("run it with no network, as --help shows, so that no agent waits for one or reports to one")

    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        named = {
            name: Runner(
                name, vars(options)[name], stack.enter_context(ScriptedModel()), Path(scratch, name), options.tokens
            )
            for name in options.only
        }
        runners = list(named.values())
        if options.large:
            make_repository(Path(scratch, "large"))
        launches(runners, options.launches)
        if options.answers:
            conversation(runners, options.answers, options.turns)
        for runner in runners if options.large else ():
            _progress("A turn in the large repository")
            runner.work_in(Path(scratch, "large"))

    samples = {name: runner.samples for name, runner in named.items()}
    print(table(rows := summarise(samples)))
    print(f"The ratio is to the best other agent. This took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    if options.json:
        options.json.write_text(json.dumps({"rows": rows, "samples": samples}, indent=1))


if __name__ == "__main__":
    main()
