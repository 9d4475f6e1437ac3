import json
import textwrap

import pytest
from click.testing import CliRunner
from installing import install  # noqa: F401

from odf.cli import main

SHOP = """
from decimal import Decimal
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

from odf.core import *
from odf.recovery import Retry
from odf.transaction import Files, TransactionProcessorTask

HERE = Path(__file__).parent


class Check(BotTask):
    def __init__(self, order: TaskInput, files: Files, log: Logger):
        self.order, self.files, self.log = order, files, log

    def run(self):
        if "say" in self.order:
            self.log.info("{}", self.order["say"])
        if "fail" in self.order and not (HERE / "fixed").exists():
            self.files.attach("proof.bin", b"\\x00proof")
            raise ValueError(self.order["fail"])
        if self.order.get("quantity", 1) <= 0:
            raise BusinessError("INVALID_DATA", "quantity must be positive")
        return {"checked": True}


class Book(BotTask):
    def run(self):
        return {"booked": True}


class Verdict(StrEnum):
    YES = "YES"
    NO = "NO"


class Review(BaseModel):
    verdict: Verdict
    note: str | None = None
    amount: Decimal | None = None
    lines: list[int] = []


class Park(TransactionProcessorTask):
    def do_with_transaction(self, transaction):
        transaction.status = "PARKED"


@hookimpl
def odf_processes():
    return [
        Process("orders", [Check, Book]),
        Process("review", [ManualTask("Approve", Review, teams=["Sales"]), Book]),
        Process("ask", [ManualTask("Anything")]),
        Process("patient", [Step(Check, recovery=[Retry(delay=3600)])]),
        Process("desktop", [Step(Book, queue="windows")]),
        Process("park", [Park]),
    ]
"""


class Terminal:
    """Types `odf` commands in one use case's folder."""

    def __init__(self, folder, database):
        self.folder = folder
        self.defines = [word for key, value in database.items() for word in ("-D", f"{key}={value}")]

    def __call__(self, *arguments, exit=0, input=None):
        result = CliRunner().invoke(main, [*self.defines, *map(str, arguments)], input, catch_exceptions=False)
        assert result.exit_code == exit, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def submit(self, process, *rows, options=()):
        return self.json("submit", process, "-", *options, input=json.dumps(rows))["ids"]

    def refuses(self, *arguments, **options):
        """The one message that a mistake gets."""
        result = self(*arguments, exit=2, **options)
        messages = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
        assert (result.stdout, len(messages), "Traceback" in result.stderr) == ("", 1, False)
        return result.stderr

    def extend(self, code):
        with (self.folder / "__init__.py").open("a", encoding="utf-8") as file:
            file.write(textwrap.dedent(code))


@pytest.fixture
def odf(tmp_path, database, monkeypatch):
    folder = tmp_path / "bakery"
    folder.mkdir()
    (folder / "__init__.py").write_text(SHOP)
    (folder / "usecase.properties").write_text("errorHandlingModule=persisting\n")
    monkeypatch.chdir(folder)
    return Terminal(folder, database)
