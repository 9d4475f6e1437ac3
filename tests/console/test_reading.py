"""The parts of `Odf` that the console reads."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import servers

from odf.core import BotTask, Process, Step


def test_every_search_finds_what_a_plain_filter_finds_page_by_page(shop, ledger, clock):
    odf, chance, began = shop(), random.Random(5), clock.now()
    for turn in range(12):
        ledger.down = chance.random() < 0.4
        odf.submit(chance.choice(["orders", "refunds", "notes"]), [{"number": turn % 5}] * 2, reference="number")
        odf.run_until_idle()
        clock.advance(60)
    odf.abort(odf.errors()[0].id)
    odf.submit("orders", [{"number": 1}], reference="number")
    everything, middle = odf.records(), began + timedelta(minutes=5)
    filters = {
        "process": ["orders", "notes"],
        "state": ["ready", "failed", "waiting", "completed", "aborted"],
        "status": ["COMPLETED", "FAILED", "IN_PROGRESS"],
        "reference": ["1"],
        "step": ["Book"],
        "since": [middle],
        "until": [middle],
    }
    tests = {"since": lambda one: one.started >= middle, "until": lambda one: one.started < middle}
    assert {one.state for one in everything} == set(filters["state"])
    for names in itertools.chain(*(itertools.combinations(filters, size) for size in (1, 2))):
        for values, newest_first in itertools.product(itertools.product(*map(filters.get, names)), (False, True)):
            query, found = dict(zip(names, values, strict=True)), []
            while page := odf.records(
                **query, limit=4, after=found[-1].id if found else None, newest_first=newest_first
            ):
                found += page
            expected = [
                one
                for one in everything
                if all(tests[name](one) if name in tests else getattr(one, name) == query[name] for name in query)
            ]
            assert found == expected[:: -1 if newest_first else 1], query


def test_throughput_counts_each_interval_and_steps_count_the_present(shop, ledger, clock):
    odf, began = shop(), clock.now()
    for ledger.down, count in ((False, 3), (True, 2), (False, 1)):
        odf.submit("orders", [{"number": 1}] * count)
        odf.run_until_idle()
        clock.advance(120)
    odf.submit("orders", [{}])
    assert [(one.completed, one.failed) for one in odf.throughput(began, minutes=3)] == [(3, 2), (1, 0), (0, 0)]
    assert not any(one.completed for one in odf.throughput(began, process="refunds"))
    assert odf.steps("orders") == {"Book": {"failed": 2, "ready": 1}}


class Idle(BotTask):
    def run(self):
        pass


def test_status_tells_of_a_queue_that_no_worker_serves(start):
    odf = start(Process("p", [Idle, Step(Idle, queue="desktop")]))
    odf.submit("p", [{}, {}])
    odf.run_until_idle()
    odf.pause()
    odf.submit("p", [{}])
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        pool.submit(odf.serve, stop=stop)
        try:
            status = servers.wait_for(lambda: (now := odf.status()).workers and now)
        finally:
            stop.set()
    queues = {name: (one.ready, one.workers) for name, one in status.queues.items()}
    assert queues == {"default": (1, 1), "desktop": (2, 0)}
