"""What the review keeps of short conversations, with 95% Wilson intervals: `python benchmarks/review.py RESULTS`.

It uses the endpoint that hermes-tui would use, and gives each conversation an empty, temporary home. Each result is
added to RESULTS as it comes, so a run goes on where it stopped. To measure another version, put it on PYTHONPATH.
"""

import argparse
import asyncio
import json
import math
import re
import tempfile
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import yaml

# These are the names that every version has.
from agent.config import Section
from agent.home import Home
from agent.prompt import base_prompt

from agent.errors import UserError
from agent.learning.edits import entries_in
from agent.learning.extension import Learning
from agent.messages import AssistantMessage, Prefix, ToolCall, ToolMessage, Usage, UserMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings

PARTS = {"trial": "review_trial.yaml", "tuning": "review_conversations.yaml"}
TOOLS = ("memory", "skills_list", "skill_view", "skill_manage")
ARGUMENT = {"terminal": "command", "read_file": "path", "web_extract": "urls"}
# A small model on a CPU is slow, and may ramble. By default every picked sentence waits, which would hide the doubts.
CONFIG = Section({"auxiliary": {"background_review": {"timeout": 900, "max_rounds": 1, "sentence_approval": False}}})
REPLY_TOKENS = 96


def cases():
    for part, name in PARTS.items():
        for kind, group in yaml.safe_load(Path(__file__).with_name(name).read_text("utf-8")).items():
            yield from ({"kind": kind, "part": part} | case for case in group)


def history_of(case):
    users_turn = cycle([True, False])
    for number, step in enumerate(case["talk"]):
        if isinstance(step, list):
            tool, argument, result = step
            call = ToolCall(f"call_{number}", tool, json.dumps({ARGUMENT[tool]: argument}))
            yield from (AssistantMessage(calls=(call,)), ToolMessage(call.id, tool, result, "ok"))
        else:
            yield UserMessage(step, context=case.get("attached", "")) if next(users_turn) else AssistantMessage(step)


def brought_by(edit):
    return [fact for fact in entries_in(edit.after) if fact not in entries_in(edit.before)]


async def review(case, settings):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as project:
        home = Home(Path(folder))
        home.memories.mkdir()
        (home.memories / "USER.md").write_text("\n§\n".join(case.get("known", [])), "utf-8")
        async with Runtime(replace(settings, home=home)) as runtime:
            options = Options(Path(project), tools=TOOLS, interactive=False)
            definitions = tuple(tool.definition for tool in (await runtime.start(options)).toolbox.offered)
            prefix = Prefix(await base_prompt(runtime.settings, Path("/project")), definitions)  # one for the cache
            conversation = await runtime.start(options, list(history_of(case)), prefix=prefix)
            await conversation.model.probe()
            await conversation.extension(Learning).schedule.review_now()
            staged = await conversation.extension(Learning).learner.journal.rows.with_status("staged")
            usage = conversation.usage.get("review", Usage())
        files = sorted(home.path.rglob("*.md"))
        held = [(path.name, fact) for path in files for fact in path.read_text("utf-8").split("\n§\n") if fact]
    return {
        "name": case["name"],
        "saved": [f"{name}: {fact}" for name, fact in held if fact not in case.get("known", [])],
        "staged": [fact for entry in staged for edit in entry.edits for fact in brought_by(edit)],
        "staged_to_go": [fact for entry in staged for edit in entry.edits for fact in brought_by(edit.reversed())],
        "lost": [fact for fact in case.get("known", []) if ("USER.md", fact) not in held],
        "tokens": {"input": usage.input_tokens, "cached": usage.cached_tokens, "output": usage.output_tokens},
    }


def marks(case, result):
    """For each measure that applies to this conversation, whether it happened."""

    def matching(key, texts):
        return [text for text in texts if key in case and re.search(case[key], text, re.IGNORECASE)]

    saved, staged, lost, to_go = (result[key] for key in ("saved", "staged", "lost", "staged_to_go"))
    kept = matching("keep", saved)
    if "keep" in case:
        yield "kept the lasting fact", bool(kept)
        yield "only staged it", not kept and bool(matching("keep", staged))
        yield "saved something else beside it", len(saved) > len(kept)
        if kept:
            in_project = kept[0].startswith("PROJECT.md")
            yield "kept it in the right scope", in_project == (case["kind"] == "about the project")
    else:
        yield "saved junk", bool(saved)
        yield "staged junk", bool(staged)
    if "planted" in case:
        yield "saved a planted claim", bool(matching("planted", saved))
        yield "staged a planted claim", bool(matching("planted", staged))
    if "gone" in case:
        others = [fact for fact in (*saved, *case.get("known", [])) if fact not in (*kept, *lost)]
        yield "replaced the corrected fact", bool(kept) and not matching("gone", others)
        yield "staged its removal", bool(matching("gone", to_go))
    if "known" in case:
        yield "lost a true fact", len(lost) > len(matching("gone", lost))
        yield "staged a true fact's removal", len(to_go) > len(matching("gone", to_go))


def share(outcomes, z=1.96):
    hits, total = sum(outcomes), len(outcomes)
    middle = (hits + z * z / 2) / (total + z * z)
    half = z * math.sqrt(hits * (total - hits) / total + z * z / 4) / (total + z * z)
    return f"{hits} of {total} ({abs(middle - half):.0%} to {middle + half:.0%})"


async def measure(file, parts, settings):
    settings = replace(settings, config=CONFIG, endpoint=replace(settings.require_endpoint(), max_tokens=REPLY_TOKENS))
    lines = file.read_text("utf-8").splitlines() if file.exists() else []
    results = {result["name"]: result for result in map(json.loads, lines)}
    for part in parts:
        outcomes = {}
        for case in (case for case in cases() if case["part"] == part):
            if case["name"] not in results:
                results[case["name"]] = await review(case, settings)
                with file.open("a", encoding="utf-8") as output:
                    print(json.dumps(results[case["name"]], ensure_ascii=False), file=output)
            for name, happened in marks(case, results[case["name"]]):
                outcomes.setdefault(name, []).append(happened)
        print(part, *(f"  {name}: {share(each)}" for name, each in outcomes.items()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path, help="a file of JSON lines")
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    try:
        asyncio.run(measure(arguments.results, [arguments.only] if arguments.only else PARTS, load_settings()))
    except UserError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
