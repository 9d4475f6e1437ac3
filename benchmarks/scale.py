"""Is cost flat? Each case runs at one size and at ten times it, in a process of its own, for its rate and memory."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time

import databases
from loguru import logger

from odf.app import Odf
from odf.core import BotTask, Process, TaskInput
from odf.transaction import JoinTask, SplitTask

MEASURED = 10_000


class Add(BotTask):
    def __init__(self, record: TaskInput) -> None:
        self.record = record

    def run(self):
        return {"value": self.record["value"] + 1}


class Split(SplitTask):
    def __init__(self, record: TaskInput) -> None:
        self.record = record

    def split(self):
        return ({"value": 0} for _ in range(self.record["width"]))


class Join(JoinTask):
    def join(self, children):
        return {"sum": sum(child["value"] for child in children)}


def rows(count, value=0):
    return ({"value": value} for _ in range(count))


def rate(odf, process, given, count):
    before, began = odf.status().transactions.get("COMPLETED", 0), time.perf_counter()
    odf.submit(process, given)
    odf.run_until_idle()
    seconds = time.perf_counter() - began
    assert odf.status().transactions["COMPLETED"] - before >= count
    return count / seconds


def after(prepare):
    def case(odf, size):
        prepare(odf, size)
        odf.run_until_idle()
        return rate(odf, "chain", rows(MEASURED), MEASURED)

    return case


CASES = {
    "backlog": (20_000, lambda odf, size: rate(odf, "chain", rows(size), size)),
    "history": (20_000, after(lambda odf, size: odf.submit("chain", rows(size)))),
    "waiting timers": (20_000, after(lambda odf, size: odf.submit("chain", rows(size), not_before=86_400))),
    "open errors": (10_000, after(lambda odf, size: odf.submit("chain", rows(size, None)))),
    "split width": (1000, lambda odf, size: rate(odf, "split", [{"width": size}] * (20_000 // size or 1), 20_000)),
}


def run_case(name, size, database):
    logger.remove()
    processes = Process("chain", [Add] * 5), Process("split", [Split, *[Add] * 5, Join])
    settings = {"databaseUrl": database, "errorHandlingModule": "persisting"}
    with tempfile.TemporaryDirectory() as folder, Odf.of(*processes, dataDir=folder, **settings) as odf:
        print(json.dumps([CASES[name][1](odf, int(size)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    databases.add_option(parser)
    parser.add_argument("--case", nargs=3, metavar=("NAME", "SIZE", "URL"), help="run one case here")
    args = parser.parse_args()
    if args.case:
        run_case(*args.case)
        sys.exit()
    print("| Ten times the | Sizes | Records a second | Ratio | Peak MB |\n|---|--:|--:|--:|--:|")
    with databases.new_urls(args.postgresql) as new_url:
        for name, (size, _) in CASES.items():
            (small, small_mb), (large, large_mb) = (
                json.loads(subprocess.check_output([sys.executable, __file__, "--case", name, str(n), new_url()]))
                for n in (size, 10 * size)
            )
            rates = f"{small:,.0f}; {large:,.0f} | {large / small:.2f}"
            print(f"| {name} | {size:,}; {10 * size:,} | {rates} | {small_mb:.0f}; {large_mb:.0f} |", flush=True)
