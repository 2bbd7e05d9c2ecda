import pytest

from agent.context.system_prompt import base_prompt
from agent.errors import UserError
from agent.settings import load_settings

CONFIG = "model:\n  default: m\n  base_url: http://localhost:1/v1\n  api_key: ${MY_KEY}\napprovals:\n  mode: edits\n"
SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n\n" + text.replace("\n", "  \n\n"),
    "no final newline": str.rstrip,
}


@pytest.fixture
def load(home):
    def load(config="", dotenv="", flags=None, **environ):
        (home / "config.yaml").write_bytes(config if isinstance(config, bytes) else config.encode())
        (home / ".env").write_bytes(dotenv.encode())
        return load_settings({"HERMES_TUI_HOME": str(home), **environ}, **flags or {})

    return load


def test_a_flag_beats_the_environment_which_beats_dotenv_which_beats_the_config(load):
    assert load(CONFIG).endpoint.model == "m"
    assert load(CONFIG, "HERMES_MODEL=dot").endpoint.model == "dot"
    assert load(CONFIG, "HERMES_MODEL=dot", HERMES_MODEL="env").endpoint.model == "env"
    assert load(CONFIG, "HERMES_MODEL=dot", {"model": "flag"}, HERMES_MODEL="env").endpoint.model == "flag"
    assert (load(CONFIG).mode, load(CONFIG, flags={"mode": "plan"}).mode) == ("edits", "plan")


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
async def test_files_as_people_save_them(load, home, project, saved):
    settings = load(
        saved(CONFIG.replace("approvals", "Approvals").replace("edits", "Edits")), saved("export MY_KEY='k'\n")
    )
    assert (settings.endpoint.model, settings.endpoint.api_key, settings.mode) == ("m", "k", "edits")
    (project / "Agents.MD").write_bytes(saved("Use tabs.\n").encode())
    assert (await base_prompt(settings, project)).endswith("\n\nUse tabs.")


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ("model:\n  default: m\n\tbase_url: x\n", "line 3: found character '\\\\t'"),
        ("a: 1\nmodel: [unclosed\n", "begun on line 2"),
        ("a: 1\nagent:\n  max_turns: lots\n", "line 3: agent.max_turns must be a number, not 'lots'"),
        ("agent: 5\n", "line 1: agent must be a mapping"),
        ("model: a\nmodel: b\n", "line 2: model is set twice"),
        ("model:\n  base_url: localhost:8080\n", "line 2: model.base_url must be an address"),
        ("model:\n  provider: nobody\n", "line 2: model.provider names no provider"),
        ("just words", "expected `name: value`"),
        ("a: b\n".encode("utf-16"), "Save the file as UTF-8"),
        ("a: " + "[" * 5000, "nested over 32 deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)), "100,000 values"),
        ("#" * 1_100_000, "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_config_is_named_with_its_line(load, config, told):
    with pytest.raises(UserError, match=f"config.yaml.*{told}"):
        load(config)


def test_a_broken_dotenv_is_named_with_its_line_but_not_its_text(load):
    with pytest.raises(UserError, match=r"\.env, line 3: expected NAME=value\. Mend"):
        load(dotenv="A=1\n\nKEY: sk-secret\n")


def test_a_key_goes_only_to_its_own_host(load):
    keys = {"OPENAI_API_KEY": "openai", "OPENROUTER_API_KEY": "router"}
    assert load("model: {default: m, base_url: 'http://localhost:1/v1'}", **keys).endpoint.api_key == ""
    assert load("model: {default: m, base_url: 'https://openrouter.ai/api/v1'}", **keys).endpoint.api_key == "router"
    assert load("model: {default: m, base_url: 'http://openrouter.ai/api/v1'}", **keys).endpoint.api_key == ""
    assert load(CONFIG, MY_KEY="mine", OPENAI_BASE_URL="http://localhost:2/v1").endpoint.api_key == ""
    elsewhere = load("model: m", OPENAI_BASE_URL="http://localhost:2/v1", **keys)
    assert elsewhere.endpoint.api_key == "openai" and list(elsewhere.providers) == ["openrouter"]


def test_a_named_provider_is_chosen_by_prefix(load):
    config = CONFIG + "providers:\n  lab: {base_url: 'http://localhost:3/v1', key_env: LAB_KEY}\n"
    endpoint = load(config, flags={"model": "lab:qwen:7b"}, LAB_KEY="k").endpoint
    assert (endpoint.base_url, endpoint.model, endpoint.api_key) == ("http://localhost:3/v1", "qwen:7b", "k")
    assert load(config, flags={"model": "qwen:7b"}).endpoint.model == "qwen:7b"


def test_a_local_model_never_falls_back_to_a_hosted_one(load):
    settings = load("model: {provider: local, default: /x/m.gguf}", OPENROUTER_API_KEY="k", OPENAI_API_KEY="k")
    assert (settings.endpoint, settings.local) == (None, "/x/m.gguf")


def test_the_home_is_private(tmp_path):
    assert load_settings({"HERMES_TUI_HOME": str(tmp_path / "new")}).home.path.stat().st_mode & 0o777 == 0o700


async def test_instructions_come_from_the_root_down_and_never_through_a_link_outside(settings, project, tmp_path):
    (project / ".git").mkdir()
    (deep := project / "sub" / "deep").mkdir(parents=True)
    (project / "AGENTS.md").write_text("root rules")
    (project / "CLAUDE.md").write_text("shadowed")
    (project / "sub" / "CLAUDE.md").write_text("sub rules" + "x" * 50_000)
    (tmp_path / "secret").write_text("private key")
    (deep / "AGENTS.md").symlink_to(tmp_path / "secret")
    notices = []
    prompt = await base_prompt(settings, deep, notices.append)
    assert prompt.index("root rules") < prompt.index("sub rules") and len(prompt) < 21_000
    assert "shadowed" not in prompt and "private key" not in prompt and "middle is left out" in notices[0].text
