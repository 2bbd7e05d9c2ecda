"""Templates as a plain table, for the command line and for front ends that have no browser."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from agent.common.text import one_line
from agent.templates.template import Template


def listing(templates: Sequence[Template], uses: Mapping[str, int]) -> str:
    rows = [("NAME", "TYPE", "EXAMPLES", "USES", "PROJECT", "DESCRIPTION")]
    for template in templates:
        counts = str(len(template.examples)), str(uses[template.name])
        project = one_line(Path(template.project).name, 30) or "-"
        rows.append((template.name, template.task_type, *counts, project, one_line(template.description, 60)))
    return aligned(rows)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
