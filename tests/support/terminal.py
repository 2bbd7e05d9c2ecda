"""A program in a real pseudo-terminal, with a screen to read and a record of every byte that it wrote.

with Terminal([COMMAND], environ, project) as terminal:
    terminal.see("Ask anything")
    terminal.submit("/quit")
    assert terminal.ended() == 0 and not terminal.left_changed()
"""

import contextlib
import fcntl
import os
import re
import select
import subprocess
import termios
import threading

import psutil
import pyte

from tests.support.waiting import SECONDS, blocking_until

KEYS = {
    "enter": "\r",
    "tab": "\t",
    "escape": "\x1b",
    "backspace": "\x7f",
    "shift+tab": "\x1b[Z",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "f1": "\x1bOP",
    "f2": "\x1bOQ",
    "f3": "\x1bOR",
    "f4": "\x1bOS",
    **{f"ctrl+{chr(96 + number)}": chr(number) for number in range(1, 27)},
}
_ON_IN_A_SHELL = {"7", "25"}  # line wrap, and the cursor
_MODES = re.compile(rb"\x1b\[\?([\d;]+)([hl])")
_KEYBOARD = re.compile(rb"\x1b\[([<>])\d*u")
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[(?:[<>=][\d;]*[a-z]|\?\d+\$p)")
_UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*)?\Z")


class Terminal:
    def __init__(self, command, environ, cwd, size=(100, 30)):
        self.output = bytearray()
        self._master, self._slave = os.openpty()  # the slave stays open here, so that its settings outlive the program
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._fed = 0
        self._seen = set()
        self._closing = threading.Event()
        self.resize(*size)
        self._settings = termios.tcgetattr(self._slave)
        self.process = subprocess.Popen(
            list(map(str, command)),
            env={"TERM": "xterm-256color", "COLORTERM": "truecolor"} | environ,
            cwd=cwd,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.kill()
        self.hang_up()
        self.process.wait()

    @property
    def text(self):
        fresh = _UNFINISHED.sub(b"", bytes(self.output[self._fed :]))
        self._fed += len(fresh)
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", fresh))
        rows = (self._screen.buffer[y] for y in range(self._screen.lines))
        return "\n".join("".join(row[x].data for x in range(self._screen.columns)).rstrip() for row in rows)

    @property
    def afterwards(self):
        """What was written since the full screen was last left; everything, if it never was."""
        tail = bytes(self.output).rpartition(b"\x1b[?1049l")[2]
        return re.sub(rb"\x1b\[[0-?]*[ -/]*[@-~]|\r", b"", tail).decode(errors="replace")

    def type(self, text):
        data = text.encode() if isinstance(text, str) else text
        while data:
            data = data[os.write(self._master, data) :]

    def press(self, *keys):
        self.type("".join(KEYS.get(key, key) for key in keys))

    def paste(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~")

    def submit(self, text):
        """Enter follows once the text is on the screen, as a person's would."""
        self.type(text)
        self.see(text[-20:].strip())
        self.press("enter")

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        termios.tcsetwinsize(self._master, (rows, columns))

    def hang_up(self):
        """Close the terminal's window."""
        if not self._closing.is_set():
            self._closing.set()
            self._reader.join()
            os.close(self._master)
            os.close(self._slave)

    def wait(self, condition):
        return blocking_until(condition, lambda: self.text)

    def see(self, *texts):
        self.wait(lambda: all(map(self.text.__contains__, texts)))

    def lose_sight_of(self, text):
        self.wait(lambda: text not in self.text)

    def ended(self):
        """The exit status, once all that the program wrote has been read."""
        self.children()
        self.wait(lambda: self.process.poll() is not None)
        if not self._closing.is_set():
            os.write(self._slave, b"\0")  # it arrives after all else, and shows as nothing
            blocking_until(lambda: self.output.endswith(b"\0"))
            del self.output[-1]
        return self.process.wait(SECONDS)

    def children(self):
        """Those that still run, of the descendants seen now or at an earlier call."""
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                self._seen.update(psutil.Process(self.process.pid).children(recursive=True))
        return [process for process in self._seen if is_alive(process)]

    def left_changed(self):
        """How the terminal now differs from the one that the program was given."""
        output, modes = bytes(self.output), {}
        for numbers, switch in _MODES.findall(output):
            modes |= dict.fromkeys(numbers.decode().split(";"), switch == b"h")
        changes = [f"mode {number}" for number, is_on in modes.items() if is_on != (number in _ON_IN_A_SHELL)]
        pushes = _KEYBOARD.findall(output)
        changes += ["keyboard protocol"] * (pushes.count(b">") > pushes.count(b"<"))
        changes += ["extended keys"] * (output.rfind(b"\x1b[>4;1m") > output.rfind(b"\x1b[>4m"))
        return changes + ["line settings"] * (termios.tcgetattr(self._slave) != self._settings)

    def _read(self):
        watch = select.poll()
        watch.register(self._master, select.POLLIN)
        while not self._closing.is_set():
            if watch.poll(50):
                try:
                    self.output += os.read(self._master, 65536)
                except OSError:
                    return


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
