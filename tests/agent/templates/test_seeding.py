import subprocess

import pytest

from agent.commands.templates import COMMANDS
from agent.errors import UsageError, UserError
from agent.events import Notice
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from agent.templates.render import cost, render
from agent.templates.seeding import Seeding
from agent.templates.service import Templates
from tests.support.model import call, say
from tests.support.templates import NOON, ran, shelve, store_session

RUN = {command.name: command.run for command in COMMANDS}


async def notices_of_a_turn(conversation, text="hello"):
    with conversation.subscribe() as events:
        await conversation.ask(text)
    await conversation.close()
    return [event.text async for event in events if isinstance(event, Notice)]


async def test_a_session_becomes_the_next_ones_seed_and_no_tool_runs_again(runtime, project, model):
    model.play(call(("terminal", {"command": "echo ran | tee -a log"})), say("Done."))
    first = await runtime.start(Options(project, mode="auto"))
    await first.ask("Write the log")
    assert "Session Seed" not in model.requests[0].system
    said = await RUN["extract"](first, "")
    assert said.markdown == "Saved template write-log (terminal): 1 example, 0 secrets redacted."

    [notice] = await notices_of_a_turn(await runtime.start(Options(project, source="acp")), "Another log, please")
    assert "## Session Seed: TERMINAL workflow pattern" in model.requests[-1].system
    assert "echo ran | tee -a log" in model.requests[-1].system
    assert notice.startswith("Template write-log (terminal): the best match for your message (log), about ")
    assert (project / "log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "own"),
        ({"template": "far"}, "far"),
        ({"template_type": "Code"}, "far"),
        ({"template_type": "browser"}, "own"),
        ({"no_template": True}, None),
    ],
)
async def test_the_options_choose(runtime, home, project, model, options, expected):
    shelve(home, "own", command="make own", project=str(project))
    shelve(home, "far", "code", "make far", NOON + 1, project="/elsewhere", description="hello")
    await notices_of_a_turn(await runtime.start(Options(project, **options)))
    assert [name for name in ("own", "far") if f"make {name}" in model.requests[0].system] == [
        *filter(None, [expected])
    ]


@pytest.mark.parametrize(
    ("made_in", "used_in", "seeded"),
    [(".", "../tree", True), ("../tree", ".", True), (".worktrees/gone", ".", True), ("gone", ".", False)],
)
async def test_a_project_and_its_worktrees_share_templates(runtime, home, project, model, made_in, used_in, seeded):
    script = (
        "git init -q && git -c user.name=a -c user.email=a@b commit -qm a --allow-empty && git worktree add ../tree"
    )
    subprocess.run(script, shell=True, cwd=project, check=True, capture_output=True)
    shelve(home, "own", command="make own", project=str((project / made_in).resolve()))
    await notices_of_a_turn(await runtime.start(Options((project / used_in).resolve())))
    assert ("make own" in model.requests[0].system) == seeded


@pytest.mark.parametrize(
    ("setting", "scope", "seeded"),
    [
        ("auto_seed: false", "", False),
        ("", "mattermost:town", False),
        ("seed_chat_rooms: true", "mattermost:town", True),
    ],
)
async def test_the_settings_decide_who_is_seeded_unasked(environ, home, project, model, setting, scope, seeded):
    (home / "config.yaml").write_text(f"templates:\n  {setting}\n")
    shelve(home, "own", project=str(project))
    async with Runtime(load_settings(environ)) as runtime:
        await notices_of_a_turn(await runtime.start(Options(project, scope=scope)))
    assert ("Session Seed" in model.requests[0].system) == seeded


async def test_an_unknown_name_or_type_stops_the_opening(runtime, home, project):
    shelve(home, "deploy")
    with pytest.raises(UserError, match=r"Did you mean deploy\?"):
        await runtime.start(Options(project, template="deplyo"))
    with pytest.raises(UsageError, match="Use one of code, file"):
        await runtime.start(Options(project, template_type="poem"))


async def test_the_user_hears_of_the_choice_in_time_and_of_a_broken_file_once(runtime, home, project, model):
    template = shelve(home, "own", project=str(project))
    (home / "session-templates" / "code_bad.json").write_text("{")
    fault, foretold = await notices_of_a_turn(await runtime.start(Options(project)))
    assert "code_bad.json, line 1: not valid JSON" in fault
    assert "/template chooses another or none" in foretold
    assert foretold.startswith(f"Template own (terminal): the newest made in this project, about {cost(template)} tok")
    assert model.requests[0].system.endswith(render(template))


async def test_the_seed_is_fixed_for_the_session_and_its_resumes(runtime, home, project, model):
    shelve(home, "first", project=str(project))
    conversation = await runtime.start(Options(project))
    await conversation.ask("hello")
    with pytest.raises(UserError, match="fixed by its first message"):
        await RUN["template"](conversation, "none")
    await conversation.close()
    await Templates(runtime.settings, runtime.store).delete("first")
    shelve(home, "second", command="other", project=str(project))
    told, warning = await notices_of_a_turn(await runtime.resume(conversation.id, Options(project, template="second")))
    assert model.requests[1].system == model.requests[0].system
    assert told.startswith("Template first") and "changes nothing" in warning


async def test_an_imported_session_is_not_seeded_when_it_is_resumed(runtime, home, project, model):
    shelve(home, "own", project=str(project))
    await store_session(runtime.store, "old", "Old work", ran("ls"), project=project)
    await notices_of_a_turn(await runtime.resume("old", Options(project)))
    assert "Session Seed" not in model.requests[0].system


@pytest.mark.parametrize(("choices", "seeded"), [(["far"], "far"), (["far", "none"], ""), (["none", "auto"], "own")])
async def test_the_command_chooses_before_the_first_message(conversation, home, project, model, choices, seeded):
    shelve(home, "own", command="make own", project=str(project))
    shelve(home, "far", command="make far", project="/elsewhere")
    assert "elsewhere" in (await RUN["template"](conversation, "")).markdown
    for choice in choices:
        await RUN["template"](conversation, choice)
    await conversation.ask("hello")
    assert conversation.extension(Seeding).summary.partition(" ")[0] == seeded
    assert "".join(name for name in ("own", "far") if f"make {name}" in model.requests[0].system) == seeded


async def test_uses_and_observed_figures_follow_a_rename_and_a_deleted_session(runtime, home, project, model):
    service = Templates(runtime.settings, runtime.store)
    template = shelve(home, "own", project=str(project))
    await store_session(runtime.store, "a", "A", ran("x"), ran("y", outcome="failed"), ran("z"), project=project)
    await store_session(runtime.store, "b", "B", ran("x"), project=project)
    await store_session(runtime.store, "c", "C", ran("x", outcome="failed"), project="/elsewhere")
    model.play(call(("terminal", {"command": "echo hi"})), say("Done."))
    seeded = [await runtime.start(Options(project, mode="auto")) for _ in range(2)]
    for conversation in seeded:
        await notices_of_a_turn(conversation)
    await runtime.store.sessions.delete(seeded[1].id)

    await service.rename(template, "renamed")
    renamed = (await service.shelf()).named("renamed")
    assert await service.seeded_sessions(renamed) == [seeded[0].id]
    assert (await service.observed(renamed, project)).splitlines()[1:] == [
        "  seeded    1 session · 100% of 1 call ok · 2.0 rounds a session",
        "  unseeded  2 sessions · 75% of 4 calls ok · 2.0 rounds a session",
    ]
    await service.delete("renamed")
    assert await service.uses([shelve(home, "renamed", created_at=NOON + 5)]) == {"renamed": 0}


async def test_a_fork_keeps_its_parents_seed(runtime, conversation, home, project):
    shelve(home, "own", project=str(project))
    await conversation.ask("hello")
    log = conversation.history
    fork = await runtime.start(Options(project), list(log), prefix=log.prefix, parent_id=conversation.id)
    assert fork.extension(Seeding).summary.startswith("own (terminal)")


@pytest.mark.parametrize("settings_in_file", [2, 12])
async def test_what_the_real_tools_show_of_a_dotenv_file_is_redacted(runtime, home, project, model, settings_in_file):
    (project / ".env").write_text("".join(f"COLOUR_{n}=teal\n" for n in range(settings_in_file)))
    reads = [
        ("read_file", {"path": ".env"}),
        ("terminal", {"command": "cat -n .env"}),
        ("search_files", {"pattern": "COLOUR", "path": ".env"}),
        ("patch", {"mode": "replace", "path": ".env", "old_string": "COLOUR_0=teal", "new_string": "COLOUR_0=tealish"}),
    ]
    model.play(*map(call, reads), say("Done."))
    conversation = await runtime.start(Options(project, mode="auto"))
    await conversation.ask("Look at the settings")
    templates = Templates(runtime.settings, runtime.store)
    extraction = await templates.extraction(conversation.id)
    assert len((await templates.save(extraction, extraction.candidates, "env", None)).examples) == 4
    saved = (home / "session-templates" / "file_env.json").read_text()
    assert "COLOUR_1=[REDACTED]" in saved and "teal" not in saved
