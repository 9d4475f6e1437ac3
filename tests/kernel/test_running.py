"""Submitting, the order and concurrency of steps, and what a slow step may not hold up."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from bots import Trail, places, rows, statuses, story, task, throw
from fleet import eventually
from injector import singleton

from odf.core import BotTask, Process, UsageError, hookimpl


def test_a_submission_is_all_or_none(start):
    odf = start(Process("p", [task("A")]))
    with pytest.raises(UsageError, match="row 1001: field 'n'"):
        odf.submit("p", rows(*range(1000), object()))
    with pytest.raises(UsageError, match="no process is named 'pp'; did you mean 'p'"):
        odf.submit("pp", rows(1))
    assert odf.records() == []


def test_a_key_is_taken_once_or_once_in_each_batch(start):
    odf = start(Process("p", [task("A")]))
    assert odf.submit("p", rows(1, 2, 1), key="n").duplicates == ["1"]
    assert odf.submit("p", rows(2, 3), key="n").duplicates == ["2"]
    assert odf.submit("p", rows(2), key="n", batch="May").duplicates == []
    assert [record.reference for record in odf.records()] == ["1", "2", "3", "2"]


def test_by_default_one_step_runs_at_a_time_the_oldest_record_first(start):
    seen = []

    def run(self):
        seen.append(self.data["n"])
        time.sleep(0.01)  # room for a second step to start, were it allowed
        seen.append(self.data["n"])

    odf = start(Process("p", [task("A", run), task("B", run)]))
    odf.submit("p", rows(0, 1, 2))
    odf.run_until_idle()
    assert seen == [0] * 4 + [1] * 4 + [2] * 4


def test_concurrency_is_how_many_steps_run_at_once_over_all_workers(start):
    together, inside, counts = threading.Barrier(3), [], []

    def run(self):
        inside.append(self)
        together.wait(60)
        counts.append(len(inside))
        together.wait(60)
        inside.remove(self)

    process = Process("p", [task("A", run)], concurrency=3)
    both = start(process), start(process)
    both[0].submit("p", rows(*range(12)))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda odf: odf.run_until_idle(), both))
    assert counts == [3] * 12


def test_different_processes_run_side_by_side(start):
    together = threading.Barrier(2)
    odf = start(*(Process(name, [task("Meet", lambda self: {"place": together.wait(60)})]) for name in "pq"))
    odf.submit("p", [{}])
    odf.submit("q", [{}])
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 2}


def test_a_step_starts_only_when_the_one_before_is_committed_whole(start):
    def first(self):
        self.current.get().status = "CHECKED"
        return {"total": 5}

    def second(self):
        [record] = other.records()
        assert (record.step, record.state, record.status, record.variables) == ("B", "running", "CHECKED", {"total": 5})
        assert story(other, record) == ["record.started", "step.completed", "status.changed"]

    process = Process("p", [task("A", first), task("B", second)])
    odf, other = start(process), start(process)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert places(odf) == [("completed", None)]


def test_finished_steps_do_not_wait_for_another_records_slow_step(start):
    def run(self):
        if self.data["n"] == 50:
            eventually(lambda: odf.status().transactions.get("COMPLETED") == 50)

    odf = start(Process("p", [task("A", run)]))
    odf.submit("p", rows(*range(100)))
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 100}


@pytest.mark.parametrize("slow", ["run", "constructor", "singleton"])
def test_a_slow_task_blocks_neither_other_steps_nor_operators(start, slow):
    inside, free = threading.Event(), threading.Event()

    def linger(where):
        if where == slow:
            inside.set()
            assert free.wait(120)

    @singleton
    class Browser:
        def __init__(self):
            linger("singleton")

    class Slow(BotTask):
        def __init__(self, browser: Browser):
            linger("constructor")

        def run(self):
            linger("run")

    processes = Process("slow", [Slow]), Process("quick", [task("A")])
    odf, operator = start(*processes), start(*processes)
    odf.submit("slow", [{}])
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(odf.run_until_idle)
        assert inside.wait(120)
        operator.submit("quick", [{}])
        eventually(lambda: places(operator) == [("running", "Slow"), ("completed", None)])
        free.set()
        working.result()


def test_a_virtual_clock_jumps_only_to_timers_within_the_wait(start, clock):
    began, times = clock.time(), []
    odf = start(
        Process("p", [task("A", lambda self: times.append(clock.time() - began) or self.cancel_and_retry_after(40))])
    )
    odf.submit("p", [{}])
    odf.run_until_idle(wait=100)
    assert (times, clock.time() - began) == ([0, 40, 80], 80)


def test_serve_lets_the_running_step_finish_when_it_is_stopped(start):
    stop = threading.Event()
    odf = start(Process("p", [task("A", lambda self: stop.set()), task("B")]))
    odf.submit("p", [{}])
    odf.serve(stop=stop)
    assert places(odf) == [("ready", "B")]


def test_listeners_hear_what_was_committed_and_a_failing_one_harms_nothing(start):
    heard = []

    class Listens:
        @hookimpl
        def odf_event(self, event):
            if event.kind == "record.completed":
                heard.append(statuses(odf))
            throw(OSError())

    odf = start(Process("p", [Trail().step("A")]), plugins=[Listens()])
    odf.submit("p", rows(1))
    odf.run_until_idle()
    assert heard == [[("COMPLETED", None)]]


def test_two_use_cases_in_one_program_share_nothing(start):
    one, other = start(Process("p", [task("A")]), code="one"), start(Process("p", [task("A")]), code="other")
    one.submit("p", [{}])
    other.run_until_idle()
    assert (places(one), places(other)) == ([("ready", "A")], [])
