"""On a private PostgreSQL with its default settings: records per second beside the peers, and 8 workers against 1."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from peer_env import drive

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hosts import Hosts
from servers import Broker, Postgres, wait_for

from odf.app import Odf

WAITS = Path(__file__).with_name("usecases") / "waits"
SHARES = {"odf": 1, "pgqueuer": 1 / 4, "dbos": 1 / 10}
"""Each gets a share of the records that keeps it busy for a similar time."""


def beside_peers(postgres, records, runs):
    rates = {name: [] for name in SHARES}
    for _ in range(runs):
        for name, share in SHARES.items():
            url = postgres.create()
            options = ["--workload", "plain", "--records", int(records * share), "--database", url]
            rates[name].append(drive(f"on_{name}", *options)["value"])
            postgres.drop(url)
    print(f"Five trivial steps, one worker process, submitting included; median of {runs}")
    print(f"{'':12}{'records/s':>12}{'odf does':>12}")
    for name, measured in rates.items():
        print(f"{name:12}{median(measured):12,.0f}{median(rates['odf']) / median(measured):11.1f}x")


def steps_per_second(postgres, workers, records, celery):
    """From the submit to the last record's end. The workers are up and idle before it."""
    with ExitStack() as stack:
        settings = {"databaseUrl": postgres.create(), "dataDir": stack.enter_context(tempfile.TemporaryDirectory())}
        settings |= {"celeryBrokerUrl": stack.enter_context(Broker()).url} if celery else {}
        odf = stack.enter_context(Odf.load(WAITS, **settings))
        hosts = stack.enter_context(Hosts(WAITS, settings, subprocess.DEVNULL))
        for _ in range(workers):
            hosts.start()
        wait_for(lambda: len(odf.status().workers) == workers)
        time.sleep(3)
        began = time.time()
        odf.submit("calls", [{}] * records)
        wait_for(lambda: time.sleep(0.5) or odf.status().transactions == {"COMPLETED": records}, 600)
        [(ended,)] = postgres.sql("SELECT max(ended) FROM odf_waits_txn", settings["databaseUrl"])
    return 5 * records / (ended - began)


def scaling(postgres, records):
    print(f"Five steps that wait 50 ms, {records} records a worker, one step at a time in each")
    print(f"{'steps/s':12}{'1 worker':>12}{'8 workers':>12}{'ratio':>12}")
    for name, celery in (("odf serve", False), ("Celery", True)):
        one, eight = (steps_per_second(postgres, workers, workers * records, celery) for workers in (1, 8))
        print(f"{name:12}{one:12.1f}{eight:12.1f}{eight / one:11.2f}x")


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--only", choices=["peers", "scaling"])
    cli.add_argument("--records", type=int, default=10_000, help="for odf, beside the peers")
    cli.add_argument("--runs", type=int, default=3)
    cli.add_argument("--waiting", type=int, default=50, help="records for each worker, in the scaling run")
    args = cli.parse_args()
    with Postgres(durable=True) as postgres:
        if args.only != "scaling":
            beside_peers(postgres, args.records, args.runs)
        if args.only != "peers":
            scaling(postgres, args.waiting)


if __name__ == "__main__":
    main()
