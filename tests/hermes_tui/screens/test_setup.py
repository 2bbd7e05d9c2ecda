from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from textual import events
from textual.app import App

from agent.settings import load_settings
from hermes_tui.screens.setup import SetupScreen
from hermes_tui.theme import DARK, LIGHT
from tests.support.accounts import PLAN_MODELS, browse, sign_in_services
from tests.support.hermes_home import HermesHome, user
from tests.support.local import gguf_bytes, search_path
from tests.support.model import fail
from tests.support.waiting import until


class Host(App):
    def __init__(self, setup, theme):
        super().__init__()
        self.setup, self.results = setup, []
        self.register_theme(theme)
        self.theme = theme.name

    def on_mount(self):
        self.push_screen(self.setup, self.results.append)

    def text(self):
        return " ".join(" ".join(strip.text for strip in self.screen._compositor.render_strips()).split())

    async def shows(self, text):
        await until(lambda: text in self.text(), self.text)

    async def enter(self, *values):
        for value in values:
            self.focused.value = value
            await self.pilot.press("enter")

    async def saved(self):
        assert await until(lambda: self.results, self.text) == [True]
        return load_settings(self.environ)


@pytest.fixture
def first_run(environ, tmp_path):
    bare = {name: environ[name] for name in ("HOME", "HERMES_TUI_HOME")}
    bare["PATH"] = search_path(tmp_path / "bin", "llama-server")

    @asynccontextmanager
    async def run(ports=None, size=(80, 24), theme=DARK, **more):
        app = Host(SetupScreen(load_settings(bare | more), ports or {}), theme)
        app.environ = bare | more
        async with app.run_test(size=size) as app.pilot:
            await until(lambda: app.setup.is_mounted and app.setup.page.choices.option_count)
            await app.pilot.pause()
            yield app

    return run


@pytest.fixture
def hermes(environ):
    with HermesHome(Path(environ["HOME"], ".hermes")) as hermes:
        hermes.session("s1", user("Hello"))
        yield hermes


@pytest.mark.parametrize(("size", "theme"), [((80, 24), DARK), ((120, 36), LIGHT)], ids=["dark", "light-wide"])
async def test_it_offers_what_it_finds(first_run, hermes, model, snapshot_screen, size, theme):
    async with first_run({"Ollama": model.port}, size, theme, OPENROUTER_API_KEY="key") as app:
        snapshot_screen(app)
        await app.pilot.press("ctrl+c")
        assert app.results == [False]


async def test_a_running_server_needs_only_a_model(first_run, model, snapshot_screen):
    model.routes["/v1/models"] = {
        "data": [{"id": name} for name in ("gemma", "qwen3:4b", "qwen3:8b", "[/b]\x1b[2Jqwen")]
    }
    async with first_run({"Ollama": model.port}) as app:
        await app.pilot.press("enter")
        await app.shows("gemma")
        await app.pilot.press("Q", "w", "down")
        snapshot_screen(app)
        await app.pilot.press("enter")
        endpoint = (await app.saved()).endpoint
    assert (endpoint.base_url, endpoint.model) == (model.url, "qwen3:8b")


async def test_a_typed_endpoint_is_checked_before_it_is_saved(first_run, model, home, snapshot_screen):
    listing = {"data": [{"id": "m"}]}
    model.routes["/v1/models"] = lambda r: listing if r.headers["authorization"] == "Bearer right" else fail(401, "No")
    async with first_run() as app:
        await app.pilot.press("up", "enter")
        await app.shows("Address")
        await app.enter("ftp://example.com", "secret", "")
        await app.shows("must be an address")
        snapshot_screen(app)
        await app.pilot.press("down")
        await app.enter(model.url, "wrong", "")
        await app.shows("HTTP 401")
        assert not (home / "config.yaml").exists()
        await app.pilot.press("down")
        await app.enter(f"127.0.0.1:{model.port}", "right", "")
        await app.shows("Which of its models?")
        await app.pilot.press("enter")
        endpoint = (await app.saved()).endpoint
    assert (endpoint.base_url, endpoint.api_key, endpoint.model) == (model.url, "right", "m")


@pytest.fixture
async def accounts(model, monkeypatch):
    async with sign_in_services(model, monkeypatch) as accounts:
        yield accounts


async def test_a_providers_key_is_masked_checked_and_saved(first_run, accounts, model, home, snapshot_screen):
    listing = {"data": [{"id": "whisper-large"}, {"id": "m"}]}
    model.routes["/v1/models"] = lambda r: listing if r.headers["authorization"] == "Bearer right" else fail(401, "No")
    async with first_run() as app:
        await app.pilot.press(*["up"] * 3, "enter")
        await app.shows("Which provider?")
        await app.pilot.press("down", "down", "enter")
        await app.shows("https://console.groq.com/keys")
        await app.pilot.press(*"wrong")
        snapshot_screen(app)
        await app.pilot.press("enter")
        await app.shows("HTTP 401")
        assert "wrong" not in app.text() and not (home / ".env").exists()
        await app.pilot.press(*"right", "enter")
        await app.shows("m whisper-large")
        await app.pilot.press("enter")
        endpoint = (await app.saved()).endpoint
    assert (endpoint.provider, endpoint.model, (home / ".env").read_text()) == ("groq", "m", "GROQ_API_KEY=right\n")


async def test_a_sign_in_over_ssh_ends_in_a_model(first_run, accounts, model):
    model.routes["/v1/models"] = PLAN_MODELS
    async with first_run(SSH_CONNECTION="1") as app:
        await app.pilot.press("enter")
        await app.shows("sent to your clipboard")
        await app.enter("a slip")
        await app.shows("not the address of this sign-in")
        await app.enter(await browse(app.clipboard, same_machine=False))
        await app.shows("chatgpt.com/settings/usage Model type to filter gpt-6-sol")
        await app.pilot.press("enter")
        endpoint = (await app.saved()).endpoint
    assert (endpoint.provider, endpoint.model) == ("chatgpt", "gpt-6-sol")


async def test_a_sign_in_ends_by_itself_when_the_browser_is_here(first_run, accounts):
    async with first_run(SSH_CONNECTION="1") as app:
        await app.pilot.press("down", "enter")
        await app.shows("Paste a key")
        await app.pilot.press("enter")
        await browse(await until(lambda: app.clipboard))
        await app.shows("filter scripted")
        await app.pilot.press("enter")
        assert (await app.saved()).endpoint.api_key == "sk-or-issued"


async def test_a_server_without_a_list_is_tried_with_the_typed_model(first_run, model):
    model.routes["/v1/models"] = fail(404)
    model.script = lambda request: "Hi" if request.body["model"] == "good" else fail(404, "No such model")
    async with first_run() as app:
        await app.pilot.press("up", "enter")
        await app.shows("Address")
        await app.enter(model.url, "", "bad")
        await app.shows("No such model")
        await app.enter("good")
        assert (await app.saved()).endpoint.model == "good"


async def test_keys_that_arrive_in_one_burst_land_in_their_fields(first_run, model):
    async with first_run() as app:
        await app.pilot.press("up", "enter")
        await app.shows("Address")
        for character in f"{model.url}\rkey\rscripted\r":
            app.post_message(events.Key("enter" if character == "\r" else character, character))
        endpoint = (await app.saved()).endpoint
    assert (endpoint.base_url, endpoint.api_key, endpoint.model) == (model.url, "key", "scripted")


async def test_a_local_model_states_its_size_before_anything_is_saved(first_run, home, snapshot_screen):
    async with first_run() as app:
        await app.pilot.press("up", "up", "enter")
        await app.shows("A GGUF file")
        await app.pilot.press("enter")
        await app.shows("Download and start")
        await app.pilot.pause()
        snapshot_screen(app)
        assert "1.9 GB" in app.text() and not (home / "config.yaml").exists()
        await app.pilot.press("enter")
        assert (await app.saved()).local == ""


async def test_a_gguf_file_is_checked_and_escape_goes_back(first_run, tmp_path):
    (gguf := tmp_path / "a model.gguf").write_bytes(gguf_bytes())
    async with first_run() as app:
        await app.pilot.press("up", "enter")
        await app.shows("Address")
        await app.pilot.press("escape")
        await app.shows("Type an endpoint")
        await app.pilot.press("up", "up", "enter")
        await app.shows("A GGUF file")
        await app.pilot.press("down", "enter")
        await app.shows("~/model.gguf")
        await app.enter("missing.gguf")
        await app.shows("There is no file")
        await app.enter(f"'{gguf}'")
        assert (await app.saved()).local == str(gguf)


async def test_importing_brings_the_model(first_run, hermes, snapshot_screen):
    hermes.write("config.yaml", "model: {default: m, base_url: 'http://localhost:1/v1'}\ntts: {}\nbrowser: {}")
    hermes.write("auth.json", "{}")
    hermes.skill("deploy")
    async with first_run() as app:
        await app.pilot.press("enter")
        await app.shows("Press Enter to start")
        await app.pilot.pause()
        snapshot_screen(app)
        await app.pilot.press("enter")
        assert (await app.saved()).endpoint.model == "m"


async def test_an_import_without_a_model_leads_back_to_the_choice(first_run, hermes):
    async with first_run(size=(20, 5)) as app:
        await app.pilot.press("enter")
        await app.pilot.resize_terminal(80, 24)
        await app.shows("No model came with it")
        await app.pilot.press("enter")
        await app.shows("Type an endpoint")
        assert app.results == []
