"""python dev.py simulate FIRST [LAST]: play these seeds on every core, or tell the story of one."""

import argparse
import gc
import time
import traceback
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import metadata

from loguru import logger

from simulator.game import Game, Plan, shrink
from simulator.reach import measure
from simulator.teeth import bite

metadata.entry_points = cache(metadata.entry_points)  # else a third of each run goes to looking for extensions


def verdict(seed):
    broken = Game(Plan.of(seed)).play()
    return seed, broken and broken.law, broken and str(broken)


def tell(seed, whole):
    plan = Plan.of(seed)
    if (broken := Game(plan).play()) and not whole:
        plan = shrink(plan, broken.law)
    broken = (game := Game(plan)).play()
    print(f"Seed {seed}, with: {', '.join(sorted(plan.features))}", game.usecase, *game.story, sep="\n")
    if broken and broken.__cause__:
        traceback.print_exception(broken.__cause__)
    print(f"BROKEN: {broken}" if broken else "Every law held.")
    return bool(broken)


def survey(seeds, jobs, first_only):
    began, failures, played = time.perf_counter(), defaultdict(list), 0
    with ProcessPoolExecutor(jobs or None, initializer=logger.remove) as pool:
        for seed, law, detail in pool.map(verdict, seeds, chunksize=10) if jobs != 0 else map(verdict, seeds):
            played += 1
            if law:
                failures[law].append(seed)
                print(f"seed {seed}: {detail.splitlines()[0][:200]}", flush=True)
            if law and first_only:
                pool.shutdown(cancel_futures=True)
                break
    print(*(f"{len(seeds)} x {law}: {seeds[:8]}" for law, seeds in failures.items()), sep="\n")
    print(f"{played:,} seeds in {time.perf_counter() - began:.0f} s; {sum(map(len, failures.values()))} broke a law")
    return bool(failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    parser.add_argument("--whole", action="store_true", help="don't shrink a story; with --reach, list what is missed")
    parser.add_argument("--jobs", type=int, help="how many processes play; 0 for this one alone")
    parser.add_argument("--reach", action="store_true", help="measure which of the kernel's branches are taken")
    parser.add_argument("--until-broken", action="store_true")
    parser.add_argument("--teeth", action="store_true", help="put each mended fault back, and find it")
    parser.add_argument("--stories", action="store_true", help="tell the whole story of each seed")
    options = parser.parse_args()
    gc.set_threshold(100_000)
    logger.remove()
    if options.last is None:
        raise SystemExit(tell(options.first, options.whole))
    seeds = range(options.first, options.last + 1)
    if options.stories:
        raise SystemExit(sum(tell(seed, whole=True) for seed in seeds))
    if options.reach:
        raise SystemExit(measure(seeds, options.whole))
    raise SystemExit(bite(seeds, options.jobs) if options.teeth else survey(seeds, options.jobs, options.until_broken))
