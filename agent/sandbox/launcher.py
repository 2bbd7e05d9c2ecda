"""A script: confines itself with Landlock and seccomp, then becomes the command.

Arguments: the sandbox's folder, the numbers of capset and seccomp, the rights and the scopes to restrict, pairs of
rights and a path, `--`, and the command. Every command waits for this, so it imports as little as it can.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_NO_NEW_PRIVILEGES, _CAPABILITIES_3 = 38, 0x20080522
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_libc = ctypes.CDLL(None, use_errno=True)


def call(number: int, *arguments: int | bytes) -> int:
    result: int = _libc.syscall(
        *(each if isinstance(each, bytes) else ctypes.c_long(each) for each in (number, *arguments))
    )
    if result < 0:
        sys.exit(f"hermes-tui's sandbox: system call {number} failed: {os.strerror(ctypes.get_errno())}")
    return result


def main() -> None:
    folder, end = sys.argv[1], sys.argv.index("--")
    capset, seccomp, restricted, scopes = map(int, sys.argv[2:6])
    ruleset = call(_CREATE_RULESET, struct.pack("QQQ", restricted, 0, scopes), 24, 0)
    for rights, path in zip(sys.argv[6:end:2], sys.argv[7:end:2], strict=True):
        try:
            place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue  # it has gone, or is out of our own reach
        call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", int(rights), place), 0)
        os.close(place)

    with open(f"{folder}/filter", "rb") as file:
        program = ctypes.create_string_buffer(steps := file.read())
    line = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    line.connect(f"{folder}/listeners")
    _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_long, (1, 0, 0, 0)))  # without it, the calls below fail
    call(capset, struct.pack("Ii", _CAPABILITIES_3, 0), bytes(24))
    described = struct.pack("HP", len(steps) // 8, ctypes.addressof(program))
    listener = call(seccomp, _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, described)
    line.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
    call(_RESTRICT_SELF, ruleset, 0)
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, which the command would inherit
        _signal.signal(number, _signal.SIG_DFL)
    os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])


if __name__ == "__main__":
    main()
