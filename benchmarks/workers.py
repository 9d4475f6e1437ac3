"""`odf serve --workers N` on steps that keep a core busy, and the size of SQLite's log after a large submit."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from loguru import logger

from odf.app import Odf

USECASE = """
from odf.core import BotTask, Process

class Count(BotTask):
    def run(self):
        return {"sum": sum(number * number for number in range(500_000))}

def odf_processes():
    return [Process("count", [Count], concurrency=8)]
"""


def opened(folder: str) -> Odf:
    Path(folder, "__init__.py").write_text(USECASE)
    Path(folder, "usecase.properties").write_text("code=benchmark\nlogLevel=WARNING")
    return Odf.load(folder)


def rate(workers: int, records: int) -> float:
    options = ["--workers", str(workers)] if workers else []
    with tempfile.TemporaryDirectory() as folder, opened(folder) as odf:
        server = subprocess.Popen([sys.executable, "-m", "odf.cli", "-u", folder, "serve", *options])
        try:
            while len(odf.status().workers) < max(workers, 1):
                assert server.poll() is None
                time.sleep(0.05)
            began = time.perf_counter()
            odf.submit("count", [{}] * records)
            while odf.count_transactions() != {"COMPLETED": records}:
                time.sleep(0.05)
            return records / (time.perf_counter() - began)
        finally:
            server.terminate()
            server.wait()


def log_megabytes(megabytes: int) -> float:
    with tempfile.TemporaryDirectory() as folder, opened(folder) as odf:
        odf.submit("count", [{"scan": "x" * 1_000_000}] * megabytes)
        return Path(folder, ".odf/odf.db-wal").stat().st_size / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    logger.remove()
    alone = rate(0, args.records)
    print(f"| Command | Records a second | Ratio |\n|---|--:|--:|\n| `odf serve` | {alone:.1f} | 1.00 |")
    for count in args.workers:
        found = rate(count, args.records)
        print(f"| `odf serve --workers {count}` | {found:.1f} | {found / alone:.2f} |", flush=True)
    print(f"\nThe log after a submit of 200 MB: {log_megabytes(200):.1f} MB")
