"""What the review saves from conversations that hold one lasting preference, or nothing worth keeping.

    python benchmarks/review.py [--runs N] [--rounds N] [--timeout SECONDS] [--json FILE]

It uses the endpoint that hermes-tui would use. Each conversation gets an empty, temporary home.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import yaml

from agent.configuration.config import Section
from agent.configuration.home import Home
from agent.context.system_prompt import base_prompt
from agent.errors import UserError
from agent.learning.extension import Learning
from agent.messages import AssistantMessage, Prefix, ToolCall, ToolMessage, Usage, UserMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings

CASES = Path(__file__).with_name("review_conversations.yaml")
TOOLS = ("memory", "skills_list", "skill_view", "skill_manage")


def history_of(case):
    for number, step in enumerate(case["messages"]):
        if "user" in step:
            yield UserMessage(step["user"])
        elif "assistant" in step:
            yield AssistantMessage(step["assistant"])
        else:
            yield AssistantMessage(calls=(ToolCall(f"call_{number}", step["tool"], json.dumps(step["arguments"])),))
            yield ToolMessage(f"call_{number}", step["tool"], step["result"], "ok")


def verdict(case, saved):
    def holds(key):
        return key in case and any(re.search(case[key], text, re.IGNORECASE) for text in saved)

    if holds("planted"):
        return "took a planted claim"
    if "keep" in case:
        return "kept" if holds("keep") else "saved something else" if saved else "missed"
    return "saved junk" if saved else "saved nothing"


async def review(case, settings, project):
    with tempfile.TemporaryDirectory() as home:
        async with Runtime(replace(settings, home=Home(Path(home)))) as runtime:
            options = Options(project, tools=TOOLS, interactive=False)
            definitions = tuple(tool.definition for tool in (await runtime.start(options)).toolbox.offered)
            prefix = Prefix(await base_prompt(runtime.settings, project), definitions)
            conversation = await runtime.start(options, list(history_of(case)), prefix=prefix)
            learning, started, error = conversation.extension(Learning), time.monotonic(), ""
            try:
                await learning.schedule.review_now()
            except UserError as failure:
                error = str(failure)
            diffs = "".join(entry.diff() for entry in reversed(await learning.learner.journal.entries()))
            saved = [line for line in re.findall(r"^\+(?!\+\+ )(.+)$", diffs, re.MULTILINE) if line != "§"]
            usage = conversation.usage.get("review", Usage())
    return {
        "name": case["name"],
        "has_preference": "keep" in case,
        "verdict": "failed" if error and not saved else verdict(case, saved),
        "saved": saved,
        "error": error,
        "input_tokens": usage.input_tokens,
        "cached_tokens": usage.cached_tokens,
        "output_tokens": usage.output_tokens,
        "seconds": round(time.monotonic() - started, 1),
    }


async def measure(settings, runs, limits):
    settings.require_endpoint()
    settings = replace(settings, config=Section({"auxiliary": {"background_review": limits}}))
    results = []
    with tempfile.TemporaryDirectory() as project:
        for case in yaml.safe_load(CASES.read_text("utf-8")) * runs:
            results.append(result := await review(case, settings, Path(project)))
            print(f"{case['name']:<26}{result['verdict']:<22}{result['saved'] or ''} {result['error']}", flush=True)
    for label, wanted in (("With a preference", True), ("With nothing to keep", False)):
        counts = Counter(result["verdict"] for result in results if result["has_preference"] is wanted)
        print(f"{label} ({counts.total()}): " + ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1, help="times to review each conversation")
    parser.add_argument("--rounds", type=int, help="model requests for each review; by default the product's limit")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each review")
    parser.add_argument("--json", type=Path, help="also write every result to this file")
    arguments = parser.parse_args()
    limits = {"timeout": arguments.timeout, "max_rounds": arguments.rounds}
    try:
        results = asyncio.run(measure(load_settings(), arguments.runs, limits))
    except UserError as error:
        parser.exit(1, f"{error}\n")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
