"""Servers as they are deployed: old, picky, large, changing, and with more than tools."""

import json
import sys

import pytest

from agent.errors import UserError
from agent.events import ApprovalRequested, ToolStarted
from agent.extension import Extension
from agent.handle.submit import FrontEnd, submit
from agent.options import Options
from agent.policy.actions import Denied
from agent.policy.trust import set_trusted
from tests.support import mcp_deployed, mcp_server
from tests.support.model import call
from tests.support.waiting import until


def server(*habits):
    return {"command": sys.executable, "args": ["-I", "-S", mcp_deployed.__file__, *habits], "connect_timeout": 9}


async def start(user, *habits, mode="auto", **options):
    await user.start({"mcp_servers": {"s": server(*habits)}}, mode=mode, **options)


@pytest.mark.parametrize("habit", ["exits", "hangs", "newest", "banner", "hollow", "odd"])
async def test_old_and_picky_servers_start_by_themselves(user, habit):
    await start(user, habit)
    assert (await user.use("mcp__s__echo", a=1))[1] == {"result": 'echo {"a": 1}'}
    more = ["either", "bare", "loose"] if habit == "odd" else []
    offered = [name.removeprefix("mcp__s__") for name in user.model.requests[0].tools if name.startswith("mcp__")]
    assert offered == ["echo", "grow", *more] and not user.notices


async def test_instructions_and_resources_reach_the_model(user):
    await start(user, "rich")
    listed = json.loads((await user.use("mcp__s__list_resources"))[1]["result"])["resources"]
    assert [each["name"] for each in listed] == ["plan", "day"]
    assert (await user.use("mcp__s__read_resource", uri="memo://7"))[1] == {"result": "The text of memo://7"}
    assert "The MCP server s says:\nAlways ask in Latin." in user.model.requests[0].system


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("a.py", {"file": "a.py"}),
        ('"my file.py" don\'t rush', {"file": "my file.py", "focus": "don't rush"}),
        ("focus=speed a.py", {"focus": "speed", "file": "a.py"}),
    ],
)
async def test_a_prompt_is_a_command(user, typed, values):
    await start(user, "rich")
    await submit(user.conversation, f"/mcp__s__review {typed}", FrontEnd())  # the server has yet to start
    assert (await until(lambda: user.model.requests))[0].last == f"Review {values}"
    with pytest.raises(UserError, match=r"needs file. Usage: /mcp__s__review FILE \[FOCUS\]"):
        await submit(user.conversation, "/mcp__s__review", FrontEnd())


async def test_a_changed_list_is_told_and_usable_in_the_same_turn_without_changing_the_prefix(user):
    await start(user)
    await user.turn(
        call(("mcp__s__grow", {})),
        call(("tool_search", {"query": "late"})),
        call(("tool_call", {"name": "mcp__s__late", "arguments": {"n": 1}})),
    )
    first, told, found, ran = user.model.requests
    assert "for: late. Gone: grow." in told.last and "Came later" in found.last and "late {" in ran.last
    assert first.body["tools"] == ran.body["tools"] and ran.raw.count(b"Gone:") == 1


async def test_a_resumed_session_hears_only_of_what_changed(user):
    await start(user)
    await user.turn()
    for habits, is_told in [((), False), (("many=1",), True)]:
        await user.conversation.close()
        options = Options(user.project, background_work=False, mcp_servers={"s": server(*habits)})
        user.conversation = await user.runtime.resume(user.conversation.id, options)
        await user.conversation.ask("again")
        assert ("list_issue_0" in user.model.requests[-1].last) == is_told == (b"now." in user.model.requests[-1].raw)


@pytest.mark.parametrize("servers", [1, 4])
async def test_200_tools_add_at_most_2_kb(user, servers):
    await user.start()
    await user.turn()
    await user.start({"mcp_servers": {f"s{n}": server("rich", f"many={200 // servers}") for n in range(servers)}})
    await user.turn()
    without, with_them = user.model.requests
    assert 0 < len(with_them.raw) - len(without.raw) <= 2000 and "- s0 (" in with_them.system


async def test_tools_that_crowd_the_window_are_found_by_search(user):
    user.model.context_length = 20_000
    await start(user, "rich", "many=40")
    _, data = await user.use("tool_search", query="delete an invoice")
    assert [name for name in user.model.requests[0].tools if "mcp" in name] == []
    assert data["matches"][0]["name"] == "mcp__s__delete_invoice_24" and data["matches"][0]["parameters"]["required"]
    assert data["server_instructions"]["s"].count("Latin") == 60
    assert "mcp__s__echo" in (await user.use("tool_search", query="zzz"))[1]["others"]


async def test_a_call_through_the_search_is_checked_under_its_own_name(user):
    class Guard(Extension):
        async def before_tool(self, call):
            if "delete" in call.name:
                raise Denied("No deleting.")

    await start(user, "many=200", mode="ask", extensions=(Guard,))
    user.choices = ["always"]
    name = "mcp__s__list_issue_0"
    assert (await user.use("tool_call", name=name, arguments='{"count": "3"}'))[1]["result"].endswith('{"count": 3}')
    assert (await user.use(name, count=1))[0].outcome == "ok"
    assert [request.rules for request in user.seen(ApprovalRequested)] == [(name,)]
    assert user.seen(ToolStarted)[0].tool == name
    assert "Missing required argument: count" in (await user.use("tool_call", name=name))[1]["error"]
    assert "No deleting" in (await user.use("tool_call", name="mcp__s__delete_issue_20"))[1]["error"]
    assert f"Did you mean {name}" in (await user.use("tool_call", name="list_issue_0"))[1]["error"]
    assert (await user.use("tool_call", name="terminal", arguments={"command": "ls"}))[0].outcome == "failed"


async def test_editors_variables_are_filled_in_and_unknown_ones_are_reported(user):
    words = ["${workspaceFolder}/data", "${workspaceFolderBasename}", "${env:WHO}", "${input:token}", "${NOPE}"]
    listed = {"s": {"command": sys.executable, "args": ["-I", "-S", mcp_server.__file__, *words]}}
    (user.project / ".mcp.json").write_text(json.dumps({"mcpServers": listed}))
    await user.start(env={"WHO": "me"}, mode="auto")
    set_trusted(user.conversation.settings.home, user.project, True)
    argv = json.loads((await user.use("mcp__s__about"))[1]["result"])["argv"]
    assert argv[:3] == [f"{user.project}/data", user.project.name, "me"]
    assert "mcpServers.s uses ${input:token}, ${NOPE}, which is not set" in user.notices[-1]
