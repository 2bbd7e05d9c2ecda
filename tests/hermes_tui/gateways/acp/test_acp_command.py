import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from jsonschema import ValidationError

from tests.support.editor import SCHEMA, validate
from tests.support.model import call, say
from tests.support.waiting import blocking_until

ACPX = os.environ.get("ACPX")


@pytest.mark.parametrize("way", ["stdin", "stdout", "SIGTERM"])
def test_a_client_that_goes_away_ends_the_process_and_its_children(cli, model, project, way):
    model.play(call(("terminal", {"command": "echo noise; cat; echo $$ > pid; exec sleep 600"})))
    agent = cli.start("acp", "--yolo", stdin=subprocess.PIPE)

    def send(number, method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}), file=agent.stdin)
        agent.stdin.flush()

    send(1, "session/new", cwd=str(project), mcpServers=[])
    session_id = json.loads(agent.stdout.readline())["result"]["sessionId"]
    send(2, "session/prompt", sessionId=session_id, prompt=[{"type": "text", "text": "wait"}])
    child = int(blocking_until(lambda: (project / "pid").exists() and (project / "pid").read_text()))

    agent.terminate() if way == "SIGTERM" else getattr(agent, way).close()
    assert (agent.wait(45), agent.stderr.read()) == (0, "")
    blocking_until(lambda: not psutil.pid_exists(child))
    for line in () if agent.stdout.closed else agent.stdout:
        validate(json.loads(line), {2: "session/prompt"})


def test_requests_just_before_the_end_of_the_input_are_answered(cli):
    initialize = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    result = cli("acp", input=f"not json\r\n\r\n{json.dumps(initialize)}")
    refusal, answer = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, refusal["error"]["code"], answer["result"]["protocolVersion"]) == (0, -32700, 1)


def test_stdout_carries_the_protocol_alone():
    program = """
import asyncio, os
from hermes_tui.gateways.acp import stdio
async def main():
    stdio.MAX_LINE_BYTES = 100
    reader, writer = await stdio.claim_stdio()
    print("from print", flush=True)
    os.system("echo from a child; cat")
    writer.write(await reader.read())
asyncio.run(main())
"""
    lines = f"first\n{'x' * 250}\nlast\n"
    result = subprocess.run([sys.executable, "-c", program], input=lines, capture_output=True, text=True, timeout=60)
    assert result.stdout == "first\ntoo long\nlast\n"
    assert all(text in result.stderr for text in ("from print", "from a child", "was refused"))  # in any order


@pytest.mark.skipif(not SCHEMA, reason="set ACP_SCHEMA to the path of ACP's schema.json")
def test_the_schema_check_can_fail():
    update = {"sessionUpdate": "tool_call_update", "toolCallId": "a", "status": "completed"}
    line = {"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}}
    validate(line, {})
    update["status"] = "cancelled"
    with pytest.raises(ValidationError):
        validate(line, {})


@pytest.mark.skipif(not ACPX, reason="set ACPX to the acpx command")
def test_acpx_drives_a_turn_with_an_allowed_and_a_denied_tool(environ, model, project):
    write, run = (
        ("write_file", {"path": "yes.txt", "content": "x"}, "w"),
        ("terminal", {"command": "touch no.txt"}, "t"),
    )
    model.play(call(write, run), say("One of two."))
    agent = shlex.join([str(Path(sys.executable).with_name("hermes-tui")), "acp"])
    policy = json.dumps({"autoApprove": ["edit"], "autoDeny": ["execute"]})
    command = [*shlex.split(ACPX), "--agent", agent, "--permission-policy", policy, "--format", "json", "exec", "go"]
    result = subprocess.run(command, env=environ, cwd=project, capture_output=True, text=True, timeout=120)

    lines = [json.loads(line) for line in result.stdout.splitlines()]
    ours = ("session/update", "session/request_permission")
    asked = {line["id"]: line["method"] for line in lines if line.get("method", ours[0]) not in ours and "id" in line}
    for line in lines:  # acpx prints both directions
        if line.get("method") in ours or "outcome" not in line.get("result", {"outcome": ""}):
            validate(line, asked)
    updates = [line["params"]["update"] for line in lines if line.get("method") == "session/update"]
    assert {each["toolCallId"]: each["status"] for each in updates if "status" in each} == {
        "w": "completed",
        "t": "failed",
    }
    assert lines[-1]["result"] == {"stopReason": "end_turn"}, result.stderr
    assert [path.name for path in project.glob("*.txt")] == ["yes.txt"]
