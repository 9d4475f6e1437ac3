"""Input monitors and status monitors."""

import pytest
from bots import ERROR_HANDLING, MODULES, Trail, places, rows, statuses, task, throw

from odf.core import ManualTask, MultipleResults, OdfFrameworkException, Process, SingleResult, UsageError
from odf.multiprocess import (
    FinalizeIntakeTask,
    FinalizeProcessingTask,
    FinalizeSubmissionTask,
    ProcessingMonitorTask,
    StatusMonitorTask,
    SubmissionMonitorTask,
)
from odf.recovery import Fallback, Handle
from odf.transaction import Input, InputMonitorTask, RetryTransactionBehavior

PERSISTING = {"errorHandlingModule": "persisting"}


def watch(source, **members):
    return task("Watch", base=InputMonitorTask, **{"poll": lambda self: source, **members})


@pytest.mark.parametrize("module", MODULES)
def test_a_transaction_passes_intake_processing_and_submission(start, clock, module):
    began, trail = clock.time(), Trail()
    monitor = watch([Input("mail-1", {"n": 1}, "Invoice 7")], status="INTAKE_IN_PROGRESS")
    odf = start(
        Process("intake", [monitor, FinalizeIntakeTask]),
        Process("processing", [ProcessingMonitorTask, trail.step("A"), FinalizeProcessingTask]),
        Process("submission", [SubmissionMonitorTask, trail.step("B"), FinalizeSubmissionTask]),
        ERROR_HANDLING,
        errorHandlingModule=module,
    )
    odf.run_until_idle(wait=3600)
    [transaction] = odf.transactions(reference="Invoice 7")
    assert [event.detail["status"] for event in odf.show(transaction).history if event.kind == "status.changed"] == [
        "INTAKE_COMPLETED", "PROCESSING_IN_PROGRESS", "PROCESSING_COMPLETED", "SUBMISSION_IN_PROGRESS", "COMPLETED",
    ]  # fmt: skip
    assert odf.records("submission")[0].variables == {"n": 1, "A": True, "B": True}
    assert clock.time() == began


def test_each_key_is_taken_once_across_polls_and_restarts(start):
    source, taken = ["a", "b", "a", "é\0" * 600 + "1", "é\0" * 600 + "2"], []
    process = Process("p", [watch(source, take=lambda self, item, transaction: taken.append(item.key))])
    start(process).run_until_idle()
    source.append("c")
    start(process).run_until_idle()
    assert taken == list(dict.fromkeys(source))


def test_a_run_polls_until_a_poll_brings_nothing(start):
    pages = [["a"], ["b"], [], ["later"]]
    odf = start(Process("p", [watch(None, poll=lambda self: pages.pop(0))]))
    odf.run_until_idle(wait=3600)
    assert [one.reference for one in odf.transactions()] == ["a", "b"]


@pytest.mark.parametrize("output", [SingleResult({"n": 1}), MultipleResults(rows(1, 2)), MultipleResults([])])
def test_an_input_is_acknowledged_as_it_was_polled_whatever_take_returns(start, output):
    told = []
    monitor = watch(
        [Input("a", {"path": "in/a"})],
        take=lambda self, item, transaction: output,
        acknowledge=lambda self, item: told.append((item.key, item.variables["path"])),
    )
    odf = start(Process("p", [monitor]))
    odf.run_until_idle()
    assert (set(told), statuses(odf)) == ({("a", "in/a")}, [("COMPLETED", None)])


def test_a_monitor_is_undone_once_for_what_it_took(start):
    undone = []
    monitor = watch(
        ["a"],
        take=lambda self, item, transaction: {"n": 1},
        acknowledge=lambda self, item: None,
        compensate=lambda self, result: undone.append(result),
    )
    start(Process("p", [monitor, Trail("A 1").step("A", recovery=(Handle(),))])).run_until_idle()
    assert undone == [{"n": 1}]


def test_a_monitors_fallback_does_not_stand_in_for_its_acknowledgement(start):
    trail = Trail()
    monitor = watch(
        [Input("a", {"n": 1})], acknowledge=lambda self, item: throw(OSError()), recovery=(Fallback(trail.step("B")),)
    )
    odf = start(Process("p", [monitor]), **PERSISTING)
    odf.run_until_idle()
    assert (trail, places(odf)) == ([], [("failed", "Watch.acknowledge")])


def test_a_bad_input_fails_its_own_transaction_and_is_not_acknowledged(start):
    acknowledged = []
    monitor = watch(
        ["unreadable", Input("unstorable", {"x": object()}), Input("shapeless", None), "good"],
        take=lambda self, item, transaction: throw(OSError()) if item.key == "unreadable" else None,
        acknowledge=lambda self, item: acknowledged.append(item.key),
    )
    odf = start(Process("p", [monitor]), **PERSISTING)
    odf.run_until_idle()
    assert ([status for status, _ in statuses(odf)], acknowledged) == (["FAILED"] * 3 + ["COMPLETED"], ["good"])


def test_a_poll_that_returns_one_text_is_an_error_not_an_input_per_letter(start):
    with pytest.raises(OdfFrameworkException, match="poll returns a list of inputs or keys, not a str"):
        start(Process("p", [watch("mail.eml")])).run_until_idle()


@pytest.mark.parametrize("listed", [Input(None), Input(""), None, {"id": 1}, object()], ids=range(5))
def test_a_key_that_tells_no_inputs_apart_is_an_error_and_none_is_taken(start, listed):
    odf = start(Process("p", [watch([listed, listed])]))
    with pytest.raises(OdfFrameworkException, match="doesn't tell one input from another"):
        odf.run_until_idle()
    assert odf.transactions() == []


def test_a_number_is_a_key(start):
    odf = start(Process("p", [watch([0, Input(1)])]))
    odf.run_until_idle()
    assert [record.reference for record in odf.records()] == ["0", "1"]


def test_the_source_is_acknowledged_after_the_commit_and_retried_by_itself(start):
    taken, saved = [], []

    def acknowledge(self, item):
        saved.append(odf.records()[0].variables["text"])
        if len(saved) == 1:
            raise OSError

    monitor = watch(["a"], take=lambda self, *_: taken.append(1) or {"text": "hi"}, acknowledge=acknowledge)
    odf = start(Process("p", [monitor]), **PERSISTING)
    odf.run_until_idle()
    odf.retry(all=True)
    odf.run_until_idle()
    assert (taken, saved, places(odf)) == ([1], ["hi", "hi"], [("completed", None)])


def test_an_input_that_is_passed_over_is_still_acknowledged(start):
    seen = []
    monitor = watch(["a"], take=lambda *_: SingleResult(), acknowledge=lambda self, item: seen.append(item.key))
    odf = start(Process("p", [monitor, task("Next", lambda self: seen.append("next"))]))
    odf.run_until_idle()
    assert (seen, places(odf)) == (["a"], [("completed", None)])


def test_starting_over_keeps_what_was_taken_and_drops_what_came_after(start):
    taken, trail = [], Trail("B 2")
    monitor = watch(["a"], take=lambda self, *_: taken.append(1) or {"n": 1})
    count = task("Count", lambda self: {"n": self.data["n"] + 1})
    again = trail.step("B", handle_exception=lambda *_: odf.get(RetryTransactionBehavior).retry_transaction(1))
    odf = start(Process("p", [monitor, count, again]), **PERSISTING)
    odf.run_until_idle()
    odf.abort(all=True)
    odf.recover(odf.records()[0].id)
    odf.run_until_idle()
    assert (taken, trail) == ([1], ["B 2"] * 4)


def test_a_row_submitted_by_hand_passes_the_monitor(start):
    trail = Trail()
    odf = start(Process("p", [watch([], take=lambda *_: throw(OSError())), trail.step("A")]))
    odf.submit("p", rows(1))
    odf.run_until_idle()
    assert trail == ["A 1"]


def test_a_status_monitor_fires_once_for_each_entry_into_its_status(start):
    def sets(status):
        return task("Set", lambda self: setattr(self.current.get(), "status", status))

    monitor = type("Reviews", (StatusMonitorTask,), {"watches": "TO_REVIEW"})
    steps = [sets("TO_REVIEW"), sets("TO_REVIEW"), ManualTask("look"), sets("OTHER"), sets("TO_REVIEW")]
    odf = start(Process("p", steps), Process("review", [monitor]))
    odf.pause("review")
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert places(odf, "review") == [("ready", "Reviews")]
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert places(odf, "review") == [("ready", "Reviews")] * 2


def test_a_transaction_that_keeps_being_requeued_ends_in_the_chain(start):
    requeue = task("Requeue", lambda self: setattr(self.current.get(), "status", "INTAKE_COMPLETED"))
    odf = start(Process("p", [FinalizeIntakeTask]), Process("q", [ProcessingMonitorTask, requeue]), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert ([error.code for error in odf.errors()], len(odf.records("q"))) == (["REQUEUE_LIMIT"], 101)


@pytest.mark.parametrize(
    ("processes", "message"),
    [
        ([Process("p", [task("A"), watch([])])], "must be its process's first step"),
        ([Process("p", [task("A"), ProcessingMonitorTask])], "must be its process's first step"),
        ([Process("p", [StatusMonitorTask])], "needs `watches`"),
        ([Process(name, [ProcessingMonitorTask]) for name in "pq"], "'p' already watches INTAKE_COMPLETED"),
    ],
)
def test_a_misplaced_monitor_is_refused(start, processes, message):
    with pytest.raises(UsageError, match=message):
        start(*processes)
