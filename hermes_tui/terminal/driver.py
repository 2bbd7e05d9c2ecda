"""Textual's terminal driver, made to sleep when idle and to survive stray bytes, suspension and a closed window."""

import codecs
import os
import select
import signal
from threading import Event
from typing import Any

from textual._ansi_sequences import SYNC_END, SYNC_START
from textual._time import get_time
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from hermes_tui.terminal import keyboard
from hermes_tui.terminal.output import Output

_LATE_SIGNAL_SECONDS = 5


class _SelectableEvent(Event):
    def __init__(self) -> None:
        super().__init__()
        self._readable, self._writable = os.pipe()

    def fileno(self) -> int:
        return self._readable

    def set(self) -> None:
        super().set()
        os.write(self._writable, b"x")

    def clear(self) -> None:
        if self.is_set():
            os.read(self._readable, 64)
        super().clear()


class TerminalDriver(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.exit_event = self._alarm = _SelectableEvent()
        self.is_in_frame = False  # the terminal is to show what is written now all at once
        self._has_left = False  # the full screen; a late title would then stay on the user's shell
        self._lent_until = float("-inf")
        self._file = self._output = Output(self._file)  # type: ignore[arg-type, assignment]

    @property
    def is_ours(self) -> bool:
        """False while an editor has the terminal, and once its window has closed."""
        return self._writer_thread is not None and self._writer_thread.is_alive()

    @property
    def is_lent(self) -> bool:
        """Whether a signal may be meant for the user's editor. Our parent may pass one on after that has ended."""
        return not self.is_ours or get_time() < self._lent_until

    @property
    def _is_suspended(self) -> bool:
        """From Ctrl+Z until Textual has the terminal again, which after `bg` it has not."""
        return self._must_signal_resume

    def write(self, data: str) -> None:
        data = f"{SYNC_START}{data}{SYNC_END}" if self.is_in_frame else data
        # Unless it is ours nothing empties the queue, and the 31st write would block for good.
        if self.is_ours and not self._has_left and not self._output.offer(data):
            super().write("")

    def send_message(self, message: Message) -> None:
        """Textual starts a task for each key, and waits for its result across threads."""
        self._loop.call_soon_threadsafe(self._app.post_message, message)

    def start_application_mode(self) -> None:
        self._has_left = False
        self._output.open()
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.write("\x1b[22;2t")  # the terminal keeps its title, to put it back afterwards
        self.write(keyboard.REQUEST)

    def stop_application_mode(self) -> None:
        self.write("\x1b[23;2t" + keyboard.RELEASE)
        super().stop_application_mode()
        self._has_left = True

    def resume_application_mode(self) -> None:
        self._lent_until = get_time() + _LATE_SIGNAL_SECONDS
        super().resume_application_mode()

    def _sigtstp_application(self, *_: object) -> None:
        """Stops the whole job, as Ctrl+Z would: the shell waits for our parent, not for us."""
        if self._is_suspended:
            return
        if self._auto_restart:
            self._must_signal_resume = True
            self.suspend_application_mode()
        os.killpg(os.getpgrp(), signal.SIGSTOP)

    def _sigcont_application(self, *_: object) -> None:
        """A signal to the job comes twice, since our parent passes it on. Textual would start its threads twice."""
        if self._is_suspended:
            self._loop.call_soon_threadsafe(self._resume)  # not here, where the second signal could break in

    def _resume(self) -> None:
        if self._is_suspended:
            self.resume_application_mode()

    def close(self) -> None:
        if self.is_ours:
            super().close()
        self._output.close()

    def run_input_thread(self) -> None:
        """Textual's own polls ten times a second, which also makes Esc that late, and decodes keys strictly."""
        parser, decode = keyboard.KeyParser(self._debug), codecs.getincrementaldecoder("utf-8")("replace").decode
        while not self.exit_event.is_set():
            due = parser._timeout_time  # set while an Esc could still be the start of a sequence
            ready = select.select([self.fileno, self._alarm], [], [], due and max(due - get_time(), 0))[0]
            if self.fileno in ready:
                if not (data := os.read(self.fileno, 4096)):
                    return  # the window has closed
                for event in parser.feed(text) if (text := decode(data)) else ():
                    self.process_message(event)
            for event in parser.tick():
                self.process_message(event)
