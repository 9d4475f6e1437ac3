import pytest
from bots import rows, statuses, task, throw

from odf.core import MultipleResults, Process
from odf.multiprocess import FinalizeIntakeTask, ProcessingMonitorTask
from odf.recovery import Compensate
from odf.transaction import InputMonitorTask


@pytest.mark.parametrize("bad", [1, 2])
def test_a_row_of_a_fan_out_undoes_and_repeats_its_own_steps_only(begin, outside, bad):
    pay = outside.task("Pay", lambda row: throw(OSError()) if row["n"] == bad else None, recovery=(Compensate(),))
    fan, hotel = outside.task("Fan", MultipleResults(rows(1, 2))), outside.task("Hotel", dict, undo=True)
    odf = begin(outside.task("Open", undo=True), fan, hotel, pay)
    odf.run_until_idle()
    assert (outside.of("undo Hotel", "data"), outside.of("undo Open", "data")) == (rows(bad), [])

    outside.does["Pay"] = None
    odf.retry(all=True)
    odf.run_until_idle()
    assert sorted(outside.of("Hotel", "data"), key=lambda row: row["n"]) == rows(1, bad, 2)
    assert [record.variables for record in odf.records()] == rows(1, 2)


@pytest.mark.parametrize("module", ["persisting", "multi-process"])
def test_a_retry_that_starts_in_an_earlier_process_goes_through_the_later_ones_again(start, outside, module):
    monitor = task("Monitor", base=InputMonitorTask, poll=lambda self: ["a"], status="INTAKE_IN_PROGRESS")
    pay = outside.task("Pay", OSError(), recovery=(Compensate(),))
    done = task("Done", lambda self: setattr(self.current.get(), "status", "COMPLETED"))
    odf = start(
        Process("intake", [monitor, outside.task("Hotel", undo=True), FinalizeIntakeTask]),
        Process("processing", [ProcessingMonitorTask, pay, done]),
        errorHandlingModule=module,
    )
    odf.run_until_idle()

    outside.does["Pay"] = None
    odf.retry(all=True)
    odf.run_until_idle()
    assert outside.names == ["Hotel", "Pay", "undo Hotel", "Hotel", "Pay"]
    assert statuses(odf) == [("COMPLETED", None)]


def test_aborting_a_fan_out_undoes_every_row_and_what_they_share(begin, outside):
    pay = outside.task("Pay", lambda row: throw(OSError()) if row["n"] == 2 else None, recovery=(Compensate(),))
    fan, hotel = outside.task("Fan", MultipleResults(rows(1, 2))), outside.task("Hotel", dict, undo=True)
    odf = begin(outside.task("Open", undo=True), fan, hotel, pay)
    odf.run_until_idle()
    odf.abort(all=True)
    odf.run_until_idle()
    assert (outside.of("undo Hotel", "data"), outside.names[-1]) == (rows(2, 1), "undo Open")
