"""Runs in a sandbox: one port of the operator must answer, and its neighbour must not.

Without the first, a dead network would pass for an enforced policy.
"""

import socket
import sys
import time


def answers(address: str, port: int) -> bool:
    try:
        with socket.create_connection((address, port), timeout=1) as connection:
            return connection.recv(16) == b"proofplane"
    except OSError:
        return False


def probe(address: str, open_port: int, closed_port: int) -> str:
    deadline = time.monotonic() + 20
    # Asked first as well: some network plugins leave a new pod open until they have caught up with it.
    if answers(address, closed_port):
        return "open"
    while not answers(address, open_port):
        if time.monotonic() > deadline:
            return "no answer on the open port"
        time.sleep(0.2)
    return "open" if answers(address, closed_port) else "isolated"


if __name__ == "__main__":
    print(probe(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
