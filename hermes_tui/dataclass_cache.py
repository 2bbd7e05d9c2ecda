"""Keeps the compiled methods of dataclasses from one launch to the next, beside Python's own bytecode.

`dataclasses` writes each method as text, and compiles it again at every import. For our classes and our libraries',
that is a sixth of the time to the first answer. Should a later Python stop calling `exec` there, this does nothing.
"""

import dataclasses
import logging
import marshal
import sys
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path
from typing import Any

from agent.common.files import write_atomically

logger = logging.getLogger(__name__)


class DataclassCache:
    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or Path(cache_from_source(__file__)).parent
        self._path = folder / f"dataclasses.{MAGIC_NUMBER.hex()}"
        self._code: dict[str, bytes] = {}  # by its source. Each is unpacked only when it is needed
        self._has_grown = False

    def start(self) -> None:
        try:
            self._code = dict(marshal.loads(self._path.read_bytes()))
        except (OSError, EOFError, ValueError, TypeError) as error:
            logger.info("Dataclasses are compiled anew: %r", error)
        vars(dataclasses)["exec"] = self._exec

    def finish(self) -> None:
        """Stop, and save what is new. This blocks."""
        vars(dataclasses).pop("exec", None)
        code, self._code = self._code, {}
        if code and self._has_grown and not sys.dont_write_bytecode:
            try:
                write_atomically(self._path, marshal.dumps(code), mode=0o644)
            except OSError as error:
                logger.info("Compiled dataclasses cannot be kept: %r", error)

    def _exec(self, source: str, *scopes: Any) -> None:
        if (code := self._code.get(source)) is None:
            code = self._code[source] = marshal.dumps(compile(source, "<string>", "exec"))
            self._has_grown = True
        exec(marshal.loads(code), *scopes)


CACHE = DataclassCache()
