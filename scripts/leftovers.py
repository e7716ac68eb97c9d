"""Runs a command, and fails if a process that it started outlives it: leftovers.py COMMAND..."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
# A server that stops when its pipe closes needs a moment.
GRACE_SECONDS = 20


def orphans() -> list[int]:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return [int(child) for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()]


def main(command: list[str]) -> int:
    # From now on, an orphan among our descendants becomes our child.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        sys.exit("error: cannot adopt orphaned processes; the tests need Linux")
    started = os.posix_spawnp(command[0], command, os.environ, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
    while (ended := os.wait())[0] != started:
        pass
    deadline = time.monotonic() + GRACE_SECONDS
    while (left := orphans()) and time.monotonic() < deadline:
        time.sleep(0.1)
    for orphan in left:
        words = Path(f"/proc/{orphan}/cmdline").read_text().replace("\0", " ")
        print(f"error: this process was left running: {words}", file=sys.stderr)
        os.kill(orphan, signal.SIGKILL)
    return 1 if left else os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
