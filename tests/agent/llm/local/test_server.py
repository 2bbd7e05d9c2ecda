import asyncio
import json
import platform
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from agent.errors import UserError
from agent.llm.local.server import downloads, local_model
from agent.settings import load_settings
from tests.support.local import gguf_bytes, make_channel, search_path
from tests.support.waiting import blocking_until, until

PLAIN_CHATML = "<|im_start|>{{ message.content }}"


@pytest.fixture
def gguf(tmp_path):
    (path := tmp_path / "My model (Q4).gguf").write_bytes(gguf_bytes())
    return path


@pytest.fixture
def having(environ, tmp_path):
    return lambda *engines, **more: load_settings(environ | {"PATH": search_path(tmp_path / "bin", *engines)} | more)


def started(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/started") as response:
        return json.load(response)


def option(run, name):
    return run["arguments"][run["arguments"].index(name) + 1]


def all_gone(pids):
    try:
        return all(not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE for pid in pids)
    except psutil.NoSuchProcess:
        return False


async def run_once(settings, gguf, progress=lambda progress: None):
    async with local_model(settings, str(gguf), progress) as endpoint:
        return endpoint, started(endpoint.base_url)


async def test_an_installed_llama_server_gets_two_slots_and_a_key_and_is_stopped(having, gguf):
    settings = having("llama-server", "ollama")
    assert await downloads(settings, str(gguf)) == []
    endpoint, run = await run_once(settings, gguf)
    assert run["loaded"]
    assert (endpoint.model, endpoint.context_length) == ("My-model-Q4", 16_384)
    assert [option(run, name) for name in ("--model", "--host", "--parallel", "--ctx-size")] == [
        str(gguf),
        "127.0.0.1",
        "2",
        "32768",
    ]
    assert run["environ"]["LLAMA_API_KEY"] == endpoint.api_key not in run["arguments"]
    assert "--chat-template-file" not in run["arguments"]
    await until(lambda: all_gone(run["pids"]))


async def test_a_template_without_tools_is_replaced_and_the_window_fits_the_model(having, gguf):
    gguf.write_bytes(gguf_bytes(PLAIN_CHATML, "llama", window=8192))
    endpoint, run = await run_once(having("llama-server"), gguf)
    assert "<tool_call>" in Path(option(run, "--chat-template-file")).read_text()
    assert endpoint.context_length == 8192


async def test_smollm3_gets_our_template_in_either_engine(having, gguf, home):
    gguf.write_bytes(gguf_bytes(architecture="smollm3"))
    _, run = await run_once(having("ollama"), gguf)
    assert "/no_think" in run["posts"]["/api/create"]["template"]
    _, run = await run_once(having("llama-server"), gguf)
    assert "/no_think" in Path(option(run, "--chat-template-file")).read_text()


async def test_a_home_that_has_the_former_default_model_fetches_no_other(having, home):
    (home / "models").mkdir()
    (home / "models" / "Qwen3-4B-Instruct-2507-Q4_K_M.gguf").write_bytes(gguf_bytes())
    settings = having("llama-server")
    assert await downloads(settings, "") == []
    endpoint, _ = await run_once(settings, "")
    assert endpoint.model == "Qwen3-4B-Instruct-2507-Q4_K_M"


async def test_ollama_runs_apart_from_the_users_own_and_links_the_weights(having, gguf, home):
    (home / "config.yaml").write_text("local: {context_length: 32000}")
    endpoint, run = await run_once(having("ollama"), gguf)
    variables, created = run["environ"], run["posts"]["/api/create"]
    assert (variables["OLLAMA_NUM_PARALLEL"], variables["OLLAMA_CONTEXT_LENGTH"]) == ("2", "32000")
    assert Path(variables["HOME"]).is_relative_to(home)
    assert Path(variables["OLLAMA_MODELS"], "blobs", created["files"]["model.gguf"].replace(":", "-")).samefile(gguf)
    assert created["model"] == run["posts"]["/api/generate"]["model"] == endpoint.model


@pytest.mark.parametrize(
    ("machine", "template", "engine"),
    [
        ("x86_64", PLAIN_CHATML, "Ollama"),
        ("arm64", PLAIN_CHATML, "llama.cpp"),
        ("x86_64", "[AVAILABLE_TOOLS]{{ tools }}", "llama.cpp"),
    ],
)
async def test_a_missing_engine_is_fetched_once(having, gguf, home, tmp_path, monkeypatch, machine, template, engine):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    gguf.write_bytes(gguf_bytes(template))
    channel, sizes = make_channel(tmp_path / "channel")
    (home / "config.yaml").write_text(f"local: {{channel: '{channel}'}}")
    [needed] = await downloads(settings := having(), str(gguf))
    assert (needed.name, needed.size) == (engine, sizes[engine.lower()])
    steps = []
    _, run = await run_once(settings, gguf, steps.append)
    assert (run["arguments"] == ["serve"]) == (engine == "Ollama")
    assert f"Downloading {needed}" in [step.label for step in steps]
    assert await downloads(settings, str(gguf)) == []


async def test_a_channel_that_fails_names_the_way_round(having, gguf, home, tmp_path):
    (home / "config.yaml").write_text(f"local: {{engine: llama.cpp, channel: '{(tmp_path / 'none').as_uri()}'}}")
    with pytest.raises(UserError, match=r"(?s)Cannot fetch llama\.cpp.*`llama-server` is on your PATH"):
        await run_once(having(), gguf)


@pytest.mark.parametrize(
    ("engine", "variable", "message"),
    [("llama-server", "ENGINE_FAILS", "status 1(?s:.*)no memory left"), ("ollama", "ENGINE_REFUSES", "no memory left")],
)
async def test_an_engine_that_fails_is_quoted(having, gguf, engine, variable, message):
    with pytest.raises(UserError, match=message):
        await run_once(having(engine, **{variable: "no memory left"}), gguf)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "There is no file"),
        (b"", "not a GGUF file"),
        (b"<html>", "not a GGUF file"),
        (gguf_bytes()[:60], "damaged or cut short"),
        (gguf_bytes()[:24] + b"\xff" * 40, "damaged or cut short"),
        (gguf_bytes("[INST]{{ message }}"), "no place for tools"),
    ],
    ids=["missing", "empty", "html", "cut", "huge-length", "no-tools"],
)
async def test_a_bad_file_is_refused_before_anything_starts(having, gguf, content, message):
    gguf.unlink() if content is None else gguf.write_bytes(content)
    with pytest.raises(UserError, match=message):
        await run_once(having("llama-server"), gguf)


async def test_cancelling_stops_the_engine(having, gguf):
    runs = []

    async def serve():
        async with local_model(having("ollama"), str(gguf), lambda progress: None) as endpoint:
            runs.append(started(endpoint.base_url))
            await asyncio.Future()

    task = asyncio.create_task(serve())
    await until(lambda: runs)
    task.cancel()
    await until(lambda: task.done() and all_gone(runs[0]["pids"]))


def test_the_engine_and_its_children_die_when_we_are_killed(having, gguf):
    program = f"""
import asyncio
from agent.llm.local.server import local_model
from agent.settings import load_settings

async def main():
    async with local_model(load_settings(), {str(gguf)!r}, lambda progress: None) as endpoint:
        print(endpoint.base_url, flush=True)
        await asyncio.Future()

asyncio.run(main())"""
    command, environ = [sys.executable, "-c", program], having("ollama").environ
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True) as process:
        try:
            pids = started(process.stdout.readline().strip())["pids"]
            assert not all_gone(pids)
        finally:
            process.kill()
    blocking_until(lambda: all_gone(pids))


def test_the_command_answers_from_a_local_model(cli, gguf, tmp_path):
    result = cli("--local", gguf, "-p", "hi", env={"PATH": search_path(tmp_path / "bin", "llama-server")})
    assert (result.returncode, result.stdout) == (0, "Local hello\n"), result.stderr
    assert "Loading My-model-Q4 in llama.cpp" in result.stderr
