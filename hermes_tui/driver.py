"""Textual's terminal driver, made to survive stray bytes, a suspension and a window that closes."""

import codecs
from functools import partial

from textual.drivers import linux_driver

# Textual decodes keys strictly, so one byte from a Latin-1 terminal or paste would end the app.
vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(codecs.getincrementaldecoder(name), "replace")


class TerminalDriver(linux_driver.LinuxDriver):
    @property
    def is_ours(self) -> bool:
        """False while an editor has the terminal, and once its window has closed."""
        return self._writer_thread is not None and self._writer_thread.is_alive()

    def write(self, data: str) -> None:
        if self.is_ours:  # else nothing empties the queue, and the 31st write would block for good
            super().write(data)

    def close(self) -> None:
        if self.is_ours:
            super().close()
