"""A process to be killed. For each line of input it forks one that works on a session until it dies.

Forking spares each of them the imports. It reports, a JSON line each, the phase that it enters and what a front end
would have been shown.
"""

import asyncio
import gc
import json
import os
import sys
import traceback
from pathlib import Path

from agent import events
from agent.commands import registry
from agent.learning.extension import Learning
from agent.llm.client import preload
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings

SESSION = "victim"


def tell(kind, value):
    os.write(1, json.dumps([kind, value]).encode() + b"\n")


async def report(subscription):
    async for event in subscription:
        match event:
            case events.UserSpoke(message) | events.ReplyCompleted(message):
                tell("shown", message.text)
            case events.ToolCompleted(result):
                tell("shown", result.text)
            case events.Compacted(summary):
                tell("shown", summary)
            case events.RequestStarted():
                tell("phase", "streaming")
            case events.ToolStarted():
                tell("phase", "in a tool")


async def work(environ, project, name):
    tell("phase", "migrating")
    async with Runtime(load_settings(environ, mode="auto")) as runtime:
        tell("phase", "resuming")
        options = Options(Path(project), session_id=SESSION, background_work=False)
        is_stored = await runtime.store.sessions.get(SESSION)
        conversation = await (runtime.resume(SESSION, options) if is_stored else runtime.start(options))
        reporting = asyncio.create_task(report(conversation.subscribe()))
        for number in range(100):
            end = await conversation.ask(f"Task {name}.{number}")
            assert isinstance(end, events.TurnCompleted) and not reporting.done(), end
            tell("phase", "compacting")
            await registry.find("compact", registry.BUILT_IN).run(conversation, "")
            tell("phase", "reviewing")
            await conversation.extension(Learning).schedule.review_now()


def main():
    preload()
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            try:
                tell("pid", os.getpid())
                asyncio.run(work(**json.loads(line)))
            finally:
                traceback.print_exc()
                os._exit(1)
        tell("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main()
