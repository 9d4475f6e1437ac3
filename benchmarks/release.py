"""This code beside an earlier commit, on the workloads of `peers.py`: medians of runs that are taken in turns."""

import argparse
import compileall
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from peer_env import drive

ROOT = Path(__file__).parents[1]
WORKLOADS = {"Five steps": ("plain", ""), "A fifth failing, `persisting`": ("failing", "persisting")}


def rate(tree: Path, workload: str, module: str, records: int) -> float:
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tree, tree / "plugins")))}
    return drive("on_odf", "--workload", workload, "--variant", module, "--records", records, env=env)["value"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="e418d11")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--records", type=int, default=10_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", args.commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        trees = (Path(folder), ROOT)
        for tree in trees:
            compileall.compile_dir(tree / "odf", quiet=1)
        print(f"| Records a second | {args.commit} | This code | Ratio |\n|---|--:|--:|--:|")
        for title, terms in WORKLOADS.items():
            runs = [[rate(tree, *terms, args.records) for tree in trees] for _ in range(args.runs)]
            then, now = map(statistics.median, zip(*runs, strict=True))
            print(f"| {title} | {then:,.0f} | {now:,.0f} | {now / then:.2f} |", flush=True)


if __name__ == "__main__":
    main()
