"""Times a site's pages over many use cases, and measures what the site takes while it is idle.

Each use case has finished records, open errors and open manual tasks. The idle share is the CPU time of the site and
of all its processes, with no browser open.
"""

import argparse
import os
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from loguru import logger

from odf.app import Odf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from running_site import RunningSite, use_case

PAGES = ["/", "/tasks", "/search?q=none", "/metrics", "/u/bot-0/", "/u/bot-0/tasks"]
PAGE_LIMIT, IDLE_LIMIT = 300, 3


def fill(folder, finished, waiting):
    with Odf.load(use_case(folder)) as odf:
        odf.submit("orders", [{"number": f"SO-{n}"} for n in range(finished)], reference="number")
        odf.submit("approvals", [{"number": f"AP-{n}"} for n in range(waiting)], reference="number")
        odf.run_until_idle()
        (folder / "down").touch()
        odf.submit("orders", [{"number": f"ER-{n}"} for n in range(waiting)], reference="number")
        odf.run_until_idle()


def cpu_by_kind(site):
    """Seconds. Linux counts each thread's to the nanosecond, where `cpu_times` has hundredths."""
    seconds = Counter()
    for process in [psutil.Process(site.process.pid), *site.family()]:
        kind = next((word for word in ("serve", "console") if word in process.cmdline()), "site")
        threads = [
            int(file.read_text().split()[0]) / 1e9 for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        ]
        seconds[kind] += sum(threads) or sum(process.cpu_times()[:2])
    return seconds


def load(site, address):
    began = time.perf_counter()
    response = site.admin.get(address).raise_for_status()
    return (time.perf_counter() - began) * 1000, response.text


def time_page(site, address, label=None):
    load(site, address)
    before, runs = cpu_by_kind(site).total(), [load(site, address) for _ in range(15)]
    cpu, times = (cpu_by_kind(site).total() - before) * 1000 / len(runs), [took for took, _ in runs]
    assert label or not any("leaves out" in page or "does not answer</b>" in page for _, page in runs)
    print(
        f"{label or address:32} median {statistics.median(times):4.0f} ms, worst {max(times):4.0f}; CPU {cpu:4.0f} ms"
    )
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--usecases", type=int, default=20)
    parser.add_argument("--finished", type=int, default=1000, help="records in each use case")
    parser.add_argument("--waiting", type=int, default=200, help="open errors, and open tasks, in each")
    parser.add_argument("--idle", type=float, default=30, help="seconds to measure the idle site for")
    options = parser.parse_args()
    logger.remove()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "bots")
        for number in range(options.usecases):
            fill(folder / f"bot-{number}", options.finished, options.waiting)
        began = time.monotonic()
        with RunningSite(folder, answer_wait=2) as site:
            found = site.until("running")
            memory = sum(process.memory_full_info().pss for process in site.family()) / 2**20
            print(f"{len(found)} use cases ran after {time.monotonic() - began:.0f} s, in {memory:,.0f} MiB")
            time.sleep(20)  # until the server's threads have ended, and the workers rest
            before = cpu_by_kind(site)
            time.sleep(options.idle)
            idle = {kind: (cpu - before[kind]) * 100 / options.idle for kind, cpu in cpu_by_kind(site).items()}
            print(f"Idle: {sum(idle.values()):.2f}% of a core;", ", ".join(f"{k} {v:.2f}" for k, v in idle.items()))
            times = [time_page(site, address) for address in PAGES]
            for pid in found["bot-1"]["pids"].values():
                os.kill(pid, signal.SIGSTOP)
            print(f"/, first after one has frozen    {load(site, '/')[0]:4.0f} ms")
            time_page(site, "/", "/, while it is frozen")
    sys.exit(max(times[:2]) > PAGE_LIMIT or sum(idle.values()) > IDLE_LIMIT)


if __name__ == "__main__":
    main()
