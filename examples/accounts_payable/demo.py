"""`odf demo`: a sheet's two weeks, on a clock that skips the waits and a database that is thrown away."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from loguru import logger

from odf.app import ManualTaskInfo, Odf
from odf.cli.invocation import Invocation, table
from odf.testing import VirtualClock

from .flaky_erp import FlakyErp

HERE = Path(__file__).parent
NEVER_PAID = "INV-1005"
PEOPLE = {"Review the price": "buyer", "First approval": "accountant", "Second approval": "controller"}


@click.command()
@click.pass_obj
def demo(invocation: Invocation) -> None:
    """Take a sheet of invoices from the match to the summary, and show how each ends."""
    logger.remove()  # the table tells the story
    erp = FlakyErp()
    with TemporaryDirectory() as data, Odf.load(HERE, clock=VirtualClock(), dataDir=data, erpUrl=erp.serve()) as odf:
        rows, summary = play(odf, erp)
    columns = ("invoice", "match", "postings", "failed_attempts", "last_step")
    lines = table([column.replace("_", " ").upper() for column in columns], rows)
    invocation.say([dict(zip(columns, row, strict=True)) for row in rows], [*lines, "", f"The mail: {summary}"])


def play(odf: Odf, erp: FlakyErp) -> tuple[list[tuple[object, ...]], str]:
    """People say yes to all, and the bank reports every payment but one."""
    [sheet] = odf.submit("invoices", [{"path": str(HERE / "invoices.csv")}])
    odf.run_until_idle(wait=600)
    while tasks := odf.tasks():
        for task in tasks:
            odf.complete(task.id, yes_to(task), by=PEOPLE[task.name])
        odf.run_until_idle(wait=600)
    for posting, number in erp.postings.items():
        if number != NEVER_PAID:
            odf.send_message("paid", {"payment": f"for {posting}"}, reference=number, key=posting)
    odf.run_until_idle(wait=timedelta(days=14))
    rows = [_row(odf, erp, record.id) for record in odf.records() if record.id != sheet]
    return rows, odf.show(sheet).record.variables["summary"]


def yes_to(task: ManualTaskInfo) -> dict[str, bool]:
    return {"approved" if "approval" in task.name else "accept_price": True}


def _row(odf: Odf, erp: FlakyErp, id: str) -> tuple[object, ...]:
    story = odf.show(id)
    number, kinds = story.record.variables["number"], [event.kind for event in story.history]
    last = [event.step for event in story.history if event.step][-1]
    postings = list(erp.postings.values()).count(number)
    return number, story.record.variables["outcome"], postings, kinds.count("step.failed"), last
