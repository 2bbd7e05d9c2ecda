"""Two sessions in one folder: a restore takes back only what its own session did."""

import asyncio

import pytest

from agent.events import ToolOutput
from agent.handle.local import LocalHandle
from agent.options import Options
from tests.support.model import call, say
from tests.support.waiting import next_event

WAIT = "echo waiting; until [ -e ../go ]; do sleep 0.02; done"


@pytest.fixture
def overlap(runtime, project, model):
    """A's command is running while B makes its calls. Gives a handle on each."""

    async def play(command, *calls_of_b):
        (project / "shared.txt").write_text("one\ntwo\n")
        a, b = [await runtime.start(Options(project, mode="auto")) for _ in range(2)]
        model.play(call(("terminal", {"command": f"{WAIT}; {command}"})), *map(call, calls_of_b), say("B"), say("A"))
        with a.subscribe() as stream:
            turn = asyncio.create_task(a.ask("Test it"))
            await next_event(stream, ToolOutput)
        await b.ask("Edit it")
        (project.parent / "go").touch()
        await turn
        return LocalHandle(a), LocalHandle(b)

    return play


async def test_what_another_session_wrote_with_its_file_tools_is_never_taken_back(overlap, project):
    a, b = await overlap(
        "echo a > of_a.txt",
        ("write_file", {"path": "of_b.txt", "content": "b\n"}),
        ("patch", {"path": "shared.txt", "old_string": "two", "new_string": "2"}),
    )
    preview = await a.preview_restore(0)
    assert (preview.paths, preview.unsure) == (("of_a.txt",), ())
    assert "of_b.txt" not in await a.diff()
    await a.rewind(0, restore_files=True)
    assert sorted(path.name for path in project.iterdir()) == ["of_b.txt", "shared.txt"]
    assert (project / "shared.txt").read_text() == "one\n2\n"
    assert (await b.preview_restore(0)).paths == ("of_b.txt", "shared.txt")


@pytest.mark.parametrize("ticked", [(), ("whose.txt",)])
async def test_a_change_made_while_two_commands_ran_is_restored_only_when_ticked(overlap, project, ticked):
    a, _ = await overlap("echo a > of_a.txt", ("terminal", {"command": "echo b > whose.txt"}))
    preview = await a.preview_restore(0)
    assert (preview.paths, preview.unsure) == (("of_a.txt",), ("whose.txt",))
    await a.rewind(0, restore_files=True, ticked=ticked)
    assert (project / "whose.txt").exists() == (not ticked) and not (project / "of_a.txt").exists()
