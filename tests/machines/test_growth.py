"""Each child of a wide family costs as much as one of a narrow family, counted in SQLite's instructions."""

import sqlite3

import pytest
from bpmn_models import Rig, each, element, flows, on, process

from odf.core import BotTask, BusinessError, Process, TaskInput
from odf.engine.worker import batch, crew
from odf.transaction import JoinTask, SplitTask

pytestmark = pytest.mark.sqlite_only


class Rows(SplitTask):
    def __init__(self, batch: TaskInput):
        self.batch = batch

    def split(self):
        return [{"row": row} for row in self.batch["rows"]]


class Pair(SplitTask):
    def split(self):
        return [{}, {}]


class Check(BotTask):
    def __init__(self, row: TaskInput):
        self.row = row

    def run(self):
        if self.row["row"] == 10:
            raise BusinessError("INVALID_DATA", "one bad row")


class Total(JoinTask):
    def join(self, children): ...


class Book(BotTask):
    def run(self): ...
    def compensate(self, result): ...


def for_each(*inside):
    return element("subProcess", "each", each("rows"), *inside)


BOOK = element("callActivity", "book", calledElement="book")
UNDO = element("intermediateThrowEvent", "undo", on("compensate"))
SEND = element("intermediateThrowEvent", "send", on("message", "news"))
SHAPES = {
    "a split with one failure": (1500, "split", "failed", element("task", "none")),
    "calls that have an undo": (60, "p", "completed", element("callActivity", "c", each("rows"), calledElement="book")),
    "calls that split": (40, "p", "completed", element("callActivity", "c", each("rows"), calledElement="pair")),
    "instances that compensate": (60, "p", "completed", for_each(BOOK, UNDO, flows("book undo"))),
    "instances that send a message": (60, "p", "completed", for_each(SEND)),
}


@pytest.mark.parametrize(("narrow", "name", "ends", "model"), SHAPES.values(), ids=SHAPES)
def test_work_grows_no_faster_than_the_width(start, clock, tmp_path, monkeypatch, narrow, name, ends, model):
    ticks, real = [], sqlite3.connect

    def connect(path, **options):
        (connection := real(path, **options)).set_progress_handler(lambda: ticks.append(None), 100)
        return connection

    def cost_of_each(width):
        rig = Rig(tmp_path / str(width), start, clock)
        rig.processes += [Process("split", [Rows, Check, Total]), Process("book", [Book])]
        rig.processes += [Process("pair", [Pair, Book, Total])]
        odf = rig.load(element("message", "news", name="news"), process(model), dataDir=rig.folder / "data").odf
        odf.submit(name, [{"rows": list(range(width))}])
        ticks.clear()
        odf.run_until_idle()
        cost = len(ticks) / width
        assert odf.status().processes[name].records[ends] == 1
        return cost

    monkeypatch.setattr(sqlite3, "connect", connect)
    # Full batches on any machine, since a batch's size changes the count too.
    monkeypatch.setattr(batch.Paces, "__getitem__", lambda paces, node: batch.BUDGET / batch.MAX_STEPS)
    monkeypatch.setattr(crew, "BUDGET", 60)
    assert cost_of_each(6 * narrow) < 1.3 * cost_of_each(narrow)
