"""Where the sockets of a home's processes lie. Whoever can open one can answer approvals."""

import hashlib
import os
import re
import socket
import stat
import struct
import sys
from pathlib import Path

from agent.configuration.home import Home
from agent.errors import UserError

MAX_LINE_BYTES = 2**30  # a snapshot is one line, with every image of its session
_MAX_FOLDER_BYTES = 80  # a socket's whole path may have 103 on macOS, and 107 on Linux


def socket_folder(home: Home) -> Path:
    """The folder of a home's sockets. It is made if need be, for its owner alone. This blocks."""
    folder = Path(os.path.realpath(home.path), "run")
    if len(os.fsencode(folder)) > _MAX_FOLDER_BYTES:
        # Not under XDG_RUNTIME_DIR, which a login shell and a service may see differently.
        ours = _private(Path(f"/tmp/hermes-tui-{os.getuid()}"))
        folder = ours / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return _private(folder)


def is_confined(connection: socket.socket) -> bool:
    """Whether the client runs under bubblewrap, which cannot hide another home's socket that opens after it started."""
    if sys.platform != "linux":
        return False
    pid: int = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    try:
        status = Path(f"/proc/{pid}/status").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return pid != 0  # it has left the connection to a child. 0 is a client outside our container
    # It has a second id, in a process table below ours, and has given up gaining rights.
    return bool(re.search(rb"(?ms)^NSpid:\t\d+\t\d.*^NoNewPrivs:\t1", status))


def _private(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
            raise UserError(f"{folder} is not a folder of your own, so no session is served there. Remove it.")
        if status.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise UserError(f"Cannot make {folder} for this process's socket: {error.strerror}.") from error
    return folder
