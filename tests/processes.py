"""For tests that interrupt another process in the middle of its work."""

import os
import signal
import time
from pathlib import Path

from emohevrdb._support.outputs import allocated_bytes


def hear_ctrl_c():
    """For `preexec_fn`. A shell's background jobs ignore it, and so do their children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_until_written(process, folder, suffix, more_than_bytes=0):
    """Return once such a file is below `folder`. The process must not be able to end before."""
    deadline = time.monotonic() + 120
    while _largest(folder, suffix) <= more_than_bytes:
        assert process.poll() is None, f"it ended with status {process.returncode}"
        assert time.monotonic() < deadline, f"no {suffix} file has appeared"
        time.sleep(0.002)


def _largest(folder, suffix):
    # Entries vanish while we look. `os.walk` and `allocated_bytes` allow that; `rglob` does not.
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return max((allocated_bytes(path) for path in paths if path.suffix == suffix), default=0)
