"""How soon `odf` answers, and what submitting and listing cost as the file grows. Each figure is a whole process's."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The process reports its own peak, since a child's `ru_maxrss` starts at that of its parent.
ODF = """
import atexit, pathlib, sys
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: status.exists() and print(status.read_text().split("VmHWM:")[1].split()[0], file=sys.stderr))
from odf.cli import main
main(prog_name="odf")
"""


def measure(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak memory in MB where Linux tells it."""
    began = time.perf_counter()
    command = [sys.executable, "-c", ODF, *arguments]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    peak = int(done.stderr.split()[-1]) / 1024 if sys.platform == "linux" else float("nan")
    return time.perf_counter() - began, peak


def report(name: str, samples: list[tuple[float, float]], rows: int = 0) -> None:
    seconds, peak = map(statistics.median, zip(*samples, strict=True))
    print(f"{name:<36}{seconds:>9.3f}{peak:>9.0f}" + (f"{rows / seconds:>12,.0f}" if rows else ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="the smaller file; the other has ten times as many")
    parser.add_argument("--repeat", type=int, default=7)
    options = parser.parse_args()
    print(f"{'':<36}{'seconds':>9}{'MB':>9}{'rows/s':>12}")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), "new", "orders")
        folder = Path(scratch, "orders")
        for command in ("--help", "status", "run"):
            report(f"odf {command}", [measure(folder, command) for _ in range(options.repeat)])
        for rows in (options.rows, options.rows * 10):
            data = f"-DdataDir={rows}"
            (folder / "rows.json").write_text(json.dumps([{"id": n, "price": n / 4} for n in range(rows)], indent=1))
            for command in ("submit orders rows.json", "records --json"):
                report(f"odf {command.split()[0]}, {rows:,} rows", [measure(folder, data, *command.split())], rows)
            report(f"odf status, {rows:,} rows", [measure(folder, data, "status")])


if __name__ == "__main__":
    main()
