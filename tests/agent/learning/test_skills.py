import pytest

from agent.commands.registry import commands_for, find
from agent.events import Notice
from agent.learning.skills import INDEX_CHARACTERS, find_skills
from agent.options import Options
from tests.support.learning import create, journal_of, manage, patch, put, put_skill, skill_text, use
from tests.support.waiting import next_event


async def run(conversation, name, argument=""):
    return await find(name, await commands_for(conversation)).run(conversation, argument)


async def test_skills_come_from_the_project_the_home_and_external_folders(configured, model, home, project, tmp_path):
    put_skill(project / ".agents" / "skills", "ship", description="The project's")
    put_skill(home / "skills", "ship", description="The home's")
    put_skill(home / "skills" / "writing", "essay")
    put_skill(home / "skills" / "writing" / "essay" / "templates", "sample")
    put_skill(home / "skills" / ".archive", "retired")
    put_skill(home / "skills", "unwanted")
    put(home / "skills" / "win" / "SKILL.md", "---\nname: win\ndescription: d\nplatforms: [windows]\n---\nSteps")
    put_skill(tmp_path / "shared", "lint")
    (tmp_path / "shared" / "loop").symlink_to(tmp_path / "shared")
    conversation = await configured({"skills": {"external_dirs": [str(tmp_path / "shared")], "disabled": ["Unwanted"]}})

    listed, writing = await use(conversation, model, ("skills_list", {}), ("skills_list", {"category": "writing"}))
    assert [skill["name"] for skill in listed["skills"]] == ["ship", "essay", "lint"]
    assert [skill["name"] for skill in writing["skills"]] == ["essay"]
    assert "- ship: The project's\n- essay: How to release" in model.requests[0].system
    assert "Run the tests." not in model.requests[0].system


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("SKILL.md", "\ufeff" + skill_text("ship").replace("\n", "\r\n")),
        ("SKILL.md", "---\nname: Ship It Now\ndescription: How to release\n---\nRun the tests."),
        ("SKILL.md", "---\nname: ../up\ndescription: [How to release]\n---\nRun the tests."),
        ("SKILL.md", "---\ndescription: How to\n  release\nargument-hint: [a] [b]\nwhen: a: b\n---\nRun the tests."),
        ("skill.md", "\n\n--- \nName: Ship\n\nDescription: >\n  How to\n  release\n---  \nRun the tests."),
    ],
)
def test_a_skill_is_read_as_people_save_it(settings, project, file, text):
    put(settings.home.skills / "ship" / file, text)
    skill = find_skills(settings, project).get("ship")
    assert (skill.description, skill.instructions("id")) == ("How to release", "Run the tests.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: bad\n", "never closed"),
        ("---\n- a list\n---\nSteps", "`name: value` lines"),
        ("---\nname: bad\ndescription: d\n---\n", "no instructions"),
        ("---\n" + "[" * 600 + "\n---\nSteps", "not valid YAML"),
        (b"\xff\xfe-\0", "not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_skill_has_its_cause_named(settings, project, text, cause):
    path = put(settings.home.skills / "bad" / "SKILL.md", text)
    [problem] = find_skills(settings, project).problems
    assert str(path) in problem and cause in problem


async def test_a_broken_skill_is_named_once_and_blocks_nothing(conversation, model, home):
    put(home / "skills" / "bad" / "SKILL.md", "---\nname: bad")
    put_skill(home / "skills", "good")
    events = conversation.subscribe()
    await commands_for(conversation)
    good, bad = await use(conversation, model, ("skill_view", {"name": "good"}), ("skill_view", {"name": "bad"}))
    await conversation.close()
    assert ["bad/SKILL.md" in event.text async for event in events if isinstance(event, Notice)] == [True]
    assert "Run the tests." in good["content"] and "never closed" in bad["error"]


def test_the_index_of_a_large_collection_is_bounded(settings, project):
    for number in range(150):
        put_skill(settings.home.skills, f"skill-{number}", description="word " * 100)
    index = find_skills(settings, project).index()
    assert len(index) < INDEX_CHARACTERS + 50 and index.endswith("more: use skills_list)")


async def test_a_skill_is_created_patched_and_given_files(conversation, model, home):
    await use(
        conversation,
        model,
        manage("create", "ship", category="ops", content=skill_text("ship", "See ${HERMES_SKILL_DIR}. Test.")),
        patch("ship", "Test.", "Tag."),
        manage("write_file", "ship", file_path="references/a.md", file_content="Notes"),
        manage("write_file", "ship", file_path="scripts/b.sh", file_content="true"),
        manage("remove_file", "ship", file_path="scripts/b.sh"),
    )
    [viewed] = await use(conversation, model, ("skill_view", {"name": "ship"}))
    [file] = await use(conversation, model, ("skill_view", {"name": "ops/ship", "file_path": "references/a.md"}))
    assert viewed["content"].endswith(f"See {home}/skills/ops/ship. Tag.\n")
    assert (viewed["files"], file["content"]) == (["references/a.md"], "Notes")


async def test_a_patch_keeps_the_bom_and_line_ends(conversation, model, home):
    def saved(body):
        return ("\ufeff" + skill_text("ship", body).replace("\n", "\r\n")).encode()

    path = put(home / "skills" / "ship" / "SKILL.md", saved("one\ntwo"))
    await use(conversation, model, patch("ship", "one\ntwo", "one\nand\ntwo"))
    assert path.read_bytes() == saved("one\nand\ntwo")


async def test_bad_calls_say_what_is_wrong_and_change_nothing(conversation, model, home):
    folder = put_skill(home / "skills", "ship", body="a a").parent
    (folder / "out").symlink_to(put(home / "private" / "note.txt", "private").parent)
    cases = [
        (create("ship"), "exists"),
        (create("Bad_Name"), "lower-case letters"),
        (manage("create", "new", category="../up", content=skill_text("new")), "category must be"),
        (manage("create", "new", content=skill_text("other")), "`name: new`"),
        (manage("create", "new"), "needs content"),
        (manage("create", "new", content="Just text"), "must start with a `---` line"),
        (manage("create", "new", content=skill_text("new", description="Use when: always")), "line 3"),
        (manage("create", "new", content=skill_text("new", description="")), "description is missing"),
        (create("new", "x" * 100_000), "at most 100,000"),
        (create("new", "Use sk-proj-A1b2C3d4E5f6G7h8I9j0K1"), "secret"),
        (patch("ship", "a a", ""), "no instructions"),
        (patch("ship", "a", "b"), "Quote more"),
        (patch("ship", "missing", "b"), "not in the file"),
        (manage("delete", "nothing"), "No skill is named"),
        (manage("delete", "ship"), "has links"),
        (manage("remove_file", "ship", file_path="SKILL.md"), "with delete"),
        (manage("write_file", "ship", file_path="../x.md", file_content="x"), "outside the skill"),
        (manage("write_file", "ship", file_path="out/x.md", file_content="x"), "outside the skill"),
        (("skill_view", {"name": "ship", "file_path": "out/note.txt"}), "outside the skill"),
        (manage("write_file", "ship", file_path="a\0", file_content="x"), "NUL"),
        (("skill_view", {"name": "ship", "file_path": str(home / "private" / "note.txt")}), "outside the skill"),
    ]
    results = await use(conversation, model, *(each for each, _ in cases))
    assert [w for result, (_, w) in zip(results, cases, strict=True) if w not in result.get("error", "")] == []
    assert await journal_of(conversation).entries() == []


async def test_a_change_outside_the_home_or_from_a_room_waits_for_a_yes(conversation, model, project, home):
    path = put_skill(project / ".claude" / "skills", "ship")
    room = await conversation.runtime.start(Options(project, scope="room:a"))
    results = [*await use(conversation, model, patch("ship", "Run", "Skip")), *await use(room, model, create("new"))]
    assert all("Staged" in result["message"] for result in results)
    assert path.read_text() == skill_text("ship") and not (home / "skills").exists()


async def test_a_skill_is_a_command_that_cannot_shadow_a_built_in_one(conversation, home):
    put_skill(home / "skills", "ship")
    put_skill(home / "skills", "memory")
    sent = (await run(conversation, "ship", "to staging")).message
    assert sent.text == "/ship to staging" and sent.context.endswith("Run the tests.")
    assert "Empty." in (await run(conversation, "memory")).markdown
    assert "Run the tests." in (await run(conversation, "home:memory")).message.context


async def test_files_that_share_a_name_can_all_be_used(conversation, model, home, project):
    for folder in ("api", "web"):
        put_skill(home / "skills" / folder, "deploy", body=f"{folder} skill")
    put_skill(project / ".claude" / "skills", "ship", body="project skill")
    put_skill(project / ".agents" / "skills", "ship", body="project skill")
    put_skill(home / "skills", "ship", body="home skill")
    for path in ("review", "ship", "ops/lint"):
        put(project / ".claude" / "commands" / f"{path}.md", f"{path} prompt")
    expected = {
        "ship": "project skill",
        "api:deploy": "api skill",
        "web:deploy": "web skill",
        "home:ship": "home skill",
        "project:review": "review prompt",
        "project:ship": "ship prompt",
        "lint": "ops/lint prompt",
        "ops:lint": "ops/lint prompt",
    }
    events = conversation.subscribe()
    assert [
        name for name, text in expected.items() if text not in (await run(conversation, name)).message.content
    ] == []
    assert (await next_event(events, Notice)).text == "/review is taken, so the prompt of that name is /project:review."
    [viewed] = await use(conversation, model, ("skill_view", {"name": "deploy"}))
    assert "api:deploy, web:deploy" in viewed["error"]


async def test_a_skill_written_for_claude_code(conversation, model, home):
    text = "---\nname: Ship It\ndescription: d\ndisable-model-invocation: true\n---\n${CLAUDE_SKILL_DIR} $ARGUMENTS"
    path = put(home / "skills" / "ship" / "SKILL.md", text)
    put(home / "skills" / "Bare Bones" / "SKILL.md", "# Just text\n\nSteps")
    assert (await run(conversation, "ship", "now")).message.context.endswith(f"{path.parent} now")
    await use(conversation, model, patch("ship", "$ARGUMENTS", "later"))
    assert path.read_text().endswith("later")
    assert "- bare-bones: Just text" in model.requests[0].system and "- ship" not in model.requests[0].system


@pytest.mark.parametrize(
    ("text", "argument", "expected"),
    [
        ("Fix $1 in $2, all of: $ARGUMENTS$3", '12 "a b"', 'Fix 12 in a b, all of: 12 "a b"$3'),
        ("Fix $0, then $ARGUMENTS[1]", "a b", "Fix a, then b"),
        ('Run `ls "$@"` on $1', "", 'Run `ls "$@"` on $1'),
        ("```\ngh pr view $1 | awk '{print $2}'\n```", "7 b", "```\ngh pr view 7 | awk '{print $2}'\n```"),
        ("Do $ARGUMENTS\n~~~\nx=$1\n~~~\nfor $1, at $1M", "a", "Do a\n~~~\nx=$1\n~~~\nfor a, at $1M"),
        ("```\nawk '{print $0}'\n```", "a", "```\nawk '{print $0}'\n```\n\na"),
        ("\ufeff---\r\ndescription: d\r\nargument-hint: [a] [b]\r\n---\r\nFix $1\r\n", "it's", "Fix it's"),
        ("It costs $10 or $1.50.", "Why?", "It costs $10 or $1.50.\n\nWhy?"),
        ("$1 and $2", "$2 \\1", "$2 and 1"),
    ],
)
async def test_a_prompt_file_is_a_command(conversation, home, text, argument, expected):
    put(home / "prompts" / "Fix.md", text)
    assert (await run(conversation, "fix", argument)).message.text == expected


async def test_the_projects_prompt_wins_but_may_not_link_out_of_it(conversation, home, project):
    put(home / "prompts" / "fix.md", "The home's")
    folder = put(project / ".claude" / "commands" / "fix.md", "The project's").parent
    (folder / "leak.md").symlink_to(put(home / "private.md", "private"))
    events = conversation.subscribe()
    assert (await run(conversation, "fix")).message.text == "The project's"
    assert "leak.md is a link out of the project" in (await next_event(events, Notice)).text
