"""An agent in a pseudo-terminal, with the time at which each piece of its output came.

Whatever is timed ends with a letter that is nowhere else on the screen. So no emulator is needed to see it drawn,
however the agent paints, and none takes a share of the processor.
"""

import contextlib
import os
import subprocess
import termios
import threading
import time

import psutil

PATIENCE_SECONDS = 180
CLEAR_LINE = "\x15"
_PROBE = "ß"
# What xterm says when asked for its cursor, kind, colours and synchronised output. Agents wait for these.
_REPLIES = (
    (b"\x1b[6n", b"\x1b[1;1R"),
    (b"\x1b]10;?", b"\x1b]10;rgb:e5e5/e5e5/e5e5\x07"),
    (b"\x1b]11;?", b"\x1b]11;rgb:1010/1010/1010\x07"),
    (b"\x1b[?2026$p", b"\x1b[?2026;2$y"),
    (b"\x1b[c", b"\x1b[?64;22c"),
)


class Window:
    def __init__(self, agent, folder, *flags):
        self._pieces = []  # (when, bytes), since the last `forget`
        self._news = threading.Condition()
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, 120))
        settings = termios.tcgetattr(slave)
        settings[3] &= ~termios.ECHO  # or the terminal itself would show a key
        termios.tcsetattr(slave, termios.TCSANOW, settings)
        environ = agent.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self._name = agent.command[0]
        self.opened = time.perf_counter()
        self._process = subprocess.Popen(
            ["setsid", "-c", *agent.command, *flags], cwd=folder, env=environ, stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._each_process(psutil.Process.kill)
        self._process.wait()
        self._listener.join(5)
        os.close(self._master)

    def type(self, keys):
        """Returns when."""
        now = time.perf_counter()
        os.write(self._master, keys.encode())
        return now

    def enter(self, line):
        """Returns when Enter was pressed."""
        self.type(line)
        time.sleep(0.1)  # an Enter that follows at once passes for part of a paste
        self.forget()
        return self.type("\r")

    def forget(self):
        with self._news:
            self._pieces = []

    def drawn(self, letter, patience=PATIENCE_SECONDS):
        """When the letter was first written."""
        wanted, deadline, looked, tail = letter.encode(), time.monotonic() + patience, 0, b""
        with self._news:
            while self._news.wait_for(lambda: len(self._pieces) > looked, deadline - time.monotonic()):  # noqa: B023
                when, piece = self._pieces[looked]
                if wanted in tail + piece:
                    return when
                looked, tail = looked + 1, piece[-3:]
        last = b"".join(piece for _, piece in self._pieces)[-2000:]
        raise TimeoutError(f"{self._name} never drew {letter}. Its output ends: {last!r}")

    def takes_keys(self):
        """When it first showed a typed key. Its input is then empty again."""
        while True:
            self.type(_PROBE)
            try:
                when = self.drawn(_PROBE, patience=0.02)
            except TimeoutError:
                if self._process.poll() is not None or time.perf_counter() > self.opened + PATIENCE_SECONDS:
                    raise
            else:
                self.type(CLEAR_LINE)
                time.sleep(0.05)
                return when

    def rest(self):
        """Wait until it has nearly stopped working, or five seconds."""
        for _ in range(50):
            before = self.cpu()
            time.sleep(0.1)
            if self.cpu() - before < 0.035:
                break

    def cpu(self):
        """Seconds, with those of its children, living and ended."""
        return sum(self._each_process(lambda process: sum(process.cpu_times()[:4])))

    def megabytes(self):
        return sum(self._each_process(lambda process: process.memory_info().rss)) / 1e6

    def _each_process(self, function):
        results, top = [], psutil.Process(self._process.pid) if self._process.returncode is None else None
        for process in (top, *top.children(recursive=True)) if top else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                results.append(function(process))
        return results

    def _listen(self):
        with contextlib.suppress(OSError):  # the agent has ended
            while piece := os.read(self._master, 65536):
                when = time.perf_counter()
                with self._news:
                    self._pieces.append((when, piece))
                    self._news.notify()
                for question, reply in _REPLIES:
                    if question in piece:
                        os.write(self._master, reply)
