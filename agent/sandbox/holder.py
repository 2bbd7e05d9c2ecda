"""A script: the first process in a conversation's namespaces, which last until its input ends.

Asked over that input, it makes a socket and hands it out. The socket stays part of the network in here, so hermes-tui
can listen and connect inside without a relay.
"""

import contextlib
import signal
import socket


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # orphans are reaped
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # with no handler, no confined command can signal the first process
    line = socket.socket(fileno=0)
    while request := line.recv(3):
        with contextlib.suppress(OSError), socket.socket(*request) as made:
            socket.send_fds(line, [b"+"], [made.fileno()])
            continue
        line.send(b"-")


if __name__ == "__main__":
    main()
