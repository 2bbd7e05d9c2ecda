"""A database that is damaged, and a disk that is really full."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from agent.errors import UserError
from agent.events import TurnFailed
from agent.options import Options
from agent.runtime import Runtime
from tests.support.app import running_app
from tests.support.learning import put, remember, use
from tests.support.model import call, say
from tests.toughness.conftest import amount

PAGE = 4096
SMALL_DISK = os.environ.get("HERMES_TUI_TEST_SMALL_DISK")


async def work_with(settings, project, session_id):
    """Gives what the user was told went wrong."""
    try:
        async with Runtime(settings) as runtime:
            await runtime.store.sessions.list()
            await runtime.store.search.sessions("question")
            end = await (await runtime.resume(session_id, Options(project, background_work=False))).ask("Go on.")
            return end.error if isinstance(end, TurnFailed) else ""
    except UserError as error:
        return str(error)


async def test_damage_anywhere_is_named_and_the_file_is_kept(settings, project, model, no_faults):
    async with Runtime(settings) as runtime:
        conversation = await runtime.start(Options(project, background_work=False))
        await use(conversation, model, remember("A fact"))
        await conversation.ask("A long question. " * 1000)
    database, told = settings.home.database, []
    whole = database.read_bytes()
    damages = [whole[: len(whole) // 2]] + [
        whole[:start] + filler * length + whole[start + length :]
        for page in range(0, len(whole), PAGE * amount(13, 1))
        for start, length in [(page, PAGE), (page + PAGE - 200, 150)]  # all of a page, and the values within one
        for filler in (b"\xa5", b"\0")
    ]
    for damaged in damages:
        database.write_bytes(damaged)
        if message := await work_with(settings, project, conversation.id):
            assert "sessions.db" in message and "damaged" in message and "hermes-tui failed" not in message
            told.append(message)
        assert database.stat().st_size >= len(damaged)
    assert len(told) > 3


def test_the_command_leaves_a_file_that_is_no_database_alone(cli, home):
    put(home / "sessions.db", damaged := b"\xa5" * PAGE * 3)
    result = cli("-p", "hello")
    assert (result.returncode, result.stdout) == (1, "")
    assert "damaged" in result.stderr and result.stderr.count("\n") == 1
    assert (home / "sessions.db").read_bytes() == damaged


def test_a_full_disk(tmp_path):
    """Runs the next test on a 3 MB file system, in a mount namespace that nothing else can see."""
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=3m none "$0" && exec "$@"']
    if not shutil.which("unshare") or subprocess.run([*mount, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespace")
    command = [*mount, tmp_path, sys.executable, "-m", "pytest", "--tb=short", f"{__file__}::test_on_a_small_disk"]
    variables = os.environ | {"HERMES_TUI_TEST_SMALL_DISK": str(tmp_path)}
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert " 1 passed" in result.stdout, result.stdout


@pytest.mark.skipif(not SMALL_DISK, reason="test_a_full_disk runs it")
async def test_on_a_small_disk(environ, model, cli, no_faults):
    home, project, ballast = (Path(SMALL_DISK, name) for name in ("home", "project", "ballast"))
    notes = put(project / "notes.txt", "precious\n")
    environ["HERMES_TUI_HOME"] = str(home)

    def fill():
        with suppress(OSError):
            ballast.write_bytes(b"x" * 4_000_000)
        assert shutil.disk_usage(home).free == 0

    def fill_and_write(request):
        fill()
        return call(("write_file", {"path": "notes.txt", "content": "new\n" * 5000}), text="Written while full.")

    async with running_app(environ, project, size=(200, 70), mode="auto") as user:
        await use(user.conversation, model, remember("A fact"))
        model.play(fill_and_write)
        await user.submit("First")
        await user.see("The disk is full", "Ask anything")
        for line in ("Second", "/title Full", "/export", "/theme light", "/fork", "/review", "/diff", "!seq 30000"):
            await user.submit(line)
            await user.wait(lambda: not user.conversation.busy and not user.conversation.user_commands)
            await user.press("ctrl+u")
        assert notes.read_text() == "precious\n" and os.listdir(project) == ["notes.txt"]
        assert (home / "memories/MEMORY.md").read_text() == "A fact"
        result = cli("-p", "From another process")
        assert result.returncode == 1 and "The disk is full" in result.stderr and "Traceback" not in result.stderr

        ballast.unlink()
        model.play(say("All is well."))
        await user.turn("Third", "All is well.")
        said = list(user.conversation.history)
        assert {"First", "Written while full.", "Second"} <= {message.text for message in said}
    async with running_app(environ, project, resume=user.app.left_session) as user:
        assert list(user.conversation.history) == said
