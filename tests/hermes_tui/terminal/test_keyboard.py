import pytest

from hermes_tui.terminal.keyboard import KeyParser
from tests.conftest import COMMAND
from tests.support.terminal import Terminal


@pytest.mark.parametrize(
    ("sent", "key", "character"),
    [
        pytest.param("[1089::99;5u", "ctrl+c", None, id="Russian Ctrl+C"),
        pytest.param("[1089::99;197u", "ctrl+c", None, id="with Caps Lock and Num Lock"),
        pytest.param("[968::99;5u", "ctrl+c", None, id="Greek Ctrl+C"),
        pytest.param("[1080::98;3u", "alt+b", None, id="Russian Alt+B"),
        pytest.param("[1089:1057:99;6u", "ctrl+shift+c", None, id="Russian Ctrl+Shift+C"),
        pytest.param("[1085::121;;1085u", "\u043d", "\u043d", id="the Russian letter on Y approves nothing"),
        pytest.param("[1089:1057:99;2;1057u", "\u0421", "\u0421", id="a Russian capital"),
        pytest.param("[99::105;5u", "ctrl+c", None, id="Dvorak keeps its own letters"),
        pytest.param("[97:65;2;65u", "A", "A", id="a capital"),
        pytest.param("[49:33;2u", "exclamation_mark", "!", id="a shifted sign without its text"),
        pytest.param("[0;;20013u", "中", "中", id="an input method's text"),
        pytest.param("[13u", "enter", "\r", id="Enter"),
        pytest.param("[13;2u", "shift+enter", None, id="Shift+Enter"),
        pytest.param("[27;2;13~", "shift+enter", None, id="xterm's Shift+Enter"),
        pytest.param("[27;5;13~", "ctrl+enter", None, id="xterm's Ctrl+Enter"),
        pytest.param("[27;2;9~", "shift+tab", None, id="xterm's Shift+Tab"),
        pytest.param("[32;2u", "shift+space", " ", id="Shift+Space still types a space"),
        pytest.param("\r", "alt+enter", None, id="an old terminal's Alt+Enter"),
        pytest.param("[1;3A", "alt+up", None, id="Alt+Up"),
    ],
)
def test_a_key_is_read(sent, key, character):
    assert [(event.key, event.character) for event in KeyParser().feed(f"\x1b{sent}")] == [(key, character)]


def test_a_number_that_is_no_character_does_not_stop_the_keyboard():
    assert list(KeyParser().feed("\x1b[99999999;5u\x1b[13u"))[-1].key == "enter"


def test_what_is_typed_before_the_app_paints_arrives_whole_and_the_keys_are_asked_for(environ, project, model):
    with Terminal([COMMAND], environ, project) as terminal:
        terminal.type("early words")
        terminal.see("❯ early words")
        terminal.wait(lambda: b"\x1b[=4;2u\x1b[>4;1m" in terminal.output)
