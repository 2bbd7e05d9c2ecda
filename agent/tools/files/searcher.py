"""The child process behind `search_files`. It takes the call as JSON, and prints the result and its summary."""

import json
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from agent.common.text import counted
from agent.tools.files.walk import walk

MAX_FILE_BYTES = 50 * 1024 * 1024
MAX_RESULTS = 1000
MAX_CONTEXT = 10
LINE_CHARACTERS = 300
RESULT_CHARACTERS = 400_000  # at twelve bytes of JSON for the worst character, still within what a job's output keeps
_POSIX_CLASSES = {
    "space": r"\s",
    "digit": "0-9",
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "upper": "A-Z",
    "lower": "a-z",
}


class OutOfTime(Exception):
    pass


class FileSearch:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.root = Path(request["root"])
        self.mode = "files" if request.get("target") == "files" else request.get("output_mode") or "content"
        self.first = max(0, request.get("offset") or 0)
        self.limit = min(max(1, request.get("limit") or 50), MAX_RESULTS)
        self.context = min(max(0, request.get("context") or 0), MAX_CONTEXT)
        self.found = 0  # matching lines in content mode, else files
        self.lines_counted = 0
        self.page: list[dict[str, Any]] = []
        self.room = RESULT_CHARACTERS
        self.too_large = 0

    def run(self) -> None:
        pattern = self.request["pattern"]
        if self.mode == "files":
            for path in self._files(pattern or "*", self.request.get("file_glob")):
                self._add(path)
            return
        pattern = re.sub(r"\[:(\w+):\]", lambda found: _POSIX_CLASSES.get(found[1], found[0]), pattern)
        regex = re.compile(pattern, re.MULTILINE)
        for path in self._files(self.request.get("file_glob")):
            text = self._read(path)
            if not text or not regex.search(text):
                continue
            lines = text.removesuffix("\n").split("\n")
            hits = [(n, found.start()) for n, line in enumerate(lines) if (found := regex.search(line))]
            if self.mode == "content":
                for n, column in hits:
                    self._add_line(path, lines, n, column)
            elif hits:
                self.lines_counted += len(hits)
                self._add(path, count=len(hits))

    def result(self) -> tuple[dict[str, Any], str]:
        data: dict[str, Any] = {"total_count": self.lines_counted if self.mode == "count" else self.found}
        if self.mode == "content":
            data["matches"] = self.page
        elif self.mode == "count":
            data["counts"] = {item["path"]: item["count"] for item in self.page}
        else:
            data["files"] = [item["path"] for item in self.page]
        if (shown := self.first + len(self.page)) < self.found:
            data |= {"truncated": True, "next_offset": shown}
        if self.too_large:
            data["skipped"] = f"{counted(self.too_large, 'file')} over {MAX_FILE_BYTES >> 20} MB"
        return data, counted(self.found, "matching line" if self.mode == "content" else "file")

    def _wanted(self) -> bool:
        return self.found >= self.first and len(self.page) < self.limit and self.room > 0

    def _add(self, path: str, **fields: Any) -> None:
        if self._wanted():
            self.page.append({"path": path.removeprefix(os.path.join(self.request["cwd"], "")), **fields})
            self.room -= len(str(self.page[-1]))
        self.found += 1

    def _add_line(self, path: str, lines: list[str], n: int, column: int) -> None:
        fields: dict[str, Any] = {}
        if self._wanted():
            fields = {"line": n + 1, "content": _excerpt(lines[n], column)}
            if self.context:
                near = range(max(0, n - self.context), min(len(lines), n + self.context + 1))
                fields["context"] = "\n".join(f"{m + 1}|{_excerpt(lines[m], 0)}" for m in near)
        self._add(path, **fields)

    def _files(self, *globs: str | None) -> Iterator[str]:
        if not self.root.is_dir():
            self.root.stat()
            yield str(self.root)
            return
        specs = [GitIgnoreSpec.from_lines(_alternatives(glob.removeprefix("./"))) for glob in globs if glob]
        start = len(os.path.join(self.root, ""))
        hidden = (self.request["home"], *self.request.get("hidden", ()))
        for entry in walk(self.root, skip=set(map(os.path.realpath, hidden))):
            if all(spec.match_file(entry.path[start:]) for spec in specs):
                yield entry.path

    def _read(self, path: str) -> str:
        """Empty for what is not searched. A link may lead out of the folder that was permitted."""
        if os.path.islink(path) or not os.path.isfile(path):
            return ""
        try:
            with open(path, "rb") as file:
                if b"\0" in (start := file.read(8000)):
                    return ""
                if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                    self.too_large += 1
                    return ""
                return (start + file.read(MAX_FILE_BYTES)).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        except OSError:
            if path == str(self.root):
                raise
            return ""


def _excerpt(line: str, column: int) -> str:
    start = max(0, min(column - LINE_CHARACTERS // 3, len(line) - LINE_CHARACTERS))
    return "…" * (start > 0) + line[start : start + LINE_CHARACTERS] + "…" * (start + LINE_CHARACTERS < len(line))


def _alternatives(glob: str) -> list[str]:
    """`*.{js,ts}` as two globs."""
    if not (group := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        return [glob]
    before, after = glob[: group.start()], glob[group.end() :]
    return [whole for choice in group[1].split(",") for whole in _alternatives(before + choice + after)]


def main(request: dict[str, Any]) -> tuple[dict[str, Any], str]:
    def give_up(*_: object) -> None:
        raise OutOfTime

    warnings.simplefilter("ignore", FutureWarning)  # `re` on patterns such as [[a]
    search = FileSearch(request)
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, request["seconds"])
    try:
        search.run()
    except OutOfTime:
        problem = f"The search was stopped after {request['seconds']:g} s. Narrow it, or simplify the pattern."
        return {**search.result()[0], "error": problem}, problem
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        problem = f"Bad pattern: {error}. Escape special characters; to find files by glob, set target to 'files'."
        return {"error": problem}, problem
    except OSError as error:
        problem = f"Cannot search {search.root}: {error.strerror}."
        return {"error": problem}, problem
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return search.result()


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
