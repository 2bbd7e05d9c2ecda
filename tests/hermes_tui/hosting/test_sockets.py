"""What a client and a host can do to each other, which is little."""

import asyncio
import socket
import stat

import pytest

from agent import events
from agent.configuration.home import Home
from agent.errors import UserError
from agent.extensions.until import Until
from agent.handle.codec import encode
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.cli import main_parser
from hermes_tui.hosting import remote
from hermes_tui.hosting.host import SessionHost
from hermes_tui.hosting.sockets import socket_folder
from hermes_tui.opening import Opening
from hermes_tui.screens.chat.open_sessions import first_session
from tests.support.handle import joined
from tests.support.model import call, say
from tests.support.waiting import next_event, until


@pytest.fixture
async def host(runtime):
    async with SessionHost(runtime) as host:
        yield host


async def test_the_socket_is_the_owners_alone_and_goes_with_its_process(runtime):
    async with SessionHost(runtime) as host:
        assert [stat.S_IMODE(path.stat().st_mode) for path in (host.path, host.path.parent)] == [0o600, 0o700]
    assert not host.path.exists()


async def test_of_several_clients_the_first_answer_wins(host, conversation, model, settings, project):
    model.play(call(("terminal", {"command": "touch made"})), say("Done."))
    async with joined(settings.home) as first, joined(settings.home) as second:
        _, stream = await first.attach()
        await second.submit("Make it")
        request = await next_event(stream, events.ApprovalRequested)
        assert request in (await second.attach())[0].events
        assert [await second.answer(request.request_id, "once"), await first.answer(request.request_id, "deny")] == [
            True,
            False,
        ]
        await next_event(stream, events.TurnCompleted)
    assert (project / "made").exists() and not conversation.closed


async def test_a_client_that_never_reads_holds_up_no_turn(host, conversation, model):
    with socket.socket(socket.AF_UNIX) as stalled:
        stalled.connect(str(host.path))
        for message in ((1, "open", (conversation.id,), ()), (2, "attach", (), ())):
            stalled.sendall(f"{encode(message)}\n".encode())
        await until(lambda: conversation.feed.is_watched)
        model.play(say(text := "word " * 400_000, piece=2000))  # far more than a socket's buffers hold
        assert (await conversation.ask("Talk")).output == text
    await until(lambda: not conversation.feed.is_watched)


async def test_a_host_that_ends_ends_the_stream_and_refuses_calls(runtime, conversation, settings):
    host = await SessionHost(runtime).__aenter__()
    async with joined(settings.home) as handle:
        _, stream = await handle.attach()
        await host.__aexit__()
        # The model's window may become known at any moment.
        assert {type(event) async for event in stream} <= {events.SessionChanged, events.StatusChanged}
        with pytest.raises(UserError, match="has ended"):
            await handle.submit("Anyone?")


async def test_a_stale_socket_is_passed_over_and_swept_away(runtime, settings):
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(str(stale := socket_folder(settings.home) / "1-dead.sock"))
    assert await remote.live_sessions(settings.home) == ([], [])
    async with SessionHost(runtime):
        assert not stale.exists()


async def test_another_version_and_a_stopped_process_are_named(settings, monkeypatch):
    async def of_the_future(reader, writer):
        await reader.readline()
        writer.write(b'{"version": 99, "value": null}\n')
        writer.close()

    monkeypatch.setattr(remote, "ANSWER_SECONDS", 0.5)
    folder = socket_folder(settings.home)
    async with await asyncio.start_unix_server(of_the_future, folder / "7-a.sock"):
        with socket.socket(socket.AF_UNIX) as stopped:
            stopped.bind(str(folder / "8-b.sock"))
            stopped.listen()
            live, problems = await remote.live_sessions(settings.home)
    assert not live and len(problems) == 2
    assert (
        "process 7" in min(problems) and "format 99" in min(problems) and "process 8 does not answer" in max(problems)
    )


async def test_a_home_too_deep_for_a_socket_is_served_all_the_same(environ, tmp_path, project):
    home = Home(tmp_path / ("long" * 40))
    async with Runtime(load_settings(environ | {"HERMES_TUI_HOME": str(home.path)})) as runtime:
        async with SessionHost(runtime) as host, asyncio.timeout(45):
            conversation = await runtime.start(Options(project))
            assert [each.status.session_id for each in (await remote.live_sessions(home))[0]] == [conversation.id]
        host.path.parent.rmdir()


async def test_continuing_a_live_session_brings_the_flags_along(host, conversation, settings, project, monkeypatch):
    await conversation.ask("Hello")
    monkeypatch.chdir(project)
    flags = ["-c", "--until", "make test", "--mode", "plan", "--model", "other"]
    async with Runtime(settings) as other:
        handle, _ = await first_session(other, Opening.from_arguments(main_parser().parse_args(flags)))
        await handle.close()
    assert conversation.extension(Until).command == "make test"
    assert (conversation.mode, conversation.model.endpoint.model) == ("plan", "other")
