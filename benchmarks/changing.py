"""Previewing, migrating and cancelling 10,000 and 100,000 waiting records, while a worker takes a trickle of others."""

import argparse
import resource
import tempfile
import threading
import time

import databases
from loguru import logger

from odf.app import Odf
from odf.core import BotTask, ManualTask, Process


class Screen(BotTask):
    def run(self): ...


def trickle(odf, stop, waits):
    while not stop.wait(0.2):
        began = time.perf_counter()
        odf.submit("other", [{}])
        odf.run_until_idle()
        waits.append(time.perf_counter() - began)


def measure(size, **settings):
    with Odf.of(Process("p", [ManualTask("Approve")]), **settings) as old:
        old.submit("p", ({"n": n} for n in range(size)), batch="wrong")
    with Odf.of(Process("p", [ManualTask("Approve"), Screen]), Process("other", [Screen]), **settings) as odf:
        actions = {
            "`check --live`": lambda: odf.check_live()["p"].missing,
            "`migrate --dry-run`": lambda: odf.migrate("p", dry_run=True).count,
            "`migrate`": lambda: odf.migrate("p").count,
            "`abort --batch --dry-run`": lambda: odf.abort(batch="wrong", dry_run=True),
            "`abort --batch`": lambda: odf.abort(batch="wrong"),
        }
        stop, waits, seconds = threading.Event(), [0.0], {}
        (others := threading.Thread(target=trickle, args=(odf, stop, waits), daemon=True)).start()
        for title, action in actions.items():
            began = time.perf_counter()
            assert action() == size
            seconds[title] = time.perf_counter() - began
        stop.set()
        others.join()
    return seconds, max(waits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    databases.add_option(parser)
    logger.remove()
    with databases.new_urls(parser.parse_args().postgresql) as new_url, tempfile.TemporaryDirectory() as folder:
        (small, _), (large, wait) = (measure(n, dataDir=f"{folder}/{n}", databaseUrl=new_url()) for n in (10**4, 10**5))
    print("| Action | Seconds | Ratio for each record |\n|---|--:|--:|")
    for title in small:
        print(f"| {title} | {small[title]:.1f}; {large[title]:.1f} | {large[title] / small[title] / 10:.2f} |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Peak memory {peak:.0f} MB. Another record took {wait * 1000:.0f} ms at worst.")


if __name__ == "__main__":
    main()
