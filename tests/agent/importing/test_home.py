import hashlib
import json
import shutil

import pytest

from agent.errors import UserError
from agent.importing.home import import_home
from agent.importing.source import find_source
from tests.support.hermes_home import reply, result, user

TEMPLATE = json.dumps({"name": "ls", "task_type": "terminal", "examples": [{"tool_name": "terminal", "result": "a"}]})


@pytest.mark.parametrize(
    ("config", "dotenv", "expected"),
    [
        ("model: a/b", "OPENROUTER_API_KEY=k", ("openrouter.ai", "a/b", "k")),
        (
            "\ufeffModel:\r\n  Model: m\r\n  provider: Google\r\n",
            "GOOGLE_API_KEY=k\r\n",
            ("generativelanguage.googleapis.com", "m", "k"),
        ),
        (
            "model: {default: m, provider: anthropic, api_mode: anthropic_messages}",
            "ANTHROPIC_API_KEY=k",
            ("api.anthropic.com", "m", "k"),
        ),
        (
            "model: {default: m, base_url: 'https://api.acme.example/v1'}",
            "ACME_API_KEY=k",
            ("api.acme.example", "m", "k"),
        ),
        ("model: {default: m, base_url: 'http://a.example', api_key: '${MINE}'}", "MINE=k", ("a.example", "m", "k")),
        ("model: {default: m, base_url: 'http://a.example'}", "OPENAI_API_KEY=k", ("a.example", "m", "")),
        ("model: {default: m, provider: local}", "CUSTOM_BASE_URL=http://b.example", ("b.example", "m", "")),
        ("model: a/b", "OPENAI_BASE_URL=http://unused.example\nOPENROUTER_API_KEY=k", ("openrouter.ai", "a/b", "k")),
        (
            "model: {provider: 'custom:my-box'}\n"
            "custom_providers: [{name: My Box, url: 'http://box', key_env: B, model: m}]",
            "B=k",
            ("box", "m", "k"),
        ),
    ],
)
async def test_the_endpoint_means_the_same_here(hermes, run_import, reload, config, dotenv, expected):
    hermes.write("config.yaml", config)
    hermes.write(".env", dotenv)
    await run_import()
    endpoint = reload().endpoint
    assert (endpoint.host, endpoint.model, endpoint.api_key) == expected


async def test_a_key_for_another_host_does_not_become_openais(hermes, run_import, reload):
    hermes.write(".env", "OPENAI_BASE_URL=http://a.example\nOPENAI_API_KEY=for-a")
    await run_import()
    assert reload().providers == {}


@pytest.mark.parametrize(
    ("config", "why"),
    [
        ("model: {default: m, provider: openai-codex}", "login"),
        ("model: {default: m, provider: bedrock}", "address of bedrock"),
        ("model: {default: m, base_url: 'http://a.example', api_mode: bedrock_converse}", "api_mode must be"),
        ("memory: {provider: hindsight}", "must be one of"),
        ("auxiliary: {side_question: {provider: bedrock}}", "names no provider"),
        ("agent: {max_turns: never}", "must be a number"),
        ("approvals: {mode: 'off'}", "approvals"),
    ],
)
async def test_what_would_not_work_is_left_with_the_reason(hermes, run_import, reload, config, why):
    hermes.write("config.yaml", config)
    [left] = (await run_import()).left_behind
    assert why in left
    assert reload().config.values == {}


async def test_settings_are_added_to_ours_and_never_replace_them(hermes, run_import, reload, home):
    ours = (
        "# Mine\nmodel: {default: mine, base_url: 'http://localhost:1'}\nmcp_servers:\n  a: {command: mine}  # kept\n"
    )
    (home / "config.yaml").write_text(ours)
    (home / ".env").write_text("MATTERMOST_URL=http://mine\n")
    servers = "mcp_servers: {a: {command: theirs}, b: {command: x, env: {T: '${TOKEN}'}}}"
    hermes.write("config.yaml", f"model: a/b\n{servers}\nmattermost: {{require_mention: false}}")
    hermes.write(
        ".env", "TOKEN=secret-1\nMATTERMOST_URL=http://theirs\nMATTERMOST_TOKEN=secret-2\nTELEGRAM_TOKEN=secret-3"
    )
    summary = await run_import()
    settings, text = reload(), (home / "config.yaml").read_text()
    assert text.startswith(ours) and "${TOKEN}" in text
    assert settings.config.get("mcp_servers")["b"]["env"] == {"T": "secret-1"}
    assert settings.config.get("mattermost") == {"require_mention": False}
    assert settings.dotenv == {"MATTERMOST_URL": "http://mine", "TOKEN": "secret-1", "MATTERMOST_TOKEN": "secret-2"}
    assert [line.split(":")[0] for line in summary.left_behind[:3]] == ["model", "mcp_servers.a", "MATTERMOST_URL"]
    assert "TELEGRAM_TOKEN" in summary.left_behind[3] and "secret" not in str(summary)


async def test_a_broken_config_names_its_line_and_the_rest_comes(hermes, run_import):
    hermes.write("config.yaml", "a: 1\nb: [")
    hermes.session("s", user("hi"))
    summary = await run_import()
    assert "config.yaml, line 2" in summary.failures[0]
    assert summary.added == {"session": 1}


async def test_memory_is_merged_and_what_was_removed_here_stays_away(hermes, run_import, home):
    (notes := home / "memories/MEMORY.md").parent.mkdir()
    notes.write_text("Ours\n§\nBoth")
    hermes.write("memories/MEMORY.md", "\ufeffBoth\r\n\r\n§\r\nTheirs\r\n")
    hermes.write("memories/USER.md", "Terse")
    await run_import()
    assert (notes.read_text(), (home / "memories/USER.md").read_text()) == ("Ours\n§\nBoth\n§\nTheirs", "Terse")
    notes.write_text("Ours")
    hermes.write("memories/MEMORY.md", "Both\n§\nTheirs\n§\nLater")
    await run_import()
    assert notes.read_text() == "Ours\n§\nLater"


async def test_skills_and_templates_come_whole_and_the_rest_is_listed(hermes, run_import, home):
    hermes.skill("ops/deploy")
    hermes.write("skills/ops/deploy/scripts/go.sh", "#!/bin/sh").chmod(0o755)
    hermes.skill(".archive/stale")
    hermes.skill("altered")
    digest = hashlib.md5(b"SKILL.md" + hermes.skill("shipped").read_bytes()).hexdigest()
    hermes.write("skills/.bundled_manifest", f"shipped:{digest}\naltered:{digest}\n")
    hermes.write("skills/broken/SKILL.md", "---\nname: never closed")
    hermes.write("session-templates/terminal_ls.json", TEMPLATE)
    hermes.write("session-templates/code_bad.json", "{")
    hermes.write("auth.json", "{}")
    hermes.write("profiles/work/SOUL.md", "Work")
    summary = await run_import()
    assert summary.added == {"skill": 2, "template": 1}
    assert sorted(path.parent.name for path in home.rglob("SKILL.md")) == ["altered", "deploy"]
    assert (home / "skills/ops/deploy/scripts/go.sh").stat().st_mode & 0o777 == 0o700
    assert (home / "session-templates/terminal_ls.json").read_text() == TEMPLATE
    left = [line.split(":")[0] for line in summary.left_behind]
    assert left == ["Skill broken", "1 skill", "Template", "auth.json", "Profile work"]


async def test_external_skill_folders_are_still_found(hermes, run_import, reload):
    hermes.write("config.yaml", "skills: {external_dirs: [team, /opt/skills, ~/skills]}")
    await run_import()
    folders = reload().config.section("skills").items("external_dirs")
    assert list(folders) == [str(hermes.path.resolve() / "team"), "/opt/skills", "~/skills"]


async def test_an_update_drops_what_the_skill_lost_and_keeps_the_users_repository(hermes, run_import, home):
    hermes.skill("deploy")
    old = hermes.write("skills/deploy/references/old.md", "Old")
    await run_import()
    (home / "skills/deploy/.git").mkdir()
    (home / "skills/deploy/.git/HEAD").write_text("Mine")
    old.unlink()
    hermes.skill("deploy", "Better.")
    await run_import()
    assert sorted(path.name for path in (home / "skills").rglob("*") if path.is_file()) == ["HEAD", "SKILL.md"]
    assert "Better." in (home / "skills/deploy/SKILL.md").read_text()


async def test_a_changed_skill_is_updated_unless_it_was_changed_here(hermes, run_import, home):
    for name in ("untouched", "edited", "removed"):
        hermes.skill(name)
    await run_import()
    (home / "skills/edited/SKILL.md").write_text("Mine")
    shutil.rmtree(home / "skills/removed")
    for name in ("untouched", "edited", "removed"):
        hermes.skill(name, "Better.")
    summary = await run_import()
    assert (summary.lines(), len(summary.left_behind)) == (["1 skill brought up to date"], 1)
    last_words = {path.parent.name: path.read_text().split()[-1] for path in home.rglob("SKILL.md")}
    assert last_words == {"untouched": "Better.", "edited": "Mine"}


async def test_links_from_our_home_do_not_carry_writes_into_the_source(hermes, run_import, home):
    (home / "memories").symlink_to(hermes.write("memories/MEMORY.md", "Shared").parent)
    (home / "config.yaml").symlink_to(hermes.write("config.yaml", "model: a/b"))
    assert "never written" in str((await run_import()).failures)


async def test_a_wrong_folder_is_refused(settings, project, home):
    (home / "SOUL.md").write_text("Ours")
    for folder, why in ((project / "none", "not a folder"), (project, "holds no config"), (home, "never written")):
        with pytest.raises(UserError, match=why):
            await import_home(settings, folder, lambda progress: None)


def test_the_active_profile_is_the_default_source(hermes, settings):
    assert find_source(settings) == hermes.path
    hermes.write("active_profile", "work\n")
    hermes.write("profiles/work/SOUL.md", "Work")
    assert find_source(settings) == hermes.path / "profiles/work"


def test_the_command_reports_and_a_template_can_be_extracted_afterwards(hermes, cli, home):
    failed = result("b", '{"output": "boom", "exit_code": 1, "error": null}')
    hermes.session("s1", user("List the files"), reply("", "b"), failed, reply("", "a"), result("a"), reply("Done"))
    hermes.write("auth.json", "{}")
    done = cli("import")
    assert done.returncode == 0, done.stderr
    assert "  1 session\n\nLeft behind:\n  auth.json" in done.stdout and "Importing sessions 100%" in done.stderr
    extracted = cli("templates", "extract", "s1")
    assert extracted.returncode == 0, extracted.stderr
    [example] = json.loads(next((home / "session-templates").glob("*.json")).read_text())["examples"]
    assert "a.txt" in example["result"]
