"""The V4A patch format, which finds each change by the lines around it rather than by line numbers."""

import re
from dataclasses import dataclass, field

from agent.errors import ToolError
from agent.tools.files.editing import PendingEdits
from agent.tools.files.matching import find_lines, nearest, restyled

_HEADER = re.compile(r"^\*\*\* *(Add|Update|Delete|Move) File: *(\S.*)\n?", re.MULTILINE | re.IGNORECASE)
_END = re.compile(r"^\*\*\* *End Patch", re.MULTILINE | re.IGNORECASE)


@dataclass
class _Hunk:
    anchors: list[str] = field(default_factory=list)  # lines that come somewhere before it, such as `def f():`
    lines: list[tuple[str, str]] = field(default_factory=list)  # each with its mark: " ", "-" or "+"
    at_end: bool = False


def apply_patch(patch: str, draft: PendingEdits) -> None:
    if patch.lstrip().startswith("*** Begin Patch") and not _END.search(patch):
        raise ToolError("The patch has no `*** End Patch` line, so it may be cut off. Send it whole.")
    _, *parts = _HEADER.split(_END.split(patch)[0])
    if not parts:
        raise ToolError("The patch names no file. Begin each part with `*** Update File: PATH` (or Add, Delete).")
    for verb, header, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        name, lines = header.strip(), body.rstrip("\n").split("\n") if body.strip() else []
        match verb.lower():
            case "add":
                if draft.open(name).text:
                    raise ToolError(f"{name} already exists. Use `*** Update File:`, or write_file.")
                draft.write(name, "".join(line.removeprefix("+") + "\n" for line in lines))
            case "delete":
                draft.delete(name)
            case "move":
                name, arrow, target = name.partition(" -> ")
                if not arrow:
                    raise ToolError("Write a move as `*** Move File: OLD -> NEW`.")
                _update(draft, name.strip(), [f"*** Move to: {target}", *lines])
            case _:
                _update(draft, name, lines)


def _update(draft: PendingEdits, name: str, body: list[str]) -> None:
    target = body.pop(0).partition(":")[2].strip() if body and body[0].startswith("*** Move to:") else name
    text = draft.text(name)
    lines = text.removesuffix("\n").split("\n") if text else []
    cursor = 0
    for hunk in _hunks(name, body):
        cursor = _apply(name, hunk, lines, cursor)
    draft.write(name, "\n".join(lines) + ("\n" if lines and text[-1:] in "\n" else ""))
    draft.move(name, target)


def _hunks(name: str, body: list[str]) -> list[_Hunk]:
    hunks = [_Hunk()]
    for line in body:
        if line.startswith("@@"):
            if hunks[-1].lines:
                hunks.append(_Hunk())
            if anchor := re.sub(r"^ *-\d[\d,]* \+\d[\d,]* @@", "", line[2:]).removesuffix("@@").strip():
                hunks[-1].anchors.append(anchor)
        elif line.strip() == "*** End of File":
            hunks[-1].at_end = True
        elif line[:1] in " -+":
            hunks[-1].lines.append((line[:1] or " ", line[1:]))
        elif not line.startswith("\\ No newline"):
            raise ToolError(f"In the patch for {name}, this line must start with a space, - or +: {line[:200]}")
    return [hunk for hunk in hunks if hunk.lines]


def _apply(name: str, hunk: _Hunk, lines: list[str], cursor: int) -> int:
    """Change `lines` in place, and return where the search for the next hunk begins."""
    start, anchored = cursor, False
    for anchor in hunk.anchors:
        near = [n for n, line in enumerate(lines) if anchor in line]
        near = [n for n in near if lines[n].strip() == anchor] or near
        if near:
            start, anchored = next((n for n in near if n >= start), near[-1]), True
    old = [text for mark, text in hunk.lines if mark != "+"]
    if old:
        places = find_lines(lines, old, start)
        # Only a place after an anchor, after an earlier hunk or at the end can be told from its twins.
        settled = bool(places) and (anchored or cursor > 0)
        places = places or ([] if anchored else find_lines(lines, old))
        if not places:
            raise ToolError(f"A hunk does not match {name}, so no file was changed. {nearest(lines, old)}")
        if len(places) > 1 and not (settled or hunk.at_end):
            raise ToolError(f"A hunk matches {name} in {len(places)} places. Add context lines or an `@@` line.")
        place = places[-1 if hunk.at_end else 0]
    elif hunk.anchors and not anchored:
        raise ToolError(f"{name} has no line with {hunk.anchors[-1]!r}, so no file was changed.")
    else:
        place = start + 1 if anchored and not hunk.at_end else len(lines)

    given = [text for mark, text in hunk.lines if mark != "-"]
    lines[place : place + len(old)] = new = restyled(given, old, lines[place : place + len(old)], lines)
    return place + len(new)
