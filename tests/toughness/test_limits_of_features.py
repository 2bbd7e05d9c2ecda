"""The stated limits of MCP, the web tools, import, skills, memory, sub-agents and checkpoints, under the cap."""

# ruff: noqa: F401, F811 - fixtures are taken by import

import base64
import os
import socket
import threading
from contextlib import AsyncExitStack

import pytest

from agent.events import ToolOutput, TurnCompleted
from agent.importing.home import import_home
from agent.options import Options
from agent.store.locks import lock_file
from tests.agent.checkpoints.test_checkpoints import kept, session, shell
from tests.support import mcp_server
from tests.support.hermes_home import HermesHome
from tests.support.learning import put_skill
from tests.support.memory_services import KEY, Mem0StandIn
from tests.support.model import call, respond, say
from tests.support.tool_use import ToolUser
from tests.support.waiting import until
from tests.toughness.cap import MB, PNG, capped_memory, sized
from tests.toughness.conftest import slow

pytestmark = [slow, pytest.mark.timeout(120)]


@pytest.fixture
async def user(model, environ, home, project, no_faults):
    async with AsyncExitStack() as stack:
        yield ToolUser(model, environ, home, project, stack)


def route(user, path, answer):
    user.model.routes[path] = answer
    return f"http://127.0.0.1:{user.model.port}{path}"


def mcp(user, path, tools=(), content=()):
    listed = [{"inputSchema": {"type": "object"}} | tool for tool in tools]
    results = {"tools/list": {"tools": listed}, "tools/call": {"content": content}}

    def serve(request):
        if not request.body or "id" not in request.body:
            return respond(b"", 202 if request.body else 405)
        if result := results.get(request.body["method"]):
            return respond({"jsonrpc": "2.0", "id": request.body["id"], "result": result})
        return respond(next(mcp_server.answers(request.body)))

    return {"url": route(user, path, serve)}


async def test_mcp_servers(user, request):
    # The stand-in takes a thread for each connection, and their stacks count against the cap.
    usual = threading.stack_size(MB // 2)
    request.addfinalizer(lambda: threading.stack_size(usual))
    await user.start({"mcp_servers": {f"s{n}": mcp(user, f"/{n}", [{"name": "a"}]) for n in range(65)}})
    assert isinstance(end := await user.turn(), TurnCompleted), end
    assert [notice for notice in user.notices if "s64" in notice and "limit of 64" in notice], user.notices
    assert sum(name.startswith("mcp__") for name in user.model.requests[0].tools) == 64


async def test_mcp_tools(user):
    many = mcp(user, "/many", [{"name": f"t{n}"} for n in range(1001)])
    wordy = mcp(user, "/wordy", [{"name": "a", "description": "d" * 2001}])
    await user.start({"mcp_servers": {"many": many, "wordy": wordy}})
    await user.turn()
    tools = [tool["function"] for tool in user.model.requests[0].body["tools"]]
    assert [tool["description"] for tool in tools if tool["name"].startswith("mcp__")] == ["d" * 2000]
    assert "more than 1,000 tools" in user.notices[0]


@pytest.mark.parametrize(("sizes", "kept"), [([9] * 9, 8), ([5 * MB + 1], 0), ([5 * MB], 1)])
async def test_mcp_images(sizes, kept, user):
    pictures = [base64.b64encode(PNG.ljust(size)).decode() for size in sizes]
    content = [{"type": "image", "mimeType": "image/png", "data": data} for data in pictures]
    await user.start({"mcp_servers": {"s": mcp(user, "/s", [{"name": "a"}], content)}}, mode="auto")
    result, _ = await user.use("mcp__s__a")
    assert (len(result.images), result.text.count("left out")) == (kept, len(sizes) - kept)


async def test_web_pages(user):
    for number in range(9):
        route(user, f"/hop{number + 1}", respond(b"", 302, {"location": f"/hop{number}"}))
    root = route(user, "/hop0", respond("arrived")).removesuffix("/hop0")
    route(user, "/big", respond("a" * 5_000_001))
    route(user, "/long", respond("a" * 15_001))
    route(user, "/deep", respond("<div>" * 201 + "<b>deep</b>"))
    await user.start(mode="auto")
    urls = [f"{root}/{name}" for name in ("hop8", "hop9", "big", "long", "deep")]
    near, far, big, long, deep = (await user.use("web_extract", urls=urls))[1]["results"]
    assert (near["content"], deep["content"]) == ("arrived", "deep")
    assert "8 redirects" in far["error"] and "5 MB" in big["error"] and "cut at 15,000" in long["content"]
    result, _ = await user.use("web_extract", urls=[*urls, f"{root}/hop0"])
    assert result.outcome == "failed" and "5" in result.text


async def test_web_search(user):
    hits = [{"title": "t", "url": f"u{number}", "content": "c"} for number in range(21)]
    await user.start(env={"SEARXNG_URL": route(user, "/search", {"results": hits}).removesuffix("/search")})
    assert len((await user.use("web_search", query="a", limit=21))[1]["data"]["web"]) == 20


async def test_an_imported_skill(settings, tmp_path, home):
    with HermesHome(tmp_path / "hermes") as hermes:
        for name, size in (("over", 100 * MB + 1), ("full", 100 * MB)):
            skill = hermes.skill(name)
            sized(skill.with_name("data"), size - skill.stat().st_size)
        for _ in range(2):  # a repeat also reads the copy
            summary = await import_home(settings, hermes.path, lambda progress: None)
    assert [path.parent.name for path in home.rglob("SKILL.md")] == ["full"]
    assert "over 100 MiB" in summary.left_behind[0]


async def test_skill_folders(user, home):
    for number in range(20_001):
        (home / "skills" / str(number)).mkdir(parents=True)
    await user.start()
    await user.turn()
    assert "over 20,000 folders" in user.notices[0]


async def test_a_skills_description_and_files(user, home):
    sized(put_skill(home / "skills", "wordy", description="q" * 1025).parent / "references/big.md", MB + 1)
    await user.start()
    listed = (await user.use("skills_list"))[0].text
    assert "q" * 1000 in listed and "q" * 1025 not in listed
    result, _ = await user.use("skill_view", name="wordy", file_path="references/big.md")
    assert result.outcome == "failed" and "1,048,576" in result.text


async def test_session_search(user, project):
    await user.start()
    for turns in [1] * 10 + [22]:
        past = await user.runtime.start(Options(project, background_work=False))
        for turn in range(turns):
            await past.ask("zebra " + "q" * 1995 * (turn == 11))
    assert len((await user.use("session_search", query="zebra", limit=11))[1]["results"]) == 10
    _, data = await user.use("session_search", session_id=past.id, around_message_id=22, window=21)
    assert len(data["messages"]) == 41
    assert 1800 < max(len(message["content"]) for message in data["messages"]) <= 2000


async def test_a_memory_provider(user):
    async with Mem0StandIn() as service:
        config = {"memory": {"provider": "mem0", "recall_timeout": 30}}
        await user.start(config, {"MEM0_HOST": service.url, "MEM0_API_KEY": KEY})
        user.model.play(say("ζ" * 24_001, piece=9000))
        await user.conversation.ask("λ" * 24_001)
        kept = await until(lambda: service.kept["hermes-user"])
        assert [21_600 < len(text) <= 24_000 for text in kept] == [True, True]
        await user.conversation.ask("and?")
        assert 3900 < user.model.requests[-1].last.count("λ") <= 4000
        await user.conversation.close()


async def test_a_sub_agent_that_never_ends(user):
    def script(request):
        is_sub_agent = "delegate_task" not in request.tools
        return call(("terminal", {"command": f"echo {len(user.model.requests)}"})) if is_sub_agent else say("ok")

    await user.start(mode="auto")
    user.model.script = script
    result, _ = await user.use("delegate_task", goal="count")
    assert result.outcome == "failed" and "after 50 rounds" in result.text
    assert sum("delegate_task" not in request.tools for request in user.model.requests) in (50, 51)


async def test_a_file_too_large_for_a_checkpoint(session, project):
    for name, size in (("full", 10 * MB), ("over", 10 * MB + 1)):
        sized(project / name, size)
    undone = await session.undo(await session.turn(shell("echo x >full; echo x >over")))
    assert kept(undone) == {"over": "it is over 10 MB, so no copy was kept"}
    assert (project / "full").stat().st_size == 10 * MB


async def test_a_download_that_stalls(user):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        await user.start(mode="auto")
        result, _ = await user.use("web_extract", urls=[f"http://127.0.0.1:{silent.getsockname()[1]}/"])
    assert result.outcome == "failed" and "in 30 s" in result.text


async def test_an_mcp_server_that_never_answers(user):
    await user.start({"mcp_servers": {"s": {"command": "sh", "args": "-c 'cat >/dev/null'", "connect_timeout": 600}}})
    assert isinstance(await user.turn(), TurnCompleted)  # well before the server's own time is up


async def test_the_log_of_a_background_job(user):
    await user.start(mode="auto")
    job = (await user.use("terminal", command="yes ζ | head -201", background=True))[1]["session_id"]
    await user.use("process", action="wait", session_id=job)
    assert (await user.use("process", action="log", session_id=job))[1]["output"].count("ζ") == 200


async def test_a_background_job_outlives_a_flood(user):
    await user.start(mode="auto")
    command = f"yes | head -c {65 * MB}; echo survived"
    job = (await user.use("terminal", command=command, background=True))[1]["session_id"]
    end = (await user.use("process", action="wait", session_id=job))[1]
    assert end["exit_code"] == 0 and "survived" in end["output"]


async def test_the_wait_for_the_lock_on_memory(user, home):
    await user.start()
    await user.use("memory", target="memory", action="add", content="First")
    [path] = (home / "memories").glob("*.lock")
    with lock_file(path, wait=False):
        refusal = (await user.use("memory", target="memory", action="add", content="Second"))[1]
    assert "for 10 seconds" in refusal["error"] and (home / "memories" / "MEMORY.md").read_text() == "First"


async def test_what_a_side_question_sees_of_a_running_command(user, project):
    (project / "text").write_text("~" * 6000 + "λ")
    events = (await user.start(mode="auto")).subscribe()
    user.model.play(call(("terminal", {"command": "cat text; sleep 600"})))
    user.conversation.send("go")
    async for event in events:
        if isinstance(event, ToolOutput) and "λ" in str(event):
            break
    await user.conversation.side_questions.ask("well?")
    assert b"~" * 5999 in (sent := user.model.requests[-1].raw) and b"~" * 6000 not in sent


async def test_a_full_store_of_checkpoints(session, project, home):
    positions = [await session.turn(shell(f"echo x >{name}")) for name in "ab"]
    [store] = home.glob("projects/*/checkpoints.db")
    os.truncate(store, 1024 * MB + 1)
    await session.conversation.close()
    assert kept(await session.checkpoints.plan_restore(positions[0])) == {"a": "its checkpoint has expired"}
