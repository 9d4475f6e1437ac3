"""How a doubt is answered: by the task's `reconcile`, or by a person."""

import pytest
from bots import ERROR_HANDLING, MODULES, join, rows, split, throw
from bpmn_models import flows, process, script
from laws.outside import (
    DAY,
    DECLINED,
    DOWN,
    LOST,
    OK,
    ends,
    errors,
)

from odf.core import ManualTask, UsageError
from odf.recovery import Compensate, Escalate, Fallback, Retry

FOUND = {"payment": 7}


@pytest.mark.parametrize("repeatable", [True, False])
def test_reconcile_is_asked_first_with_the_same_input_and_key_and_gives_the_result(begin, outside, repeatable):
    pay = outside.task("Pay", LOST, reconcile=[FOUND], repeatable=repeatable, recovery=[Retry(), Escalate()])
    odf = begin(pay, outside.task("Ship"), rows=[{"cents": 900}])
    assert (outside.log, outside.keys("Pay", "reconcile Pay")) == (["Pay", "reconcile Pay", "Ship"], "aa")
    assert [call.data for call in outside.calls[1:]] == [{"cents": 900}, {"cents": 900} | FOUND]
    assert odf.errors(include_closed=True) == []


def test_reconcile_is_not_asked_about_a_plain_failure(begin, outside):
    odf = begin(outside.task("Pay", DECLINED, reconcile=[FOUND]))
    assert (outside.log, errors(odf)) == (["Pay"], ["Pay DECLINED"])


@pytest.mark.parametrize(("members", "waited"), [({}, 300), ({"reconcile_after": 20}, 20)])
def test_not_found_counts_only_some_time_after_the_attempt(begin, outside, members, waited):
    odf = begin(outside.task("Pay", LOST, OK, reconcile=[None], repeatable=False, **members))
    assert (outside.times("Pay"), outside.times("reconcile Pay")[-1]) == ([0, waited], waited)
    assert (outside.keys("Pay"), ends(odf)) == ("aa", ["COMPLETED"])


def test_a_request_that_arrives_late_is_found_and_not_sent_again(begin, outside):
    odf = begin(outside.task("Pay", LOST, reconcile=[None, FOUND], repeatable=False))
    assert (outside.keys("Pay"), odf.records()[0].variables) == ("a", FOUND)


def test_the_wait_begins_anew_with_each_attempt(begin, outside):
    begin(outside.task("Pay", LOST, LOST, OK, reconcile=[None], repeatable=False))
    assert outside.times("Pay") == [0, 300, 600]


def test_a_step_that_never_happens_comes_to_fail_without_a_doubt_and_may_fall_back(begin, outside):
    odf = begin(
        outside.task("Pay", LOST, reconcile=[None], repeatable=False, recovery=[Fallback(outside.task("Other"))])
    )
    assert (outside.times("Pay"), outside.times("Other"), ends(odf)) == ([0, 300, 600], [900], ["COMPLETED"])


def test_a_reconcile_that_raises_keeps_the_doubt_and_a_bulk_retry_asks_it_again(begin, outside):
    odf = begin(
        outside.task("Pay", LOST, reconcile=[DOWN, FOUND], repeatable=False, recovery=[Fallback(outside.task("Other"))])
    )
    assert errors(odf) == ["Pay IN_DOUBT?"]
    odf.retry(all=True)
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Pay", "reconcile Pay", "reconcile Pay"], ["COMPLETED"])


@pytest.mark.parametrize("repeatable", [True, False])
def test_reconcile_is_asked_when_the_worker_has_died(staged, outside, repeatable):
    odf = staged.begin(outside.task("Pay", staged.after(40), reconcile=[FOUND], repeatable=repeatable))
    staged.replace_workers(odf)
    staged.run(5)
    assert (outside.log, ends(odf)) == (["Pay", "reconcile Pay"], ["COMPLETED"])


@pytest.mark.parametrize(("found", "undone"), [(FOUND, [FOUND]), (None, [])])
def test_an_abort_asks_reconcile_and_undoes_what_it_finds(staged, outside, found, undone):
    odf = staged.begin(outside.task("Pay", staged.after(5, LOST), reconcile=[found], repeatable=False, undo=[OK]))
    odf.abort(*staged.ids)
    staged.run(DAY)
    assert (outside.keys("Pay"), outside.undone, ends(odf)) == ("a", undone, ["ABORTED"])


def test_not_found_does_not_count_while_the_step_still_runs(staged, outside):
    pay = outside.task("Pay", staged.after(1000, FOUND), reconcile=[None], repeatable=False, undo=[OK])
    odf = staged.begin(pay, concurrency=2)
    odf.abort(*staged.ids)
    staged.run(DAY)
    assert (outside.undone, ends(odf)) == ([FOUND], ["ABORTED"])


def test_a_reconcile_that_a_redeploy_adds_is_asked_about_an_open_doubt(begin, outside):
    begin(outside.task("Pay", LOST, repeatable=False)).close()
    odf = begin(outside.task("Pay", repeatable=False, reconcile=[FOUND]), rows=[])
    odf.retry(all=True)
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Pay", "reconcile Pay"], ["COMPLETED"])


@pytest.mark.parametrize("module", MODULES)
def test_a_persons_result_goes_into_the_record_and_to_the_undo(begin, outside, module):
    pay = outside.task("Pay", LOST, repeatable=False, undo=[OK])
    odf = begin(pay, outside.task("Ship"), ManualTask("Approve"), module=module, beside=[ERROR_HANDLING])
    odf.settle(odf.errors()[0].id, happened=True, result=FOUND)
    odf.resume()
    odf.run_until_idle()
    assert (outside.log, outside.calls[-1].data, [task.step for task in odf.tasks()]) == (
        ["Pay", "Ship"],
        FOUND,
        ["Approve"],
    )
    odf.abort(odf.records()[0].id)
    odf.run_until_idle()
    assert outside.undone == [FOUND]


ANSWERS = {
    "happened": (lambda odf, id: odf.settle(id, happened=True), "a"),
    "skip": (lambda odf, id: odf.skip(id), "a"),
    "not happened": (lambda odf, id: odf.settle(id, happened=False), "aa"),
    "retry": (lambda odf, id: odf.retry(id), "aa"),
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_after_an_answer_to_a_named_doubt_the_payment_stands_once(begin, outside, answer):
    odf = begin(
        split(rows(1)), outside.task("Pay", LOST, OK, repeatable=False, undo=[OK]), join([]), ManualTask("Approve")
    )
    act, keys = ANSWERS[answer]
    act(odf, odf.errors()[0].id)
    odf.run_until_idle()
    assert (outside.keys("Pay"), errors(odf), len(odf.tasks())) == (keys, [], 1)
    odf.abort(odf.records()[0].id)
    odf.run_until_idle()
    assert outside.keys("undo Pay") == "a"


def test_a_retry_of_a_repeatable_step_says_nothing_of_its_doubt(begin, outside):
    odf = begin(outside.task("Pay", LOST, DOWN))
    odf.retry(odf.errors()[0].id)
    odf.run_until_idle()
    assert errors(odf) == ["Pay ConnectionError?"]


@pytest.mark.parametrize("repeatable", [True, False])
@pytest.mark.parametrize("change", [{"set": {"cents": 1}}, {"at": "Ship"}], ids=["set", "at"])
def test_data_is_not_corrected_nor_a_record_moved_until_its_doubt_is_settled(begin, outside, repeatable, change):
    odf = begin(outside.task("Pay", LOST, repeatable=repeatable), outside.task("Ship"))
    with pytest.raises(UsageError, match="odf settle"):
        odf.retry(odf.errors()[0].id, **change)
    assert ([error.in_doubt for error in odf.errors()], odf.records()[0].variables) == ([True], {})


def test_a_review_does_not_correct_data_until_its_doubt_is_settled(begin, outside):
    odf = begin(outside.task("Pay", LOST, recovery=[Escalate()]))
    with pytest.raises(UsageError, match="odf settle"):
        odf.complete(odf.tasks()[0].id, {"decision": "RETRY", "data": {"cents": 1}})
    assert (errors(odf), len(odf.tasks())) == (["Pay NO_ANSWER?"], 1)


def test_only_a_doubt_can_be_settled(begin, outside):
    odf = begin(outside.task("Pay", DECLINED, LOST), rows=rows(1, 2))
    with pytest.raises(UsageError, match="not in doubt"):
        odf.settle(odf.errors()[0].id, happened=True)
    assert (odf.settle(all=True, happened=True), errors(odf)) == (1, ["Pay DECLINED"])


def test_a_split_that_is_said_to_have_happened_does_not_run_its_childrens_steps_on_the_parent(begin, outside):
    def lost(data):
        raise LOST

    odf = begin(split(lost), outside.task("Pay"), join([]))
    odf.settle(all=True, happened=True)
    odf.run_until_idle()
    assert outside.log == []


def test_corrected_data_does_not_renew_the_key_of_a_step_that_only_lost_its_worker(staged, outside):
    odf = staged.begin(
        outside.task("Open", undo=[OK]), outside.task("Pay", staged.after(40), DOWN, recovery=[Compensate()])
    )
    staged.replace_workers(odf)
    staged.run(100)
    with pytest.raises(UsageError, match="odf settle"):
        odf.retry(odf.errors()[0].id, set={"cents": 1})
    assert errors(odf) == ["Pay ConnectionError?"]


def test_a_script_goes_on_after_the_command_that_is_said_to_have_happened(rig):
    rig.commands["pay"] = lambda arguments: throw(LOST)
    rig.load(process(script("order", "doCmd('pay', 1); doCmd('note', 'ship')"), flows("start order end"))).run()
    rig.odf.settle(all=True, happened=True)
    assert (rig.work().state, rig.log) == ("completed", ["ship"])
