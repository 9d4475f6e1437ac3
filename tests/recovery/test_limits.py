import threading
from datetime import timedelta
from itertools import pairwise

import pytest
from bots import throw
from fleet import eventually, note, notes, wait_for

from odf.core import BotTask, BusinessError, Process, Rate, Step, TaskInput
from odf.recovery import CircuitBreaker, Fallback, Handle, Retry
from odf.transaction import Files, LogAndForgetBehavior


def rows(count):
    return [{"n": n} for n in range(count)]


def test_a_process_pauses_after_five_system_errors_in_a_row_and_says_why(begin, outside):
    odf = begin(outside.task("Fine"), outside.task("Call", OSError("portal down")), rows=rows(100), pause_after=5)
    odf.run_until_idle()
    process = odf.status().processes["p"]
    assert (len(odf.errors()), outside.names.count("Call"), process.state) == (5, 5, "paused")
    assert "5 system errors in a row at 'Call'" in process.reason
    assert "portal down" in process.reason
    assert outside.alerts == ["process_stopped"]

    outside.does["Call"] = None
    odf.resume()
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 95, "FAILED": 5}


def test_business_errors_and_errors_between_successes_do_not_pause(begin, outside):
    def call(record):
        if record["n"] % 5:
            raise BusinessError("NO") if record["n"] < 50 else OSError()

    odf = begin(outside.task("Call", call), rows=rows(100), pause_after=5)
    odf.run_until_idle()
    assert (len(outside.calls), odf.status().processes["p"].state) == (100, "running")


def test_a_success_of_the_step_ends_a_run_of_its_fallbacks_errors(begin, outside):
    recovery = (Fallback(outside.task("Backup", OSError())),)
    call = outside.task("Call", lambda record: throw(OSError()) if record["n"] else None, recovery=recovery)
    odf = begin(call, rows=(), pause_after=3)
    for n, state in [(1, "running"), (1, "running"), (0, "running"), (1, "running"), (1, "running"), (1, "paused")]:
        odf.submit("p", [{"n": n}])
        odf.run_until_idle()
        assert odf.status().processes["p"].state == state
    assert "in a row at 'Call'" in odf.status().processes["p"].reason


class Forgets(BotTask):
    def __init__(self, forget: LogAndForgetBehavior):
        self.forget = forget

    def run(self):
        raise OSError

    def handle_exception(self, logic, error):
        return self.forget.abort_transaction()


@pytest.mark.parametrize("handled", [True, False])
def test_an_outage_pauses_a_process_that_would_give_up_every_record(begin, outside, handled):
    step = outside.task("Call", OSError(), recovery=(Handle(),)) if handled else Forgets
    odf = begin(step, rows=rows(20), pause_after=3)
    odf.run_until_idle()
    assert odf.status().transactions == {"ABORTED": 3, "IN_PROGRESS": 17}


def test_a_rate_holds_across_processes_and_restarts_and_keeps_priority(start, outside):
    task = outside.task("Call", rate=Rate(6, per=timedelta(minutes=1)))
    processes = Process("a", [task]), Process("b", [task])
    odf = start(*processes)
    odf.submit("a", rows(10))
    odf.submit("b", rows(10))
    odf.run_until_idle(45)
    odf = start(*processes)
    odf.submit("a", [{"n": "urgent"}], priority=1)
    odf.run_until_idle(3600)

    assert [later - earlier for earlier, later in pairwise(outside.of("Call", "time"))] == [10] * 20
    assert outside.of("Call", "data")[5] == {"n": "urgent"}


@pytest.mark.parametrize(("calls", "per"), [(200, 0.25), (100, 0.01)])
def test_a_high_rate_starts_a_few_together_and_no_window_passes_it(start, outside, calls, per):
    odf = start(Process("p", [outside.task("Call", rate=Rate(calls, per))]))
    for _ in range(2):
        odf.submit("p", rows(calls + 50))
        odf.run_until_idle(60)
    times = sorted(outside.of("Call", "time"))

    assert len(times) == 2 * calls + 100 > 1.5 * len(set(times))
    assert min(later - earlier for earlier, later in zip(times, times[calls:], strict=False)) > per - 1e-4
    assert times[-1] - times[0] < 1.05 * per * len(times) / calls


def test_a_steps_concurrency_is_reached_and_never_passed(begin, outside):
    inside, peak, pair = [], [], threading.Barrier(2)

    def call(record):
        inside.append(record["n"])
        peak.append(len(inside))
        if record["n"] < 2:
            pair.wait(60)
        inside.remove(record["n"])

    odf = begin(Step(outside.task("Call", call), concurrency=2), rows=rows(200), concurrency=8)
    odf.run_until_idle()
    assert (max(peak), odf.status().transactions) == (2, {"COMPLETED": 200})


def test_postings_with_one_ordering_key_finish_in_order_while_others_go_on(begin, outside):
    post = outside.task(
        "Post", lambda record: {"x": 1 / (record["id"] != "A" or record.attempt > 1)}, recovery=(Retry(),)
    )
    odf = begin(post, outside.task("Done"), rows=[], concurrency=4)
    odf.submit(
        "p", [{"id": "A", "account": 1}, {"id": "B", "account": 1}, {"id": "X", "account": 2}], order_by="account"
    )
    odf.submit("p", [{"id": "C", "account": 1}], order_by="account", priority=9)
    odf.run_until_idle(60)
    assert [data["id"] for data in outside.of("Done", "data")] == ["X", "A", "B", "C"]


def test_a_failed_record_keeps_its_key_until_it_is_resolved(begin, outside):
    odf = begin(outside.task("Post", lambda record: {"x": 1 / record["n"]}), rows=[])
    ids = odf.submit("p", [{"n": n, "account": 1} for n in range(3)], order_by="account")
    odf.run_until_idle()
    odf.abort(ids[1])
    odf.run_until_idle()
    assert len(outside.calls) == 1
    odf.abort(ids[0])
    odf.run_until_idle()
    assert [record.state for record in odf.records()] == ["aborted", "aborted", "completed"]


def test_priority_goes_first_and_not_before_waits(begin, outside, clock):
    began = clock.time()
    odf = begin(outside.task("Call"), rows=[{"id": "plain"}])
    odf.submit("p", [{"id": "later"}], priority=9, not_before=clock.now() + timedelta(hours=1))
    odf.submit("p", [{"id": "urgent"}], priority=5)
    odf.run_until_idle(7200)
    assert [(call[1]["id"], call[2] - began) for call in outside.calls] == [
        ("urgent", 0),
        ("plain", 0),
        ("later", 3600),
    ]


def test_a_file_attached_before_a_failure_is_kept(begin):
    class Click(BotTask):
        def __init__(self, files: Files):
            self.files = files

        def run(self):
            self.files.attach("../screen.png", b"\x89PNG\0")
            raise TimeoutError

    odf = begin(Click)
    odf.run_until_idle()
    [file] = odf.show(odf.errors()[0].id).files
    assert (file.name, file.step, odf.file(file.id)[1]) == ("screen.png", "Click", b"\x89PNG\0")


class Held(BotTask):
    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        if self.record.get("fails") and self.record.attempt == 1:
            raise OSError
        note("started", self.record["n"])
        if len(notes("started")) == 1:
            wait_for("never")


def one_slot():
    return [Process("p", [Step(Held, concurrency=1)], concurrency=4)]


def one_probe():
    return [Process("p", [Step(Held, recovery=(Retry(delay=0), CircuitBreaker("bank", 1, reset=0.1)))], concurrency=4)]


def test_when_the_holder_of_a_slot_is_killed_the_next_record_starts(start, workers):
    _kill_the_holder(start, workers, one_slot, rows(3))


def test_when_a_probe_is_killed_the_next_record_probes(start, workers):
    _kill_the_holder(start, workers, one_probe, [{"n": 0, "fails": True}], later=rows(3)[1:])


def _kill_the_holder(start, workers, processes, first, later=()):
    odf = start(*processes(), clock=None)
    odf.submit("p", first)
    holder = workers.serve(processes)
    wait_for("started")
    odf.submit("p", later)
    workers.serve(processes)
    eventually(lambda: len(notes("worker")) == 2 and len(odf.records(state="waiting")) == 2)
    assert len(notes("started")) == 1
    holder.kill()
    eventually(lambda: odf.status().transactions == {"COMPLETED": 3})
