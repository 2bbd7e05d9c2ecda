"""Reads the keys that Textual misses: shortcuts on a layout that is not Latin, and Shift+Enter in tmux and xterm.

The formats are those of https://sw.kovidgoyal.net/kitty/keyboard-protocol/ and of xterm's `modifyOtherKeys`.
"""

import re
import sys
from collections.abc import Iterable

from textual import constants, events
from textual._xterm_parser import XTermParser

# Kitty's flag 4 adds the key's place on a US keyboard. tmux ignores kitty's requests, and heeds only xterm's.
REQUEST, RELEASE = ("", "") if constants.DISABLE_KITTY_KEY else ("\x1b[=4;2u\x1b[>4;1m", "\x1b[>4m")

_XTERM = re.compile(r"\x1b\[27;(\d+);(\d+)~")
_KITTY = re.compile(r"\x1b\[(\d+)(?::(\d*))?(?::(\d*))?(?:;(\d*)(?::\d+)?)?(?:;([\d:]*))?u")
_SHIFT, _LOCKS = 1, 64 | 128


class KeyParser(XTermParser):
    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[events.Key]:
        if sequence == "\x1b\r":
            return [events.Key("alt+enter", None)]
        return super()._sequence_to_key_events(_simplified(sequence) if len(sequence) > 3 else sequence, alt)


def _simplified(sequence: str) -> str:
    """The same key, in the one form that Textual reads."""
    if not (found := _KITTY.fullmatch(_XTERM.sub("\x1b[\\2;\\1u", sequence))):
        return sequence
    code, shifted, base, modifiers, text = found.groups("")
    if any(int(number or 0) > sys.maxunicode for number in (code, shifted, base, *text.split(":"))):
        return "\0\0"  # no key
    held, character = (int(modifiers or 1) - 1) & ~_LOCKS, chr(int(code))
    if held & ~_SHIFT and base and not character.isascii() and not text:
        code = base  # only for a shortcut: a plain letter must stay the letter that was typed
    elif held == _SHIFT and not text and character.isprintable():
        text = shifted or str(ord(character.upper()[0]))
    return f"\x1b[{code};{modifiers};{text}u"
