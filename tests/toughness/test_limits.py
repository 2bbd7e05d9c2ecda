"""The limits that the manual states, each tried just past it, under a cap on memory and time."""

import json
import sys
from contextlib import AsyncExitStack

import pytest

from agent.errors import UserError
from agent.events import TurnCompleted, TurnFailed
from agent.session.attachments import with_attachments
from agent.settings import load_settings
from agent.templates.library import Library
from tests.support.learning import create, manage, put, put_skill, remember, skill_text
from tests.support.model import DONE, call, chunk, say
from tests.support.tool_use import ToolUser
from tests.toughness.cap import ALLOWANCE, MB, PNG, capped_memory, sized  # noqa: F401
from tests.toughness.conftest import slow

pytestmark = pytest.mark.timeout(120)


@pytest.fixture
async def agent(model, environ, home, project, no_faults):
    async with AsyncExitStack() as stack:
        await (agent := ToolUser(model, environ, home, project, stack)).start(mode="auto")
        yield agent


@pytest.mark.skipif(sys.platform != "linux", reason="no cap here")
def test_the_cap_holds():
    with pytest.raises(MemoryError):
        bytearray(ALLOWANCE * 2)


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("config.yaml", lambda: "#" * (MB + 1), "over the limit of 1,048,576"),
        (".env", lambda: "#" * (MB + 1), "over the limit of 1,048,576"),
        ("config.yaml", lambda: "{a: " * 33 + "1" + "}" * 33, "nested over 32 deep"),
        ("config.yaml", lambda: f"a: &a [{'1,' * 1000}]\nb: [{'*a,' * 99}]", "over 100,000 values"),
    ],
)
def test_settings(name, content, told, environ, home):
    put(home / name, content())
    with pytest.raises(UserError, match=f"{name}.*{told}"):
        load_settings(environ)


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("project/AGENTS.md", lambda: "a" * 20_001, "over context_file_max_chars (20,000)"),
        ("project/AGENTS.md", lambda: 1024 * MB, "over the limit"),
        ("home/SOUL.md", lambda: 1024 * MB, "over the limit"),
        ("home/memories/MEMORY.md", lambda: MB + 1, "over the limit of 1,048,576"),
        ("home/skills/big/SKILL.md", lambda: skill_text("big", "a" * MB), "over the limit of 1,048,576"),
        ("home/skills/big/SKILL.md", lambda: skill_text("big", description="a" * 20_001), "over 20,000 characters"),
    ],
)
async def test_a_file_of_the_prompt_is_named_and_the_turn_goes_on(name, content, told, agent, tmp_path, model):
    (sized if isinstance(content := content(), int) else put)(tmp_path / name, content)
    assert isinstance(await agent.turn(say("ok")), TurnCompleted)
    assert [notice for notice in agent.notices if name in notice and told in notice], agent.notices
    assert len(model.requests[0].system) < 25_000


def test_templates(home):
    example = {"tool_name": "terminal", "arguments": {}, "result": ""}
    sized(home / "session-templates/code_big.json", 4 * MB + 1)
    put(home / "session-templates/code_deep.json", "[" * 100_000)
    put(home / "session-templates/code_fine.json", json.dumps({"examples": [example] * 200}))
    put(home / "session-templates/code_many.json", json.dumps({"examples": [example] * 201}))
    shelf = Library(home / "session-templates").read()
    big, deep, many = shelf.faults
    assert [template.name for template in shelf.templates] == ["fine"]
    assert "4,194,304" in big and "code_deep.json" in deep and "200" in many


async def test_messages_and_attachments(agent, project, model):
    with pytest.raises(UserError, match="at most 10,000,000"):
        agent.conversation.send("a" * 10_000_001)
    with pytest.raises(UserError, match="100,000"):
        await agent.conversation.side_questions.ask("a" * 100_001)
    files = [put(project / "long", "a" * 100_001), sized(project / "big.png", 5 * MB + 1, PNG)]
    files += [put(project / f"file{number}", "short") for number in range(19)]
    message = await with_attachments(" ".join(f"@{file.name}" for file in files), agent.conversation)
    await agent.turn(say("ok"))
    assert (message.context.count("short"), message.images) == (18, ())
    assert [
        told in notice for told, notice in zip(("first 20", "@long:1-200", "5 MB"), agent.notices, strict=True)
    ] == [1] * 3


@slow
def test_piped_input(cli, model):
    result = cli("-p", "Read this", input="a" * 10_000_001)
    assert (result.returncode, model.requests) == (1, []) and "over 10,000,000 bytes" in result.stderr


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (lambda: say("a " * 1_000_000 + "a", piece=500_000), "2,000,000"),
        (lambda: call(*[("write_file", {"path": "made", "content": ""})] * 501, piece=99), "500"),
        (lambda: [b"data: " + b"a" * 16_000_001], "has no end"),
        pytest.param(
            lambda: [*[b": " + b"a" * 1_000_000 + b"\n\n"] * 257, chunk("stop"), DONE], "has no end", marks=slow
        ),
    ],
)
async def test_replies(reply, told, agent, project):
    end = await agent.turn(reply())
    assert isinstance(end, TurnFailed) and told in end.error and not (project / "made").exists()
    assert isinstance(await agent.turn(say("ok")), TurnCompleted)


@pytest.mark.parametrize(
    ("tool_call", "told"),
    [
        (("read_file", {"path": "big.png"}), "5 MB"),
        (("read_file", {"path": "binary"}), "binary"),
        (("read_file", {"path": "/dev/zero"}), "/dev/zero"),
        pytest.param(("read_file", {"path": "gigabyte", "offset": 5000}), "256 MB", marks=slow),
        (("patch", {"path": "over-ten", "old_string": "text", "new_string": "x", "replace_all": True}), "10 MB"),
        (("write_file", {"path": "gigabyte", "content": "x"}), "10 MB"),
        (("terminal", {"command": "yes"}), "64 MB"),
        (("todo", {"todos": [{"content": "a"}] * 51}), "at most 50"),
        (("delegate_task", {"tasks": [{"goal": "a"}] * 6}), "up to 5"),
        (remember("a" * 2201), "limit of 2,200"),
        (remember("a" * 1376, "user"), "limit of 1,375"),
        (create("long", "a" * 100_000), "at most 100,000"),
        (create("a" * 65), "64"),
        (
            manage("write_file", "crowded", file_path="references/a.md", file_content="a " * (MB // 2) + "a"),
            "1,048,576",
        ),
        (manage("delete", "crowded"), "over 500 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
async def test_a_tool_refuses_in_words(tool_call, told, agent, project, home):
    sized(project / "big.png", 5 * MB + 1, PNG)
    sized(project / "binary", 1024 * MB, b"\x7fELF")
    sizes = {sized(project / "gigabyte", 1024 * MB): 1024 * MB, sized(project / "over-ten", 10 * MB + 1): 10 * MB + 1}
    skill = put_skill(home / "skills", "crowded")
    for number in range(500 * ("delete" in tool_call[1].values())):
        skill.with_name(str(number)).touch()
    result, _ = await agent.use(tool_call[0], **tool_call[1])
    assert result.outcome == "failed" and told in result.text and len(result.text.encode()) <= 30_000
    assert skill.exists() and sizes == {path: path.stat().st_size for path in sizes}


async def test_a_tool_gives_no_more_than_it_says(agent, project):
    put(project / "lines", "b\n" * 2001)
    put(project / "wide", "c" * 2001)
    put(project / "result", "d" * 30_001)
    sized(project / "gigabyte", 1024 * MB)
    sized(project / "over-fifty", 50 * MB + 1)
    assert (await agent.use("read_file", path="lines", limit=2001))[1]["content"].count("b") == 2000
    assert "c" * 2001 not in (wide := (await agent.use("read_file", path="wide"))[0].text) and "c" * 2000 in wide
    assert (await agent.use("read_file", path="gigabyte"))[1]["total_lines"] is None
    assert "text" not in (await agent.use("search_files", pattern="^t..t$"))[0].text
    found, _ = await agent.use("search_files", pattern="^b$", limit=1001, context=11)
    assert found.outcome == "ok" and len(found.text.encode()) <= 30_000
    result, data = await agent.use("terminal", command="cat result")
    assert len(result.text.encode()) <= 30_000 and data["full_output_path"]


async def test_background_jobs(agent):
    await agent.turn(call(*[("terminal", {"command": "sleep 600", "background": True})] * 16, piece=99))
    result, _ = await agent.use("terminal", command="sleep 600", background=True)
    assert "16 background jobs are running" in result.text


@slow
async def test_a_project_too_large_for_checkpoints(agent, project):
    for number in range(30_001):
        (project / str(number)).touch()
    assert (await agent.use("terminal", command="touch made"))[0].outcome == "ok"
    assert "over 30,000 files" in agent.notices[0]


@slow
async def test_a_project_too_heavy_for_checkpoints(agent, project):
    for number in range(26):
        sized(project / str(number), 10 * MB, str(number))
    assert (await agent.use("terminal", command="touch made"))[0].outcome == "ok"
    assert "over 256 MB" in agent.notices[0]


@slow
async def test_a_search_that_would_never_end(agent, project):
    put(project / "trap", "a" * 60 + "b")
    assert "20 s" in (await agent.use("search_files", pattern="(a+)+$"))[0].text
