"""How a command really ended. A shell reports only the last part of a pipeline, so `pytest | tail` always "works".

`set -o pipefail` would change what scripts do: `if make | grep -q error` takes the other branch. So bash is only
watched: a trap reports each part's status on a pipe of its own, and the command runs as written.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agent.common.text import one_line

# Before each command, and at the end of each shell or subshell, report the statuses of the pipeline that has just
# ended and the latest commands, newest first. It keeps `$?`, `$_` and PIPESTATUS, and stays out of `set -x`.
_WATCHER = r"""
exec 219>&9 9>&-
_hermes_seen=0 _hermes_depth= _hermes_ran=("")
_hermes_watch() {
    if [[ $1 != "$_hermes_seen" && $1 == *" "* && $1 == *[1-9]* ]]; then
        printf '%s\37' "$1" "${_hermes_ran[@]}" $'\36' >&219 || :
    fi
    _hermes_seen=$1
    if [[ ${2:0:200} != "${_hermes_ran[0]}" ]]; then _hermes_ran=("${2:0:200}" "${_hermes_ran[@]:0:15}"); fi
    if [[ $BASH_SUBSHELL != "$_hermes_depth" ]]; then
        _hermes_depth=$BASH_SUBSHELL
        trap '{ printf "%s\37" "${PIPESTATUS[*]}" "${_hermes_ran[@]}" $'"'\36'"' >&219 || :; } 2>/dev/null' EXIT
    fi
}
set -T
trap '{ _hermes_watch "${PIPESTATUS[*]}" "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG
"""
PREAMBLE = 'eval "$1"; shift; '  # on the command's first line, so that bash's line numbers stay true
_WORTH_WATCHING = re.compile(r"\||grep\b|\brg\b")
_START = r"(?:^|[;&|({]\s*)(?:\w+=\S*\s+)*(?:\S*/)?"
_SEARCH = re.compile(rf"{_START}(?:(?:git|xargs)\s[^|;]*?)??(?:[efzp]?grep|rg)\b")
_QUESTION = re.compile(rf"{_START}(?:diff|cmp|which|command -v|lsof)\b")  # for these too, 1 is an answer
_GROUP_AS_A_PART = re.compile(r"(?:[)}]|\b(?:done|fi|esac))(?:\s*\d?>\S+)*\s*\|(?!\|)|(?<!\|)\|\s*(?:[({]|while\b)")
_READER_LEFT = re.compile(r"Broken ?pipe|EPIPE|Pipe to stdout was broken", re.IGNORECASE)
_SIGPIPE = 141
_XARGS_CHILD_FAILED = 123


@dataclass(frozen=True)
class Verdict:
    exit_code: int
    ok: bool
    explanation: str = ""  # when the exit code alone would mislead


def bash_arguments(command: str) -> list[str]:
    """What follows `bash` to run the command, watched if its exit code may mislead."""
    if not _WORTH_WATCHING.search(command):
        return ["-c", "--", command]
    return ["-c", "--", PREAMBLE + command, "bash", _WATCHER]


def judge(command: str, exit_code: int, reports: bytes, output: str) -> Verdict:
    pipelines = list(_pipelines(command, reports))
    failures = {
        _describe(parts, position): code
        for parts in pipelines
        for position, (part, code) in enumerate(parts[:-1])  # the script itself sees the last part's status
        if code and not _is_harmless(part or command, code, output if _feeds_head(parts, position) else "")
    }
    if failures:
        return Verdict(list(failures.values())[-1], ok=False, explanation=" ".join(list(failures)[-5:]))
    if exit_code and pipelines:
        part, code = pipelines[-1][-1]
        if code == exit_code and _found_nothing(part, code):
            return Verdict(exit_code, ok=True, explanation="The search found nothing.")
    return Verdict(exit_code, ok=not exit_code)


def _pipelines(command: str, reports: bytes) -> Iterator[list[tuple[str, int]]]:
    """Each as its parts' texts and statuses. A text is empty where it is not known."""
    # The trap is not told of a part that is a group or a loop, so the names may then belong to other commands.
    named = not _GROUP_AS_A_PART.search(command)
    before: list[str] = []
    for report in reports.decode(errors="replace").split("\x1e\x1f")[:-1]:
        statuses, *latest = report.split("\x1f")
        # A `$(…)` that ends reports its pipeline again, with the outer command put first.
        is_repeat = " " in statuses and [statuses, *latest[1:3]] == before[:3]
        before = [statuses, *latest]
        if is_repeat:
            continue
        if not (latest and re.fullmatch(r"\d+(?: \d+)*", statuses)) or re.match(r"(?:exit|return)\b", latest[0]):
            continue  # `exit` leaves the statuses of the pipeline before it, which has been reported
        codes = [int(code) for code in statuses.split()]
        known = (named or len(codes) == 1) and len(latest) >= len(codes)
        parts = latest[: len(codes)][::-1] if known else [""] * len(codes)
        yield list(zip(parts, codes, strict=True))


def _is_harmless(part: str, code: int, output: str) -> bool:
    # Python and Node ignore SIGPIPE, and end with a complaint instead.
    cut_off = code == _SIGPIPE or (code in (1, 120) and _READER_LEFT.search(output[-4000:]))
    return bool(cut_off or _found_nothing(part, code) or (code == 1 and _QUESTION.search(part)))


def _found_nothing(part: str, code: int) -> bool:
    return code == (_XARGS_CHILD_FAILED if part.startswith("xargs") else 1) and bool(_SEARCH.search(part))


def _feeds_head(parts: list[tuple[str, int]], position: int) -> bool:
    return any(re.match(r"head\b", later) for later, _ in parts[position + 1 :])


def _describe(parts: list[tuple[str, int]], position: int) -> str:
    part, code = parts[position]
    name = f"`{one_line(part, 100)}`" if part else f"Part {position + 1} of {len(parts)}"
    # Its complaint of a closed pipe would have gone into that pipe.
    doubt = ", unless `head` only cut it off" if "2>&1" in part and _feeds_head(parts, position) else ""
    return f"{name} failed with exit code {code} in a pipeline{doubt}."
