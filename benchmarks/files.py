"""Submit, export and purge at two sizes, through the real `odf` command: time per row and peak memory.

Run: python benchmarks/files.py [--rows 100000 1000000] [--only csv model listener xlsx export purge]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date
from decimal import Decimal
from pathlib import Path

PARTS = ("csv", "model", "listener", "xlsx", "export", "purge")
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
    from odf_files import write_csv, write_xlsx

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
    if file.suffix == ".xlsx":
        write_xlsx(file, HEADER, rows)
        return
    with file.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, HEADER, rows)


def odf(folder, *arguments):
    """The command's JSON output if it is asked for, its seconds with its start, and its peak memory in MB."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen([sys.executable, "-m", "odf.cli", *arguments], cwd=folder, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        took, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"odf {' '.join(arguments)} ended with {child.returncode}")
        output.seek(0)
        answer = json.load(output) if "--json" in arguments else None
    return answer, took, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure(folder, count, parts):
    def submit(process, file, *options):
        shutil.rmtree(folder / ".odf", ignore_errors=True)
        if not (folder / file).exists():
            write_orders(folder / file, count)
        _, *figures = odf(folder, "submit", process, file, "--key", "id", *options)
        assert odf(folder, "status", "--json")[0]["transactions"] == {"IN_PROGRESS": count}
        return figures

    if "model" in parts:
        yield "submit CSV, with a model", *submit("typed", "orders.csv")
    if "listener" in parts:
        (folder / "listener").mkdir()
        (folder / "listener/__init__.py").write_text(LISTENER)
        (folder / "listener/usecase.properties").touch()
        yield "submit CSV, with odf_event", *submit("orders", "orders.csv", "-D", "plugins=listener")
    if "xlsx" in parts:
        yield "submit XLSX", *submit("orders", "orders.xlsx")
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
    options = parser.parse_args()
    print(f"{'':<28}{'rows':>10}{'seconds':>10}{'µs a row':>10}{'peak MB':>10}")
    for count in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "__init__.py").write_text(USECASE)
            (folder / "usecase.properties").write_text("code=bench\n")
            for name, took, peak in measure(folder, count, set(options.only)):
                print(f"{name:<28}{count:>10,}{took:>10.1f}{took / count * 1e6:>10.1f}{peak:>10.0f}", flush=True)


if __name__ == "__main__":
    main()
