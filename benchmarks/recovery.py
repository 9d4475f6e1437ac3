"""What recovery saves, and what it costs. Ratios are within this run."""

import argparse
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager

from loguru import logger

from odf.app import Odf
from odf.core import BotTask, Clock, Process, Step, TaskInput
from odf.recovery import CircuitBreaker, Compensate, Escalate, Fallback, Retry
from odf.testing import VirtualClock


class Add(BotTask):
    def __init__(self, record: TaskInput) -> None:
        self.record = record

    def run(self):
        return {"value": self.record["value"] + 1}


class Service:
    def __init__(self, clock: Clock) -> None:
        self.clock, self.back, self.refused = clock, clock.time() + 3600, 0

    def call(self) -> None:
        if self.clock.time() < self.back:
            self.refused += 1
            raise ConnectionError("down")


class Call(BotTask):
    def __init__(self, service: Service) -> None:
        self.service = service

    def run(self):
        self.service.call()


@contextmanager
def opened(*processes, **options):
    with (
        tempfile.TemporaryDirectory() as folder,
        Odf.of(*processes, dataDir=folder, errorHandlingModule="persisting", **options) as odf,
    ):
        yield odf


def microseconds_a_step(odf, process, records):
    began = time.perf_counter()
    odf.submit(process, [{"value": 0}] * records)
    odf.run_until_idle()
    return (time.perf_counter() - began) / records / 5 * 1e6


def outage(records):
    print(f"| {records:,} records, an hour's outage | Calls during it | Failed | Completed |\n|---|--:|--:|--:|")
    for title, recovery in {
        "`Retry()`": (Retry(),),
        "`Retry(), CircuitBreaker()`": (Retry(), CircuitBreaker("s")),
    }.items():
        service = Service(VirtualClock())
        with opened(Process("p", [Call], recovery=recovery), clock=service.clock, bindings={Service: service}) as odf:
            odf.submit("p", [{}] * records)
            odf.run_until_idle(7200)
            counts = odf.status().transactions
        print(f"| {title} | {service.refused:,} | {counts.get('FAILED', 0):,} | {counts.get('COMPLETED', 0):,} |")


def overhead(records, runs):
    everything = (Retry(), CircuitBreaker("s"), Fallback(Step(Add, name="Other")), Compensate(), Escalate())
    steps = {
        "plain": Add,
        "with all five rungs": Step(Add, recovery=everything),
        "with a timeout": Step(Add, timeout=30),
    }
    with opened(*(Process(name, [step] * 5) for name, step in steps.items())) as odf:
        rounds = [{name: microseconds_a_step(odf, name, records) for name in steps} for _ in range(runs + 1)][1:]
    costs = {name: statistics.median(one[name] for one in rounds) for name in steps}
    print("\n| A step that succeeds | µs | More than plain |\n|---|--:|--:|")
    for name, cost in costs.items():
        print(f"| {name} | {cost:.1f} | {cost - costs['plain']:.1f} µs, {cost / costs['plain'] - 1:.0%} |")


def waiting(records, retries, runs):
    service = Service(VirtualClock())
    processes = Process("other", [Add] * 5), Process("down", [Call], recovery=(Retry(),))
    print("\n| Waiting retries | Threads | Other work, records a second |\n|--:|--:|--:|")
    with opened(*processes, clock=service.clock, bindings={Service: service}) as odf:
        for added in (1, retries - 1):
            odf.submit("down", [{}] * added)
            odf.run_until_idle()
            cost = statistics.median(microseconds_a_step(odf, "other", records) for _ in range(runs))
            print(f"| {sum(wait.count for wait in odf.waits()):,} | {threading.active_count()} | {2e5 / cost:,.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of records")
    scale = parser.parse_args().scale
    logger.remove()
    outage(int(10_000 * scale))
    overhead(int(3000 * scale), runs=5)
    waiting(int(3000 * scale), int(100_000 * scale), runs=5)
