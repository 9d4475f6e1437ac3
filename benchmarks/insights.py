"""What keeping the figures costs a five-step record, and how long a year's report takes."""

import argparse
import random
import statistics
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime
from unittest.mock import patch

import databases
import httpx
import orjson
from loguru import logger
from odf_console.accounts import Accounts
from odf_console.server import background
from shapes import Add

from odf.app import Odf
from odf.core import Process, Step
from odf.engine import Changes, Engine
from odf.insights import summing
from odf.testing import VirtualClock

STEPS = [f"Step{number}" for number in range(5)]
PROCESSES = [Process(name, [Step(Add, name=step) for step in STEPS], saves=600) for name in ("p", "q", "r")]
START, DAY = datetime(2029, 1, 1, tzinfo=UTC).timestamp(), 86_400


def cost(url, records):
    """Shares of one run's processor time, which makes them hold on a busy machine. A last report sums what is left."""
    spent = defaultdict(float)

    def timed(name, function):
        def call(*arguments):
            began = time.thread_time()
            result = function(*arguments)
            spent[name] += time.thread_time() - began
            return result

        return call

    with (
        tempfile.TemporaryDirectory() as folder,
        Odf.of(PROCESSES[0], dataDir=folder, databaseUrl=url) as odf,
        patch.object(Changes, "_queue_for_figures", timed("queueing", Changes._queue_for_figures)),
    ):
        engine, began = odf.get(Engine), time.process_time()
        engine.chores[:] = [timed("summing", chore) for chore in engine.chores]
        odf.submit("p", [{"value": 0}] * records)
        odf.run_until_idle()
        timed("summing", summing.catch_up)(engine)
        rest = time.process_time() - began - sum(spent.values())
        assert odf.report().totals.unattended == records
    return [seconds / records * 1e6 for seconds in (rest, spent["queueing"], spent["summing"])]


def seconds(url, records, keeps):
    """From the submission until all is summed, or until all is finished with nothing queued or summed."""
    queueing = Changes._queue_for_figures if keeps else lambda changes: None
    with (
        tempfile.TemporaryDirectory() as folder,
        Odf.of(PROCESSES[0], dataDir=folder, databaseUrl=url) as odf,
        patch.object(Changes, "_queue_for_figures", queueing),
    ):
        began = time.perf_counter()
        odf.submit("p", [{"value": 0}] * records)
        odf.run_until_idle()
        summing.catch_up(odf.get(Engine))
        took = time.perf_counter() - began
        assert odf.report().totals.unattended == records * keeps
    return took


def slowdown(new_url, records):
    """The median and the quartiles of 15 pairs of runs, which take turns to go first."""
    pairs = [{keeps: seconds(new_url(), records, keeps) for keeps in (n % 2, 1 - n % 2)} for n in range(15)]
    low, median, high = statistics.quantiles([pair[True] / pair[False] - 1 for pair in pairs])
    return f"{median:.1%} ({low:.1%} to {high:.1%})"


def write_day(link, dice, day, ids):
    """Finished work at all hours. Times spread over orders of magnitude, and 5% have an error that a person cleared."""
    tables = defaultdict(list)
    for id in ids:
        process, started = dice.choice(PROCESSES).name, START + (day + dice.random()) * DAY
        now, failing = started, dice.choice(STEPS) if dice.random() < 0.05 else None
        for step in STEPS:
            if step == failing:
                opened, now = now, now + dice.lognormvariate(8, 1.5)
                place, cause = (id, id, id, id, id, process, step), ("SYSTEM", f"E{int(dice.expovariate(0.5))}")
                tables["error"].append((*place, *cause, opened, "retried", "ann", now, 1, 0, *[""] * 7))
                tables["history"].append((now, "operator.retry", process, step, id, None, 1))
            now += dice.lognormvariate(0, 2) + (work := dice.lognormvariate(-1, 1.5))
            tables["history"].append((now, "step.completed", process, step, id, work, 0))
        tables["txn"].append((id, "COMPLETED", 0, 0, now, id, 0, started, 0))
        tables["record"].append((id, process, "", "completed", now, id, started, "{}"))
    for kind in "txn", "error":
        queued = [row[0] for row in tables[kind]]
        tables["unsummed"].append((kind, len(queued), orjson.dumps(queued).decode()))
    for table, rows in tables.items():
        link.insert(table, tuple(COLUMNS[table].split()), rows)


COLUMNS = {
    "txn": "id status live stranded ended root_id standing started version",
    "record": "id process definition outcome ended txn_id started variables",
    "history": "time kind process step record_id seconds notable",
    "error": "id record_id txn_id root_id token_id process step type code time resolution resolved_by resolved_at"
    " attempts stops task cause place message details trace input",
    "unsummed": "kind size ids",
}


def fill(odf, records):
    engine, dice = odf.get(Engine), random.Random(1)
    for day in range(365):
        with engine.database.write() as link:
            write_day(link, dice, day, link.numbers(records * (day + 1) // 365 - records * day // 365))
    began = time.process_time()
    summing.catch_up(engine)
    print(f"Summing them all, as after an upgrade: {time.process_time() - began:.1f} s of processor time")


def milliseconds(action):
    def once():
        began = time.perf_counter(), time.process_time()
        action()
        return time.perf_counter() - began[0], time.process_time() - began[1]

    return " | ".join(
        f"{statistics.median(times) * 1000:.0f}" for times in zip(*(once() for _ in range(7)), strict=True)
    )


def copy_figures(source, target):
    with source.get(Engine).database.read() as link, target.get(Engine).database.write() as copy:
        for table, columns in ("figure", "name, process, quarter, amount"), ("summary", "width, start, content"):
            rows = link.all(f"SELECT {columns} FROM {{{table}}}")
            for start in range(0, len(rows), 2000):
                copy.insert(table, tuple(columns.split(", ")), rows[start : start + 2000])


def year(url, records, folder):
    """PostgreSQL gets a copy of the figures alone, which is what a purge leaves."""
    clock = VirtualClock(datetime.fromtimestamp(START + 364.5 * DAY, UTC))
    with (
        Odf.of(*PROCESSES, dataDir=folder, clock=clock) as source,
        Odf.of(*PROCESSES, dataDir=folder, databaseUrl=url, clock=clock) as odf,
    ):
        if not source.report().totals.transactions:
            fill(source, records)
        if url:
            copy_figures(source, odf)
        print(
            f"\n| A year of {odf.report(days=365).totals.transactions:,} records | ms | Processor ms |\n|---|--:|--:|"
        )
        for zone in "UTC", "Asia/Kathmandu", "Pacific/Chatham":
            print(f"| `Odf.report`, {zone} | {milliseconds(lambda zone=zone: odf.report(days=365, tz=zone))} |")
        print(f"| The same for one process | {milliseconds(lambda: odf.report(days=365, tz=zone, process='q'))} |")
        token = Accounts(odf).add_token(f"benchmark {time.time()}", "viewer")
        with (
            background(odf, port=0, say=lambda line: None) as address,
            httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as client,
        ):
            for path in "/api/report", "/insights":
                took = milliseconds(lambda path=path: client.get(f"{path}?days=365&tz={zone}").raise_for_status())
                print(f"| `{path}` | {took} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    databases.add_option(parser)
    parser.add_argument("--only", choices=["cost", "year"])
    parser.add_argument("--records", type=int, default=1_000_000, help="in the year")
    parser.add_argument("--keep", metavar="FOLDER", help="keep the year's SQLite database there, or use the one there")
    args = parser.parse_args()
    logger.remove()
    with databases.new_urls(args.postgresql) as new_url, tempfile.TemporaryDirectory() as scratch:
        if args.only != "year":
            print("| Five-step records | µs each | To queue it | To sum it | Together | Longer by |")
            print("|--:|--:|--:|--:|--:|--:|")
            for size in 2000, 30_000:
                rest, queueing, summed = map(
                    statistics.median, zip(*(cost(new_url(), size) for _ in range(3)), strict=True)
                )
                shares = f"{rest:.0f} | {queueing:.1f} | {summed:.1f} | {(queueing + summed) / rest:.1%}"
                print(f"| {size:,} | {shares} | {slowdown(new_url, size)} |")
        if args.only != "cost":
            year(new_url(), args.records, args.keep or scratch)
