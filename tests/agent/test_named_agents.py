import sys
from contextlib import AsyncExitStack

import pytest

from agent.events import ToolCompleted
from agent.handle.submit import FrontEnd, submit
from tests.support import mcp_deployed
from tests.support.files import write_files
from tests.support.model import call
from tests.support.tool_use import ToolUser


@pytest.fixture
async def user(model, environ, home, project):
    async with AsyncExitStack() as stack:
        yield ToolUser(model, environ, home, project, stack)


def agents(project, **headers):
    write_files(
        project / ".claude/agents", {f"{name}.md": f"---\n{header}\n---\nBODY" for name, header in headers.items()}
    )


async def test_an_agent_cannot_call_what_its_file_takes_away(user, model, project):
    agents(project, careful="disallowedTools: Bash\nmaxTurns: 1\nmodel: haiku")
    await user.start({"model_aliases": {"haiku": {"model": "tiny"}}}, mode="auto")
    await user.turn(call(("delegate_task", {"goal": "g", "agent": "Careful"})), call(("terminal", {"command": ":>a"})))
    request = model.requests[1]
    assert "patch" in request.tools and not {"terminal", "execute_code", "delegate_task"} & set(request.tools)
    assert request.body["model"] == "tiny" and "after 1 round" in model.requests[2].last
    assert not (project / "a").exists()


async def test_a_model_of_claudes_means_the_conversations(user, model, project):
    agents(project, writer="model: opus")
    await user.start()
    await user.use("delegate_task", goal="g", agent="some-plugin:writer")
    assert model.requests[1].body["model"] == model.name and "BODY" in model.requests[1].system


async def test_an_unknown_name_and_a_broken_file_are_told(user, model, project):
    agents(project, reviewer="hooks: {Stop: x}", broken="maxTurns: lots")
    conversation = await user.start()
    assert "reviewer" in (await user.use("delegate_task", goal="g", agent="reveiwer"))[1]["error"]
    assert "broken.md: maxTurns must be a number" in user.notices[0] and len(model.requests) == 2
    assert "ignored here: hooks" in (await submit(conversation, "/agents", FrontEnd())).markdown


async def test_many_agents_cost_the_request_little(user, model, project):
    agents(project, **{f"agent-number-{n}": f"description: {'word ' * 100}" for n in range(300)})
    await user.start()
    await user.use("delegate_task", goal="g", agent="agent-number-99")
    assert len(model.requests[0].raw) < 15_000 and "BODY" in model.requests[1].system


@pytest.mark.parametrize(
    ("tool", "arguments", "is_told"),
    [
        ("terminal", {"command": "cat 'my shop/a.py' | wc -l"}, True),
        ("write_file", {"path": "my shop/new/b.py", "content": ""}, True),
        ("read_file", {"path": "my shop/../x"}, False),
        ("read_file", {"path": "a\0b/" + "c" * 5000 + "/d"}, False),
    ],
)
async def test_any_call_that_touches_a_folder_brings_its_instructions(user, model, project, tool, arguments, is_told):
    write_files(project, {"my shop/CLAUDE.md": "SHOP RULE", "my shop/a.py": ""})
    await user.start(mode="auto")
    await user.use(tool, **arguments)
    assert ("SHOP RULE" in model.requests[1].last) == is_told
    assert user.notices == ["Read the instructions in my shop/CLAUDE.md."] * is_told


async def test_an_agent_reaches_only_its_own_tools_through_the_search(user, model, project):
    agents(project, reader="tools: mcp__s__list_issue_0")
    server = {"command": sys.executable, "args": ["-I", "-S", mcp_deployed.__file__, "many=200"]}
    await user.start({"mcp_servers": {"s": server}}, mode="auto")
    names = ("mcp__s__list_issue_0", "mcp__s__delete_issue_20")
    calls = [("tool_call", {"name": name, "arguments": {"count": 1}}) for name in names]
    await user.turn(call(("delegate_task", {"goal": "g", "agent": "reader"})), call(*calls))
    outcomes = {event.result.name: event.result.outcome for event in user.seen(ToolCompleted)}
    assert [outcomes[name] for name in names] == ["ok", "denied"]
