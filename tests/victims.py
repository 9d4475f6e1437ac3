"""Workers to be killed. They fork from a process that has done the slow imports, so they start at once."""

import multiprocessing
import os
import random
import sys
import time
from pathlib import Path

from fleet import SCRATCH, note
from sqlalchemy.orm import Mapped

from odf.app import Odf
from odf.core import BotTask, Process, TaskInput
from odf.transaction import JoinTask, Repository, SplitTask, TransactionalEntity

PARTS = 3
_SLOW_IMPORTS = ("odf", "example_usecase", "psycopg", "pytest", "sqlalchemy")


class Visit(TransactionalEntity):
    step: Mapped[str]
    key: Mapped[str]


class Counter(TransactionalEntity):
    count: Mapped[int]


class Work(BotTask):
    """Has an outside effect, creates an entity, and adds one to an entity that other records add to as well."""

    def __init__(self, record: TaskInput, visits: Repository[Visit], counters: Repository[Counter]):
        self.record, self.visits, self.counters = record, visits, counters

    def run(self):
        step = f"{self.record['n']} {self.record.get('part', '-')} {self.record['done']}"
        note("effect", [step, self.record.idempotency_key])
        self.visits.create(Visit(step=step, key=self.record.idempotency_key))
        time.sleep(random.choice([0, 0, 0.001, 0.008]))
        self.counters.get(str(self.record["n"] % 3)).count += 1
        if self.record["n"] % 7 == 0 and self.record.get("part") == 1 and not mended(self.record["n"]).exists():
            raise RuntimeError("out of order")
        return {"done": self.record["done"] + 1}


class Split(SplitTask, Work):
    def split(self):
        return [{**self.record, "part": part} for part in range(PARTS)]


class Join(JoinTask):
    def join(self, children):
        return {"parts": [child["part"] for child in children], "done": children[0]["done"]}


def processes():

    return [Process("work", [Work, Split, Work, Join, Work], concurrency=4)]


def steps_of(n):
    return [f"{n} - 0", *(f"{n} {part} 1" for part in range(PARTS)), f"{n} - 2"]


def mended(n):
    return Path(os.environ[SCRATCH], f"{n}.mended")


def spawn(usecase, settings):
    """A started process that serves an installed use case, or with `None` this file's."""
    forks = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    if forks:
        context.set_forkserver_preload([name for name in sys.modules if name.startswith(_SLOW_IMPORTS)])
    worker = context.Process(target=_serve, args=(usecase, settings, os.environ[SCRATCH]))
    worker.start()
    return worker


def _serve(usecase, settings, scratch):
    os.environ[SCRATCH] = scratch
    with Odf.load(usecase, **settings) if usecase else Odf.of(*processes(), **settings) as odf:
        odf.serve(slots=2)
