"""The real command in a real pseudo-terminal: every way out gives the terminal back and leaves nothing running."""

import json
import shutil
import signal
import sys

import psutil
import pytest

from tests.conftest import COMMAND
from tests.support.model import Gate, call, fail, say
from tests.support.terminal import Terminal
from tests.toughness.conftest import slow

LINGERING = call(
    ("terminal", {"command": "sleep 601", "background": True}),
    ("terminal", {"command": "(sleep 602 &); timeout 700 sleep 603"}),
)
# The real command, with a key that raises inside Textual's own message handling.
WITH_A_BUG = (
    "from hermes_tui.screens.chat.screen import ChatScreen; ChatScreen.action_scroll = lambda *_: 1 / 0;"
    "from hermes_tui.cli import main; raise SystemExit(main())"
)


def sleepers(project):
    found = psutil.process_iter(["name", "cwd", "status"])
    return [p for p in found if p.info["name"] == "sleep" and p.info["cwd"] == str(project)]


def at_work(terminal, project):
    terminal.wait(lambda: len(sleepers(project)) == 3)
    assert terminal.children() and "mode 1049" in terminal.left_changed()


def twice(ask_to_quit):
    def leave(terminal):
        ask_to_quit(terminal)
        terminal.see("stop 1 background job")
        ask_to_quit(terminal)

    return leave


def leaves_nothing(terminal, project):
    terminal.wait(lambda: not terminal.children() and not sleepers(project))


@pytest.mark.parametrize(
    ("leave", "status"),
    [
        pytest.param(twice(lambda terminal: terminal.submit("/quit")), 0, id="/quit"),
        pytest.param(lambda terminal: terminal.press("ctrl+c", "ctrl+c"), 0, id="ctrl+c twice"),
        pytest.param(twice(lambda terminal: terminal.press("ctrl+d")), 0, id="ctrl+d", marks=slow),
        pytest.param(lambda terminal: terminal.process.send_signal(signal.SIGTERM), 130, id="SIGTERM"),
        pytest.param(lambda terminal: terminal.process.send_signal(signal.SIGHUP), 130, id="SIGHUP", marks=slow),
        pytest.param(lambda terminal: terminal.process.send_signal(signal.SIGINT), 130, id="SIGINT"),
    ],
)
def test_leaving_in_the_middle_of_a_tool(leave, status, environ, project, model, home):
    model.play(LINGERING)
    with Terminal([COMMAND, "--yolo", "go"], environ, project) as terminal:
        at_work(terminal, project)
        leave(terminal)
        assert terminal.ended() == status
        assert not terminal.left_changed()
        assert terminal.afterwards.startswith("To carry on: hermes-tui -r ") and terminal.afterwards.count("\n") == 1
        leaves_nothing(terminal, project)
    assert not (home / "logs/hermes-tui.log").exists()


@pytest.mark.parametrize("in_editor", [pytest.param(False, marks=slow), True])
def test_closing_the_window(in_editor, environ, project, model, cli):
    model.play(call(("terminal", {"command": "sleep 601", "background": True})), say("word " * 9999, per_second=100))
    with Terminal([COMMAND, "--yolo", "go"], environ | {"EDITOR": "echo editing; read -r x; :"}, project) as terminal:
        terminal.see("word word")
        if in_editor:
            terminal.press("ctrl+g")
            terminal.wait(lambda: terminal.afterwards == "editing\n")
        assert terminal.children()
        terminal.hang_up()
        terminal.ended()
        leaves_nothing(terminal, project)
    assert cli("-c", "-p", "and now?").stdout == "ok\n"
    assert model.requests[-1].messages[-2]["content"].startswith("word word")


def test_a_crash(environ, project, model):
    model.play(LINGERING)
    with Terminal([sys.executable, "-c", WITH_A_BUG, "--yolo", "go"], environ, project) as terminal:
        at_work(terminal, project)
        terminal.type(b"caf\xe9 cr\xe8me")  # no crash: a terminal that is set to Latin-1
        terminal.see("caf\ufffd cr\ufffdme")
        terminal.press("pageup")
        assert terminal.ended() == 1
        assert not terminal.left_changed()
        assert "ZeroDivisionError" in terminal.afterwards and "To carry on" in terminal.afterwards
        assert environ["OPENAI_API_KEY"] not in terminal.afterwards
        leaves_nothing(terminal, project)


def test_a_locale_that_cannot_show_the_answer(cli, model):
    model.play(say("café"))
    result = cli("-p", "hi", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (result.returncode, result.stdout) == (0, "caf?\n")


def test_an_error_after_the_first_paint(environ, project):
    with Terminal([COMMAND, "-r", "never-was"], environ, project) as terminal:
        assert terminal.ended() == 1
        assert b"\x1b[?1049h" in terminal.output and not terminal.left_changed()
        assert terminal.afterwards.startswith("hermes-tui: ") and "never-was" in terminal.afterwards


def test_a_continue_signal_that_follows_no_suspension_changes_nothing(environ, project):
    """After `fg` it comes twice: from the shell, and through our parent."""
    with Terminal([COMMAND], environ, project) as terminal:
        terminal.see("Ask anything")
        (app,) = psutil.Process(terminal.process.pid).children()
        app.send_signal(signal.SIGCONT)
        terminal.submit("/quit")
        assert terminal.ended() == 0 and not terminal.left_changed()
        assert terminal.output.count(b"\x1b[?1049h") == 1


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_suspend_and_the_resume_hint_under_a_shell(environ, project, model):
    gate = Gate()
    model.play(say("Before.\n\n", gate, "After."))
    variables = environ | {"PS1": "shell> ", "PATH": f"{COMMAND.rpartition('/')[0]}:{environ['PATH']}"}
    with Terminal(["bash", "--norc", "--noprofile", "--noediting", "-i"], variables, project) as terminal:
        terminal.submit("hermes-tui hello")
        terminal.see("Before.")
        terminal.press("ctrl+z")
        terminal.wait(lambda: "Stopped" in terminal.afterwards and terminal.afterwards.endswith("shell> "))
        assert not terminal.left_changed()
        terminal.type("bg; wait; echo stopped-$((1 + 1))-times\r")  # it cannot draw from there, so it stops again
        terminal.wait(lambda: "stopped-2-times" in terminal.afterwards)
        (parent,) = psutil.Process(terminal.process.pid).children()
        terminal.wait(lambda: psutil.STATUS_STOPPED in [app.status() for app in parent.children()])
        assert not terminal.left_changed()
        gate.open()
        terminal.type("clear; fg\r")
        terminal.see("Before.", "After.", "Ask anything")
        terminal.submit("/quit")
        terminal.wait(lambda: "To carry on" in terminal.afterwards and terminal.afterwards.endswith("shell> "))
        assert not terminal.left_changed()

        hint = terminal.afterwards.splitlines()[0].removeprefix("To carry on: ")
        terminal.type(f"{hint} -p again\r")
        terminal.wait(lambda: terminal.afterwards.endswith("ok\nshell> "))
    assert [message["content"] for message in model.requests[-1].messages[1:]] == [
        "hello",
        "Before.\n\nAfter.",
        "again",
    ]


def test_the_editor_gets_the_terminal_and_gives_it_back(environ, project, model, tmp_path):
    (editor := tmp_path / "my editor").write_text('printf "editing> "; read -r more; echo " $more" >>"$1"\n')
    with Terminal([COMMAND], environ | {"EDITOR": f"sh '{editor}'"}, project) as terminal:
        terminal.see("Ask anything")
        terminal.type("half a")
        terminal.press("ctrl+g")
        terminal.wait(lambda: terminal.afterwards == "editing> ")
        assert not terminal.left_changed()
        terminal.type("thought\r")
        terminal.see("half a thought")
        terminal.press("enter")
        terminal.wait(lambda: model.requests)
        assert model.requests[0].last == "half a thought"
        terminal.press("ctrl+g")
        terminal.wait(lambda: terminal.afterwards == "editing> ")
        terminal.press("ctrl+c")  # the terminal sends this to the editor and the app alike
        terminal.see("unchanged")
        (app,) = psutil.Process(terminal.process.pid).children()
        app.send_signal(signal.SIGINT)  # as when our parent is slow to pass its own on
        terminal.type("still here")
        terminal.see("still here")
        terminal.press("ctrl+g")
        terminal.wait(lambda: terminal.afterwards == "editing> ")
        terminal.children()
        terminal.process.terminate()
        assert terminal.ended() == 130
        assert not terminal.left_changed()
        leaves_nothing(terminal, project)


SEQUENCES = [
    "\x1b]0;title\x07",
    "\x1b]52;c;Y2xpcA==\x07",
    "\x1b[777A",
    "\x1bP777q\x1b\\",
    "\x9b777m",
    "\x1bc",
    "\u202e",
]
ODD = "[/bold]" + "x".join(SEQUENCES)


def test_escape_sequences_never_reach_the_terminal(environ, project, model):
    (project / "odd.txt").write_text(ODD)
    model.routes["/v1/models"] = {"data": [{"id": model.name}, {"id": f"other{ODD}"}]}
    model.play(
        call(
            ("read_file", {"path": "odd.txt"}),
            ("terminal", {"command": "cat odd.txt"}),
            ("todo", {"todos": [{"id": "1", "content": ODD, "status": "pending"}]}),
            (f"tool{ODD}", {ODD: ODD}),
            ("write_file", {"path": f"new{ODD}".replace("/", ""), "content": ODD}),
            text=f"{ODD}\n\n```{ODD}\n{ODD}\n```\n\n| {ODD} |\n|-|\n| `{ODD}` |\n\n[a](<http://a/{ODD}>) &#27;[777A",
            reasoning=ODD,
            piece=3,
        ),
        call(("clarify", {"question": f"Which? {ODD}", "choices": [ODD, "other"]})),
        fail(400, f"Refused {ODD}"),
    )
    with Terminal([COMMAND, f"go {ODD}"], environ, project, size=(160, 60)) as terminal:
        terminal.see("Yes, once")
        terminal.press("escape")
        terminal.see("Which?")
        terminal.submit("the first")
        terminal.see("Refused [/bold]")
        terminal.paste(f"pasted {json.dumps(ODD)[:9]}")
        terminal.press("ctrl+u", "ctrl+o")
        terminal.submit("/model")
        terminal.see("other[/bold]")
        terminal.press("ctrl+q")
        assert terminal.ended() == 0
        assert not [sequence for sequence in SEQUENCES if sequence.encode() in terminal.output]
    with Terminal([COMMAND, "sessions", "list"], environ, project) as terminal:
        assert terminal.ended() == 0 and "go [/bold]" in terminal.afterwards
        assert not [sequence for sequence in SEQUENCES if sequence.encode() in terminal.output]
