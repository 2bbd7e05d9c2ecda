"""The roads, beside a finished call's result, on which a program's output reaches the model and the store."""

import asyncio

import pytest

from agent.events import JobEnded, ToolOutput
from agent.extensions.until import Until
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.files import write_files
from tests.support.hooks import deciding, on
from tests.support.model import call
from tests.support.waiting import next_event, until

PASSWORD = "hunter2-correct-horse"
PRINT = "sh print.sh"


@pytest.fixture
async def start(environ, home, project, model):
    """Every command may run. In the end, the model must have read the mask, and never the password."""
    write_files(project, {".env": f"DB_PASSWORD={PASSWORD}\n", "print.sh": ". ./.env; echo using $DB_PASSWORD"})
    async with Runtime(load_settings(environ)) as runtime:

        async def start(hooks=None):
            allowing = on("PreToolUse", deciding("allow"))
            write_files(home, {"config.yaml": {"hooks": allowing | (hooks or {})}})
            runtime.settings = load_settings(environ)
            return await runtime.start(Options(project, background_work=False))

        yield start
    assert b"using [secret hidden]" in model.requests[-1].raw
    assert not [request for request in model.requests if PASSWORD.encode() in request.raw]
    assert not [path for path in home.glob("sessions.db*") if PASSWORD.encode() in path.read_bytes()]


async def test_a_result_whose_hook_is_interrupted(start, model, project):
    conversation = await start(on("PostToolUse", "touch reached; sleep 600"))
    model.play(call(("terminal", {"command": PRINT})))
    conversation.send("go")
    await until((project / "reached").exists)
    conversation.interrupt()
    await conversation.ask("and now?")


@pytest.mark.parametrize("reader", ["the next turn", "a side question"])
async def test_a_command_that_has_not_ended(start, model, reader):
    conversation = await start()
    model.play(call(("terminal", {"command": f"{PRINT}; sleep 600"})))
    with conversation.subscribe() as events:
        conversation.send("go")
        await next_event(events, ToolOutput, lambda event: PASSWORD in event.text)
    if reader == "a side question":
        await conversation.side_questions.ask("how far?", lambda event: None)
    else:
        conversation.interrupt()
        await conversation.ask("and now?")


async def test_a_jobs_last_output(start, model, project):
    conversation = await start()
    command = f"until [ -e go ]; do sleep 0.01; done; {PRINT}"
    model.play(call(("terminal", {"command": command, "background": True})))
    await conversation.ask("go")
    with conversation.subscribe() as events:
        await asyncio.to_thread((project / "go").touch)
        await next_event(events, JobEnded)
    await conversation.ask("and now?")


@pytest.mark.parametrize("checker", ["a hook", "until"])
async def test_a_failed_check(start, checker):
    fails_once = f"[ -e failed ] || {{ touch failed; {PRINT} >&2; exit 2; }}"
    conversation = await start(on("Stop", fails_once) if checker == "a hook" else None)
    conversation.extension(Until).set(fails_once if checker == "until" else "")
    await conversation.ask("go")
