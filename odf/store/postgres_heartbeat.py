"""A program that renews one worker's lease for as long as that worker is neither dead nor frozen.

It is a process of its own because a task can hold the worker's GIL for longer than any lease. It imports nothing of
odf, to stay small.
"""

import json
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

if __name__ == "__main__":
    # Ctrl-C and service managers signal the whole group, and the worker needs its lease until its steps are done.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)
    time.sleep(float(sys.argv[1]))  # the lease is fresh, and a short run is over before it pays for the imports

import psutil
import psycopg

_TICK = 0.2


@dataclass(frozen=True)
class Orders:
    """What the worker sends on standard input. The last three are statements."""

    conninfo: str
    pid: int
    worker: int
    lease: float
    hold: str
    renew: str
    resign: str


def main() -> None:
    orders = Orders(**json.loads(sys.stdin.buffer.readline()))
    parent = next((one for one in psutil.Process().parents() if one.pid == orders.pid), None)
    while True:
        with suppress(psycopg.Error), psycopg.connect(orders.conninfo, autocommit=True) as connection:
            _beat(psycopg.RawCursor(connection), orders, parent)
        if _status(parent) is None:
            return
        time.sleep(_TICK)


def _beat(cursor: psycopg.RawCursor[object], orders: Orders, parent: psutil.Process | None) -> None:
    cursor.execute(orders.hold.encode(), [orders.worker])
    due = 0.0
    while status := _status(parent):
        if status != psutil.STATUS_STOPPED and time.monotonic() >= due:
            cursor.execute(orders.renew.encode(), [orders.worker, orders.lease])
            due = time.monotonic() + orders.lease / 10
        else:
            cursor.execute("SELECT 1")  # a lost connection has lost the lock, and must be noticed soon
        time.sleep(_TICK)
    cursor.execute(orders.resign.encode(), [orders.worker])


def _status(parent: psutil.Process | None) -> str | None:
    """`None` once the worker is dead."""
    with suppress(psutil.NoSuchProcess):
        if parent and parent.is_running() and (status := parent.status()) != psutil.STATUS_ZOMBIE:
            return status
    return None


if __name__ == "__main__":
    main()
