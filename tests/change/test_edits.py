"""Law 9: a redeploy never changes a decision."""

from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from bots import Bot
from laws.conftest import Finish
from laws.outside import DAY, DOWN, LOST, OK, ends, errors
from loguru import logger
from pydantic import BaseModel, Field

from odf.app import InvalidAnswer, Odf
from odf.core import ManualTask, Parallel, Process, Sleep, Step, UsageError, When, Within
from odf.multiprocess import FinalizeIntakeTask, ProcessingMonitorTask
from odf.recovery import Compensate, Fallback


def large(record):
    return record["amount"] > 1000


def foreign(record):
    return record["country"] != "DE"


def answer(odf, **given):
    odf.complete(odf.tasks()[0].id, given)
    odf.run_until_idle(DAY)
    return odf


def test_unnamed_branches_keep_their_conditions_when_their_names_shift(begin, outside):
    def steps(review):
        return ManualTask("Receive"), When(large, [review, ManualTask("Approve")]), outside.task("Pay")

    begin(*steps(When(foreign, [ManualTask("Tax")])), rows=[{"amount": 50_000, "country": "DE"}])
    odf = answer(begin(*steps(When(foreign, [When(lambda record: True, [ManualTask("Tax")])])), rows=[]))
    assert ([task.name for task in odf.tasks()], outside.log) == (["Approve"], [])


def test_a_changed_condition_is_taken_and_an_inverted_one_holds_the_record(begin, outside):
    pay, reject = outside.task("Pay"), outside.task("Reject")
    begin(ManualTask("Look"), When(large, [pay], [reject], name="which?"), rows=[{"amount": 50}] * 2)
    answer(begin(ManualTask("Look"), When(lambda record: record["amount"] > 10, [pay], [reject]), rows=[]))
    odf = answer(begin(ManualTask("Look"), When(lambda record: True, [reject], [pay], name="which?"), rows=[]))
    assert (outside.log, errors(odf)) == (["Pay"], ["which? MISSING_STEP"])
    assert "odf migrate p --map 'which?=NEW'" in odf.errors()[0].message and "skip" not in odf.errors()[0].message
    with pytest.raises(UsageError, match="can't be skipped"):
        odf.skip(odf.errors()[0].id)


class Line(BaseModel):
    price: Decimal = Field(gt=0)


class Approval(BaseModel):
    approved: bool
    level: Literal["A", "B"] = "A"
    pay_by: date | None = Field(None, alias="payBy")
    lines: list[Line] = []


class Other(BaseModel):
    approved: str


@pytest.mark.parametrize("today", [[ManualTask("Approve it", Approval)], [ManualTask("Approve", Other)], []])
def test_an_open_task_keeps_its_form_when_it_is_renamed_changed_or_removed(begin, outside, today):
    pay = When(lambda record: record["approved"], [outside.task("Pay")])
    form = begin(ManualTask("Approve", Approval), pay).tasks()[0].form
    odf = begin(*today, pay, rows=[])
    assert odf.tasks()[0].form == form
    with pytest.raises(InvalidAnswer) as refusal:
        answer(odf, approved="perhaps", level="C", lines=[{"price": 0}])
    assert set(refusal.value.problems) == {"approved", "level", "lines"}
    answer(odf, approved="no", pay_by="2030-01-31", lines=[{"price": "0.10"}])
    given = {"approved": False, "level": "A", "payBy": date(2030, 1, 31), "lines": [{"price": Decimal("0.10")}]}
    assert (odf.records()[0].variables, outside.log, ends(odf)) == (given, [], ["COMPLETED"])


def test_an_approval_that_is_removed_is_still_asked_of_earlier_records(begin, outside):
    begin(ManualTask("Look"), ManualTask("Approve", Approval), outside.task("Pay"))
    odf = answer(begin(ManualTask("Look"), outside.task("Pay"), rows=[]))
    assert ([task.name for task in odf.tasks()], outside.log) == (["Approve"], [])


@pytest.mark.parametrize("migrates", [False, True])
def test_a_renamed_step_keeps_its_key_its_doubt_and_its_fallback(begin, outside, migrates):
    pay = outside.task("Pay", LOST, OK, recovery=[Fallback(outside.task("Cheque"))])
    begin(pay)
    odf = begin(Step(pay, name="Transfer"), rows=[])
    if migrates:
        assert odf.migrate("p").count == 1
    assert errors(odf) == [f"{'Transfer' if migrates else 'Pay'} NO_ANSWER?"]
    odf.retry(all=True)
    odf.run_until_idle()
    assert (outside.log, outside.keys("Pay"), ends(odf)) == (["Pay", "Pay"], "aa", ["COMPLETED"])


class Price(Bot):
    def run(self):
        return {"price": 5}


class Quote(Bot):
    def run(self):
        return {"price": 5}


class Refund(Bot):
    def run(self):
        return {"refunded": 5}


@pytest.mark.parametrize(("today", "held"), [(Quote, []), (Refund, ["Price MISSING_STEP"])])
def test_a_class_that_is_only_renamed_is_known_and_another_in_its_place_is_not(begin, today, held):
    begin(ManualTask("Look"), Price)
    odf = answer(begin(ManualTask("Look"), today, rows=[]))
    assert (errors(odf), "refunded" in odf.records()[0].variables) == (held, False)


def test_a_recovered_transaction_knows_a_payment_that_was_renamed_since(begin, outside):
    pay, ship = outside.task("Pay", repeatable=False), outside.task("Ship", DOWN, OK)
    begin(pay, ship).abort(all=True)
    odf = begin(Step(pay, name="Transfer"), Parallel([ship], [outside.task("Tell")]), rows=[])
    odf.recover(odf.records()[0].id)
    odf.run_until_idle()
    assert (outside.log, outside.keys("Ship")) == (["Pay", "Ship", "Ship", "Tell"], "aa")


def test_a_transaction_that_was_undone_into_an_earlier_process_knows_a_payment_that_was_renamed_since(begin, outside):
    reserve, pay = outside.task("Reserve", undo=[OK]), outside.task("Pay", repeatable=False)
    ship = outside.task("Ship", DOWN, OK, recovery=[Compensate()])

    def deploy(paying, **options):
        later = Process("processing", [ProcessingMonitorTask, paying, ship])
        return begin(reserve, FinalizeIntakeTask, beside=[later], **options)

    deploy(pay)
    odf = deploy(Step(pay, name="Transfer"), rows=[])
    odf.retry(all=True)
    odf.run_until_idle(DAY)
    assert (outside.log, errors(odf)) == (["Reserve", "Pay", "Ship", "undo Reserve", "Reserve", "Ship"], [])


def test_a_purge_leaves_a_rerun_what_it_needs_to_know_a_renamed_payment(begin, outside):
    look, pay = outside.task("Look", OK, DOWN, OK), outside.task("Pay", repeatable=False)

    def deploy(paying, **options):
        later = Process("processing", [ProcessingMonitorTask, paying, Finish])
        return begin(look, FinalizeIntakeTask, beside=[later], **options)

    deploy(pay)
    odf = deploy(Step(pay, name="Transfer"), rows=[])
    odf.rerun(odf.records()[0].id)
    odf.run_until_idle()
    assert odf.purge(0).transactions == 0
    odf.retry(all=True)
    odf.run_until_idle()
    assert (outside.log, errors(odf), odf.purge(0).transactions) == (["Look", "Pay", "Look", "Look"], [], 2)


def test_an_old_worker_leaves_a_newer_step_alone_and_status_says_so(start, outside):
    first = outside.task("First")
    old, new = start(Process("p", [first])), start(Process("p", [first, outside.task("Check")]))
    new.submit("p", [{}])
    old.run_until_idle()
    assert (outside.log, errors(old), new.status().unrunnable) == (["First"], [], {"p": 1})
    new.run_until_idle()
    assert (ends(new), new.status().unrunnable) == (["COMPLETED"], {})


def test_steps_that_an_old_worker_finishes_in_time_end_a_time_limit_that_it_lacks(start, outside, clock):
    first, late = outside.task("First"), outside.task("WriteOff")
    old, new = start(Process("p", [first])), start(Process("p", [Within(60, [first], otherwise=[late])]))
    new.submit("p", [{}])
    old.run_until_idle()
    clock.advance(100)
    new.run_until_idle()
    assert (outside.log, ends(new)) == (["First"], ["COMPLETED"])


def test_after_a_rollback_a_timer_that_no_worker_can_fire_is_shown_and_migrate_holds_it(start, outside, clock):
    first = outside.task("First")
    old, new = start(Process("p", [first])), start(Process("p", [Sleep(60), first]))
    new.submit("p", [{}])
    old.run_until_idle()
    assert old.status().unrunnable == {}
    clock.advance(100)
    old.run_until_idle()
    assert (errors(old), old.status().unrunnable, new.status().unrunnable) == ([], {"p": 1}, {"p": 1})
    old.migrate("p")
    assert (errors(old), old.status().unrunnable) == (["Sleep MISSING_STEP"], {})


def test_another_code_beside_open_work_says_so(begin, database):
    begin(ManualTask("Look"))
    lines = []
    sink = logger.add(lines.append, level="WARNING")
    Odf.of(Process("p", [Price]), code="other", **database).close()
    logger.remove(sink)
    assert "1 open transactions under code=usecase" in lines[0]


def test_a_new_inner_branch_is_not_taken_for_the_changed_one_around_it(begin, outside):
    pay = outside.task("Pay")
    begin(ManualTask("Look"), When(large, [pay]), rows=[{"amount": 5, "country": "FR"}])
    odf = answer(begin(ManualTask("Look"), When(lambda record: not large(record), [], [When(foreign, [pay])]), rows=[]))
    assert (outside.log, errors(odf)) == ([], ["Pay? MISSING_STEP"])


def test_a_payment_that_newer_code_reconciles_still_does_not_repeat(begin, outside):
    begin(outside.task("Pay", LOST, repeatable=False), ship := outside.task("Ship", DOWN, OK))
    odf = begin(outside.task("Pay", reconcile=[{"paid": True}]), ship, rows=[])
    odf.retry(all=True)
    odf.run_until_idle(DAY)
    odf.retry(all=True, at="Pay")
    odf.run_until_idle(DAY)
    assert (outside.log, ends(odf)) == (["Pay", "reconcile Pay", "Ship", "Ship"], ["COMPLETED"])
