"""Telling the model that the sandbox is what stopped a command, and how to go on."""

import re

from agent.common.text import one_line
from agent.sandbox.layout import Layout

_FILES = re.compile(
    r"(?i)read-only file system|device or resource busy|permission denied|operation not permitted"
    r"|could not (write|lock) config|\bEROFS\b|\bEACCES\b|ENOENT: [^,]*, mkdir"
)
_NETWORK = re.compile(
    r"(?i)network is unreachable|could not resolve host|failure in name resolution|ENETUNREACH|EAI_AGAIN"
    r"|\.sock(et)?\b|docker daemon|authentication agent|gpg failed|could not read username"
)
_NOT_STARTED = re.compile(r"bwrap: Can't (create file|mkdir|find source path) .*")
_KILL = re.compile(r"kill: \(\d+\) - (No such process|Operation not permitted)")
_HOW_TO_ASK = "If the task needs it, call terminal with outside_sandbox: true and a reason, and the user is asked."


def explain(command: str, output: str, layout: Layout, *, failed: bool) -> str:
    """Empty when nothing points to the sandbox. The kernel does not say what it refused, so this reads the output."""
    if failed and _NOT_STARTED.fullmatch(output.strip()):
        return "The command did not run, since a path went away while the sandbox was being set up. Run it again."
    lines = output[-8000:].splitlines()
    said = re.sub(r"~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: str(layout.home), command) + output[-8000:] * failed
    if path := layout.first_secret_in(said):
        return f"The sandbox hides {path}, which may hold credentials.\n{_HOW_TO_ASK}"
    if _KILL.search(output[-8000:]):
        return "In the sandbox, a command may not see or signal another's processes. End a job with the process tool."
    if line := next(filter(_FILES.search, lines), ""):
        rule = (
            f"writes only the project (but not git's hooks and config, .claude or .mcp.json) and $TMPDIR. {_HOW_TO_ASK}"
        )
        if layout.access(layout.project) != "write":
            rule = "writes only $TMPDIR in plan mode."
    elif failed and (line := next(filter(_NETWORK.search, lines), "")):
        rule = f"has no logins, reaches no Unix socket, and reaches hosts only through $HTTPS_PROXY. {_HOW_TO_ASK}"
    else:
        return ""
    return f"The sandbox may have refused this: {one_line(line, 200)}\nA confined command {rule}"
