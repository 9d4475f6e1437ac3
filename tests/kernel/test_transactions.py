"""Statuses, the task types that work on them, and the two behaviours."""

from contextlib import suppress

import pytest
from bots import ERROR_HANDLING, MODULES, Bot, Trail, join, places, rows, split, statuses, story, task, throw

from odf.core import ManualTask, MultipleResults, OdfFrameworkException, Process, SingleResult, TaskInput, TaskVariable
from odf.multiprocess import FinalizeIntakeTask, FinalizeProcessingTask, ProcessingMonitorTask
from odf.transaction import (
    CurrentTransaction,
    Files,
    InputConverterTask,
    LogAndForgetBehavior,
    RetryTransactionBehavior,
    TransactionProcessorTask,
    TransactionStatus,
)

PERSISTING = {"errorHandlingModule": "persisting"}


def sets(status, name="Set"):
    return task(name, lambda self: setattr(self.current.get(), "status", status))


class Forgets(Bot):
    def __init__(self, data: TaskInput, behavior: LogAndForgetBehavior):
        self.data, self.behavior = data, behavior

    def handle_exception(self, logic, error):
        return self.behavior.abort_transaction()


class SendsBack(Forgets):
    def __init__(self, data: TaskInput, behavior: RetryTransactionBehavior):
        self.data, self.behavior = data, behavior

    def handle_exception(self, logic, error):
        return self.behavior.retry_transaction()


def test_a_submitted_record_is_in_progress_until_it_ends_clean(start, clock):
    odf = start(Process("p", [ManualTask("look")]))
    began, [uuid] = clock.now(), odf.submit("p", [{"order": "O-1"}], reference="order")
    [open_one] = odf.transactions(reference="O-1")
    assert (open_one.uuid, open_one.parent_uuid, open_one.start_time, open_one.end_time) == (uuid, None, began, None)
    assert TransactionStatus.IN_PROGRESS.applies_to(open_one) and not TransactionStatus.COMPLETED.applies_to(open_one)
    clock.advance(60)
    odf.complete(odf.tasks()[0].id)
    assert [(one.status, one.end_time) for one in odf.transactions()] == [("COMPLETED", clock.now())]
    assert odf.transactions(reference="O-2") == []


def test_a_change_to_the_loaded_transaction_is_saved_with_the_step(start):
    def run(self):
        transaction = self.current.get()
        transaction.status, transaction.reference = "CHECKED", self.data[TaskVariable.TRANSACTION_ID]
        self.current.update_if_loaded()
        assert statuses(odf) == [("IN_PROGRESS", None)]
        return self.current.to_task_output()

    odf = start(Process("p", [task("A", run), task("B", lambda self: {"saw": self.current.status})]))
    [uuid] = odf.submit("p", rows(1))
    odf.run_until_idle()
    assert [(record.reference, record.variables) for record in odf.records()] == [(uuid, {"n": 1, "saw": "CHECKED"})]


def test_a_status_that_nobody_watches_is_stranded_until_it_is_aborted(start):
    odf = start(Process("p", [sets("PARKED")]))
    [uuid] = odf.submit("p", [{}])
    odf.run_until_idle()
    assert (odf.status().stranded, [one.uuid for one in odf.transactions(stranded=True)]) == (1, [uuid])
    odf.abort(uuid)
    assert (odf.status().stranded, odf.status().transactions) == (0, {"ABORTED": 1})


@pytest.mark.parametrize("final", ["COMPLETED", "ABORTED"])
@pytest.mark.parametrize("later", ["IN_PROGRESS", "COMPLETED", "ABORTED"])
def test_a_final_status_never_changes(start, final, later):
    odf = start(Process("p", [sets(final), sets(later, "Later")]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert odf.status().transactions == {final: 1}


@pytest.mark.parametrize("status", [None, "", 5])
def test_a_status_is_a_text(start, status):
    odf = start(Process("p", [sets(status)]), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert "a transaction's status is a text" in odf.errors()[0].message


def test_there_is_no_current_transaction_outside_a_step(start):
    with pytest.raises(OdfFrameworkException, match="belongs to a running step"):
        start(Process("p", [task("A")])).get(CurrentTransaction).get()


def test_a_processor_task_works_on_the_transactions_that_it_chooses(start):
    class Approve(TransactionProcessorTask):
        def should_process_transaction(self, current):
            return current.get().reference == "2"

        def do_with_transaction(self, transaction):
            transaction.status = "APPROVED"

    odf = start(Process("p", [Approve]))
    odf.submit("p", rows(1, 2), reference="n")
    odf.run_until_idle()
    assert statuses(odf) == [("COMPLETED", None), ("APPROVED", None)]


def test_a_converter_task_saves_what_each_input_becomes(start):
    saved = []

    class Convert(InputConverterTask):
        def find_input_entities(self, transaction):
            return transaction.reference.split()

        def convert(self, entity):
            return None if entity == "spam" else entity.upper()

        def save(self, entity):
            saved.append(entity)

    odf = start(Process("p", [Convert]))
    odf.submit("p", [{"words": "a spam b"}], reference="words")
    odf.run_until_idle()
    assert saved == ["A", "B"]


def test_a_converter_task_s_methods_may_be_async(start):
    saved = []

    class Convert(InputConverterTask):
        async def should_process_transaction(self, current):
            return current.get().reference == "2"

        async def find_input_entities(self, transaction):
            return [transaction.reference]

        async def convert(self, entity):
            return int(entity)

        async def save(self, entity):
            saved.append(entity)

    odf = start(Process("p", [Convert]))
    odf.submit("p", rows(1, 2), reference="n")
    odf.run_until_idle()
    assert saved == [2]


def test_an_attached_file_outlives_the_failure_of_its_step(start):
    step = task("A", lambda self: odf.get(Files).attach("C:\\shots\\page.html", "<p>é") or throw(OSError()))
    odf = start(Process("p", [step]), **PERSISTING)
    [uuid] = odf.submit("p", [{}])
    odf.run_until_idle()
    [file] = odf.show(uuid).files
    assert (file.name, file.step, file.attempt, odf.file(file.id)[1]) == ("page.html", "A", 1, "<p>é".encode())


@pytest.mark.parametrize("module", MODULES)
def test_log_and_forget_logs_undoes_and_aborts_with_no_error_left(start, logged, module):
    trail = Trail("C 1")
    steps = [trail.undoable("A"), trail.undoable("B"), trail.step("C", base=Forgets), trail.step("D")]
    odf = start(Process("p", steps), ERROR_HANDLING, errorHandlingModule=module)
    [uuid] = odf.submit("p", rows(1))
    odf.run_until_idle()
    assert trail == ["A 1", "B 1", "C 1", "undo B 1", "undo A 1"]
    assert (statuses(odf), places(odf), odf.errors()) == ([("ABORTED", "ABORTED")], [("aborted", None)], [])
    assert f"Transaction {uuid} was aborted" in "".join(logged)


@pytest.mark.parametrize("module", MODULES)
def test_retry_transaction_starts_over_five_times_and_then_delegates(start, module):
    trail = Trail("B 2")
    count = task("Count", lambda self: {"n": self.data["n"] + 1})
    odf = start(Process("p", [count, trail.step("B", base=SendsBack)]), errorHandlingModule=module)
    [uuid] = odf.submit("p", rows(1))
    with suppress(OdfFrameworkException):
        odf.run_until_idle()
    assert (trail, len(set(trail.keys))) == (["B 2"] * 6, 1)
    assert story(odf, uuid).count("record.sent_back") == 5
    assert [error.message for error in odf.errors()] == ["broken"]


def test_retry_transaction_goes_back_to_the_status_that_its_monitor_watches(start):
    trail = Trail("B 1")
    mend = task("Mend", should_run=lambda self: "B 1" in trail, run=lambda self: trail.broken.clear())
    steps = [ProcessingMonitorTask, mend, trail.step("B", base=SendsBack), FinalizeProcessingTask]
    odf = start(Process("intake", [trail.step("A"), FinalizeIntakeTask]), Process("processing", steps))
    [uuid] = odf.submit("intake", rows(1))
    odf.run_until_idle()
    entered = [event.detail["status"] for event in odf.show(uuid).history if event.kind == "status.changed"]
    assert entered == ["INTAKE_COMPLETED", "PROCESSING_IN_PROGRESS"] * 2 + ["PROCESSING_COMPLETED"]
    assert trail == ["A 1", "B 1", "B 1"]


def test_retry_transaction_sends_a_child_back_to_its_own_first_step(start):
    trail = Trail("B 2")
    steps = [split(rows(1, 2)), trail.step("A"), trail.step("B", base=SendsBack), join([])]
    odf = start(Process("p", steps), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert (trail.count("A 1"), trail.count("A 2"), len(odf.transactions())) == (1, 6, 3)


@pytest.mark.parametrize("failing", ["B 1", "B 2"])
def test_retry_transaction_does_not_make_the_rows_of_a_fan_out_again(start, failing):
    trail, fans = Trail(failing), []
    fan = task("Fan", lambda self: fans.append(1) or MultipleResults(rows(1, 2)))
    odf = start(Process("p", [fan, trail.step("B", base=SendsBack)]), **PERSISTING)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert (fans, len(odf.records()), trail.count(failing)) == ([1], 2, 6)


def test_a_step_that_ran_again_under_one_key_is_undone_once(start):
    trail = Trail("B 1")
    odf = start(Process("p", [trail.undoable("A"), trail.step("B", base=SendsBack)]), **PERSISTING)
    odf.submit("p", rows(1))
    odf.run_until_idle()
    odf.abort(all=True)
    odf.run_until_idle()
    assert (trail.count("A 1"), trail.count("undo A 1")) == (6, 1)


def test_a_handler_can_requeue_by_hand_with_a_status_and_an_empty_result(start):
    def requeue(self, logic, error):
        trail.broken.clear()
        self.current.get().status = TransactionStatus.INTAKE_COMPLETED
        self.current.update_if_loaded()
        return SingleResult()

    trail = Trail("A 1")
    steps = [ProcessingMonitorTask, trail.step("A", handle_exception=requeue), trail.step("B"), sets("COMPLETED")]
    odf = start(Process("intake", [FinalizeIntakeTask]), Process("processing", steps))
    odf.submit("intake", rows(1))
    odf.run_until_idle()
    assert (trail, statuses(odf)) == (["A 1", "A 1", "B 1"], [("COMPLETED", None)])


def test_a_handler_can_abort_by_hand_and_later_tasks_are_skipped(start):
    def abort(self, logic, error):
        transaction = self.current.get()
        transaction.status = transaction.error_status = TransactionStatus.ABORTED
        return self.current.to_task_output()

    trail = Trail("A 1")
    odf = start(Process("p", [trail.step("A", handle_exception=abort), ManualTask("look"), trail.step("B")]))
    odf.submit("p", rows(1))
    odf.run_until_idle()
    assert (trail, statuses(odf), odf.tasks()) == (["A 1"], [("ABORTED", "ABORTED")], [])
