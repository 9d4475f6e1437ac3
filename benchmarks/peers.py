"""odf beside Restate, Huey, SpiffWorkflow and DBOS, at equal durability. Linux, with a C compiler and npm.

Each figure is the median of `--runs` runs, taken in turns. A peer's figure is that of its best variant.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import psutil
from peer_env import drive

HERE = Path(__file__).parent
NAMES = {"odf": "odf", "restate": "Restate", "huey": "Huey", "spiff": "SpiffWorkflow", "dbos": "DBOS"}
RECORDS = {"odf": 10_000, "restate": 3000, "huey": 2000, "spiff": 1000, "dbos": 400}


@dataclass(frozen=True)
class Measure:
    title: str
    workload: str
    module: str = ""
    slow_disk: bool = False
    tools: tuple[str, ...] = ("odf", "huey", "spiff", "dbos")
    dbos_variants: tuple[str, ...] = ("", "4")

    @property
    def is_rate(self) -> bool:
        return self.workload not in ("latency", "first")


MEASURES = [
    Measure("Five-step records a second", "plain", tools=tuple(NAMES)),
    Measure("With 1 ms syncs", "plain", slow_disk=True),
    Measure("A fifth failing, `persisting`", "failing", "persisting"),
    Measure("A fifth failing, `multi-process`", "failing", "multi-process"),
    Measure("Each step writing an entity", "entity", tools=("odf", "dbos")),
    Measure("One record on an idle worker, median ms", "latency", tools=tuple(NAMES), dbos_variants=("queue",)),
    Measure("The same, beside DBOS called with no worker", "latency", tools=("odf", "dbos")),
    Measure("New database to first finished record, s", "first"),
]


def take(measure: Measure, runs: int, scale: float, slow_sync: Path) -> dict[str, float]:
    env = os.environ | ({"LD_PRELOAD": str(slow_sync)} if measure.slow_disk else {})
    taken = defaultdict(list)
    for _ in range(runs):
        for tool in measure.tools:
            share = 0.25 if measure.slow_disk and tool != "odf" else 1
            records = max(5, int(scale * (RECORDS[tool] * share if measure.is_rate else 200)))
            for variant in {"odf": [measure.module], "dbos": measure.dbos_variants}.get(tool, [""]):
                options = ["--workload", measure.workload, "--records", records, "--variant", variant]
                taken[tool, variant].append(drive(f"on_{tool}", *options, "--spawned", time.time(), env=env)["value"])
    best = max if measure.is_rate else min
    return {
        tool: best(statistics.median(got) for key, got in taken.items() if key[0] == tool) for tool in measure.tools
    }


def help_seconds() -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("odf"), "--help"], check=True, capture_output=True)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(15))


def idle_percent(folder: str, seconds: float = 20) -> float:
    """`odf serve` on the invoice example, whose monitor keeps polling its inbox."""
    command = [sys.executable, "-m", "odf.cli", "-u", "example_usecase", "-D", f"dataDir={folder}", "serve"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        time.sleep(4)
        percent = server.cpu_percent(seconds)
        if server.poll() is not None:
            raise RuntimeError("odf serve ended by itself")
        server.terminate()
    return percent


def row(measure: Measure, figures: dict[str, float]) -> str:
    def ratio(other: float) -> str:
        return f"{figures['odf'] / other if measure.is_rate else other / figures['odf']:.2f}"

    peers = [value for tool, value in figures.items() if tool != "odf"]
    cells = [format(figures[tool], ",.0f" if measure.is_rate else ".2f") if tool in figures else "" for tool in NAMES]
    ratios = [ratio(max(peers) if measure.is_rate else min(peers)), ratio(figures["dbos"])]
    return f"| {' | '.join([measure.title, *cells, *ratios])} |"


def chart(results: dict[Measure, dict[str, float]]) -> str:
    """Bars of records a second, as SVG that reads on a light or a dark page."""
    parts, y = [], 0
    rates = {measure: figures for measure, figures in results.items() if measure.is_rate}
    longest = max(value for figures in rates.values() for value in figures.values())
    for measure, figures in rates.items():
        parts.append(f'<text y="{(y := y + 26)}" font-weight="bold">{measure.title.replace("`", "")}</text>')
        for tool, value in figures.items():
            width, colour = 500 * value / longest, "#2f7de1" if tool == "odf" else "#9aa4af"
            parts.append(
                f'<text y="{(y := y + 19)}">{NAMES[tool]}</text><text x="{116 + width:.0f}" y="{y}">{value:,.0f}</text>'
            )
            parts.append(f'<rect x="110" y="{y - 11}" width="{width:.0f}" height="13" fill="{colour}"/>')
    style = 'font-family="sans-serif" font-size="13" fill="#76808b"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="670" height="{y + 10}" {style}>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of records")
    parser.add_argument("--chart", type=Path, help="where to write an SVG chart")
    args, results = parser.parse_args(), {}
    for package in ("odf", "plugins", "example_usecase"):  # as pip has done for the peers
        compileall.compile_dir(HERE.parent / package, quiet=1)
    print(f"| Measure | {' | '.join(NAMES.values())} | Times the best peer | Times DBOS |\n|---|{'--:|' * 7}")
    with tempfile.TemporaryDirectory() as folder:
        slow_sync = Path(folder, "slow_sync.so")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", slow_sync, HERE / "slow_sync.c", "-ldl"], check=True)
        for measure in MEASURES:
            results[measure] = take(measure, args.runs, args.scale, slow_sync)
            print(row(measure, results[measure]), flush=True)
        seconds, dbos_start = help_seconds(), results[MEASURES[-1]]["dbos"]
        print(f"| `odf --help`, s | {seconds:.2f} | | | | {dbos_start:.2f} | | {dbos_start / seconds:.2f} |")
        print(f"| An idle `odf serve`, % of a core | {idle_percent(folder):.2f} | | | | | | |")
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
