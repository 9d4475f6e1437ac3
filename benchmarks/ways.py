"""An operator's day through each way in (Python, the command line, REST), at a size and at ten times that size."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import databases
import httpx
from loguru import logger
from odf_console.accounts import Accounts
from odf_console.server import background

from odf.app import Odf

LEDGER = Path(__file__).with_name("usecases") / "ledger"
FIXED = {"broken": False}


def python(odf, settings, stack):
    return {
        "submit": lambda rows: odf.submit("orders", rows, key="number"),
        "status": odf.status,
        "search": lambda reference: odf.records(reference=reference),
        "show": odf.show,
        "list": odf.errors,
        "retry": lambda group: odf.retry(group=group, set=FIXED),
        "purge": lambda: odf.purge(0),
    }


def command_line(odf, settings, stack):
    def run(*arguments):
        options = [f"-D{key}={value}" for key, value in settings.items()]
        command = [sys.executable, "-m", "odf.cli", "-u", LEDGER, *options, *arguments, "--json"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def submit(rows):
        (file := Path(settings["dataDir"], "rows.json")).write_text(json.dumps(rows))
        run("submit", "orders", file, "--key", "number")

    return {
        "submit": submit,
        "status": lambda: run("status"),
        "search": lambda reference: run("records", "--reference", reference),
        "show": lambda record: run("show", record),
        "list": lambda: run("errors"),
        "retry": lambda group: run("retry", "--group", group, "--set", "broken=false"),
        "purge": lambda: run("purge", "--older-than", "0s"),
    }


def rest(odf, settings, stack):
    url = stack.enter_context(background(odf, port=0, say=str))
    headers = {"Authorization": f"Bearer {Accounts(odf).add_token('erp', 'admin')}"}
    api = stack.enter_context(httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=600))
    api.get("/api/waits")

    def get(address):
        while address:
            address = api.get(address).raise_for_status().links.get("next", {}).get("url")

    def post(address, **body):
        api.post(address, json=body).raise_for_status()

    return {
        "submit": lambda rows: post("/api/processes/orders/records", rows=rows, key="number"),
        "status": lambda: get("/api/status"),
        "search": lambda reference: get(f"/api/records?reference={reference}"),
        "show": lambda record: get(f"/api/records/{record}"),
        "list": lambda: get("/api/errors?limit=1000"),
        "retry": lambda group: post("/api/errors/retry", group=group, set=FIXED),
        "purge": lambda: post("/api/purge", older_than="0s"),
    }


def day(way, size, url):
    """Yields each operation's title and milliseconds. A fifth of the records fail."""

    def timed(name, *arguments):
        began = time.perf_counter()
        operations[name](*arguments)
        return (time.perf_counter() - began) * 1000

    with ExitStack() as stack:
        settings = {"dataDir": stack.enter_context(tempfile.TemporaryDirectory()), "databaseUrl": url}
        odf = stack.enter_context(Odf.load(LEDGER, **settings))
        operations = way(odf, settings, stack)
        yield "Submit all", timed("submit", [{"number": f"SO-{n}", "broken": n % 5 == 0} for n in range(size)])
        odf.run_until_idle()
        [error] = odf.errors(limit=1)
        yield "Status", timed("status")
        yield "Find a reference", timed("search", error.reference)
        yield "Show a record", timed("show", error.record)
        yield "List the errors", timed("list")
        yield "Retry them, corrected", timed("retry", error.group)
        odf.run_until_idle()
        assert odf.count_transactions() == {"COMPLETED": size}
        yield "Purge all", timed("purge")
        assert not odf.records(limit=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=5000, help="the smaller size")
    databases.add_option(parser)
    args, cells = parser.parse_args(), defaultdict(list)
    logger.remove()
    with databases.new_urls(args.postgresql) as new_url:
        for way in (python, command_line, rest):
            small, large = (dict(day(way, size, new_url())) for size in (args.records, 10 * args.records))
            for title in small:
                cells[title].append(f"{small[title]:,.0f}; {large[title]:,.0f}")
    print(f"| ms, at {args.records:,} and {10 * args.records:,} records | Python | Command line | REST |")
    print("|---|--:|--:|--:|")
    for title, figures in cells.items():
        print(f"| {title} | {' | '.join(figures)} |")
