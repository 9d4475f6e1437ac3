"""Splits, joins and fan-outs."""

import threading

import pytest
from bots import ERROR_HANDLING, Trail, join, places, rows, split, statuses, task, throw

from odf.core import BusinessError, ManualTask, MultipleResults, Process, SingleResult, UsageError, hookimpl
from odf.multiprocess import FinalizeIntakeTask, FinalizeSubmissionTask, ProcessingMonitorTask
from odf.transaction import JoinTask, LogAndForgetBehavior, RetryTransactionBehavior

PERSISTING = {"errorHandlingModule": "persisting"}


def numbers(children):
    return [child["n"] for child in children]


def test_each_row_is_a_child_transaction_and_the_parent_goes_on_after_the_join(start):
    total = task("Total", base=JoinTask, join=lambda self, children: {"all": [dict(child) for child in children]})
    odf = start(Process("p", [split(rows(1, 2)), Trail().step("A"), total]))
    [parent] = odf.submit("p", [{"order": "O-1"}], reference="order")
    odf.run_until_idle()
    assert odf.show(parent).record.variables == {"order": "O-1", "all": [{"n": 1, "A": True}, {"n": 2, "A": True}]}
    family = [(one.parent_uuid, one.reference, one.status) for one in odf.transactions()]
    assert family == [(None, "O-1", "COMPLETED")] + [(parent, "O-1", "COMPLETED")] * 2


@pytest.mark.parametrize("body", [[], [task("A")]], ids=["no steps", "a step"])
@pytest.mark.parametrize("count", [0, 1, 300])
def test_the_join_runs_once_for_any_number_of_children(start, count, body):
    joined = []
    odf = start(Process("p", [split(rows(*range(count))), *body, join(joined)]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert [numbers(children) for children in joined] == [list(range(count))]
    assert odf.status().transactions == {"COMPLETED": count + 1}


def test_the_join_keeps_the_order_of_the_rows_and_children_complete_with_it(start):
    joined = []
    odf = start(Process("p", [split(rows(1, 2, 3)), ManualTask("look"), join(joined)]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    for one in reversed(odf.tasks()):
        assert (joined, odf.status().transactions, odf.status().stranded) == ([], {"IN_PROGRESS": 4}, 0)
        odf.complete(one.id)
        odf.run_until_idle()
    assert (numbers(*joined), odf.status().transactions) == ([1, 2, 3], {"COMPLETED": 4})


def test_splits_nest(start):
    inner, outer = [], []
    lines = split(lambda data: rows(*range(data["n"])), "Lines")
    odf = start(Process("p", [split(rows(2, 0, 3)), lines, task("A"), join(inner, "Inner"), join(outer)]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert (sorted(map(numbers, inner)), numbers(*outer)) == ([[], [0, 1], [0, 1, 2]], [2, 0, 3])
    assert odf.status().transactions == {"COMPLETED": 9}


def test_a_child_that_ends_early_or_is_forgotten_has_arrived(start):
    trail, joined = Trail("B 2"), []
    leave = task("Leave", lambda self: SingleResult() if self.data["n"] == 1 else None)
    forgets = trail.step("B", handle_exception=lambda *_: odf.get(LogAndForgetBehavior).abort_transaction())
    odf = start(Process("p", [split(rows(1, 2, 3)), leave, forgets, join(joined)]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert (numbers(*joined), sorted(trail)) == ([1, 2, 3], ["B 2", "B 3"])
    assert [status for status, _ in statuses(odf)] == ["COMPLETED", "COMPLETED", "ABORTED", "COMPLETED"]


def test_a_second_split_after_a_send_back_joins_only_its_own_children(start):
    sizes, joined = [3, 2], []
    review = task(
        "Review",
        lambda self: throw(OSError()) if sizes else None,
        handle_exception=lambda *_: odf.get(RetryTransactionBehavior).retry_transaction(),
    )
    odf = start(Process("p", [split(lambda data: rows(*range(sizes.pop(0)))), task("A"), join(joined), review]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert list(map(numbers, joined)) == [[0, 1, 2], [0, 1]]


def test_a_hundred_children_on_eight_threads_join_once_in_order(start):
    together, ran, joined = threading.Barrier(8), [], []

    def run(self):
        ran.append(self.data["n"])
        if self.data["n"] >= 92:
            together.wait(60)

    odf = start(Process("p", [split(rows(*range(100))), task("A", run), join(joined)], concurrency=8))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert sorted(ran) == numbers(*joined) == list(range(100))


@pytest.mark.parametrize("error", [ValueError, BusinessError])
@pytest.mark.parametrize("module", ["persisting", "multi-process"])
def test_an_independent_childs_error_marks_nobody_else_and_the_join_sees_it(start, module, error):
    trail, joined = Trail("A 2", error=error), []
    steps = [split(rows(1, 2, 3), independent=True), trail.step("A"), ManualTask("look"), join(joined)]
    odf = start(Process("p", steps), ERROR_HANDLING, errorHandlingModule=module)
    odf.submit("p", [{}])
    odf.run_until_idle()
    for one in odf.tasks():
        if one.name == "look":
            odf.complete(one.id)
    odf.run_until_idle()
    assert [child.error and child.error.message for child in joined[0]] == [None, "broken", None]
    assert [one == ("COMPLETED", None) for one in statuses(odf)] == [True, True, False, True]


def test_an_independent_child_retried_after_the_join_finishes_by_itself(start):
    trail, joined = Trail("A 2"), []
    odf = start(Process("p", [split(rows(1, 2), independent=True), trail.step("A"), join(joined)]), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    trail.broken.clear()
    odf.retry(all=True)
    odf.run_until_idle()
    assert (len(joined), statuses(odf)) == (1, [("COMPLETED", None)] * 3)


def test_a_join_that_is_retried_with_a_child_waits_for_that_child(start):
    trail = Trail("A 2")

    def strictly(self, children):
        assert not any(child.error for child in children)
        return {"done": [child.get("B") for child in children]}

    steps = [split(rows(1, 2), independent=True), trail.step("A"), trail.step("B")]
    odf = start(Process("p", [*steps, task("Join", base=JoinTask, join=strictly)]), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    trail.broken.clear()
    assert odf.retry(all=True) == 2
    odf.run_until_idle()
    assert odf.records()[0].variables == {"done": [True, True]}


def test_a_row_that_carries_an_error_starts_as_a_failed_child(start):
    class Unreadable(dict):
        error = BusinessError("BAD_ROW")

    trail, joined = Trail(), []
    steps = [split([{"n": 1}, Unreadable(n=2)], independent=True), trail.step("A"), join(joined)]
    odf = start(Process("p", steps), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert (trail, [child.error and child.error.code for child in joined[0]]) == (["A 1"], [None, "BAD_ROW"])


@pytest.mark.parametrize("given", [None, {"n": 1}, [{"n": 1}, {"n": object()}]])
def test_a_split_with_a_bad_row_makes_no_child(start, given):
    odf = start(Process("p", [split(given), task("A"), join([])]), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert places(odf) == [("failed", "Split")]
    assert "a row of step 'Split' can't be stored" in odf.errors()[0].message


def test_children_can_go_on_to_other_processes_without_a_join(start):
    trail = Trail()
    finish = task("Finish", lambda self: setattr(self.current.get(), "status", "COMPLETED"))
    intake = Process("intake", [split(rows(1, 2)), FinalizeIntakeTask])
    odf = start(intake, Process("processing", [ProcessingMonitorTask, trail.step("A"), finish]))
    odf.submit("intake", [{}])
    odf.run_until_idle()
    assert (sorted(trail), odf.status().transactions) == (["A 1", "A 2"], {"COMPLETED": 3})


def test_a_join_needs_a_split(start):
    with pytest.raises(UsageError, match="the join Join has no SplitTask before it"):
        start(Process("p", [task("A"), join([])]))


@pytest.mark.parametrize("last_row_ends_early", [False, True])
def test_a_finalizer_waits_for_every_row_of_a_fan_out(start, last_row_ends_early):
    fan = task("Fan", lambda self: MultipleResults(rows(1, 2)))
    leave = task("Leave", lambda self: SingleResult() if self.data.get("leave") else None)
    intake = Process("intake", [fan, ManualTask("look"), leave, FinalizeIntakeTask])
    odf = start(intake, Process("processing", [ProcessingMonitorTask]))
    odf.submit("intake", [{}])
    odf.run_until_idle()
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert (odf.status().transactions, odf.records("processing")) == ({"IN_PROGRESS": 1}, [])
    odf.complete(odf.tasks()[0].id, {"leave": last_row_ends_early})
    odf.run_until_idle()
    assert (odf.status().transactions, len(odf.records("processing"))) == ({"PROCESSING_IN_PROGRESS": 1}, 1)


def test_a_transaction_is_not_completed_while_a_row_can_still_fail(start):
    trail, fan = Trail("A 2"), task("Fan", lambda self: MultipleResults(rows(1, 2)))
    odf = start(Process("p", [fan, ManualTask("look"), trail.step("A"), FinalizeSubmissionTask]), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    for one in odf.tasks():
        odf.complete(one.id)
        odf.run_until_idle()
    assert statuses(odf) == [("FAILED", "HAS_ERROR")]


def test_aborting_one_child_waits_for_its_other_rows_and_undoes_them(start):
    running, forgotten, undone, joined = threading.Event(), threading.Event(), [], []

    def run(self):
        if self.data["n"] == 1:
            assert running.wait(60)
            raise OSError
        running.set()
        assert forgotten.wait(60)
        return {"booking": 7}

    class Hears:
        @hookimpl
        def odf_event(self, event):
            if event.kind == "step.failed":
                forgotten.set()

    book = task(
        "Book",
        run,
        compensate=lambda self, result: undone.append(result),
        handle_exception=lambda *_: odf.get(LogAndForgetBehavior).abort_transaction(),
    )
    steps = [split(rows(0)), task("Fan", lambda self: MultipleResults(rows(1, 2))), book, join(joined)]
    odf = start(Process("p", steps, concurrency=2), plugins=[Hears()])
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert (undone, len(joined)) == ([{"booking": 7}], 1)
    assert statuses(odf) == [("COMPLETED", None), ("ABORTED", "ABORTED")]
