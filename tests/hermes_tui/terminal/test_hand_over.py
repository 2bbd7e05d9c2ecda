import shlex
import sys

import psutil
import pytest

from hermes_tui.terminal.hand_over import as_text
from tests.conftest import COMMAND
from tests.support.terminal import Terminal


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("before\r\n\x1b[?1049h~\r\n~\x1b[?1049l\x1b>after\r\n", "before\nafter"),
        ("the end of a long stay\x1b[?1049lafter", "after"),
        ("\x1b[H\x1b[Jtop - 05:07\r\n PID\x1b[H\r\n PID\x1b[29;1H\r\nafter", "after"),
        ("10%\r50%\r\x1b[K\x1b[32m100%\x1b[m\r\n", "100%"),
        (">>> pritn\b \b\b \bnt\r\n", ">>> print"),
    ],
)
def test_only_what_stays_on_the_terminal_is_kept(output, text):
    assert as_text(output) == text


def test_a_command_that_talks_gets_the_terminal_and_the_model_reads_the_talk(environ, project, model):
    (project / "size.py").write_text("import os\nwhile input('size? '): print(*os.get_terminal_size())\n")
    python = shlex.quote(sys.executable)
    with Terminal([COMMAND], environ, project) as terminal:
        terminal.see("Ask anything")
        terminal.submit(f"!{python}")
        terminal.wait(lambda: ">>> " in terminal.afterwards)
        # Python misses a signal that comes between its prompt and its wait for a key.
        (prompt,) = [child for child in terminal.children() if child.cmdline() == [sys.executable]]
        terminal.wait(lambda: prompt.status() == psutil.STATUS_SLEEPING)
        terminal.press("ctrl+c")  # for Python, and not for the app
        terminal.wait(lambda: "KeyboardInterrupt" in terminal.afterwards)
        terminal.type("print(6 * 7); raise SystemExit(3)\r")
        terminal.see("Ask anything", "Exit code 3")

        terminal.submit(f"!!{python} size.py")
        terminal.see("It seems to need the keyboard")
        terminal.submit(f"/terminal !!{python} size.py")
        terminal.wait(lambda: terminal.afterwards.endswith("size? "))
        terminal.resize(90, 28)
        terminal.wait(lambda: terminal.type("?\r") or "90 28" in terminal.afterwards)
        terminal.press("enter")
        terminal.wait(lambda: "mode 1049" in terminal.left_changed())
        terminal.submit("what did I do?")
        terminal.wait(lambda: model.requests)
        told = str(model.requests[0].messages[1:])
        assert "42" in told and "size" not in told

        terminal.submit("!read -rp 'name? '")
        terminal.wait(lambda: terminal.afterwards.endswith("name? "))
        terminal.children()
        terminal.process.terminate()
        assert terminal.ended() == 130 and not terminal.left_changed()
        terminal.wait(lambda: not terminal.children())
