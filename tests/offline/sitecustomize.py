"""Stops Python from reaching beyond loopback. Test subprocesses import it through PYTHONPATH."""

import os
import sys

LOOPBACK = {None, "", "localhost", "127.0.0.1", "::1"}


def refuse_other_hosts(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        # Libraries swallow connection errors, so the attempt is also written down.
        with open(os.environ["EMOHEVRDB_TEST_NETWORK_LOG"], "a") as log:
            print(event, host, file=log)
        raise ConnectionRefusedError(f"tests stay on loopback, not {host}")


sys.addaudithook(refuse_other_hosts)
