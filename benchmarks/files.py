"""Submit, export and purge at two sizes, through the real `odf` command: CPU time per row and peak memory.

Run: python benchmarks/files.py [--rows 100000 1000000] [--only csv model notation xlsx ...] [--release]
With --release, commit e418d11 reads the same files too. XLS is left out above its 65,535 rows.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import date
from decimal import Decimal
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

PARTS = ("read", "csv", "model", "notation", "listener", "xlsx", "xls", "xlsb", "ods", "export", "purge")
RELEASED = {"read", "csv", "model", "xlsx"}
XLS_ROWS = 65_535
READ = "import sys, odf_files; assert sum(1 for _ in odf_files.read_rows(sys.argv[1])) == int(sys.argv[2])"
HEADER = ["id", "customer", "sku", "quantity", "price", "due"]
USECASE = """
from datetime import date
from decimal import Decimal
from pydantic import BaseModel
from odf.core import BotTask, Process, hookimpl

class Order(BaseModel):
    id: str
    customer: str
    sku: str
    quantity: int
    price: Decimal
    due: date

class Book(BotTask):
    def run(self):
        return {"booked": True}

@hookimpl
def odf_processes():
    return [Process("orders", [Book]), Process("typed", [Book], input=Order)]
"""
LISTENER = """
from odf.core import hookimpl

@hookimpl
def odf_event(event):
    pass
"""


def write_orders(file, count):
    from odf_files import write_csv
    from workbook_files import WRITERS

    rows = (
        [
            f"{n:08}",
            f"Müller, {n % 5003}",
            f"SKU-{n % 97}",
            n % 9 + 1,
            Decimal(n % 9973) / 100,
            date(2030, 1, n % 28 + 1),
        ]
        for n in range(count)
    )
    if file.suffix == ".csv":
        local = ([*row[:4], f"{row[4]:.2f}".replace(".", ","), f"{row[5]:%d.%m.%Y}"] for row in rows)
        with file.open("w", encoding="utf-8", newline="") as stream:
            write_csv(stream, HEADER, local if file.stem == "local" else rows)
    else:
        WRITERS[file.suffix[1:]](file, chain([HEADER], ([*row[:4], float(row[4]), row[5]] for row in rows)))


def run(folder, release, *arguments):
    """The command's JSON output if it is asked for, its CPU seconds with its start, and its peak memory in MB."""
    path = {"PYTHONPATH": os.pathsep.join([str(release), str(release / "plugins")])} if release else {}
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, *arguments]
        child = subprocess.Popen(command, cwd=folder, stdout=output, env=os.environ | path)
        _, status, usage = os.wait4(child.pid, 0)
        took, child.returncode = usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"{' '.join(arguments)} ended with {child.returncode}")
        output.seek(0)
        answer = json.load(output) if "--json" in arguments else None
    return answer, took, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure(folder, count, parts, release=None):
    def odf(folder, *arguments):
        return run(folder, release, "-m", "odf.cli", *arguments)

    def made(file):
        if not (folder / file).exists():
            writer = get_context("spawn").Process(target=write_orders, args=(folder / file, count))
            writer.start()  # elsewhere, since a child's peak memory starts at its parent's
            writer.join()
        return file

    def submit(process, file, *options):
        shutil.rmtree(folder / ".odf", ignore_errors=True)
        _, *figures = odf(folder, "submit", process, made(file), "--key", "id", *options)
        assert odf(folder, "status", "--json")[0]["transactions"] == {"IN_PROGRESS": count}
        return figures

    kinds = [kind for kind in ("csv", "xlsx", "xls", "xlsb", "ods") if kind in parts]
    kinds = [kind for kind in kinds if kind != "xls" or count <= XLS_ROWS]
    for kind in kinds if "read" in parts else ():
        yield f"read_rows {kind.upper()}", *run(folder, release, "-c", READ, made(f"orders.{kind}"), str(count))[1:]
    if "model" in parts:
        yield "submit CSV, with a model", *submit("typed", "orders.csv")
    if "listener" in parts:
        (folder / "listener").mkdir()
        (folder / "listener/__init__.py").write_text(LISTENER)
        (folder / "listener/usecase.properties").touch()
        yield "submit CSV, with odf_event", *submit("orders", "orders.csv", "-D", "plugins=listener")
    if "notation" in parts:
        yield "submit CSV, 0,75 and 31.12.", *submit("typed", "local.csv")
    for kind in kinds:
        if kind != "csv":
            yield f"submit {kind.upper()}", *submit("orders", f"orders.{kind}")
    if parts & {"csv", "export", "purge"}:
        yield "submit CSV", *submit("orders", "orders.csv")
    if parts & {"export", "purge"}:
        odf(folder, "run")
    for kind in ("csv", "xlsx") if "export" in parts else ():
        answer, *figures = odf(folder, "export", f"out.{kind}", "--json")
        assert answer["rows"] == count
        yield f"export {kind.upper()}", *figures
    if "purge" in parts:
        answer, *figures = odf(folder, "purge", "--older-than", "0s", "--json")
        assert answer["transactions"] == count
        yield "purge", *figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--release", action="store_true")
    options = parser.parse_args()
    print(f"{'':<28}{'rows':>10}{'seconds':>10}{'µs a row':>10}{'peak MB':>10}")
    for count in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "__init__.py").write_text(USECASE)
            (folder / "usecase.properties").write_text("code=bench\n")
            report(count, measure(folder, count, set(options.only)))
            if options.release:
                from old_release import COMMIT, unpack

                print(f"on {COMMIT}:")
                report(count, measure(folder, count, RELEASED & set(options.only), unpack(folder / ".release")))


def report(count, figures):
    for name, took, peak in figures:
        print(f"{name:<28}{count:>10,}{took:>10.1f}{took / count * 1e6:>10.1f}{peak:>10.0f}", flush=True)


if __name__ == "__main__":
    main()
