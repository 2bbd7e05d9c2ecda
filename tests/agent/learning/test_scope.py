import subprocess

import pytest

from agent.errors import UserError
from agent.learning.extension import Learning
from agent.options import Options
from tests.support.learning import create, journal_of, patch, put, remember, review, use

WORKED = "echo checked"


async def prompt_in(runtime, model, folder, **options):
    await (await runtime.start(Options(folder, **options))).ask("Hello.")
    return model.requests[-1].system


async def test_what_a_project_taught_stays_in_it_and_its_worktrees(conversation, runtime, model, project, home):
    tree, namesake = project.parent / "tree", put(project.parent / "other" / project.name / ".git" / "HEAD", "")
    for command in ("init", "-c user.name=A -c user.email=a@b commit --allow-empty -m 1", f"worktree add {tree}"):
        subprocess.run(["git", *command.split()], cwd=project, check=True, capture_output=True)
    put(home / "memories" / "MEMORY.md", "From before")
    conversation.set_mode("auto")
    await use(conversation, model, ("terminal", {"command": WORKED}), remember("Turn's note", "project"))
    writes = remember("Call's note", evidence=WORKED), create("run-tests"), remember("Likes tea", "user")
    await review(conversation, model, *writes, create("check", evidence=WORKED, target="global"))

    own = ["Turn's note", "Call's note", "- run-tests:", "- check:"]
    for folder, expected in ((put(project / "src" / "a", "").parent, own), (tree, own), (namesake.parents[1], [])):
        prompt = await prompt_in(runtime, model, folder)
        assert (
            [text for text in own if text in prompt] == expected and "Likes tea" in prompt and "From before" in prompt
        )
    assert "Turn's note" not in await prompt_in(runtime, model, project, scope="room:a")


async def test_a_call_changes_a_skill_of_every_project_only_with_a_yes(conversation, model):
    conversation.set_mode("auto")
    await use(conversation, model, ("terminal", {"command": WORKED}))
    await review(conversation, model, create("ship", target="global"))
    assert "waits for your yes" in await review(conversation, model, patch("ship", "Run", "Do", evidence=WORKED))


async def test_a_move_is_one_entry_and_a_refused_one_loses_nothing(configured):
    conversation = await configured({"memory": {"memory_char_limit": 12}})
    journal, files = journal_of(conversation), conversation.extension(Learning).learner.files
    source, target = files["memory"], files["project"]
    original = put(source.path, "\ufeffShort\r\n§\r\nRather long\r\n").read_bytes()
    entry = await journal.move_fact("Short", source, target)
    assert (await journal.rows.get(entry.id)).summary == "Project notes: moved here: Short"
    with pytest.raises(UserError, match=r"PROJECT\.md would hold"):
        await journal.move_fact("Rather long", source, target)
    await journal.undo()
    assert source.path.read_bytes() == original and not target.path.exists()
    await journal.accept(entry.id)
    assert (source.read(), target.read()) == (["Rather long"], ["Short"])
