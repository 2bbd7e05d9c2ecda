"""The system calls that a confined command may not make, as programs for Linux's seccomp filter."""

import errno
import os
import socket
import struct

# Each processor's name in the kernel's audit records, and its numbers for the calls (from the kernel's unistd headers).
_NAMES = ("socket", "socketpair", "connect", "listen", "sendto", "sendmsg", "sendmmsg", "seccomp", "capset", "prctl")
_KEYRING = ("add_key", "request_key", "keyctl")
_MACHINES = {
    "x86_64": (0xC000003E, (41, 53, 42, 50, 44, 46, 307, 317, 126, 157, 248, 249, 250)),
    "aarch64": (0xC00000B7, (198, 199, 203, 201, 206, 211, 269, 277, 91, 167, 217, 218, 219)),
}
IS_KNOWN_MACHINE = os.uname().machine in _MACHINES
_ARCHITECTURE, _NUMBERS = _MACHINES.get(os.uname().machine, _MACHINES["x86_64"])
CALLS = dict(zip((*_NAMES, *_KEYRING), _NUMBERS, strict=True)) | {"io_uring_setup": 425}

_ALLOW, _ASK_US = 0x7FFF0000, 0x7FC00000
_REFUSE, _NO_SUCH_CALL = 0x50000 | errno.EACCES, 0x50000 | errno.ENOSYS
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALL, _SOCKET_KIND, _FAST_OPEN, _NEW_LISTENER, _X32 = 0xFFFFFFFF, 0xF, 0x20000000, 8, 0x40000000
_AF_NETLINK, _AF_VSOCK = 16, 40

Step = tuple[int, int, int, int]  # an operation, how far to jump if true and if false, and a value


def in_namespaces() -> bytes:
    """Namespaces hold back the network, but not a virtual machine's line to its host."""
    return _program(_rule("socket", _REFUSE, (0, _ALL, _AF_VSOCK)))


def without_namespaces() -> bytes:
    """Only stream sockets, so that nothing leaves without `connect`, which we then make for the command."""
    steps = _rule("connect", _ASK_US) + _rule("listen", _ASK_US)
    for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6):
        for protocol in (0, socket.IPPROTO_TCP):
            stream = (1, _SOCKET_KIND, socket.SOCK_STREAM)
            steps += _rule("socket", _ALLOW, (0, _ALL, family), stream, (2, _ALL, protocol))
    steps += _rule("socket", _ALLOW, (0, _ALL, _AF_NETLINK), (2, _ALL, 0))  # to list the network interfaces
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        steps += _rule("socketpair", _ALLOW, (0, _ALL, socket.AF_UNIX), (1, _SOCKET_KIND, kind))
    steps += _rule("socket", _REFUSE) + _rule("socketpair", _REFUSE)
    for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        steps += _rule(call, _REFUSE, (flags, _FAST_OPEN, _FAST_OPEN))  # it connects as it sends
    return _program(steps + _rule("seccomp", _REFUSE, (1, _NEW_LISTENER, _NEW_LISTENER)))


def _rule(call: str, outcome: int, *conditions: tuple[int, int, int]) -> list[Step]:
    """A condition is an argument's place, a mask for it, and the value that it must then have."""
    steps = [(_RETURN, 0, 0, outcome)]
    tests = [(0, _ALL, CALLS[call]), *((16 + 8 * place, mask, value) for place, mask, value in conditions)]
    for offset, mask, value in reversed(tests):
        steps = [(_LOAD, 0, 0, offset), (_AND, 0, 0, mask), (_IF_EQUAL, 0, len(steps), value), *steps]
    return steps


def _program(rules: list[Step]) -> bytes:
    # A 32-bit program numbers its calls differently, and would pass every rule.
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURE), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    steps += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    for call in (*_KEYRING, "io_uring_setup"):  # the keyring holds logins, and io_uring makes calls unseen
        steps += _rule(call, _NO_SUCH_CALL)
    return b"".join(struct.pack("HBBI", *step) for step in (*steps, *rules, (_RETURN, 0, 0, _ALLOW)))
