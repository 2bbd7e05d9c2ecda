"""Keeps what imports compile from one launch to the next, beside Python's own bytecode.

Python keeps a module's code, but at every import it compiles its dataclasses' methods and its regular expressions anew.
For our modules and our libraries', that is a fifth of the time to the first answer. Neither has a public hook, so this
stands in for two of Python's own functions until start-up ends, and only in the versions that it was tried on.
"""

import dataclasses
import inspect
import logging
import marshal
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path
from traceback import walk_stack
from typing import Any

from agent.common.files import write_atomically

IS_SUPPORTED = sys.implementation.name == "cpython" and sys.version_info < (3, 14)
_re_compiler, _re_parser, _re_engine = map(import_module, ("re._compiler", "re._parser", "_sre"))
_compile_pattern = _re_compiler.compile
logger = logging.getLogger(__name__)


class CompileCache:
    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or Path(cache_from_source(__file__)).parent
        self._path = folder / f"compiled.{sys.hexversion:x}"
        self._kept: dict[object, bytes] = {}  # by source. Each is unpacked only when it is needed
        self._has_grown = False

    def start(self) -> None:
        if not IS_SUPPORTED or _is_importing():  # a program that runs the app as it is imported
            return
        try:
            self._kept = dict(marshal.loads(self._path.read_bytes()))
        except (OSError, EOFError, ValueError, TypeError) as error:
            logger.debug("Start-up compiles all anew: %r", error)
        vars(dataclasses)["exec"] = self._exec
        vars(_re_compiler)["compile"] = self._pattern

    def finish(self) -> None:
        """Stop, and save what is new. This blocks."""
        vars(dataclasses).pop("exec", None)
        vars(_re_compiler)["compile"] = _compile_pattern
        kept, self._kept = self._kept, {}
        if kept and self._has_grown and not sys.dont_write_bytecode:
            try:
                write_atomically(self._path, marshal.dumps(kept), mode=0o644)
            except OSError as error:
                logger.info("What start-up compiled cannot be kept: %r", error)

    def _exec(self, source: str, *scopes: Any) -> None:
        exec(self._remembered(source, lambda: compile(source, "<string>", "exec")), *scopes)

    def _pattern(self, pattern: Any, flags: int = 0) -> Any:
        """One that is not part of an import may hold the user's words or keys, and is never kept."""
        if type(pattern) not in (str, bytes) or not _is_importing():
            return _compile_pattern(pattern, flags)
        return _re_engine.compile(*self._remembered((pattern, int(flags)), lambda: _program_of(pattern, int(flags))))

    def _remembered(self, source: object, make: Callable[[], Any]) -> Any:
        if (packed := self._kept.get(source)) is None:
            packed = self._kept[source] = marshal.dumps(make())
            self._has_grown = True
        return marshal.loads(packed)


def _is_importing() -> bool:
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in walk_stack(inspect.currentframe()))


def _program_of(pattern: str | bytes, flags: int) -> tuple[Any, ...]:
    """The arguments from which the engine makes a pattern."""
    parsed = _re_parser.parse(pattern, flags)
    program = list(map(int, _re_compiler._code(parsed, flags)))  # noqa: SLF001
    numbers, count = parsed.state.groupdict, parsed.state.groups
    names = {number: name for name, number in numbers.items()}
    return pattern, flags | parsed.state.flags, program, count - 1, numbers, tuple(map(names.get, range(count)))


CACHE = CompileCache()
