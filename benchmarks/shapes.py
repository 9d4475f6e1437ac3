"""Unusual shapes of work through the Python API, each at two sizes: large records, long processes, deep splits."""

import argparse
import tempfile
import time
from contextlib import ExitStack

import databases
from loguru import logger

from odf.app import Odf
from odf.core import BotTask, MultipleResults, Process, Step, TaskInput, When
from odf.transaction import JoinTask, SplitTask


class Add(BotTask):
    def __init__(self, record: TaskInput) -> None:
        self.record = record

    def run(self):
        return {"value": self.record["value"] + 1}


class Halve(SplitTask):
    def split(self):
        return [{"value": 0}] * 2


class Sum(JoinTask):
    def join(self, children):
        return {"value": sum(child["value"] for child in children)}


class Spread(Add):
    def run(self):
        return MultipleResults([{"value": 0}] * self.record["value"])


def through(steps, row=None, records=1, terms=None, **options):
    def case(opened, size):
        odf = opened(Process("p", steps, **options))
        yield
        odf.submit("p", ({"value": 0, "key": n % 10} | (row or {}) for n in range(size // records)), **terms or {})
        odf.run_until_idle(60)
        yield odf

    return case


def fan_out(opened, size):
    odf = opened(Process("p", [Spread, Add]))
    yield
    odf.submit("p", [{"value": size}])
    odf.run_until_idle()
    yield odf


LINES = [{"sku": f"item-{n}", "quantity": n, "note": "x" * 55} for n in range(1000)]
CASES = {
    "Five steps, 100 kB of text": (200, through([Add] * 5, {"text": "x" * 100_000})),
    "Five steps, 100 kB in 1,000 lines": (50, through([Add] * 5, {"lines": LINES})),
    "Fifty steps": (200, through([Add] * 50)),
    "Five steps behind a `When` each": (1000, through([When(lambda record: True, [Add])] * 5)),
    "Five steps, `concurrency=8`": (2000, through([Add] * 5, concurrency=8)),
    "Five steps that are not repeatable": (200, through([Step(Add, repeatable=False)] * 5)),
    "Five steps, ten ordering keys": (1000, through([Add] * 5, terms={"order_by": "key"})),
    "Splits eight deep, a transaction": (2044, through([*[Halve] * 8, Add, *[Sum] * 8], records=511)),
    "`MultipleResults`, a row": (2000, fan_out),
}


def microseconds(case, size, url, clock):
    with ExitStack() as stack:
        settings = {"dataDir": stack.enter_context(tempfile.TemporaryDirectory()), "errorHandlingModule": "persisting"}
        settings["databaseUrl"] = url
        phases = case(lambda process: stack.enter_context(Odf.of(process, **settings)), size)
        next(phases)
        began = clock()
        odf = next(phases)
        took = clock() - began
        assert odf.status().transactions.keys() == {"COMPLETED"}, odf.status().transactions
    return took / size * 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    databases.add_option(parser)
    parser.add_argument("--only", default="", help="the cases whose titles hold this text")
    parser.add_argument("--cpu", action="store_true", help="count this process's CPU time, for a busy machine")
    args = parser.parse_args()
    logger.remove()
    clock = time.process_time if args.cpu else time.perf_counter
    with databases.new_urls(args.postgresql) as new_url:
        print("| Shape | Sizes | µs each |\n|---|--:|--:|")
        for title, (size, case) in CASES.items():
            if args.only in title:
                small, large = (microseconds(case, n, new_url(), clock) for n in (size, 10 * size))
                print(f"| {title} | {size:,}; {10 * size:,} | {small:,.0f}; {large:,.0f} |", flush=True)
