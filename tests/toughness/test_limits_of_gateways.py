"""The stated limits of the runs API, ACP and Mattermost, at their real values, under the cap."""

# ruff: noqa: F401, F811 - fixtures are taken by import

import asyncio
import base64
import json

import pytest

from tests.hermes_tui.gateways.acp.conftest import connect, editor
from tests.hermes_tui.gateways.mattermost.conftest import server, team
from tests.hermes_tui.gateways.runs_api.conftest import api, serve
from tests.support.editor import Refused
from tests.support.learning import put
from tests.support.model import Gate, call, say
from tests.support.runs_api import only
from tests.support.waiting import until
from tests.toughness.cap import MB, PNG, capped_memory, sized
from tests.toughness.conftest import slow

pytestmark = [slow, pytest.mark.timeout(120)]


def picture(size):
    return base64.b64encode(PNG.ljust(size, b"\0")).decode()


async def test_an_eleventh_run(api, model):
    gate = Gate()
    model.script = lambda request: say(gate, "ok")
    runs = [await api.start() for _ in range(10)]
    assert (await api.post("/v1/runs", json={"input": "hi"})).status_code == 429
    gate.open()
    assert [(await api.events(run))[-1]["event"] for run in runs] == ["run.completed"] * 10


async def test_an_image_in_a_run(api, model):
    def message(size):
        return [{"role": "user", "content": [{"type": "input_image", "image_url": start + picture(size)}]}]

    start = "data:image/png;base64,"
    refused = await api.post("/v1/runs", json={"input": message(5 * MB + 1)})
    assert refused.status_code == 400 and "5 MB" in refused.text and not model.requests
    assert (await api.run(message(5 * MB)))[-1]["event"] == "run.completed"


async def test_names_and_the_preview_of_a_run(api, model):
    assert (await api.post("/v1/runs", json={"input": "hi", "model": "m" * 257})).status_code == 400
    model.play(say("a" * 501))
    assert [event["text"] for event in only(await api.run(), "reasoning.available")] == ["a" * 500]


async def test_an_image_from_an_editor(editor, model):
    with pytest.raises(Refused, match="5 MB"):
        await editor.prompt({"type": "image", "mimeType": "image/png", "data": picture(5 * MB + 1)})
    assert not model.requests
    await editor.prompt({"type": "image", "mimeType": "image/png", "data": picture(5 * MB)})
    assert b"data:image/png" in model.requests[0].raw


def test_a_line_from_an_editor(cli):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    process = cli.start("acp", stdin=-1)
    process.stdin.write(f"{json.dumps(hello).rjust(50 * MB + 1)}\n{json.dumps(hello | {'id': 2})}\n")
    process.stdin.flush()
    refusal, answer = (json.loads(process.stdout.readline()) for _ in range(2))
    assert (refusal["error"]["code"], answer["id"]) == (-32700, 2) and "result" in answer


async def test_files_into_a_chat(team, server, model, home):
    await team.start()
    files = {"long.txt": b"a" * 100_001, "big.png": PNG.ljust(5 * MB + 1), "huge": bytes(25 * MB + 1)}
    await team.ask(f"{team.mention} look", files=files)
    assert model.requests[0].last.count("too large to show") == 2 and len(model.requests[0].raw) < 50_000
    assert {path.name for path in home.glob("attachments/*/*")} == {"long.txt", "big.png"}
    assert "over the limit" in team.sent("note")[0]["message"]


async def test_files_out_of_a_chat(team, model, project):
    files = [sized(project / "huge", 25 * MB + 1), *(put(project / f"{number}.txt", "x") for number in range(21))]
    await team.start()
    model.play("\n".join(f"MEDIA:{file.name}" for file in files))
    await team.ask(f"{team.mention} send")
    await team.settle()
    assert sum(len(post["file_ids"]) for post in team.sent()) == 20
    assert "over the limit" in (text := team.sent()[0]["message"]) and "at most 20 files" in text


async def test_more_calls_than_may_wait(team, server, model):
    await team.start()
    gate = Gate()
    model.script = lambda request: say(gate, "ok")
    for _ in range(8 + 200 + 1):
        await team.bob.say(team.channel, f"{team.mention} hello")
    assert "Too many messages" in (await team.next("command"))["message"]
    await until(lambda: len(model.requests) >= 8)
    assert len(model.requests) == 8
    gate.open()
    await team.settle()
    assert len(team.sent("answer")) >= 200 and len(team.sent("answer") + team.sent("command")) == 209


async def test_live_output_for_an_editor(connect, model, project):
    put(project / "text", "ζ" * 4000 + "λ")
    await (editor := await connect("approvals: {mode: auto}")).new()
    model.play(call(("terminal", {"command": "cat text; sleep 600"})))
    answer = editor.prompt("go")
    [shown] = await until(lambda: [str(each) for each in editor.calls().values() if "λ" in str(each)])
    editor.cancel()
    await answer
    assert shown.count("ζ") == 3999


async def test_an_approval_that_nobody_answers(team, model, project):
    await team.start()
    model.play(call(("terminal", {"command": "touch made"})), "Not done.")
    await team.ask(f"{team.mention} go", kind="approval")
    while not team.sent("answer"):  # longer than `until` waits
        await asyncio.sleep(0.2)
    assert len(model.requests) == 2 and not (project / "made").exists()
