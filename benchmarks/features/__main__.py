"""Each feature through each interface that offers it, at two sizes: processor time and SQL statements for an item.

python benchmarks/features [--postgresql] [--size 1370] [--only 'abort|family'] [--ways Python CLI] [--profile]
"""

import argparse
import cProfile
import gc
import pstats
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).parents[1]))

import databases
import psutil
import scenes
from interfaces import WAYS, Stage
from loguru import logger

from odf.store import Database


class Cost(NamedTuple):
    microseconds: float
    statements: float


class Meter:
    """Counts this process's processor time, a PostgreSQL server's, and statements, each of which is rendered once."""

    def __init__(self):
        self.statements, render = Counter(), Database.render

        def counting(database, sql):
            self.statements[sql] += 1
            return render(database, sql)

        Database.render = counting

    def seconds(self):
        while True:
            with suppress(psutil.NoSuchProcess):  # one has just ended, and its time is its parent's now
                servers = [one for one in psutil.Process().children(recursive=True) if one.name() == "postgres"]
                return sum(sum(server.cpu_times()[:4]) for server in servers)

    def measure(self, give, values, items, profile):
        gc.collect()
        self.statements.clear()
        server, began = self.seconds(), time.process_time()
        with profile or nullcontext():
            for value in values:
                give(*value)
        seconds = time.process_time() - began + self.seconds() - server
        if profile:
            pstats.Stats(profile).sort_stats("cumulative").print_stats(45)
            for sql, count in self.statements.most_common(20):
                print(f"{count / items:6.2f}", " ".join(sql.split())[:150])
        return Cost(seconds / items * 1e6, self.statements.total() / items)


def play(scene, way, size, new_url, meter, profiled=None):
    """Each action's cost. One that this interface lacks is given in Python, for the sake of those that follow."""
    with tempfile.TemporaryDirectory() as folder, Stage(way, size, Path(folder), new_url) as stage:
        for action in scene(stage):
            values = [(value,) for value in action.each] if action.each else [()]
            if give := stage.prepare(action):
                profile = cProfile.Profile() if profiled and re.search(profiled, action.title) else None
                yield action.title, meter.measure(give, values, action.items or len(action.each or ()) or size, profile)
            else:
                for value in values:
                    action.python(*value)


def figure(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def cell(small, large, base):
    """Both costs, the larger size's over the smaller's, and over `base`."""
    costs = f"{figure(small.microseconds)}; {figure(large.microseconds)}"
    return f"{costs} ({large.microseconds / small.microseconds:.1f}, {large.microseconds / base.microseconds:.1f}x)"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    databases.add_option(parser)
    parser.add_argument("--size", type=int, default=137, help="the smaller size; the other is ten times that")
    parser.add_argument("--only", default="", help="the scenes whose names match this")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--profile", metavar="TITLE", help="these actions' main thread and statements")
    options, meter = parser.parse_args(), Meter()
    logger.remove()
    print(f"µs an item at {options.size:,}; {10 * options.size:,} (their ratio, times Python or a plain step)")
    print(f"| Feature | SQL | {' | '.join(options.ways)} |\n|---|--:|{'--:|' * len(options.ways)}")
    with databases.new_urls(options.postgresql) as new_url:
        [_, (_, plain)] = (next(play(scenes.WORK[0], "Python", 10 * options.size, new_url, meter)) for _ in range(2))
        for scene in (one for one in scenes.WORK + scenes.ACTIONS if re.search(options.only, one.__name__)):
            rows = defaultdict(dict)
            for way in (way for way in options.ways if scene in scenes.ACTIONS or way not in ("REST", "Console")):
                dict(play(scene, way, 2 * scenes.FEW + 2, new_url, meter))  # imports, and compiles templates
                small = dict(play(scene, way, options.size, new_url, meter))
                for title, large in play(scene, way, 10 * options.size, new_url, meter, options.profile):
                    rows[title][way] = small[title], large
            for title, costs in rows.items():
                first = next(iter(costs.values()))[1]
                cells = {way: cell(*pair, plain if pair[1] is first else first) for way, pair in costs.items()}
                line = " | ".join(cells.get(way, "") for way in options.ways)
                print(f"| {title} | {first.statements:.1f} | {line} |", flush=True)


main()
