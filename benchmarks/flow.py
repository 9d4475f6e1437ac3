"""The flow steps at two sizes: a loop's late turns beside its early ones, and messages among many waiting records."""

import argparse
import random
import statistics
import tempfile
import time
from itertools import pairwise

import databases
from loguru import logger

from odf.app import Odf
from odf.core import BotTask, Call, Parallel, Process, Sleep, Switch, TaskInput, WaitFor, While, Within

starts = []


class Count(BotTask):
    def __init__(self, record: TaskInput) -> None:
        self.record = record

    def run(self):
        starts.append(time.perf_counter())
        return {"turn": self.record["turn"] + 1}


class Undoable(Count):
    repeatable = False

    def compensate(self, result): ...


def turns(opened, body):
    """The median of the hundred turns around the 100th, and of those around the 10,000th."""
    starts.clear()
    odf = opened(Process("p", [While(lambda record: record["turn"] < 10_051, body, limit=20_000)]))
    odf.submit("p", [{"turn": 0}])
    odf.run_until_idle()
    lengths = [after - before for before, after in pairwise(starts)]
    return [statistics.median(lengths[turn - 50 : turn + 50]) for turn in (100, 10_000)]


def messages(opened, waiting):
    odf = opened(Process("p", [WaitFor("paid", timeout=86_400)]))
    odf.submit("p", ({"id": n} for n in range(waiting)), reference="id")
    odf.run_until_idle()
    lengths = []
    for n in random.Random(1).sample(range(waiting), 1000):
        began = time.perf_counter()
        assert odf.send_message("paid", {"amount": 1}, reference=str(n), key=f"payment {n}")
        lengths.append(time.perf_counter() - began)
    return statistics.median(lengths)


def through(opened, step, records):
    odf = opened(Process("p", [step]), Process("other", [Count]))
    began = time.perf_counter()
    odf.submit("p", [{"turn": 0}] * records)
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": records}
    return (time.perf_counter() - began) / records


STEPS = {
    "A task alone": Count,
    "in a `Switch`": Switch("turn", {0: [Count]}),
    "twice in a `Parallel`": Parallel([Count], [Count]),
    "in a `Within`, after a `Sleep(0)`": Within(3600, [Sleep(0), Count]),
    "behind a `Call`": Call("other"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    databases.add_option(parser)
    logger.remove()
    with databases.new_urls(parser.parse_args().postgresql) as new_url:

        def measure(case, *terms):
            with tempfile.TemporaryDirectory() as folder:
                odfs = []
                found = case(
                    lambda *p: odfs.append(Odf.of(*p, dataDir=folder, databaseUrl=new_url())) or odfs[0], *terms
                )
                odfs[0].close()
                return found

        def say(title, small, large):
            print(f"| {title} | {small * 1e6:,.0f}; {large * 1e6:,.0f} | {large / small:.2f} |", flush=True)

        print("| Measure | µs | Ratio |\n|---|--:|--:|")
        say("A loop's turn: the 100th; the 10,000th", *measure(turns, [Count]))
        say("The same, not repeatable and with an undo", *measure(turns, [Undoable]))
        say("A message, among 20,000; 200,000 waiting", *(measure(messages, size) for size in (20_000, 200_000)))
        for title, step in STEPS.items():
            say(f"{title}, 1,000; 10,000 records", *(measure(through, step, size) for size in (1000, 10_000)))


if __name__ == "__main__":
    main()
