import asyncio
import json
import os
import signal
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from agent.commands.mcp import COMMANDS
from agent.errors import UserError
from agent.events import ApprovalRequested, ToolOutput
from agent.extensions.mcp import McpTools
from agent.options import Options
from agent.policy.trust import set_trusted
from tests.support import mcp_server
from tests.support.model import fail, respond
from tests.support.waiting import until

PLAIN = {"command": sys.executable, "args": ["-I", "-S", mcp_server.__file__]}


async def start(user, mode="auto", **server):
    await user.start({"mcp_servers": {"s": server if {"command", "url"} & set(server) else PLAIN | server}}, mode=mode)


async def about(user, tool="mcp__s__about"):
    return json.loads((await user.use(tool))[1]["result"])


async def slash(user, argument=""):
    return (await COMMANDS[0].run(user.conversation, argument)).markdown


def server_of(user):
    return user.conversation.extension(McpTools).group.servers["s"]


def offered(user):
    return [name for name in user.model.requests[-1].tools if name.startswith("mcp__")]


async def test_the_reference_time_server_answers_after_a_yes(user):
    await start(user, "ask", command=str(Path(sys.executable).with_name("mcp-server-time")))
    denied, _ = await user.use("mcp__s__get_current_time", timezone="Asia/Tokyo")
    user.choices = ["always"]
    _, data = await user.use("mcp__s__get_current_time", timezone="Asia/Tokyo")
    failed, _ = await user.use("mcp__s__get_current_time", timezone="Nowhere")
    assert (denied.outcome, failed.outcome) == ("denied", "failed") and "+09:00" in data["result"]
    assert ["Asia/Tokyo" in request.command for request in user.seen(ApprovalRequested)] == [True, True]
    assert "s (stdio): connected, 2 tools" in await slash(user)
    assert "convert_time: Convert" in await slash(user, "S")


async def test_every_page_is_listed_under_names_that_providers_accept(user):
    await start(user, tools={"exclude": ["re*"]})
    await user.turn()
    names = offered(user)
    assert len(set(names)) == 7 and all(name.isidentifier() and len(name) <= 64 for name in names)
    assert [(await about(user, name))["tool"] for name in names[-3:]] == ["a.b", "a-b", "long" * 20]


async def test_a_server_gets_its_own_settings_and_none_of_our_keys(user, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    await start(user, env={"TOKEN": "its"}, args=[*PLAIN["args"], "a, b", "", 8, True])
    told = await about(user)
    assert (told["env"]["TOKEN"], told["argv"]) == ("its", ["a, b", "", "8", "true"])
    assert "OPENAI_API_KEY" not in told["env"]
    assert "noise" in (user.home / "logs/mcp-s.log").read_text() and "noise" not in capfd.readouterr().err


async def test_every_kind_of_content_reaches_the_model(user):
    await start(user)
    content = [
        {"type": "image", "mimeType": "image/png", "data": "aGk="},
        {"type": "audio", "mimeType": "audio/wav", "data": "aGk="},
        {"type": "resource_link", "name": "n", "uri": "a://b"},
        {"type": "resource", "resource": {"uri": "a://c", "text": "inside"}},
    ]
    result, data = await user.use("mcp__s__echo", content=content, structuredContent={"n": 1})
    text = "[image/png attached]\n[audio/wav, 2 bytes, left out]\n[n](a://b)\ninside"
    assert data == {"result": text, "structuredContent": {"n": 1}}
    assert len(result.images) == 1 and b"data:image/png;base64,aGk=" in user.model.requests[-1].raw


async def test_a_call_times_out(user):
    await start(user, timeout=0.2)
    assert "no result in 0.2 s" in (await user.use("mcp__s__hang"))[1]["error"]


async def test_errors_and_nonsense_are_results_and_the_server_stays(user):
    await start(user)
    assert "Not here" in (await user.use("mcp__s__refuse"))[1]["error"]
    assert "server failed" in (await user.use("mcp__s__echo", content=[7]))[1]["error"]
    assert server_of(user).state == "ready"


async def test_progress_shows_and_an_interrupt_leaves_the_server_usable(user):
    await start(user)
    hanging = asyncio.create_task(user.use("mcp__s__hang"))
    await until(lambda: user.seen(ToolOutput))
    user.conversation.interrupt()
    assert (await hanging)[0].outcome == "interrupted" and user.seen(ToolOutput)[0].text == "1 of 2\n"
    assert (await about(user))["tool"] == "about"


async def test_a_server_comes_back_after_dying_and_the_call_is_not_repeated(user):
    await start(user)
    first = (await about(user))["pid"]
    assert "may have run" in (await user.use("mcp__s__die"))[1]["error"]
    second = (await about(user))["pid"]
    os.kill(second, signal.SIGKILL)
    await until(lambda: (user.home / "logs/mcp-s.log").read_text().count("noise") == 3)  # with no call to prompt it
    third = (await about(user))["pid"]
    await slash(user, "restart s")
    assert len({first, second, third, (await about(user))["pid"]}) == 4


async def test_a_server_that_keeps_dying_rests_until_it_is_called(user):
    await start(user)
    for _ in range(4):
        await user.use("mcp__s__die")
    await until(lambda: server_of(user).state == "failed")
    assert "4 times in a minute" in await slash(user)
    assert (await about(user))["tool"] == "about"


@pytest.mark.parametrize(
    ("server", "told"),
    [
        ({"command": "no-such-program"}, "no-such-program was not found"),
        ({"command": "sh", "args": "-c 'echo bad $T >&2'", "env": {"T": "secret-token"}}, "last words: bad [hidden]"),
        ({"command": "sh", "args": "-c 'cat >/dev/null'", "connect_timeout": 0.1}, "no answer in 0.1 s"),
        ({"command": "x", "url": "y"}, "line 1: mcp_servers.bad.command or url"),
        ({"command": "x", "timeout": "soon"}, "timeout must be a number"),
        ("text", "must be a mapping"),
    ],
)
async def test_a_broken_server_is_a_warning_and_the_others_work(user, server, told):
    await user.start({"mcp_servers": {"bad": server, "off": PLAIN | {"enabled": False}, "s": PLAIN}}, mode="auto")
    assert (await about(user))["tool"] == "about"
    assert len(user.notices) == 1 and told in user.notices[0] and told in await slash(user)
    with pytest.raises(UserError, match="No MCP server is named 'off'"):
        await slash(user, "off")


async def test_a_slow_server_delays_neither_opening_nor_the_answer_for_long(user, monkeypatch):
    monkeypatch.setattr("agent.extensions.mcp_group.QUIET_SECONDS", 0)
    monkeypatch.setattr("agent.extensions.mcp_group.PATIENCE_SECONDS", 0)
    await start(user, command="sh", args=["-c", "echo $$ >pid; cat >/dev/null"], connect_timeout=600)
    assert (await user.turn()).output == "ok" and "still starting: s" in user.notices[-1]
    pid = int(await until(lambda: (user.project / "pid").exists() and (user.project / "pid").read_text()))
    await user.conversation.close()
    assert not psutil.pid_exists(pid)


async def test_conversations_share_a_server_until_the_last_one_closes(user):
    await user.start(mcp_servers={"s": PLAIN}, mode="auto")
    other = await user.runtime.start(Options(user.project, mcp_servers={"s": PLAIN}))
    pid = (await about(user))["pid"]
    await user.conversation.close()
    assert psutil.pid_exists(pid)
    await other.close()
    assert not psutil.pid_exists(pid)


async def test_plan_mode_asks_about_a_read_only_tool_and_refuses_the_rest(user):
    await start(user, "plan")
    user.choices = ["once", "once"]
    assert [(await user.use(f"mcp__s__{tool}"))[0].outcome for tool in ("about", "die")] == ["ok", "denied"]


async def test_tools_flag_keeps_unwanted_servers_from_starting(user):
    await user.start({"mcp_servers": {"s": PLAIN, "t": PLAIN}}, tools=("mcp__s__about",))
    await user.turn()
    assert user.model.requests[-1].tools == ["mcp__s__about"] and not (user.home / "logs/mcp-t.log").exists()


async def test_a_projects_servers_start_only_while_it_is_trusted(user):
    listed = {"mcpServers": {"s": PLAIN | {"type": "stdio", "env": {"A": "${NOPE:-x}", "B": "${OPENAI_API_KEY}"}}}}
    (user.project / ".mcp.json").write_text(json.dumps(listed, indent=1), "utf-8-sig", newline="\r\n")
    await user.start(mode="auto")
    assert "/trust" in await slash(user) and not (user.home / "logs/mcp-s.log").exists()
    set_trusted(user.conversation.settings.home, user.project, True)
    told = await about(user)
    assert (told["env"]["A"], told["env"]["B"]) == ("x", "${OPENAI_API_KEY}")
    assert len(user.notices) == 2 and "/trust" in user.notices[0] and "${OPENAI_API_KEY}" in user.notices[1]
    set_trusted(user.conversation.settings.home, user.project, False)
    assert (await user.use("mcp__s__about"))[0].outcome == "failed" and not psutil.pid_exists(told["pid"])


@pytest.mark.parametrize(
    ("text", "told"), [('{\n"mcpServers": {,}}', "line 2: not valid JSON"), ("[]", "must have the form")]
)
async def test_a_broken_project_file_names_the_cause(user, text, told):
    (user.project / ".mcp.json").write_text(text)
    await user.start()
    set_trusted(user.conversation.settings.home, user.project, True)
    assert told in await slash(user)


async def test_an_http_server_that_forgot_the_session_is_joined_again(user):
    sessions = []

    def serve(request):
        if request.headers["authorization"] != "Bearer token-1234":
            return fail(401)
        if request.body.get("method") == "initialize":
            sessions.append(os.urandom(4).hex())
        elif request.headers["mcp-session-id"] not in (None, *sessions):
            return fail(404)
        if not (answer := request.body and next(mcp_server.answers(request.body), None)):
            return respond(b"", 202 if request.body else 405)
        return respond(answer, headers={"mcp-session-id": sessions[-1]} if sessions else {})

    user.model.routes["/mcp"] = serve
    url = f"http://127.0.0.1:{user.model.port}/mcp"
    servers = {"s": {"url": url, "headers": {"Authorization": "Bearer token-1234"}}, "bare": {"url": url}}
    await user.start({"mcp_servers": servers}, mode="auto")
    await about(user)
    sessions.clear()
    assert (await about(user))["tool"] == "about" and len(sessions) == 1
    assert "HTTP 401" in user.notices[0] and "/mcp login bare" in user.notices[0]


@asynccontextmanager
async def sdk_server(listener, path):
    import uvicorn
    from mcp.server import MCPServer

    server = MCPServer("adder")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    app = server.sse_app() if path == "sse" else server.streamable_http_app()
    web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1))
    serving = asyncio.create_task(web.serve([listener]))
    yield
    web.should_exit = True
    await serving


@pytest.mark.parametrize(("transport", "path"), [("http", "mcp"), ("sse", "sse"), ("", "sse")])
async def test_the_sdks_own_server_works_over_http(user, transport, path):
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    async with sdk_server(listener, path):
        await start(user, url=f"http://127.0.0.1:{port}/{path}", transport=transport)
        assert (await user.use("mcp__s__add", a=1, b="2"))[1] == {"result": "3"}
    assert (await user.use("mcp__s__add", a=1, b=2))[0].outcome == "failed"
    await until(lambda: server_of(user).state == "failed")
    async with sdk_server(socket.create_server(("127.0.0.1", port)), path):
        assert (await user.use("mcp__s__add", a=2, b=2))[1] == {"result": "4"}
        await user.conversation.close()


async def test_without_servers_nothing_is_loaded(user):
    await user.start()
    assert user.conversation.extension(McpTools).group is None and "No MCP server" in await slash(user)
