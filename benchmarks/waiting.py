"""Steps that wait, in one worker, beside Restate. Five steps a record, with default durability. Linux, with npm.

The ideal rate is that of steps that cost nothing but their wait.
"""

import argparse
import multiprocessing
import socket
import statistics

from async_http import DELAY, serve
from databases import add_option, new_urls
from peer_env import drive

CASES = [
    ("`async`", "", 0.1, 1000, 10_000),
    ("`async`", "", 1, 10_000, 30_000),
    ("`async`, with a timeout in place", "timed", 0.1, 1000, 5000),
    ("`async`, not repeatable", "once", 0.1, 1000, 5000),
    ("`async`, reading entities", "entities", 0.1, 1000, 5000),
    ("`async`, a real POST", "http", DELAY, 1000, 2000),
    ("blocking", "blocking", 0.1, 200, 2000),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    add_option(parser)
    args, listener = parser.parse_args(), socket.create_server(("127.0.0.1", 0), backlog=4096)
    multiprocessing.Process(target=serve, args=[listener], daemon=True).start()
    variants = {"http": f"http://127.0.0.1:{listener.getsockname()[1]}/"}
    print("| Steps | Wait, s | At once | Records/s | Of ideal | Restate | Times | MB | Descriptors | Sockets |")
    print(f"|---|{'--:|' * 9}")
    with new_urls(args.postgresql) as new_url:
        for title, variant, wait, at_once, records in CASES:
            shared = ["--workload", "waiting", "--wait", wait, "--in-flight", at_once]
            own = [*shared, "--records", records, "--variant", variants.get(variant, variant)]
            runs = [drive("waiting_on_odf", *own, "--database", new_url()) for _ in range(args.runs)]
            rate, beside = statistics.median(one["value"] for one in runs), " | "
            if not variant:
                runs_beside = [drive("on_restate", *shared, "--records", records) for _ in range(args.runs)]
                beside = f"{(peer := statistics.median(one['value'] for one in runs_beside)):,.0f} | {rate / peer:.1f}"
            peaks = " | ".join(f"{max(one[name] for one in runs):.0f}" for name in ("MB", "descriptors", "sockets"))
            share = rate * 5 * wait / at_once
            print(f"| {title} | {wait} | {at_once:,} | {rate:,.0f} | {share:.0%} | {beside} | {peaks} |", flush=True)


if __name__ == "__main__":
    main()
