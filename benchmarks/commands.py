"""Short commands from start to exit, beside an earlier commit and beside Python loading only the libraries.

Medians of processor time, in runs that are taken in turns. It needs Linux or macOS.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
ODF = "from odf.cli import main; main()"
LIBRARIES = """
import gc; gc.disable()
import click, injector, javaproperties, loguru, orjson, pluggy, pydantic, pydantic_settings, sqlite3{more}
class Settings(pydantic.BaseModel): name: str
gc.freeze()
"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


def milliseconds(tree: Path, *arguments: object) -> float:
    path = os.pathsep.join(map(str, (tree, tree / "plugins", tree / "examples")))
    command = [sys.executable, "-P", "-c", *map(str, arguments)]
    process = subprocess.Popen(command, env=ENVIRONMENT | {"PYTHONPATH": path}, **QUIET)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, command
    return 1000 * (usage.ru_utime + usage.ru_stime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="e418d11")
    parser.add_argument("--runs", type=int, default=11)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        old, new_one = Path(folder), Path(folder, "orders")
        archive = subprocess.run(["git", "archive", args.commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        milliseconds(old, f"import os; os.chdir({folder!r}); {ODF}", "new", new_one.name)
        usecases = {"A new use case": (new_one, ""), "The invoice example": ("example_usecase", ", sqlalchemy.orm")}
        print(f"| Use case | Command | {args.commit}, ms | This code, ms | Ratio | The libraries alone, ms |")
        print("|---|---|--:|--:|--:|--:|")
        for title, (usecase, more) in usecases.items():
            for command in ("status", "errors"):
                ways = [
                    (tree, ODF, "-u", tree / usecase, f"-DdataDir={folder}/{title}/{tree.name}", command)
                    for tree in (old, ROOT)
                ] + [(ROOT, LIBRARIES.format(more=more))]
                runs = [[milliseconds(*way) for way in ways] for _ in range(args.runs + 1)][1:]
                then, now, floor = map(statistics.median, zip(*runs, strict=True))
                print(
                    f"| {title} | `{command}` | {then:.0f} | {now:.0f} | {now / then:.2f} | {floor:.0f} |", flush=True
                )


if __name__ == "__main__":
    main()
