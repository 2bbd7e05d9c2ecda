"""The files that a team keeps for other agents, through the real command."""

import json
import os
import re
import sys
from pathlib import Path

from tests.reference import ROOT
from tests.support import mcp_server
from tests.support.files import write_files
from tests.support.hooks import on
from tests.support.model import call, say
from tests.support.waiting import blocking_until


def test_instructions_skills_and_agents_reach_the_model(cli, model, project, home):
    agent = "---\nname: Reviewer\ndescription: Finds bugs\ntools: Read, Grep\nmodel: small\n---\nBE STRICT"
    files = {
        "CLAUDE.md": "@docs/rules.md",
        "docs/rules.md": "IMPORTED RULE",
        "shop/AGENTS.md": "SHOP RULE",
        "shop/cart.py": "total = 0\n",
        ".claude/rules/python.md": "---\npaths: ['**/*.{py,pyi}']\n---\nPYTHON RULE",
        ".claude/skills/notes/SKILL.md": "---\nname: Release Notes\ndescription: Writes them\n---\nSKILL BODY",
        ".claude/agents/review.md": agent,
    }
    write_files(project, files)
    write_files(home, {"memories/MEMORY.md": "never commit without asking"})
    read = call(("read_file", {"path": "shop/cart.py"}))
    model.play(read, read, call(("delegate_task", {"goal": "look", "agent": "reviewer"})), read, say("Fine."))
    assert cli("-p", "/notes").returncode == 0
    first, _, third, sub_agent, after_its_read, last = model.requests
    assert "IMPORTED RULE" in first.system and b"SKILL BODY" in first.raw and b"Finds bugs" in first.raw
    for rule in (b"SHOP RULE", b"PYTHON RULE"):
        assert [request.raw.count(rule) for request in model.requests] == [0, 1, 1, 0, 1, 1]
    assert third.system == first.system
    assert all(text in sub_agent.system for text in ("BE STRICT", "IMPORTED RULE", "never commit without asking"))
    assert (sub_agent.tools, after_its_read.body["model"]) == (["read_file", "search_files"], "small")
    assert "Fine." in last.last and last.body["model"] == model.name


def test_commands_of_one_name_both_run_and_keep_their_code(cli, model, project):
    awk = "API\n```sh\nawk '{print $2}'\n```"
    write_files(project / ".claude/commands", {"api/dev.md": awk, "web/dev.md": "WEB"})
    cli("-p", "/api:dev"), cli("-p", "/web:dev")
    assert model.requests[0].last.endswith(awk) and model.requests[1].last.endswith("WEB")
    assert "/api:dev or /web:dev" in cli("-p", "/dev").stderr  # though /dev is also a folder


def test_the_manuals_lint_hook_and_an_mcp_server_run_after_trust(cli, model, project, environ):
    page = (ROOT / "docs" / "hooks.md").read_text()
    settings, script = re.findall(r"```(?:json|python)\n(.*?)```", page, flags=re.S)
    server = {"command": sys.executable, "args": ["-I", "-S", mcp_server.__file__, "${workspaceFolder}/data"]}
    files = {".claude/settings.json": settings, ".claude/lint.py": script, ".mcp.json": {"mcpServers": {"s": server}}}
    write_files(project, files)
    environ["PATH"] = f"{Path(sys.executable).parent}:{environ['PATH']}"  # for ruff
    assert "lint.py" in cli("-p", "/trust").stdout
    write = {"path": "my app.py", "content": "print(nope)\n"}
    mend = {"path": "my app.py", "old_string": "nope", "new_string": "1"}
    model.play(call(("write_file", write)), call(("patch", mend)), call(("mcp__s__about", {})))
    events = [json.loads(line) for line in cli("-p", "go", "--yolo", "--json").stdout.splitlines()]
    assert "my app.py:1:7: F821" in model.requests[1].last and model.requests[2].messages[-1]["role"] == "tool"
    assert [event["state"] for event in events if event["event"] == "hook.completed"] == ["denied", "ok"]
    assert f"{project}/data" in model.requests[3].last


def test_imported_hooks_run(cli, model, project, tmp_path):
    guard = {"matcher": "terminal", "command": """echo '{"decision": "block", "reason": "NO SHELL"}'"""}
    write_files(tmp_path, {"hermes/config.yaml": {"hooks": {"pre_tool_call": [guard], "pre_api_request": [guard]}}})
    assert "pre_api_request is not an event" in cli("import", "--from", tmp_path / "hermes").stdout
    model.play(call(("terminal", {"command": "touch made"})))
    cli("-p", "go", "--yolo")
    assert "NO SHELL" in model.requests[1].last and not (project / "made").exists()


def test_one_value_stops_only_what_needs_it(cli, home):
    model = {"default": "m", "base_url": "http://localhost:1", "api_mode": "anthropic_messages"}
    config = {"model": model, "agent": {"reasoning_effort": "max", "max_turns": "many"}}
    write_files(home, {"config.yaml": config})
    assert cli("sessions", "list", "--json").stdout == "[]\n"
    assert "max_turns must be a number" in cli("-p", "hi").stderr
    write_files(home, {"config.yaml": {"providers": {"aws": {"api_mode": "bedrock_converse"}}}})
    done = cli("-p", "hi")
    assert done.stdout == "ok\n" and "That provider is left out" in done.stderr


def test_no_hook_outlives_a_kill(cli, project, home):
    os.mkfifo(project / "held")  # its reader sees the end only when every writer has died
    command = "exec 3> held; sleep 600 & timeout 600 sleep 600 & touch ready; wait"
    write_files(home, {"config.yaml": {"hooks": on("UserPromptSubmit", command)}})
    with open(os.open(project / "held", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        process = cli.start("-p", "go")
        blocking_until((project / "ready").exists)
        assert held.read() is None
        process.kill()
        blocking_until(lambda: held.read() == b"")
