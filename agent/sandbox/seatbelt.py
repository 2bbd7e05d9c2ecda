"""Confinement on macOS, by `sandbox-exec`. This has never been run on a Mac: only the profile's text is tested."""

import json
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent.sandbox.caches import Caches
from agent.sandbox.layout import Layout
from agent.sandbox.mechanisms import Mechanism, Unavailable
from agent.sandbox.sockets import connected

_PROGRAM = "/usr/bin/sandbox-exec"
# Of the rules that match, the last one decides. Go asks trustd to check a certificate.
_START = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read file-read*)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger" "com.apple.logd"
  "com.apple.system.notification_center" "com.apple.trustd.agent" "com.apple.bsd.dirhelper" "com.apple.FSEvents"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_RULES = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "hidden": "(deny file-read-data file-write* {0})",
}


class Seatbelt(Mechanism):
    name = "untried Seatbelt"
    gaps = ("loopback",)

    async def start(self, caches: Caches) -> None:
        if not os.access(_PROGRAM, os.X_OK):
            raise Unavailable(f"{_PROGRAM} is missing")

    def command(self, arguments: Sequence[str], folder: Path, layout: Layout) -> list[str]:
        return [_PROGRAM, "-p", "\n".join(profile(layout, self.temporary)), *arguments]

    def unguarded(self, layout: Layout) -> list[Path]:
        return []  # a rule can name a path that does not exist

    async def connect(self, port: int) -> socket.socket:
        return await connected(socket.socket(), ("127.0.0.1", port))


def profile(layout: Layout, temporary: Path) -> Iterator[str]:
    yield _START
    for path, access in (*layout.in_order(), (temporary, "write")):
        yield _RULES[access].format(f"(subpath {_quoted(path)})")
    guarded = [*layout.protected, *layout.watched]
    for path in guarded:
        yield f"(deny file-write* (subpath {_quoted(path)}))"
    # A folder that is renamed takes what it holds out from under its rule.
    for parent in sorted({parent for path in (*guarded, *layout.secrets) for parent in path.parents}):
        if layout.access(parent) == "write":
            yield f"(deny file-write-unlink (literal {_quoted(parent)}))"
    yield f"(allow network-bind network-inbound (local unix-socket (subpath {_quoted(temporary)})))"
    yield f"(allow network-outbound (remote unix-socket (subpath {_quoted(temporary)})))"


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
