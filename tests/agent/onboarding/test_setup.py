from dataclasses import replace

import pytest

from agent.configuration.endpoints import Endpoint
from agent.errors import UserError
from agent.onboarding import setup
from agent.settings import load_settings
from tests.support.anthropic import MODELS, AnthropicStandIn
from tests.support.model import ScriptedModel, respond


@pytest.fixture
def bare(environ):
    return {name: environ[name] for name in ("HOME", "HERMES_TUI_HOME")}


def test_keys_and_named_providers_are_offered(bare, home):
    (home / "config.yaml").write_text("providers: {work: {base_url: 'http://127.0.0.1:1/v1'}}")
    offers = setup.configured_offers(load_settings(bare | {"OPENROUTER_API_KEY": "k", "GROQ_API_KEY": ""}))
    assert [(offer.name, offer.reason) for offer in offers] == [
        ("OpenRouter", "OPENROUTER_API_KEY is set"),
        ("work", "named in config.yaml"),
    ]


async def test_only_ports_that_list_models_are_offered(model):
    with ScriptedModel() as website, ScriptedModel() as empty, ScriptedModel() as locked:
        website.routes["/v1/models"] = respond("<html>")
        empty.routes["/v1/models"] = {"object": "list", "data": None}  # Ollama before its first pull
        locked.routes["/v1/models"] = respond({"data": []}, 401)
        ports = {"LM Studio": model.port, "site": website.port, "Ollama": empty.port, "locked": locked.port}
        offers = await setup.running_servers(ports)
    assert [(offer.name, offer.reason.split(", ")[1]) for offer in offers] == [
        ("LM Studio", "1 model"),
        ("Ollama", "0 models"),
    ]
    assert model.other_requests[0].headers["authorization"] is None


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" localhost:8080/v1/ ", "http://localhost:8080/v1"),
        ("api.example.com/v1/chat/completions", "https://api.example.com/v1"),
    ],
)
def test_an_address_is_taken_as_people_type_it(typed, url):
    assert setup.typed_endpoint(typed).base_url == url


@pytest.mark.parametrize("typed", [("",), ("ftp://x",), ("http://[",), ("localhost:port",), ("localhost", "sk 1")])
def test_a_bad_address_or_key_is_refused(typed):
    with pytest.raises(UserError):
        setup.typed_endpoint(*typed)


def test_a_typed_key_goes_to_dotenv_and_nothing_else_is_lost(bare, home):
    (home / "config.yaml").write_text("# Mine\nmodel:\n  max_tokens: 9  # short\nterminal:\n  timeout: 5\n")
    (home / ".env").write_text("MODEL_API_KEY=for-another\n")
    setup.save_endpoint(load_settings(bare), setup.typed_endpoint("localhost:1/v1", "sk-new", "007"))
    settings, config = load_settings(bare), (home / "config.yaml").read_text()
    assert (settings.endpoint.model, settings.endpoint.api_key, settings.endpoint.max_tokens) == ("007", "sk-new", 9)
    assert (settings.terminal_timeout, settings.dotenv["MODEL_API_KEY"]) == (5, "for-another")
    assert "# Mine" in config and "# short" in config and "sk-new" not in config


def test_another_servers_key_is_not_carried_over_but_kept_in_a_copy(bare, home):
    (home / "config.yaml").write_text(old := "model:\n  base_url: http://old.example/v1\n  api_key: old-key\n")
    settings = load_settings(environ := bare | {"GROQ_API_KEY": "groq-key"})
    setup.save_endpoint(settings, replace(settings.providers["groq"], model="m"))
    endpoint = load_settings(environ).endpoint
    assert (endpoint.host, endpoint.api_key) == ("api.groq.com", "groq-key")
    assert (home / "config.yaml.bak").read_text() == old
    assert not (home / ".env").exists()


def test_a_choice_that_the_environment_would_overrule_is_refused(bare, model):
    settings = load_settings(environ := bare | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "k"})
    with pytest.raises(UserError, match="OPENAI_BASE_URL is set"):
        setup.save_endpoint(settings, setup.typed_endpoint("localhost:1/v1", "", "m"))
    with pytest.raises(UserError, match="OPENAI_BASE_URL is set"):
        setup.save_local(settings, "a.gguf")
    [offer] = setup.configured_offers(settings)
    setup.save_endpoint(settings, replace(offer.endpoint, model="m"))
    assert load_settings(environ).endpoint.api_key == "k"


def test_a_model_that_the_environment_would_overrule_is_refused(bare, home):
    settings = load_settings(environ := bare | {"HERMES_MODEL": "other"})
    with pytest.raises(UserError, match="HERMES_MODEL is set"):
        setup.save_endpoint(settings, setup.typed_endpoint("localhost:1/v1", "sk-new", "m"))
    assert not (home / ".env").exists()
    setup.save_endpoint(settings, setup.typed_endpoint("localhost:1/v1", "", "other"))
    assert load_settings(environ).endpoint.model == "other"


@pytest.mark.parametrize("gguf", ["", "/models/a.gguf"])
@pytest.mark.parametrize("more", [{}, {"OPENROUTER_API_KEY": "k", "OPENAI_API_KEY": "k"}])
def test_the_local_choice_is_stored(bare, gguf, more):
    setup.save_local(load_settings(bare | more), gguf)
    assert load_settings(bare | more).local == gguf


async def test_an_endpoint_that_refuses_stream_options_passes(model):
    """As Mistral's does, with the 422 of its `HTTPValidationError`."""
    refusal = {"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"], "msg": "Extra inputs"}]}
    model.script = lambda request: respond(refusal, 422) if "stream_options" in request.body else "Hi"
    await setup.check(setup.typed_endpoint(model.url, model="unlisted"), [])
    assert ["stream_options" in request.body for request in model.requests] == [True, False]


async def test_an_anthropic_key_lists_the_models_and_gets_an_answer():
    with AnthropicStandIn() as anthropic:
        endpoint, models = await setup.list_models(Endpoint(anthropic.url, api_key="sk-ant-1", provider="anthropic"))
        await setup.check(replace(endpoint, model=models[0]), [])
    assert models == list(MODELS) and len(anthropic.requests) == 1 and not anthropic.refusals
