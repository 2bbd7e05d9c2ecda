"""`hermes-tui doctor`: checks the set-up, and says how to mend it."""

import argparse
import shutil
import sys
import textwrap
from pathlib import Path

from agent.common.text import printable
from agent.errors import UserError
from agent.onboarding.doctor import Finding, examine
from agent.sandbox.mechanisms import USUAL_GAPS
from agent.settings import Settings
from agent.tools.workspace import Workspace
from hermes_tui.console import progress_printer

_MARKS = {"ok": ("✓", 32), "warning": ("!", 33), "failed": ("✗", 31), "skipped": ("-", 2)}
_INDENT = 18


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none of its own."""


async def run(arguments: argparse.Namespace, settings: Settings) -> int:
    findings = []
    async for finding in examine(settings, progress_printer()):
        findings.append(finding)
        _show(finding, settings)
    findings.append(await _sandbox(settings))
    _show(findings[-1], settings)
    if settings.env.text("MATTERMOST_URL", "MATTERMOST_TOKEN") or settings.config.section("mattermost").get("url"):
        findings.append(await _mattermost(settings))
        _show(findings[-1], settings)
    return int(any(finding.verdict == "failed" for finding in findings))


async def _sandbox(settings: Settings) -> Finding:

    sandbox = await Workspace(Path.cwd(), settings).load_sandbox()
    try:
        works = await sandbox.works()
    except UserError as error:
        return Finding("Sandbox", "failed", str(error))
    default = " The app starts in sandbox mode." if works and not settings.mode_is_chosen else ""
    is_best = works and USUAL_GAPS.issuperset(sandbox.gaps)
    return Finding("Sandbox", "ok" if is_best else "warning", sandbox.describe() + default)


async def _mattermost(settings: Settings) -> Finding:
    from hermes_tui.gateways.mattermost.client import check

    try:
        return Finding("Mattermost", "ok", await check(settings))
    except UserError as error:
        return Finding("Mattermost", "failed", str(error))


def _show(finding: Finding, settings: Settings) -> None:
    mark, colour = _MARKS[finding.verdict]
    lines = printable(finding.text).splitlines()
    if sys.stdout.isatty():
        mark = mark if settings.env.text("NO_COLOR") else f"\x1b[{colour}m{mark}\x1b[0m"
        width = max(20, shutil.get_terminal_size().columns - _INDENT)
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in wrapper.wrap(line)]
    print(f"{mark} {finding.check:<{_INDENT - 2}}" + f"\n{'':{_INDENT}}".join(lines), flush=True)
