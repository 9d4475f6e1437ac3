"""What every driver runs: records of five steps, each step's result synced to disk, submitting included.

- `plain`: records a second.
- `failing`: the same, and the third step raises for every fifth record.
- `entity`: the same as `plain`, and each step also inserts a row, atomically with its result.
- `waiting`: the same as `plain`, and each step waits for `--wait` seconds, with `--in-flight` records at once.
- `latency`: milliseconds for one record on an idle worker, the median.
- `first`: seconds from `--spawned` to the first finished record on a new database.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable

STEPS = 5
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--workload", choices=["plain", "failing", "entity", "waiting", "latency", "first"], default="plain"
)
parser.add_argument("--records", type=int, default=2000)
parser.add_argument("--wait", type=float, default=0)
parser.add_argument("--in-flight", type=int, default=200)
parser.add_argument("--database", help="a PostgreSQL URL; by default a new SQLite file")
parser.add_argument("--variant", default="", help="one of the driver's own ways to run")
parser.add_argument("--spawned", type=float, default=time.time())
args = parser.parse_args()
_temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
folder = _temporary.name


def work(record: int, step: int, value: int) -> int:
    if args.workload == "failing" and step == 3 and record % 5 == 0:
        raise ValueError(f"record {record} is bad")
    return value + 1


def measure(run: Callable[[range], object], succeeded: Callable[[], int], more: dict | None = None) -> None:
    """`run` takes records from submission to their end. `succeeded` counts those with five stored results."""
    records = range(1 if args.workload == "first" else args.records)
    if args.workload == "latency":
        value = statistics.median(_milliseconds(run, records[n : n + 1]) for n in records)
    elif args.workload == "first":
        run(records)
        value = time.time() - args.spawned
    else:
        value = 1000 * len(records) / _milliseconds(run, records)
    expected = len(records) - len(records[::5]) * (args.workload == "failing")
    if (found := succeeded()) != expected:
        raise SystemExit(f"{found} records succeeded, not {expected}")
    print(json.dumps({"value": value, **(more or {})}), flush=True)


def _milliseconds(run: Callable[[range], object], records: range) -> float:
    time.sleep(0.003)  # lets the worker go idle
    began = time.perf_counter()
    run(records)
    return 1000 * (time.perf_counter() - began)
