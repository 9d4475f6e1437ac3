"""Real processes: deaths, races, held locks and a full disk."""

import ctypes
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from bots import places, rows, story, task
from fleet import die, eventually, note, notes, wait_for

from odf.core import Process, UsageError
from odf.transaction import InputMonitorTask

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX call")


def remember(self):
    note("ran", [self.data["n"], self.data.idempotency_key])


def gated():
    def run(self):
        remember(self)
        wait_for("go")
        note("through")
        return {"by": "gated"}

    return [Process("p", [task("First", lambda self: note("first")), task("Gated", run)])]


def quick():
    return [Process("p", [task("A", remember)], concurrency=8)]


def completed(odf):
    return odf.status().transactions.get("COMPLETED", 0)


def test_a_killed_workers_record_goes_on_by_itself_with_the_same_key(start, workers):
    odf = start(*gated(), clock=None)
    [uuid] = odf.submit("p", rows(1))
    worker = workers.serve(gated)
    wait_for("ran")
    worker.kill()
    worker.wait()
    note("go")
    odf.run_until_idle()
    first, second = notes("ran")
    assert (first, len(notes("first"))) == (second, 1)
    assert story(odf, uuid) == ["record.started", "step.completed", "step.lost", "step.completed", "record.completed"]


@pytest.mark.slow
def test_a_worker_that_is_already_serving_takes_over_from_one_that_dies(start, workers):
    odf = start(*gated(), clock=None)
    odf.submit("p", rows(1))
    doomed = workers.serve(gated)
    wait_for("ran")
    workers.serve(gated)
    eventually(lambda: len(odf.status().workers) == 2)
    doomed.kill()
    doomed.wait()
    note("go")
    eventually(lambda: completed(odf))
    assert len(notes("ran")) == 2


def deadly():
    return [Process("p", [task("A", lambda self: die() if self.data["n"] == 5 else None)])]


@pytest.mark.slow
def test_a_record_that_kills_every_worker_ends_in_the_chain_and_no_other_is_blamed(start, workers):
    odf = start(*deadly(), clock=None)
    odf.submit("p", rows(*range(10)))
    exits = []
    while 0 not in exits and len(exits) < 8:
        exits.append(workers.run(deadly, errorHandlingModule="persisting").wait())
    assert exits[-1] == 0
    assert ([(error.code, error.input) for error in odf.errors()], completed(odf)) == ([("WorkerLost", {"n": 5})], 9)


def racing():
    """Each worker's monitor offers the same input."""
    note("loaded")
    wait_for("go")
    monitor = task("Watch", base=InputMonitorTask, poll=lambda self: ["only"], take=lambda *_: note("ran"))
    return [Process("p", [monitor], concurrency=8)]


@pytest.mark.slow
def test_eight_processes_open_one_new_database_and_race_for_one_record(start, workers):
    eight = [workers.run(racing) for _ in range(8)]
    eventually(lambda: len(notes("loaded")) == 8)
    note("go")
    assert [worker.wait() for worker in eight] == [0] * 8
    odf = start(*racing(), clock=None)
    assert (len(notes("ran")), places(odf), odf.errors()) == (1, [("completed", None)], [])


def test_workers_on_one_database_run_each_step_once(start, workers):
    odf = start(*quick(), clock=None)
    for _ in range(2):
        workers.serve(quick)
    eventually(lambda: len(odf.status().workers) == 2)
    odf.submit("p", rows(*range(500)))
    eventually(lambda: completed(odf) == 500)
    assert sorted(n for n, _ in notes("ran")) == list(range(500))


def hogging():
    def run(self):
        time.sleep(0.5)  # its worker looks for more work meanwhile, and would keep SQLite locked if it stopped in that
        remember(self)
        ctypes.PyDLL(None).pause()  # keeps the GIL until a signal comes

    return [Process("p", [task("Hog", run)], concurrency=2)]


@posix
def test_a_worker_whose_task_holds_the_gil_keeps_its_record(start, workers):
    odf = start(Process("p", [task("Hog", remember)], concurrency=2), clock=None)
    odf.submit("p", rows(1))
    workers.serve(hogging)
    wait_for("ran")
    odf.run_until_idle()
    assert (len(notes("ran")), places(odf)) == (1, [("running", "Hog")])


def test_a_healthy_task_is_run_once_however_long_it_takes(start, workers, clock):
    odf = start(*gated())
    odf.submit("p", rows(1))
    workers.serve(gated)
    wait_for("ran")
    clock.advance(365 * 86400)
    odf.run_until_idle()
    note("go")
    eventually(lambda: completed(odf))
    assert len(notes("ran")) == 1


@posix
def test_sigterm_lets_the_running_step_finish(start, workers):
    odf = start(*gated(), clock=None)
    [uuid] = odf.submit("p", rows(1))
    worker = workers.serve(gated)
    wait_for("ran")
    worker.terminate()
    note("go")
    assert (worker.wait(), completed(odf)) == (0, 1)
    assert "step.lost" not in story(odf, uuid)


def file_of(database):
    return Path(database["dataDir"], "odf.db")


CLEAN = ["record.started", "step.completed", "step.completed", "record.completed"]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_work_waits_for_a_write_lock_that_is_held_for_eight_seconds(start, workers, database):
    odf = start(*gated(), clock=None)
    [uuid] = odf.submit("p", rows(1))
    workers.serve(gated)
    wait_for("ran")
    with closing(sqlite3.connect(file_of(database), timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        note("go")
        wait_for("through")
        time.sleep(8)
        assert places(odf) == [("running", "Gated")]
    eventually(lambda: completed(odf))
    assert (len(notes("ran")), story(odf, uuid)) == (1, CLEAN)


@pytest.mark.slow
@pytest.mark.sqlite_only
@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files with prlimit")
def test_work_waits_while_no_file_can_grow(start, workers):
    import resource

    odf = start(*gated(), clock=None)
    [uuid] = odf.submit("p", rows(1))
    worker = workers.serve(gated)
    wait_for("ran")
    before = resource.prlimit(worker.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (4096, before[1]))
    note("go")
    wait_for("through")
    time.sleep(1)
    assert places(odf) == [("running", "Gated")]
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, before)
    eventually(lambda: completed(odf))
    assert (len(notes("ran")), story(odf, uuid)) == (1, CLEAN)


@posix
@pytest.mark.sqlite_only
def test_the_result_of_a_worker_that_was_taken_for_dead_is_refused(start, workers, database):
    odf = start(Process("p", [task("First"), task("Gated", lambda self: {"by": "successor"})]), clock=None)
    [uuid] = odf.submit("p", rows(1))
    worker = workers.run(gated)
    wait_for("ran")
    for sign_of_life in Path(database["dataDir"]).rglob("*.lock"):
        sign_of_life.unlink()
    odf.run_until_idle()
    note("go")
    assert worker.wait() == 0
    assert odf.records()[0].variables == {"n": 1, "by": "successor"}
    assert story(odf, uuid) == ["record.started", "step.completed", "step.lost", "step.completed", "record.completed"]


@pytest.mark.sqlite_only
def test_a_database_from_a_newer_release_is_refused_untouched(start, database):
    start(*quick()).close()
    with closing(sqlite3.connect(file_of(database))) as other, other:
        other.execute("UPDATE odf_usecase_meta SET version = version + 1")
    before = file_of(database).read_bytes()
    with pytest.raises(UsageError, match="newer release"):
        start(*quick())
    assert file_of(database).read_bytes() == before
