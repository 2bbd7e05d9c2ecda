from dataclasses import replace

import pytest

from agent.events import Notice
from agent.options import Options
from agent.templates.commands import command_of
from agent.templates.extract import DEFAULT_TOKENS, extract
from agent.templates.render import cost, render
from agent.templates.seeding import OFFER
from agent.templates.service import Templates
from agent.templates.template import from_json
from tests.support.model import call, say
from tests.support.templates import exchange, ran, session, shelve

READ = exchange("read_file", {"path": "cart.py"}, {"content": "1|total = 0\n" * 200})
FIX = exchange("patch", {"path": "cart.py", "old_string": "0", "new_string": "1"}, {"success": True})


def red(command, output="1 failed"):
    return ran(command, output, "failed")


def default_template(*exchanges):
    extraction = extract(session(*exchanges))
    return extraction.template(extraction.kept, "name", None, 0)


PURPOSES = {
    "set-up": ["uv sync", "npm ci", "pip install pytest", "./scripts/bootstrap.sh"],
    "build": ["make", "mkdir -p out && cd out && cmake ..", "npm run build", "cargo build --release"],
    "test": ["make test", "CI=1 python3 -m pytest -k build 2>&1 | tail -5", "cd api; go test ./...", "./x check"],
    "lint": ["uv run ruff check .", "npx eslint tests", "timeout 60 cargo clippy"],
    "run": ["./x seed-db", "TEST=1 ./serve", "python tests/tool.py"],
    "only looks": ["cat test.py", "git diff | head", "cd tests && ls", "grep -rn 'a|b' ."],
    "one-off change": ["sed -i s/a/b/ x && pytest", "git commit -m test", "cat > a <<E\nx\nE", "rm a", "echo 'open"],
    "one-off check": ["python3 -c 'import cart'", "test -f out"],
    "exit code hidden": ["pytest || true", "make &", "pytest; echo $?"],
}


def test_what_a_command_is_for():
    expected = {command: purpose for purpose, commands in PURPOSES.items() for command in commands}
    assert {command: command_of("terminal", {"command": command}).purpose for command in expected} == expected
    assert command_of("terminal", {"command": "make", "background": True}) is None


@pytest.mark.parametrize(
    ("exchanges", "kept"),
    [
        (
            [READ, red("pytest"), red("SHOP=1 pytest"), FIX, ran("SHOP=1 pytest"), ran("git commit -am fix")],
            [("SHOP=1 pytest", True, "pytest")],
        ),
        # A red test is no wrong turn, whatever is run after it.
        ([red("pytest a.py"), FIX, ran("pytest a.py -x"), ran("pytest")], [("pytest", True, "")]),
        ([red("make test"), FIX, ran("pytest")], [("pytest", False, "")]),
        ([red("make test"), ran("ruff check", "")], [("ruff check", False, "")]),
        ([*[READ] * 300, ran("uv sync"), ran("./x test")], [("uv sync", False, ""), ("./x test", False, "")]),
        ([ran("pytest | tail -3", "1 failed, 2 passed"), ran("make")], [("make", False, "")]),
        ([red("test -f a"), FIX, ran("test -f a", ""), ran("test -f b", "")], [("test -f a", True, "")]),
    ],
)
def test_the_loop_is_kept_wherever_it_lies(exchanges, kept):
    examples = default_template(*exchanges).examples
    assert [(each.arguments["command"], each.turned_green, each.replaced) for each in examples] == kept


def test_a_default_seed_fits_its_limit_with_the_check_and_its_verdict_in_it():
    noise = [ran(f"./tool-{number} {'--flag ' * 30}", "漢字" * 900) for number in range(30)]
    template = default_template(*noise, red("pytest"), red("./x test"), FIX, ran("./x test", ".\n" * 5000 + "9 passed"))
    assert DEFAULT_TOKENS / 2 < cost(template) <= DEFAULT_TOKENS
    assert '"./x test"}\nresult: 9 passed\n' in render(template) and "failed: pytest" in render(template)
    assert from_json(template.to_json(), "name", 0).examples == template.examples


def test_file_calls_are_kept_only_when_there_is_nothing_else():
    assert [each.left_out for each in extract(session(READ, FIX, ran("make"))).candidates] == [
        "file dump",
        "one-off patch",
        "",
    ]
    assert default_template(READ, FIX).task_type == "file"


def test_a_call_is_shown_with_the_request_that_it_served_and_not_the_hint_that_gave_it():
    messages = [*session(red("pytest"), request="Test the cart"), *session(ran("./x test"), request="No: ./x test")]
    extraction = extract([*messages, *session(ran("./x lint"), request="Use ./x lint, with password=hunter22")])
    template = extraction.template(extraction.kept, "name", None, 0)
    assert [example.asked for example in template.examples] == [
        "Test the cart",
        "Use ./x lint, with password=[REDACTED]",
    ]
    call = '{"name": "terminal", "arguments": {"command": "./x test"}}'
    assert f"Asked: Test the cart\n<tool_call>\n{call}\n</tool_call>" in render(template, tagged=True)


def test_a_wrong_turn_loses_its_secret():
    template = default_template(red("./load postgres://app:hunter22@db/shop"), ran("./load shop"))
    assert template.examples[0].replaced == "./load postgres://app:[REDACTED]@db/shop"


async def notices(runtime, model, options, *commands):
    conversation = await runtime.start(options)
    with conversation.subscribe() as events:
        for _ in range(2):
            model.play(*(call(("terminal", {"command": command})) for command in commands), say("Done."))
            await conversation.ask("Go on")
    await conversation.close()
    return [event.text async for event in events if isinstance(event, Notice)]


async def test_a_template_is_offered_once_and_only_to_a_project_without_one(runtime, home, project, model):
    options = Options(project, mode="auto")
    loop = "rm -f check.sh", "sh check.sh", "touch check.sh", "sh check.sh"
    assert OFFER not in await notices(runtime, model, options, "sh missing.sh")
    assert (await notices(runtime, model, options, *loop)).count(OFFER) == 1
    assert OFFER not in await notices(runtime, model, replace(options, interactive=False), *loop)
    shelve(home, "own", project=str(project))
    assert OFFER not in await notices(runtime, model, options, *loop)


async def test_a_command_is_stale_while_its_latest_run_in_the_project_failed(runtime, home, project, model):
    template = shelve(home, "own", command="sh check.sh", project=str(project))
    templates, options = Templates(runtime.settings, runtime.store), Options(project, mode="auto")
    await notices(runtime, model, options, "sh check.sh 2>&1 | tail -3")
    assert (await templates.observed(template, project)).startswith("Stale, it failed when last run: sh check.sh\n")
    assert await templates.stale(replace(template, project="/elsewhere"), project) == []
    await notices(runtime, model, options, "touch check.sh", "sh check.sh")
    assert await templates.stale(template, project) == []


def test_a_check_that_was_sent_to_the_background_has_not_passed():
    running = {"output": "It is still running.", "session_id": "proc_1a", "pid": 7, "exit_code": 0, "error": None}
    extraction = extract(session(red("pytest"), FIX, exchange("terminal", {"command": "pytest"}, running)))
    assert extraction.candidates[-1].left_out == "unfinished"
