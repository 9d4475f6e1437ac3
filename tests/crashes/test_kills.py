import itertools
import json
import random
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
import victims
from fleet import eventually, notes
from victims import Counter, Visit

import example_usecase
from example_usecase.entities import Attachment, Email, Invoice
from odf.core import OdfFrameworkException

pytestmark = pytest.mark.slow

KILLS = 50


class Killer:
    """Keeps two workers alive, and kills one of them at a time."""

    def __init__(self, usecase, settings):
        self.chance, self._spawn = random.Random(2), lambda: victims.spawn(usecase, settings)
        self.alive = [self._spawn(), self._spawn()]

    def kill(self, worker):
        time.sleep(self.chance.uniform(0, 0.03))
        worker.kill()
        worker.join()
        assert worker.exitcode == -getattr(signal, "SIGKILL", signal.SIGTERM), "it had died by itself"
        self.alive[self.alive.index(worker)] = self._spawn()

    def close(self):
        for worker in self.alive:
            worker.kill()
            worker.join()


@pytest.fixture
def killer(workers, database):
    made = []
    yield lambda usecase, **settings: made.append(Killer(usecase, database | settings)) or made[-1]
    for one in made:
        one.close()


def busy_worker(odf, killer):
    """One that has claimed a step, if there is any."""
    pids = {worker.pid for worker in odf.status().workers if worker.running}
    busy = [worker for worker in killer.alive if worker.pid in pids]
    return killer.chance.choice(busy) if busy else None


def mend(odf):
    for error in odf.errors():
        victims.mended(error.input["n"]).touch()
        with suppress(OdfFrameworkException):  # resuming may have closed it
            odf.retry(error.id)
    odf.resume()


@pytest.mark.parametrize("module", ["fail-fast", "persisting", "multi-process"])
def test_killed_workers_lose_nothing_and_write_each_entity_once(start, killer, module):
    odf = start(*victims.processes(), clock=None, errorHandlingModule=module)
    for key in "012":
        odf.repository(Counter).create(Counter(uuid=key, count=0))
    killer, numbers, submitted = killer(None, errorHandlingModule=module), itertools.count(), []

    def keep_busy():
        mend(odf)
        if odf.status().transactions.get("IN_PROGRESS", 0) < 20:
            submitted.extend(odf.submit("work", [{"n": next(numbers), "done": 0} for _ in range(4)]))
        return busy_worker(odf, killer)

    for kill in range(KILLS):
        killer.kill(eventually(keep_busy))
        if kill % 10 == 0:
            killer.kill(killer.chance.choice(killer.alive))  # perhaps as it starts, or takes over
    eventually(lambda: mend(odf) or odf.status().transactions.keys() == {"COMPLETED"})

    records = {record.id: record for record in odf.records()}
    finished = [{"n": n, "done": 3, "parts": [0, 1, 2]} for n in range(len(submitted))]
    assert [records[one].variables for one in submitted] == finished
    steps, visits = (
        [step for n in range(len(submitted)) for step in victims.steps_of(n)],
        odf.repository(Visit).find_all(),
    )
    assert sorted(visit.step for visit in visits) == sorted(steps)
    assert sum(counter.count for counter in odf.repository(Counter).find_all()) == len(steps)
    assert len({visit.key for visit in visits}) == len(steps)
    assert set(map(tuple, notes("effect"))) == {(visit.step, visit.key) for visit in visits}
    assert len(notes("effect")) > len(steps)
    assert sum(event.kind == "step.lost" for event in odf.events(limit=10**6)) >= KILLS // 2
    assert "RuntimeError" in {error.code for error in odf.errors(include_closed=True)}


def test_the_example_sends_each_invoice_once_through_kills(start, killer, tmp_path):
    folders, mails = {"inbox": tmp_path / "inbox", "outbox": tmp_path / "outbox"}, 300
    folders["inbox"].mkdir()
    sample = (Path(example_usecase.__file__).with_name("inbox") / "1-text.eml").read_bytes()
    for n in range(mails):
        (folders["inbox"] / f"{n}.eml").write_bytes(sample.replace(b"1041", b"%d" % n))
    odf, killer = start("example_usecase", clock=None, **folders), killer("example_usecase", **folders)

    def is_done():
        if odf.errors():  # a step that was killed three times running is handed to a person
            odf.retry(all=True)
            odf.resume()
        return odf.status().transactions == {"COMPLETED": mails}

    for _ in range(6):
        eventually(lambda: busy_worker(odf, killer) or is_done())
        killer.kill(busy_worker(odf, killer) or killer.alive[0])
    eventually(is_done)
    subjects = [json.loads(file.read_text("utf-8"))["subject"] for file in folders["outbox"].iterdir()]
    assert sorted(subjects) == sorted(f"Invoice {n}" for n in range(mails))
    assert [odf.repository(kind).count() for kind in (Email, Attachment, Invoice)] == [mails] * 3
    assert any(event.kind == "step.lost" for event in odf.events(limit=10**6))
