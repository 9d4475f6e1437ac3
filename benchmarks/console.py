"""Times every page of the console on a large database, and a worker's pace while a whole group is retried.

The console and the worker are processes of their own, as in production. Filling the database takes minutes at full
size; `--data FOLDER` keeps it for the next run, on PostgreSQL too. With `--no-retry` a run leaves it as it was.
"""

import argparse
import html
import multiprocessing
import re
import shutil
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlencode

import databases
import httpx
from loguru import logger
from odf_console.accounts import Accounts
from odf_console.server import background
from servers import Postgres
from usecases.ledger import Book

from odf.app import Odf
from odf.core import ManualTask, Process

PASSWORD = "a password for the benchmark"
BATCH = 50_000
LIMIT = 200
USERS = {"admin": ("admin", []), "operator": ("operator", ["Finance"]), "clerk": ("clerk", ["Legal"])}


class KeptPostgres(Postgres):
    """A private server whose files stay in `folder`."""

    def __init__(self, folder):
        super().__init__(durable=True)
        self.folder = Path(folder, "postgresql")

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.make_room() if (self.folder / "data").exists() else self.install()
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()


def open_odf(settings):
    logger.remove()
    processes = [Process("orders", [Book]), Process("refunds", [Book]), Process("reviews", [ManualTask("Review")])]
    processes.append(Process("approvals", [ManualTask("Approve", teams=lambda order: [order["team"]])]))
    return Odf.of(*processes, errorHandlingModule="persisting", **settings)


def order(number, broken=False):
    return {"number": f"SO-{number}", "customer": f"Customer {number % 977}", "amount": number % 500, "broken": broken}


def fill(odf, finished, errors, tasks):
    """Up to the wanted counts, with the failures spread among the rest."""
    counts = odf.count_transactions()
    finished, errors = max(finished - counts.get("COMPLETED", 0), 0), max(errors - odf.count_errors(), 0)
    first, total = sum(counts.values()), finished + errors
    for start in range(0, total, BATCH):
        places = range(start, min(start + BATCH, total))
        odf.submit("orders", (order(first + n, n * errors % total < errors) for n in places), reference="number")
        odf.run_until_idle()
    if not odf.count_tasks():
        odf.submit("reviews", map(order, range(1000)), reference="number", batch="reviews")
    if missing := range(odf.count_tasks(), tasks):
        odf.submit("approvals", (order(n) | {"team": "Finance" if n % 500 else "Legal"} for n in missing))
        odf.run_until_idle()
    for name, (role, teams) in USERS.items():
        if name not in [account.name for account in Accounts(odf).all()]:
            Accounts(odf).add_user(name, role, teams, password=PASSWORD)


def copy_filled(settings, scratch, options):
    """PostgreSQL gets a copy of the SQLite database, which is quicker than running every record again."""
    with open_odf({"dataDir": settings["dataDir"]}) as odf:
        fill(odf, options.records, options.errors, options.tasks)
    spare = Path(scratch, "spare")  # since a database that was copied refuses to run
    spare.mkdir()
    shutil.copy(Path(settings["dataDir"], "odf.db"), spare)
    with open_odf({"dataDir": spare}) as odf:
        odf.resume()  # it may take the copied file for a restored one
        odf.copy(settings["databaseUrl"])


def pages(odf):
    [group], [error], [task] = odf.error_groups(1), odf.errors(limit=1), odf.tasks(limit=1)
    [finished] = odf.records(state="completed", limit=1)
    early = (error.time + timedelta(seconds=1)).isoformat()
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    searches = {
        "all": {},
        "last page": {"after": error.record},
        "reference": {"reference": error.reference},
        "id": {"reference": error.record[:8]},
        "failed": {"state": "failed"},
        "running (none)": {"state": "running"},
        "process (none)": {"process": "refunds"},
        "step": {"process": "orders", "step": "Book", "state": "failed"},
        "waiting": {"process": "reviews", "step": "Review", "waits_for": "person"},
        "batch": {"batch": "reviews"},
        "code": {"code": error.code},
        "status": {"status": "FAILED"},
        "status (none)": {"status": "ABORTED"},
        "process and status (none)": {"process": "refunds", "status": "FAILED"},
        "early": {"until": early},
        "early, by status": {"until": early, "status": "FAILED"},
        "late (none)": {"since": tomorrow, "status": "COMPLETED"},
    }
    return {
        "overview": "/",
        "overview, week": "/?span=week",
        "process": "/processes/orders",
        "errors": "/errors",
        "error group": f"/errors/groups/{group.group}",
        "error": f"/errors/{error.id}",
        "confirmation": f"/errors/confirm?action=retry&group={group.group}",
        "confirmation, abort": f"/errors/confirm?action=abort&group={group.group}",
        "confirmation, everything": "/errors/confirm?action=retry&all=true",
        "errors in doubt (none)": "/errors?in_doubt=true",
        "batches": "/batches",
        "preview: abort 1,000": "/change?action=abort&batch=reviews",
        "preview: rerun 1": f"/change?action=rerun&reference={finished.reference}",
        "preview: migrate (none)": "/change?action=migrate&process=orders",
        "transactions": "/transactions",
        "stranded (none)": "/transactions?stranded=true",
        "search": f"/search?q={finished.reference}",
        "record": f"/records/{error.record}",
        **{f"records: {name}": f"/records?{urlencode(query)}" for name, query in searches.items()},
        "manual tasks": "/tasks",
        "manual task": f"/tasks/{task.id}",
        "event log": "/events",
        "event log: alerts (none)": "/events?kind=alert.",
        "audit trail": "/audit",
        "audit trail: a record": f"/audit?record={error.reference}",
        "audit trail: a person": "/audit?by=ADMIN",
        "event log: a record": f"/events?record={error.reference}",
        "event log: early": f"/events?{urlencode({'until': early})}",
        "event log: late (none)": f"/events?{urlencode({'since': tomorrow})}",
        "users": "/users",
        "account": "/account",
        "API page": "/api-guide",
        "/api/status": "/api/status",
        "/api/errors": "/api/errors",
        "/metrics": "/metrics",
    }


def serve_console(settings, pipe):
    with open_odf(settings) as odf, background(odf, port=0, say=str) as url:
        pipe.send(url)
        pipe.recv()


def serve_work(settings, pipe):
    stop = threading.Event()
    threading.Thread(target=lambda: (pipe.recv(), stop.set())).start()
    with open_odf(settings) as odf:
        pipe.send(None)
        odf.serve(stop=stop)


@contextmanager
def process(target, settings):
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("spawn").Process(target=target, args=(settings, theirs))
    child.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        child.join()


def post(client, page, **fields):
    """Send the page's form as a browser would."""
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', client.get(page).text)
    client.post(
        page.partition("?")[0], data={name: html.unescape(text) for name, text in hidden} | fields
    ).raise_for_status()


def milliseconds(client, address):
    began = time.perf_counter()
    client.get(address).raise_for_status()
    return (time.perf_counter() - began) * 1000


def time_retry(odf, client, confirmation):
    """Retry the group, while a trickle of other records shows whether the worker is ever kept waiting."""
    count, began, probes, loads = odf.count_errors(), time.time(), [], []
    post(client, confirmation, **{"field.set.broken": "false"})
    while odf.count_errors():
        probes += odf.submit("refunds", [order(0)])
        loads.append(milliseconds(client, "/"))
        time.sleep(0.05)
    retried = time.time() - began
    while odf.status().queues or odf.records(state="running", limit=1):
        time.sleep(0.2)
    print(f"\nRetrying {count:,} errors took {retried:.1f} s, and all had finished after {time.time() - began:.1f} s.")
    if len(probes) > 1:
        records = [odf.record(probe) for probe in probes]
        waits = [(record.ended - record.started).total_seconds() * 1000 for record in records]
        gap = max((later.ended - earlier.ended).total_seconds() * 1000 for earlier, later in pairwise(records))
        print(
            f"{len(waits)} other records meanwhile: median {statistics.median(waits):.0f} ms, worst {max(waits):.0f} ms"
        )
        print(f"Longest time between two of them: {gap:.0f} ms")
        print(f"The overview meanwhile: median {statistics.median(loads):.0f} ms, worst {max(loads):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="finished records")
    parser.add_argument("--errors", type=int, default=100_000, help="open errors")
    parser.add_argument("--tasks", type=int, default=20_000, help="open manual tasks")
    parser.add_argument("--only", default="", help="only the pages whose names match this")
    parser.add_argument("--repeat", type=int, default=7, help="loads of each page")
    parser.add_argument("--data", help="a folder that keeps the database")
    databases.add_option(parser)
    parser.add_argument("--no-retry", action="store_true", help="only time the pages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        Path(scratch).chmod(0o755)  # for the server's own user
        server = options.postgresql and stack.enter_context(KeptPostgres(options.data or scratch))
        settings = {"dataDir": options.data or scratch, "databaseUrl": server.url() if server else ""}
        with open_odf(settings) as odf:
            is_empty = not odf.count_transactions()
            if not server:
                fill(odf, options.records, options.errors, options.tasks)
        if server and is_empty:
            copy_filled(settings, scratch, options)
            server.sql("VACUUM ANALYZE")  # as autovacuum will have done on a database that grew over months
        with open_odf(settings) as odf, process(serve_console, settings) as url:
            measure(odf, url, settings, options)


@contextmanager
def signed_in(url, name):
    with httpx.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=60) as client:
        post(client, "/sign-in", name=name, password=PASSWORD)
        yield client


def time_pages(client, addresses, options):
    for name in filter(re.compile(options.only).search, addresses):
        times = [milliseconds(client, addresses[name]) for _ in range(options.repeat)]
        median = statistics.median(times)
        print(
            f"{name:<36}{min(times):>10.0f}{median:>10.0f}{max(times):>10.0f}{'  over' * (median > LIMIT)}", flush=True
        )


def measure(odf, url, settings, options):
    addresses = pages(odf)
    counts = odf.count_transactions()["COMPLETED"], odf.count_errors(), odf.count_tasks()
    print("{:,} finished records, {:,} open errors, {:,} open manual tasks".format(*counts))
    print(f"{'page':<36}{'best ms':>10}{'median ms':>10}{'worst ms':>10}")
    for name in ("operator", "clerk"):
        with signed_in(url, name) as client:
            task = f"/tasks/{odf.tasks(team=USERS[name][1][0], limit=1)[0].id}"
            time_pages(client, {f"manual tasks, as {name}": "/tasks", f"manual task, as {name}": task}, options)
    with signed_in(url, "admin") as client:
        time_pages(client, addresses, options)
        if not options.no_retry:
            with process(serve_work, settings):
                time_retry(odf, client, addresses["confirmation"])


if __name__ == "__main__":
    main()
