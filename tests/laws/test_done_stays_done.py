"""Law 3: starting over runs an undone step with a new key, a done one with its old key, and a payment not at all."""

import pytest
from bots import join, rows, split, task
from bpmn_models import each, element, flows, process, script, service
from laws.conftest import Requeue
from laws.outside import (
    DAY,
    DOWN,
    LOST,
    OK,
    SendsBack,
    ends,
    errors,
    only,
)

from odf.core import MultipleResults, Process, UsageError
from odf.engine import current_attempt
from odf.multiprocess import ErrorMonitorTask, FinalizeErrorHandlingTask, FinalizeIntakeTask, ProcessingMonitorTask
from odf.recovery import Compensate, Fallback, Retry


def test_a_payment_is_made_again_only_if_it_was_refunded(twice, outside):
    twice(outside.task("Pay", repeatable=False, undo=[OK]))
    assert (outside.keys("Pay"), outside.keys("undo Pay")) == (("ab", "a") if twice.undoes else ("a", ""))


@pytest.mark.parametrize("independent", [False, True])
def test_children_that_are_split_again_in_another_order_pay_only_for_new_rows(twice, outside, independent):
    lists, joined = iter([rows(1, 2), rows(3, 2, 1)]), []
    pay = outside.task("Pay", lambda bot: {"payment": bot.data["n"]}, repeatable=False)
    odf = twice(split(lambda data: next(lists), independent=independent), pay, join(joined))
    assert ([call.data["n"] for call in outside.of("Pay")], outside.keys("Pay"), errors(odf)) == ([1, 2, 3], "abc", [])
    assert [child["payment"] for child in joined[1]] == [3, 2, 1]


@pytest.mark.parametrize(
    "changed",
    [
        lambda n, run: {"rate": run},
        lambda n, run: {"read_at": f"{run}.{n}"},
        lambda n, run: {"_sys_reference": f"line {n}", "amount": n + run},
    ],
    ids=["a field that all share", "a timestamp", "all but the reference"],
)
def test_rows_keep_their_keys_when_their_order_and_their_content_change(twice, outside, changed):
    runs = iter([[{"n": n, **changed(n, run)} for n in order] for run, order in enumerate([(1, 2), (3, 2, 1)])])
    twice(split(lambda data: next(runs), independent=True), outside.task("Post"), join([]))
    assert ([call.data["n"] for call in outside.of("Post")], outside.keys("Post")) == ([1, 2, 3, 2, 1], "abcba")


def test_grandchildren_that_are_split_again_do_not_pay_again(twice, outside):
    inner = split(lambda data: rows(data["n"] * 10, data["n"] * 10 + 1), "Lines", independent=True)
    twice(split(rows(1, 2)), inner, outside.task("Pay", repeatable=False), join([], "Sum"), join([]))
    assert (outside.keys("Pay"), len(outside.of("Ship"))) == ("abcd", 2)


def test_a_finished_independent_child_is_neither_undone_nor_paid_again(twice, outside):
    twice(split(rows(1), independent=True), outside.task("Pay", repeatable=False, undo=[OK]), join([]))
    assert (outside.keys("Pay", "undo Pay"), len(outside.of("Ship"))) == ("a", 2)


def test_what_a_fallback_paid_is_not_paid_by_the_first_bank_once_that_is_back(twice, outside):
    other = outside.task("OtherBank", repeatable=False)
    odf = twice(outside.task("Pay", DOWN, OK, repeatable=False, recovery=[Fallback(other)]))
    assert (outside.keys("Pay"), outside.keys("OtherBank"), len(outside.of("Ship")), errors(odf)) == ("a", "a", 2, [])


@pytest.mark.parametrize("ship", [{"recovery": [Compensate(), Retry()]}, {"base": SendsBack}], ids=["rungs", "handler"])
@pytest.mark.parametrize("in_a_child", [False, True])
def test_six_failed_rounds_make_one_payment(begin, outside, ship, in_a_child):
    pay = outside.task("Pay", repeatable=False)
    middle = [split([{}], independent=True), pay, join([])] if in_a_child else [pay]
    odf = begin(outside.task("Reserve", undo=[OK]), *middle, outside.task("Ship", DOWN, **ship))
    assert (outside.keys("Pay"), outside.keys("Ship"), errors(odf)) == ("a", "a" * 6, ["Ship ConnectionError"])


def test_data_that_is_corrected_after_an_undo_does_not_pay_again_unasked(begin, outside):
    steps = outside.task("Reserve", undo=[OK]), outside.task("Pay", repeatable=False)
    odf = begin(*steps, outside.task("Ship", DOWN, OK, recovery=[Compensate()]), rows=[{"cents": 900}])
    odf.retry(all=True, set={"cents": 950})
    odf.run_until_idle(DAY)
    assert (outside.keys("Pay"), errors(odf)) == ("a", ["Pay ALREADY_DONE?"])


def test_aborting_the_question_about_changed_input_refunds_the_first_payment(begin, outside):
    pay = outside.task("Pay", {"payment": 1}, repeatable=False, undo=[OK])
    odf = begin(outside.task("Price", {"cents": 900}, {"cents": 950}), pay, outside.task("Ship", DOWN, base=SendsBack))
    odf.abort(all=True)
    odf.run_until_idle()
    assert (outside.undone, outside.of("undo Pay")[0].data, ends(odf)) == (
        [{"payment": 1}],
        {"cents": 900},
        ["ABORTED"],
    )


def test_a_payment_that_a_person_made_by_hand_is_not_made_after_a_start_over(begin, outside):
    odf = begin(outside.task("Pay", DOWN, OK, repeatable=False), outside.task("Ship", DOWN, OK, base=SendsBack))
    odf.skip(all=True)
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Pay", "Ship", "Ship"], ["COMPLETED"])


def test_a_row_that_starts_over_leaves_the_other_rows_and_the_steps_before_them(begin, outside):
    ship = outside.task("Ship", only(2, DOWN), recovery=[Compensate(), Retry(1)])
    steps = outside.task("Reserve", undo=[OK]), outside.task("Pay", repeatable=False), ship
    odf = begin(outside.task("Open", undo=[OK]), outside.task("Rows", MultipleResults(rows(1, 2))), *steps)
    assert [line for line in outside.log if "2" not in line] == ["Open", "Rows", "Reserve 1", "Pay 1", "Ship 1"]
    assert [line[:-2] for line in outside.log if "2" in line] == [
        "Reserve",
        "Pay",
        "Ship",
        "undo Reserve",
        "Reserve",
        "Ship",
        "undo Reserve",
    ]
    with pytest.raises(UsageError, match="one row of 'Rows'"):
        odf.retry(all=True, at="Open")


def test_a_called_process_does_not_pay_again_when_its_caller_starts_over(rig, outside):
    rig.processes.append(
        Process("pay", [outside.task("Rows", MultipleResults(rows(1, 2))), outside.task("Pay", repeatable=False)])
    )
    rig.commands["Ship"] = outside.task("Ship", DOWN, OK, base=SendsBack)
    call = element("callActivity", "call", calledElement="pay")
    record = rig.load(process(call, service("Ship", "Ship"), flows("start call Ship end"))).run()
    assert (outside.keys("Pay"), outside.keys("Ship"), record.state) == ("ab", "aa", "completed")


LOOPS = {
    "loop": '<standardLoopCharacteristics loopMaximum="3"/>',
    "parallel": each("items"),
    "sequential": each("items", sequential=True),
}


def test_a_scripts_commands_keep_their_keys_after_a_start_over(rig, outside):
    keys = []
    rig.commands |= {
        "post": lambda n: keys.append(current_attempt().idempotency_key),
        "Ship": outside.task("Ship", DOWN, OK, base=SendsBack),
    }
    posts = script("posts", "doCmd('post', 1); doCmd('post', 1)")
    rig.load(process(posts, service("Ship", "Ship"), flows("start posts Ship end"))).run()
    assert [keys.index(key) for key in keys] == [0, 1, 0, 1]


def test_a_child_that_is_still_open_is_aborted_before_its_row_is_split_again(begin, outside):
    steps = outside.task("Book", undo=[OK]), outside.task("Check", DOWN, OK), outside.task("Pay", repeatable=False)
    odf = begin(split(rows(1), independent=True), *steps, join([]), outside.task("Ship", DOWN, OK, base=SendsBack))
    assert outside.log == ["Book 1", "Check 1", "Ship", "undo Book 1", "Book 1", "Check 1", "Pay 1", "Ship"]
    assert (outside.keys("Book"), ends(odf)) == ("ab", ["COMPLETED", "ABORTED", "COMPLETED"])


def test_an_undone_step_gets_a_new_key_a_done_one_its_old_and_a_payments_result_stands(twice, outside):
    odf = twice(outside.task("Note"), outside.task("Pay", {"payment": 7}, repeatable=False))
    assert [outside.keys(name) for name in ("Reserve", "Note", "Pay")] == ["ab" if twice.undoes else "aa", "aa", "a"]
    assert ([call.data["payment"] for call in outside.of("Ship")], errors(odf)) == ([7, 7], [])


def test_a_payment_that_reconcile_found_is_not_made_again(twice, outside):
    twice(outside.task("Pay", LOST, repeatable=False, reconcile=[{"payment": 7}]))
    assert (outside.keys("Pay"), [call.data["payment"] for call in outside.of("Ship")]) == ("a", [7, 7])


@pytest.mark.parametrize(("happened", "keys", "payment"), [(True, "a", 1), (False, "ab", 2)])
def test_a_payment_whose_input_has_changed_asks(twice, outside, happened, keys, payment):
    pay = outside.task("Pay", {"payment": 1}, {"payment": 2}, repeatable=False)
    odf = twice(outside.task("Price", {"cents": 900}, {"cents": 950}), pay)
    assert (outside.keys("Pay"), errors(odf)) == ("a", ["Pay ALREADY_DONE?"])

    odf.settle(odf.errors()[0].id, happened=happened)
    odf.run_until_idle(DAY)
    assert (outside.keys("Pay"), outside.of("Ship")[1].data["payment"], errors(odf)) == (keys, payment, [])


@pytest.mark.parametrize("loop", LOOPS)
def test_no_turn_of_a_loop_pays_again_after_a_start_over(rig, outside, loop):
    rig.commands["Pay"] = outside.task("Pay", repeatable=False)
    rig.commands["Ship"] = outside.task("Ship", DOWN, OK, base=SendsBack)
    parts = service("Pay", "Pay", LOOPS[loop]), service("Ship", "Ship")
    record = rig.load(process(*parts, flows("start Pay Ship end"))).run({"items": [1, 1, 2]})
    assert (outside.keys("Pay"), outside.keys("Ship"), record.state) == ("abc", "aa", "completed")


def test_a_rows_payment_stands_when_its_record_is_moved_back_within_the_row(begin, outside):
    steps = outside.task("Note"), outside.task("Pay", repeatable=False), outside.task("Ship", DOWN, OK)
    odf = begin(outside.task("Rows", MultipleResults(rows(1, 2))), *steps)
    odf.retry(all=True, at="Note")
    odf.run_until_idle()
    notes = outside.keys("Note")  # the rows may take turns in any order
    assert (outside.keys("Pay"), len(notes), set(notes), ends(odf)) == ("ab", 3, {"a", "b"}, ["COMPLETED"])


def test_a_done_repeatable_step_that_fails_after_a_start_over_does_not_fall_back(begin, outside):
    pay = outside.task("Pay", OK, DOWN, recovery=[Fallback(outside.task("Other"))])
    odf = begin(pay, outside.task("Ship", DOWN, base=SendsBack))
    assert (outside.log, errors(odf)) == (["Pay", "Ship", "Pay"], ["Pay ConnectionError"])


def test_branches_that_finish_in_another_order_do_not_make_a_payment_ask(rig, outside):
    rig.commands |= {
        "Pay": outside.task("Pay", repeatable=False),
        "Look": outside.task("Look", DOWN, {"seen": 1}, recovery=[Retry()]),
        "Ship": outside.task("Ship", DOWN, OK, base=SendsBack),
    }
    parts = service("Look", "Look"), service("Pay", "Pay"), service("Ship", "Ship"), element("parallelGateway", "both")
    rig.load(process(*parts, flows("start Look both Ship", "start Pay both"))).run(wait=DAY)
    assert (outside.keys("Pay"), errors(rig.odf)) == ("a", [])


@pytest.mark.parametrize("fan_out", [split(rows(1, 2)), task("Rows", lambda bot: MultipleResults(rows(1, 2)))])
def test_a_transaction_that_is_sent_back_for_one_row_begins_with_its_own_variables(begin, outside, fan_out):
    book = outside.task("Book", only(2, DOWN), only(2, DOWN), OK)
    processing = Process("processing", [ProcessingMonitorTask, outside.task("Open", repeatable=False), fan_out, book])
    handling = Process("errors", [ErrorMonitorTask, Requeue, FinalizeErrorHandlingTask])
    odf = begin(FinalizeIntakeTask, module="multi-process", beside=[processing, handling], rows=rows(0))
    assert ([call.data["n"] for call in outside.of("Open")], errors(odf)) == ([0], [])
    assert {(call.data["n"], call.key) for call in outside.of("Book")} == {
        (call.data["n"], call.key) for call in outside.of("Book")[:2]
    }
    assert len(outside.of("Book")) == 4
