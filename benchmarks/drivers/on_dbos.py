"""DBOS: a workflow of five steps, called directly, which is its quickest way.

The variant is the number of calling threads, or `queue` to hand each record to its worker instead.
"""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from dbos import DBOS, SQLAlchemyDatasource
from sqlalchemy import text
from workload import STEPS, args, folder, measure, work


def database(name):
    if args.database:
        return args.database
    with closing(sqlite3.connect(f"{folder}/{name}")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    return f"sqlite:///{folder}/{name}"


DBOS(
    config={"name": "bench", "system_database_url": database("dbos.db"), "log_level": "CRITICAL", "enable_otlp": False}
)

if args.workload == "entity":
    results = SQLAlchemyDatasource.create(database("results.db"))
    with results.engine.begin() as connection:
        connection.execute(text("CREATE TABLE result (record INTEGER, value INTEGER)"))

    @results.transaction
    def step(record, number, value):
        results.sql_session().execute(text("INSERT INTO result VALUES (:r, :v)"), {"r": record, "v": value})
        return work(record, number, value)

else:
    step = DBOS.step()(work)


@DBOS.workflow()
def chain(record):
    value = 0
    for number in range(1, STEPS + 1):
        value = step(record, number, value)
    return value


def run_one(record):
    with suppress(ValueError):
        chain(record)


def enqueue_one(record):
    handle = DBOS.enqueue_workflow("records", chain, record)
    DBOS.wake_queue("records")
    handle.get_result(polling_interval_sec=0.001)


DBOS.launch()
if queued := args.variant == "queue":
    DBOS.register_queue("records", polling_interval_sec=0.05)
    time.sleep(2)  # its thread starts late
with ThreadPoolExecutor(int(args.variant) if args.variant.isdigit() else 1) as pool:
    each, one = pool.map if args.variant.isdigit() else map, enqueue_one if queued else run_one
    measure(lambda records: list(each(one, records)), lambda: len(DBOS.list_workflows(status="SUCCESS")))
DBOS.destroy()
