"""The real command in real terminals."""

import json

import psutil

from agent.configuration.home import Home
from hermes_tui.hosting.sockets import socket_folder
from tests.conftest import COMMAND
from tests.support.model import Gate, call, say
from tests.support.terminal import Terminal, is_alive
from tests.support.waiting import blocking_until


def test_a_detached_turn_outlives_its_terminal_is_joined_from_another_and_ends_once_idle(
    environ, project, home, model, cli
):
    (home / "config.yaml").write_text("detach:\n  idle_minutes: 0\n")
    gate = Gate()
    model.play(
        say("The first half,", gate, " and the second."), call(("terminal", {"command": "touch made"})), say("Made.")
    )
    with Terminal([COMMAND], environ, project) as first:
        first.see("Ask anything")
        first.submit("Talk slowly")
        first.see("The first half,")
        first.submit("/queue now make it")
        [app] = psutil.Process(first.process.pid).children()
        first.submit("/detach")
        assert first.ended() == 0 and not first.left_changed()
        assert "To return: hermes-tui attach 2" in first.afterwards
        first.hang_up()

        assert [each["live"] for each in json.loads(cli("sessions", "list", "--json").stdout)] == [True]
        without_a_model = {
            name: value for name, value in environ.items() if not name.startswith(("OPENAI", "HERMES_M"))
        }
        with Terminal([COMMAND, "attach"], without_a_model, project.parent) as second:
            second.see("Talk slowly", "The first half,", "now make it")
            gate.open()
            second.see("and the second.", "touch made")
            second.wait(lambda: b"needs you" in second.output)
            second.submit("no, leave it")
            second.see("Made.")
            second.submit("/quit")
            assert second.ended() == 0 and "goes on" in second.afterwards
        blocking_until(lambda: not is_alive(app))
    assert "leave it" in model.requests[-1].last and not list(socket_folder(Home(home)).iterdir())
    assert [each["live"] for each in json.loads(cli("sessions", "list", "--json").stdout)] == [False]


def test_attaching_to_nothing_says_so(environ, project):
    with Terminal([COMMAND, "attach", "nobody"], environ, project) as terminal:
        assert terminal.ended() == 1 and "No live session has the id or title 'nobody'" in terminal.afterwards
