"""A program that outlives its parent just long enough to kill that parent's children.

The parent writes a line of process ids whenever they change. However it ends, the system closes that pipe. A child
could not watch for this itself, since a task may hold its GIL. The guard imports nothing of odf, to stay small.
"""

import os
import signal
import sys
from contextlib import suppress


def kill_tree(pid: int) -> None:
    """Kill a process that leads a group of its own, and what it has started."""
    if sys.platform == "win32":
        import subprocess

        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager may send it to every process
    children: list[bytes] = []
    for line in sys.stdin.buffer:
        children = line.split()
    for pid in children:
        kill_tree(int(pid))


if __name__ == "__main__":
    main()
