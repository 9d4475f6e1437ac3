"""The three error-handling modules."""

import threading
from contextlib import suppress

import pytest
from bots import ERROR_HANDLING, MODULES, Trail, join, places, rows, split, statuses, task, throw

from odf.core import BusinessError, ManualTask, OdfFrameworkException, Process, hookimpl
from odf.multiprocess import (
    ErrorMonitorTask,
    FinalizeErrorHandlingTask,
    FinalizeIntakeTask,
    FinalizeSubmissionTask,
    MultiProcessErrorHandling,
    ProcessingMonitorTask,
)
from odf.transaction import AbstractPersistingErrorHandling, ErrorHandlingTask, InputMonitorTask

MULTI = {"errorHandlingModule": "multi-process"}


@pytest.mark.parametrize("module", MODULES)
def test_every_module_stores_the_error(start, clock, module):
    trail = Trail("B 1")
    odf = start(Process("p", [trail.step("A"), trail.step("B")]), errorHandlingModule=module)
    [uuid] = odf.submit("p", rows(1))
    with suppress(OdfFrameworkException):
        odf.run_until_idle()
    [error] = odf.errors()
    assert (error.task, error.step, error.input, error.transaction) == ("bots.B", "B", {"n": 1, "A": True}, uuid)
    assert (error.type, error.code, error.message, error.attempts) == ("SYSTEM", "ValueError", "broken", 1)
    assert error.time == clock.now() and error.group and "ValueError: broken" in error.trace


def test_fail_fast_is_the_default_and_stops_only_its_own_process_until_resume(start):
    trail = Trail("A 40")
    processes = Process("p", [trail.step("A")]), Process("q", [task("B")])
    odf = start(*processes)
    odf.submit("p", rows(*range(100)))
    odf.submit("q", rows(1))
    with pytest.raises(OdfFrameworkException, match=r"^Exception was thrown inside ODF task 'bots\.A': broken"):
        odf.run_until_idle()
    assert trail == [f"A {n}" for n in range(41)]
    assert places(odf) == [("completed", None)] * 40 + [("failed", "A")] + [("ready", "A")] * 59 + [("completed", None)]

    odf = start(*processes)
    trail.broken.clear()
    with pytest.raises(OdfFrameworkException):
        odf.run_until_idle()
    assert (len(trail), odf.status().processes["p"].state) == (41, "stopped")
    odf.resume()
    odf.run_until_idle()
    assert trail[41:] == [f"A {n}" for n in range(40, 100)]
    assert odf.status().transactions == {"COMPLETED": 101} and not odf.errors()


@pytest.mark.parametrize("action", ["retry", "skip", "abort"])
def test_a_stopped_process_stays_stopped_when_its_error_is_closed(start, action):
    trail = Trail("A 1")
    odf = start(Process("p", [trail.step("A")]))
    odf.submit("p", rows(1, 2))
    with pytest.raises(OdfFrameworkException):
        odf.run_until_idle()
    getattr(odf, action)(all=True)
    with pytest.raises(OdfFrameworkException):
        odf.run_until_idle()
    assert trail == ["A 1"] and not odf.errors()


def test_persisting_keeps_the_failed_record_at_its_step_and_others_go_on(start):
    trail = Trail("A 1")
    odf = start(Process("p", [trail.step("A"), trail.step("B")]), ERROR_HANDLING, errorHandlingModule="persisting")
    odf.submit("p", rows(1, 2))
    odf.run_until_idle(wait=86400)
    assert statuses(odf) == [("FAILED", "HAS_ERROR"), ("COMPLETED", None)]
    assert places(odf) == [("failed", "A"), ("completed", None)]
    assert (odf.status().unattended_errors, odf.tasks()) == (1, [])


def test_the_persisting_base_can_be_extended(start):
    told = []

    class Mine(AbstractPersistingErrorHandling):
        status = "ON_HOLD"

        def report(self, error, task):
            told.append(str(error))

    odf = start(Process("p", [Trail("A 1").step("A")]), errorHandlingModule=Mine)
    odf.submit("p", rows(1))
    odf.run_until_idle()
    assert (statuses(odf), told) == ([("ON_HOLD", "HAS_ERROR")], ["broken"])
    assert issubclass(MultiProcessErrorHandling, AbstractPersistingErrorHandling)


@pytest.mark.parametrize(
    "module", ["multi-process", "com.workfusion.odf2.multiprocess.MultiProcessErrorHandlingModule"]
)
def test_multi_process_warns_and_skips_tasks_waits_and_finalizers(start, logged, module):
    trail = Trail("A 1")
    steps = [trail.step("A"), trail.step("B"), ManualTask("approve"), FinalizeSubmissionTask]
    odf = start(Process("p", steps), errorHandlingModule=module)
    [_, healthy] = odf.submit("p", rows(1, 2))
    odf.run_until_idle()
    assert statuses(odf) == [("IN_PROGRESS", "HAS_ERROR"), ("IN_PROGRESS", None)]
    assert "B 1" not in trail and [one.record for one in odf.tasks()] == [healthy]
    [warning] = [line.record for line in logged if "Error was raised inside ODF task." in line]
    assert warning["level"].name == "WARNING"


@pytest.mark.parametrize("module", MODULES)
def test_without_a_transaction_every_module_fails_fast(start, module):
    source = []
    monitor = task("Watch", base=InputMonitorTask, poll=lambda self: source or throw(OSError("gone")))
    odf = start(Process("p", [monitor]), ERROR_HANDLING, errorHandlingModule=module)
    with pytest.raises(OdfFrameworkException, match=r"Exception was thrown inside ODF task 'bots\.Watch': gone"):
        odf.run_until_idle()
    assert ([error.transaction for error in odf.errors()], odf.transactions()) == ([None], [])
    source.append("a")
    odf.resume()
    odf.run_until_idle()
    assert statuses(odf) == [("COMPLETED", None)]


@pytest.mark.parametrize("module", ["persisting", "multi-process"])
def test_marked_siblings_finish_their_step_stop_and_resume_there(start, module):
    trail, joined, running, marked = Trail("B 1"), [], threading.Event(), threading.Event()

    def meet(self):
        if self.data["n"] == 2:
            running.set()
        assert (running if self.data["n"] == 1 else marked).wait(60)

    class Marked:
        @hookimpl
        def odf_event(self, event):
            if event.kind == "error.opened":
                at_the_mark.append(odf.records("error handling"))
                marked.set()

    at_the_mark = []
    steps = [split(rows(1, 2)), task("Meet", meet), trail.step("B"), join(joined)]
    odf = start(Process("p", steps, concurrency=2), ERROR_HANDLING, errorHandlingModule=module, plugins=[Marked()])
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert places(odf, "p") == [("waiting", "Join"), ("failed", "B"), ("waiting", "B")]
    assert [error_status for _, error_status in statuses(odf)] == ["HAS_ERROR"] * 3
    assert (trail, joined, at_the_mark) == (["B 1"], [], [[]])
    assert len(odf.tasks()) == (module == "multi-process")

    trail.broken.clear()
    odf.retry(all=True)
    assert odf.tasks() == []
    odf.run_until_idle()
    assert (sorted(trail), len(joined)) == (["B 1", "B 1", "B 2"], 1)
    assert statuses(odf) == [("COMPLETED", None)] * 3


def two_failures(start, module, errors):
    """Two children that fail at the same time."""
    together, ran = threading.Barrier(2), []

    def run(self):
        ran.append(self.data["n"])
        if self.data.attempt == 1:
            together.wait(60)
            raise errors[self.data["n"]]

    steps = [split(rows(0, 1)), task("A", run), task("B", lambda self: ran.append("B")), join([])]
    odf = start(Process("p", steps, concurrency=2), ERROR_HANDLING, errorHandlingModule=module)
    odf.submit("p", [{}])
    odf.run_until_idle()
    return odf, ran


@pytest.mark.parametrize("module", ["persisting", "multi-process"])
def test_a_family_is_held_until_its_last_error_clears(start, module):
    odf, ran = two_failures(start, module, [OSError(), OSError()])
    first, second = odf.errors()
    odf.retry(first.id)
    odf.run_until_idle()
    assert "B" not in ran and odf.errors() == [second]
    assert [one.error for one in odf.tasks()] == [second.id] * (module == "multi-process")
    odf.skip(second.id)
    odf.run_until_idle()
    assert ran.count("B") == 2 and statuses(odf) == [("COMPLETED", None)] * 3


@pytest.mark.parametrize(
    ("answer", "status"),
    [({}, "ABORTED"), *(({"_sys_new_transaction_status": one}, one) for one in ("ABORTED", "COMPLETED"))],
)
def test_a_family_shares_one_manual_task_whose_answer_ends_it(start, answer, status):
    odf, ran = two_failures(start, "multi-process", [BusinessError("NO"), OSError()])
    [decide] = odf.tasks()
    assert statuses(odf)[0] == ("ERROR_IN_PROGRESS", "HAS_ERROR")
    assert (len(odf.errors()), odf.status().unattended_errors) == (2, 0)
    assert decide.data["_sys_error"]["id"] == decide.error == odf.errors()[0].id
    odf.complete(decide.id, answer)
    odf.run_until_idle()
    assert odf.status().transactions == {status: 3}
    assert not odf.errors() and not odf.waits() and "B" not in ran


def test_a_business_error_is_aborted_without_a_person(start):
    odf = start(Process("p", [Trail("A 1", error=BusinessError).step("A")]), ERROR_HANDLING, **MULTI)
    odf.submit("p", rows(1))
    odf.run_until_idle()
    assert odf.status().transactions == {"ABORTED": 1} and not odf.errors() and not odf.tasks()
    assert [error.resolution for error in odf.errors(include_closed=True)] == ["aborted"]


def handling(**members):
    triage = task("Triage", base=ErrorHandlingTask, **members)
    return Process("errors", [ErrorMonitorTask, triage, ManualTask("decide"), FinalizeErrorHandlingTask])


def test_an_error_handling_task_chooses_what_is_automatic_and_how_it_ends(start):
    handled = []
    errors = handling(
        is_need_manual_error_handling=lambda self, error: error.input["n"] == 2,
        automation_handling=lambda self, transaction: handled.append((transaction.uuid, transaction.status)),
        update_transaction_status=lambda self: "COMPLETED",
    )
    odf = start(Process("p", [Trail("A 1", "A 2").step("A")]), errors, **MULTI)
    [automatic, _] = odf.submit("p", rows(1, 2))
    odf.run_until_idle()
    assert handled == [(automatic, "ERROR_IN_PROGRESS")]
    assert [status for status, _ in statuses(odf)] == ["COMPLETED", "ERROR_IN_PROGRESS"]


def test_a_failure_in_error_handling_waits_for_an_operator_and_one_retry_clears_both(start):
    trail = Trail("A 1")
    errors = handling(is_need_manual_error_handling=lambda self, error: throw(OSError()))
    odf = start(Process("p", [trail.step("A")]), errors, **MULTI)
    [uuid] = odf.submit("p", rows(1))
    odf.run_until_idle()
    assert places(odf) == [("failed", "A"), ("failed", "Triage")]
    trail.broken.clear()
    odf.retry(uuid)
    odf.run_until_idle()
    assert places(odf) == [("completed", None), ("aborted", None)]
    assert [record.state for record in odf.records(state="aborted")] == ["aborted"]
    assert statuses(odf) == [("COMPLETED", None)] and not odf.errors() and not odf.tasks()


@pytest.mark.slow
def test_automatic_handling_cannot_requeue_for_ever(start):
    errors = handling(
        is_need_manual_error_handling=lambda self, error: False,
        update_transaction_status=lambda self: "INTAKE_COMPLETED",
    )
    processing = Process("q", [ProcessingMonitorTask, Trail("A 1").step("A")])
    odf = start(Process("p", [FinalizeIntakeTask]), processing, errors, **MULTI)
    odf.submit("p", rows(1))
    odf.run_until_idle()
    assert ([error.code for error in odf.errors()], len(odf.tasks())) == (["REQUEUE_LIMIT"], 1)


def test_a_failure_after_the_finalizer_is_handled_and_the_status_stays_completed(start):
    odf = start(Process("p", [FinalizeSubmissionTask, Trail("A 1").step("A")]), ERROR_HANDLING, **MULTI)
    odf.submit("p", rows(1))
    odf.run_until_idle()
    odf.complete(odf.tasks()[0].id, {"_sys_new_transaction_status": "COMPLETED"})
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 1} and not odf.errors()


def test_a_siblings_manual_task_gives_way_to_the_familys_and_opens_again(start):
    trail = Trail("A 1")
    odf = start(
        Process("p", [split(rows(1, 2)), ManualTask("look"), trail.step("A"), join([])]), ERROR_HANDLING, **MULTI
    )
    odf.submit("p", [{}])
    odf.run_until_idle()
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert [one.name for one in odf.tasks()] == ["decide"]
    odf.skip(all=True)
    odf.run_until_idle()
    assert [(one.name, one.data) for one in odf.tasks()] == [("look", {"n": 2})]
