"""What keeping the tool definitions in a side question saves, on a real llama-server with two slots.

    python benchmarks/side_question_cache.py MODEL.gguf

It starts a server of its own, as `--local` does, since other requests would take its slots and its cache.
Each round starts a new session, lets the server read one main request, and then asks one side question three ways.
"""

import argparse
import asyncio
import json
import os
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from agent.context.fork import Fork
from agent.context.system_prompt import base_prompt
from agent.events import Event, ReasoningDelta, TextDelta
from agent.llm.base import Model, Request
from agent.messages import AssistantMessage, Message, Prefix, ToolCall, ToolMessage, UserMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.session import side_question
from agent.settings import load_settings

QUESTION = "In plain words: which test failed?"
OURS, NO_TOOLS, BUSY = "as we send it", "without tool definitions", "as we send it, main slot busy"


@dataclass(frozen=True)
class Sample:
    seconds: float
    prompt_tokens: int
    cached_tokens: int


def history(tests: int) -> list[Message]:
    """It opens with a random word, so that no earlier round can serve it from the cache."""
    lines = [f"test_cart.py::test_case_{n} {'FAILED' if n == 3 else 'PASSED'}" for n in range(tests)]
    return [
        UserMessage(f"Ticket {os.urandom(4).hex()}: run the tests and mend what fails."),
        AssistantMessage(calls=(ToolCall("call00001", "terminal", '{"command": "pytest -v"}'),)),
        ToolMessage("call00001", "terminal", json.dumps({"output": "\n".join(lines), "exit_code": 1}), "failed"),
    ]


async def ask(model: Model, fork: Fork) -> Sample:
    """The product's own side request, cut short after a few tokens."""
    started, first = time.monotonic(), []

    def watch(event: Event) -> None:
        if isinstance(event, TextDelta | ReasoningDelta):
            first.append(time.monotonic())

    answer = await side_question.answer(fork, model, QUESTION, (), watch, shares_cache=True)
    first.append(time.monotonic())  # a reply that is only the start of a call shows no text
    if answer.usage.cached_tokens is None:
        raise SystemExit("This server does not report cached tokens. Use a llama-server of 2026 or later.")
    return Sample(first[0] - started, answer.usage.input_tokens, answer.usage.cached_tokens)


async def while_busy(model: Model, endless: Model, fork: Fork) -> Sample:
    writing = asyncio.Event()
    request = Request(fork.prefix, (*fork.messages, UserMessage("Tell a long story.")))
    main = asyncio.create_task(endless.reply(request, lambda event: writing.set()))
    await asyncio.wait([main, asyncio.create_task(writing.wait())], return_when=asyncio.FIRST_COMPLETED)
    try:
        if main.done():
            raise SystemExit(f"The main request ended too early: {main.result()}")
        return await ask(model, fork)
    finally:
        main.cancel()


async def measure(runtime: Runtime, folder: Path, arguments: argparse.Namespace) -> dict[str, list[Sample]]:
    endpoint = runtime.settings.require_endpoint()
    # With `tool_choice: none` llama-server renders the same prompt, and streams the first token whatever it is.
    body = {"temperature": 0, "tool_choice": "none"}
    model = runtime.model(replace(endpoint, max_tokens=4, extra_body=body))
    endless = runtime.model(replace(endpoint, extra_body=body | {"ignore_eos": True}))
    conversation = await runtime.start(Options(folder, tools=tuple(arguments.tools.split(","))))
    system = await base_prompt(runtime.settings, folder)
    prefix = Prefix(system, tuple(tool.definition for tool in conversation.toolbox.offered))
    samples: dict[str, list[Sample]] = {OURS: [], NO_TOOLS: [], BUSY: []}
    for _ in range(arguments.rounds):
        fork = Fork.of(prefix, history(arguments.tests), {})
        await model.reply(Request(prefix, fork.messages), lambda event: None)
        samples[BUSY].append(await while_busy(model, endless, fork))
        fork = Fork.of(prefix, history(arguments.tests), {})
        await model.reply(Request(prefix, fork.messages), lambda event: None)
        samples[OURS].append(await ask(model, fork))
        samples[NO_TOOLS].append(await ask(model, replace(fork, prefix=Prefix(system))))
        print({name: found[-1] for name, found in samples.items()}, f"load {os.getloadavg()[0]:.1f}", flush=True)
    return samples


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tools", default="read_file,terminal")
    parser.add_argument("--tests", type=int, default=20, help="lines of test output in the conversation")
    parser.add_argument("gguf")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config.yaml").write_text("local: {engine: llama.cpp, context_length: 8192}")
        async with Runtime(load_settings({**os.environ, "HERMES_TUI_HOME": home}, local=arguments.gguf)) as runtime:
            samples = await measure(runtime, Path(home), arguments)
    print("\n| Side request (medians) | Prompt tokens | From cache | First token |\n|---|---|---|---|")
    for name, found in samples.items():
        seconds, prompt, cached = (
            statistics.median(column) for column in zip(*(vars(s).values() for s in found), strict=True)
        )
        print(f"| {name} | {prompt:.0f} | {cached:.0f} | {seconds:.1f} s |")


if __name__ == "__main__":
    asyncio.run(main())
