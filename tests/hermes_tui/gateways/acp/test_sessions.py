import sys

import pytest

from hermes_tui.gateways.acp import server
from tests.support import mcp_server
from tests.support.editor import Refused
from tests.support.model import Gate, call, fail, respond, say
from tests.support.waiting import until


def current(result):
    return {option["id"]: option["currentValue"] for option in result["configOptions"]}


async def test_load_replays_the_history_and_resume_does_not(editor, connect, model):
    await editor.request("session/set_mode", modeId="edits")
    todo = ("todo", {"todos": [{"id": "1", "content": "Write", "status": "pending"}]}, "t")
    write, skills = ("write_file", {"path": "a.txt", "content": "new\n"}, "w"), ("skills_list", {}, "s")
    model.play(call(todo, write, skills), say("Done.", reasoning="Easy."))
    await editor.prompt("write it")
    where = {"sessionId": editor.session_id, "cwd": editor.cwd, "mcpServers": []}
    other = await connect()
    with pytest.raises(Refused, match="open in another"):
        await other.request("session/load", **where)
    await editor.request("session/close")

    await other.request("session/load", **where)
    assert [other.text(f"{kind}_chunk") for kind in ("user_message", "agent_thought", "agent_message")] == [
        *("write it", "Easy.", "Done.")
    ]
    write = other.calls()["w"]
    assert (write["kind"], write["status"]) == ("edit", "completed") and "+new" in str(write["content"])
    assert [other.calls()[name]["kind"] for name in "ts"] == ["think", "read"]
    assert other.updates("plan")[0]["entries"][0]["content"] == "Write"
    await other.request("session/close", sessionId=editor.session_id)

    editor.lines.clear()
    await editor.request("session/resume", **where)
    await editor.prompt("again")
    assert editor.text() == "ok" and model.requests[-1].messages[1]["content"] == "write it"


async def test_each_session_works_in_its_own_folder_and_is_listed_there(editor, model, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "PAGE", 2)
    model.script = lambda r: call(("read_file", {"path": "name.txt"})) if r.last.startswith("read") else r.last
    made = {}
    for name in ("one", "two", "three"):
        (folder := tmp_path / name).mkdir()
        (folder / "name.txt").write_text(f"inside {name}")
        made[name] = (await editor.new(cwd=str(folder)))["sessionId"]
    for name, session_id in made.items():
        await editor.prompt(f"read {name}", sessionId=session_id)
        assert f"inside {name}" in model.requests[-1].last

    page = await editor.request("session/list")
    rest = await editor.request("session/list", cursor=page["nextCursor"])
    assert [each["title"] for each in page["sessions"] + rest["sessions"]] == ["read three", "read two", "read one"]
    assert "nextCursor" not in rest
    [listed] = (await editor.request("session/list", cwd=str(tmp_path / "two")))["sessions"]
    assert (listed["sessionId"], listed["cwd"]) == (made["two"], str(tmp_path / "two"))


async def test_mode_model_and_effort_can_be_chosen(connect, model):
    model.routes["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "big"}]}
    editor = await connect(f"providers: {{lab: {{base_url: '{model.url}/lab', model: small}}}}")
    opened = await editor.new()
    assert [mode["id"] for mode in opened["modes"]["availableModes"]] == ["ask", "edits", "auto", "plan", "sandbox"]
    assert [option["value"] for option in opened["configOptions"][1]["options"]] == ["scripted", "big", "lab:small"]

    for name, value in (("reasoning", "high"), ("model", "lab:small"), ("model", "big"), ("mode", "edits")):
        result = await editor.request("session/set_config_option", configId=name, value=value)
        assert current(result)[name] == value
    await editor.prompt("hi")
    assert (model.requests[0].body["model"], model.requests[0].body["reasoning_effort"]) == ("big", "high")
    await editor.prompt("/model scripted")
    assert current(editor.updates("config_option_update")[-1])["model"] == "scripted"


async def test_a_session_opens_though_the_models_cannot_be_listed(connect, model):
    model.routes["/v1/models"] = fail(404)
    assert current(await (await connect()).new())["model"] == "scripted"


async def test_wrong_requests_are_refused_with_their_cause(editor, tmp_path):
    for method, params, code, cause in (
        ("session/load", {"sessionId": "nope", "cwd": editor.cwd, "mcpServers": []}, -32002, "nope"),
        ("session/resume", {"sessionId": "nope", "cwd": editor.cwd}, -32002, "nope"),
        ("session/resume", {"cwd": str(tmp_path)}, -32602, "Close it first"),
        ("session/prompt", {"sessionId": "nope", "prompt": []}, -32002, "not open"),
        ("session/new", {"cwd": ".", "mcpServers": []}, -32602, "absolute"),
        ("session/new", {"cwd": f"{editor.cwd}/gone", "mcpServers": []}, -32602, "folder"),
        ("session/new", {}, -32602, "Invalid params"),
        ("session/list", {"cursor": "x"}, -32602, "cursor"),
        ("session/set_mode", {"modeId": "wild"}, -32602, "ask, edits"),
        ("session/set_config_option", {"configId": "colour", "value": "red"}, -32602, "colour"),
        ("session/teleport", {}, -32601, "Method not found"),
    ):
        with pytest.raises(Refused, match=cause) as refusal:
            await editor.request(method, **params)
        assert refusal.value.code == code


async def test_closing_a_session_cancels_its_prompt(editor, model):
    model.play(say(gate := Gate()))
    prompting = editor.prompt("hi")
    await until(gate.reached.is_set)
    await editor.request("session/close")
    assert await prompting == {"stopReason": "cancelled"}


async def test_the_editor_s_mcp_servers_give_tools(connect, model):
    clock = {"name": "clock", "command": sys.executable, "args": ["-m", "mcp_server_time"], "env": []}
    editor = await connect()
    await editor.new(mcpServers=[clock])
    await editor.prompt("what time is it?")
    assert "mcp__clock__get_current_time" in model.requests[0].tools


async def test_the_editor_s_http_mcp_servers_get_their_headers(connect, model):
    def serve(request):
        if request.headers["authorization"] != "Bearer token-1234":
            return fail(401)
        answer = request.body and next(mcp_server.answers(request.body), None)
        return respond(answer) if answer else respond(b"", 202 if request.body else 405)

    model.routes["/mcp"] = serve
    editor, headers = await connect(), [{"name": "Authorization", "value": "Bearer token-1234"}]
    editor.permission = lambda params: "once"
    url = f"http://127.0.0.1:{model.port}/mcp"
    await editor.new(mcpServers=[{"type": "http", "name": "web", "url": url, "headers": headers}])
    model.play(call(("mcp__web__echo", {"content": [{"type": "text", "text": "heard"}]})), say("Done."))
    await editor.prompt("echo")
    assert model.requests[-1].last == '{"result": "heard"}'
