"""Law 3 through `recover`, a purge and a redeploy."""

from contextlib import suppress

import pytest
from bots import join, rows, split
from bpmn_models import each, element, flows, process, service
from laws.outside import (
    DAY,
    DOWN,
    OK,
    abort_and_recover,
    ends,
    errors,
    undone_by,
)

from odf.core import MultipleResults, Process, UsageError, While
from odf.recovery import Fallback, Handle


def test_recovered_rows_pay_only_what_is_left(begin, outside):
    pay = outside.task("Pay", OK, DOWN, OK, repeatable=False)
    odf = begin(outside.task("Rows", MultipleResults(rows(1, 2)), repeatable=False), pay)
    abort_and_recover(odf, odf.records()[0].id)
    assert (outside.log, outside.keys("Pay"), ends(odf)) == (
        ["Rows", "Pay 1", "Pay 2", "Pay 2"],
        "abb",
        ["ABORTED", "COMPLETED"],
    )


def test_a_payment_stands_through_one_recovery_after_another(begin, outside):
    odf = begin(outside.task("Pay", repeatable=False), outside.task("Ship", DOWN, DOWN, OK))
    abort_and_recover(odf, abort_and_recover(odf, odf.records()[0].id))
    assert (outside.log, ends(odf)) == (["Pay", "Ship", "Ship", "Ship"], ["ABORTED", "ABORTED", "COMPLETED"])


def test_a_payment_stands_when_the_transaction_that_made_it_is_purged_after_its_recovery(begin, outside, clock):
    odf = begin(
        outside.task("Check", OK, DOWN, OK), outside.task("Pay", repeatable=False), outside.task("Ship", DOWN, OK)
    )
    abort_and_recover(odf, odf.records()[0].id)
    clock.advance(2 * DAY)
    odf.purge("1d")
    odf.retry(all=True)
    odf.run_until_idle()
    assert (outside.keys("Pay"), ends(odf)[-1]) == ("a", "COMPLETED")


def test_a_finished_childs_payment_stands_through_a_purge_while_its_parent_is_open(begin, outside, clock):
    steps = split(rows(1), independent=True), outside.task("Pay", repeatable=False), join([])
    odf = begin(*steps, outside.task("Ship", DOWN, OK))
    clock.advance(2 * DAY)
    odf.purge("1d")
    odf.retry(all=True, at="Split")
    odf.run_until_idle()
    assert outside.log == ["Pay 1", "Ship", "Ship"]


def test_a_last_step_of_handle_that_must_not_repeat_stands_after_a_recovery(begin, outside):
    tell = outside.task("Tell", repeatable=False)
    odf = begin(outside.task("Ship", DOWN, recovery=[Handle(tell)]))
    odf.recover(odf.records()[0].id)
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Ship", "Tell", "Ship"], ["ABORTED"] * 2)


ACTIVITIES = {
    "task": service("order", "Pay"),
    "sub-process": element("subProcess", "order", service("Pay", "Pay"), flows("start2 Pay")),
    "call": element("callActivity", "order", calledElement="pay"),
    "instances": service("order", "Pay", each("items")),
}


@pytest.mark.parametrize("repeatable", [True, False])
@pytest.mark.parametrize("activity", ACTIVITIES)
def test_what_a_compensation_handler_has_undone_runs_again_with_a_new_key(rig, outside, activity, repeatable):
    rig.commands |= {"Pay": outside.task("Pay", repeatable=repeatable), "Refund": outside.task("Refund")}
    rig.processes.append(Process("pay", [rig.commands["Pay"]]))
    parts = ACTIVITIES[activity], undone_by("order", "Refund"), element("userTask", "wait")
    record = rig.load(process(*parts, flows("start order wait"))).run({"items": [1]})
    rig.odf.abort(abort_and_recover(rig.odf, record.id))
    rig.work()
    assert (outside.log, outside.keys("Pay", "Refund")) == (["Pay", "Refund"] * 2, "abcd")


def test_a_worker_with_newer_code_does_not_repeat_what_was_claimed_as_not_repeatable(staged, outside):
    staged.begin(outside.task("Pay", staged.after(40), repeatable=False))
    newer = staged.start(Process("p", [outside.task("Pay")]))
    staged.replace_workers(newer)
    staged.run(DAY)
    assert (outside.log, errors(newer)) == (["Pay"], ["Pay IN_DOUBT?"])


@pytest.mark.parametrize(("before", "left"), [(False, []), (True, ["Pay ALREADY_DONE?"])])
def test_a_done_step_is_not_repeated_if_either_version_of_it_forbids_that(begin, outside, before, left):
    ship = outside.task("Ship", DOWN, OK)
    begin(outside.task("Pay", repeatable=before), ship).close()
    odf = begin(outside.task("Pay", repeatable=not before), outside.task("Added"), ship, rows=[])
    odf.retry(all=True, at="Pay")
    odf.run_until_idle()
    assert (outside.keys("Pay"), errors(odf)) == ("a", left)


def test_what_a_recovered_child_paid_is_not_paid_when_its_parent_splits_again(begin, outside):
    pay = outside.task("Pay", repeatable=False)
    steps = split(rows(1), independent=True), outside.task("Check", DOWN, OK), pay, join([])
    odf = begin(*steps, outside.task("Ship", DOWN, OK))
    abort_and_recover(odf, odf.errors()[0].record)
    odf.retry(all=True, at="Split")
    odf.run_until_idle()
    assert outside.keys("Pay") == "a"


def test_a_parent_splits_again_once_its_recovered_child_has_been_aborted(begin, outside):
    steps = split(rows(1), independent=True), outside.task("Check", DOWN, DOWN, OK), outside.task("Pay"), join([])
    odf = begin(*steps, outside.task("Ship", DOWN, OK))
    abort_and_recover(odf, odf.errors()[0].record)
    odf.retry(next(error.id for error in odf.errors() if error.task == "bots.Ship"), at="Split")
    odf.run_until_idle()
    assert (outside.keys("Pay"), odf.waits(), odf.records()[0].state) == ("a", [], "completed")


def test_a_recovered_childs_loop_is_not_paid_again_when_its_parent_splits_again(begin, outside):
    pay = outside.task("Pay", lambda bot: {"paid": True}, repeatable=False)
    row = outside.task("Check", DOWN, OK), While(lambda data: "paid" not in data, [pay])
    odf = begin(split(rows(1), independent=True), *row, join([]), outside.task("Ship", DOWN, OK))
    abort_and_recover(odf, odf.errors()[0].record)
    odf.retry(all=True, at="Split")
    odf.run_until_idle()
    assert (outside.keys("Pay"), errors(odf)) == ("a", [])


def test_a_dependent_row_of_a_loop_is_not_recovered_with_another_turns_keys(begin, outside):
    odf = begin(While(lambda data: True, [split(rows(1)), outside.task("Pay", DOWN), join([])]))
    odf.abort(row := odf.errors()[0].record)
    odf.run_until_idle()
    with pytest.raises(UsageError, match="a row of a split in a loop"):
        odf.recover(row)
    assert not odf.show(row).recoverable


def test_recovering_a_family_and_then_its_child_pays_once(begin, outside):
    odf = begin(split(rows(1)), outside.task("Check", DOWN, OK), outside.task("Pay", repeatable=False), join([]))
    parent, child = odf.records()
    abort_and_recover(odf, parent.id)
    with suppress(UsageError):
        odf.recover(child.id)
    odf.run_until_idle()
    assert outside.keys("Pay") == "a"


def test_a_done_fallback_that_a_redeploy_removes_stands_and_the_record_goes_on(begin, outside):
    ship = outside.task("Ship", DOWN, OK)
    begin(
        outside.task("Pay", DOWN, repeatable=False, recovery=[Fallback(outside.task("Other", repeatable=False))]), ship
    ).close()
    odf = begin(outside.task("Pay", repeatable=False), ship, rows=[])
    odf.retry(all=True, at="Pay")
    odf.run_until_idle()
    assert (outside.log, errors(odf)) == (["Pay", "Other", "Ship", "Ship"], [])
