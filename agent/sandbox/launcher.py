"""A script: confines itself with Landlock and seccomp, then becomes the command.

Arguments: the sandbox's folder, the numbers of prctl, capset and seccomp, the rights and the scopes to restrict, pairs
of rights and a path, `--`, and the command, with its program's whole path.

Every command waits for this, so it imports only modules written in C: `ctypes` and `os` would add a third to its time.
"""

import _ctypes
import _signal  # type: ignore[import-not-found]
import _socket
import _struct
import posix
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_NO_NEW_PRIVILEGES, _CAPABILITIES_3 = 38, 0x20080522
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32


class Function(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_USE_ERRNO


class Pointer(_ctypes._SimpleCData):  # type: ignore[type-arg]  # noqa: SLF001
    _type_ = "z"


_syscall = Function(_ctypes.dlsym(_ctypes.dlopen(None), "syscall"))  # type: ignore[arg-type]


def call(number: int, *arguments: int | bytes) -> int:
    result: int = _syscall(number, *arguments)
    if result < 0:
        sys.exit(f"hermes-tui's sandbox: system call {number} failed: {posix.strerror(_ctypes.get_errno())}")
    return result


def main() -> None:
    folder, end = sys.argv[1], sys.argv.index("--")
    prctl, capset, seccomp, restricted, scopes = map(int, sys.argv[2:7])
    ruleset = call(_CREATE_RULESET, _struct.pack("QQQ", restricted, 0, scopes), 24, 0)
    for rights, path in zip(sys.argv[7:end:2], sys.argv[8:end:2], strict=True):
        try:
            place = posix.open(path, posix.O_PATH | posix.O_NOFOLLOW)
        except OSError:
            continue  # it has gone, or is out of our own reach
        call(_ADD_RULE, ruleset, 1, _struct.pack("=Qi", int(rights), place), 0)
        posix.close(place)

    with open(f"{folder}/filter", "rb") as file:
        steps = file.read()
    line = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    line.connect(f"{folder}/listeners")
    call(prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call(capset, _struct.pack("Ii", _CAPABILITIES_3, 0), bytes(24))
    program = _struct.pack("H0P", len(steps) // 8) + bytes(Pointer(steps))
    listener = call(seccomp, _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, program)
    line.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, _struct.pack("i", listener))])
    call(_RESTRICT_SELF, ruleset, 0)
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, which the command would inherit
        _signal.signal(number, _signal.SIG_DFL)
    posix.execv(sys.argv[end + 1], sys.argv[end + 1 :])


if __name__ == "__main__":
    main()
