"""Law 5: an abort, an interrupt and a time limit stop all that is below, and wait only for what can't be dropped."""

import pytest
from bots import join, rows, split
from bpmn_models import boundary, each, element, flows, on, process, script, service, timer
from laws.outside import (
    DAY,
    DECLINED,
    LOST,
    OK,
    ends,
    errors,
    history,
    only,
    undone_by,
)

from odf.core import ManualTask, MultipleResults, Process, When


def test_an_abort_goes_on_at_once_past_a_step_that_is_repeatable_and_has_no_undo(staged, outside):
    odf = staged.begin(
        outside.task("Open", undo=[OK]), outside.task("Look", staged.after(40)), outside.task("Ship"), concurrency=2
    )
    odf.abort(*staged.ids)
    staged.run(2)
    assert (outside.log, ends(odf)) == (["Open", "Look", "undo Open"], ["ABORTED"])
    staged.run(DAY)
    assert (outside.log[3:], odf.errors(include_closed=True)) == ([], [])


@pytest.mark.parametrize(
    ("answer", "undos", "left"),
    [(OK, ["undo Book", "undo Open"], []), (DECLINED, ["undo Open"], []), (LOST, [], ["Book NO_ANSWER?"])],
    ids=["done", "failed", "in doubt"],
)
def test_an_abort_waits_for_a_step_that_has_an_undo(staged, outside, answer, undos, left):
    book = outside.task("Book", staged.after(40, answer), undo=[OK])
    odf = staged.begin(outside.task("Open", undo=[OK]), book, outside.task("Ship"), concurrency=2)
    odf.abort(*staged.ids)
    staged.run(DAY)
    assert (outside.log[2:], outside.times(*undos), errors(odf)) == (undos, [40] * len(undos), left)


@pytest.mark.parametrize(("timeout", "waited"), [(None, 60), (200, 200)])
def test_a_step_that_outlasts_the_wait_is_in_doubt_until_its_late_result_is_undone(staged, outside, timeout, waited):
    pay = outside.task("Pay", staged.after(500, {"payment": 7}), repeatable=False, undo=[OK], timeout=timeout)
    odf = staged.begin(outside.task("Open", undo=[OK]), pay, concurrency=2)
    odf.abort(*staged.ids)
    staged.run(waited - 1)
    assert errors(odf) == []
    staged.run(2)
    assert (errors(odf), outside.log) == (["Pay IN_DOUBT?"], ["Open", "Pay"])
    staged.run(DAY)
    assert (outside.log[2:], outside.undone[0]) == (["undo Pay", "undo Open"], {"payment": 7})
    assert (errors(odf), ends(odf)) == ([], ["ABORTED"])


def test_a_late_result_that_a_person_has_denied_raises_an_alert(staged, outside):
    odf = staged.begin(outside.task("Pay", staged.after(500), repeatable=False, undo=[OK]), concurrency=2)
    odf.abort(*staged.ids)
    staged.run(100)
    odf.settle(all=True, happened=False)
    staged.run(DAY)
    assert history(odf, "alert.effect") == ["alert.effect_stands"]


def test_a_late_result_that_a_person_has_confirmed_is_undone_once(staged, outside):
    odf = staged.begin(outside.task("Pay", staged.after(500), repeatable=False, undo=[OK]), concurrency=2)
    odf.abort(*staged.ids)
    staged.run(100)
    odf.settle(all=True, happened=True)
    staged.run(DAY)
    assert (outside.log, ends(odf)) == (["Pay", "undo Pay"], ["ABORTED"])


@pytest.mark.parametrize(("step", "whole"), [(1, 2), (None, 1)], ids=["the step's", "the process's"])
@pytest.mark.parametrize("repeatable", [True, False])
def test_a_stopped_step_keeps_its_slot_until_it_returns(staged, outside, step, whole, repeatable):
    work = outside.task("Work", staged.after(500), OK, concurrency=step, repeatable=repeatable)
    odf = staged.begin(work, concurrency=whole)
    odf.abort(*staged.ids)
    staged.work(odf)
    staged.run(497)
    assert outside.log == ["Work"]
    staged.run(10)
    assert (outside.log, ends(odf)) == (["Work", "Work"], ["ABORTED", "COMPLETED"])


@pytest.mark.parametrize("independent", [True, False])
def test_a_parent_is_undone_after_its_childs_running_step(begin, outside, independent):
    def abort_meanwhile(bot):
        odf.abort(parent)

    steps = outside.task("Add", abort_meanwhile, undo=[OK]), outside.task("Check")
    odf = begin(
        outside.task("Open", undo=[OK]), split([{}], independent=independent), *steps, join([]), rows=[], concurrency=2
    )
    [parent] = odf.submit("p", [{}])
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Open", "Add", "undo Add", "undo Open"], ["ABORTED"] * 2)


def test_a_second_abort_joins_the_first(staged, outside):
    book = outside.task("Book", staged.after(40), undo=[staged.after(40)])
    odf = staged.begin(outside.task("Open", undo=[OK]), split([{}], independent=True), book, join([]), concurrency=2)
    parent, child = odf.records()
    for record, seconds in [(child, 10), (parent, 10), (parent, 30), (child, 10), (parent, DAY)]:
        odf.abort(record.id)
        staged.run(seconds)
    assert (outside.log, outside.times("undo Book", "undo Open")) == (
        ["Open", "Book", "undo Book", "undo Open"],
        [40, 80],
    )
    assert ends(odf) == ["ABORTED"] * 2


def test_an_abort_of_a_parent_waits_for_the_undo_that_its_aborted_child_has_begun(staged, outside):
    steps = outside.task("Book", undo=[staged.after(40)]), ManualTask("Approve")
    odf = staged.begin(outside.task("Open", undo=[OK]), split([{}], independent=True), *steps, join([]), concurrency=2)
    for record in odf.records()[::-1]:
        odf.abort(record.id)
        staged.run(10)
    staged.run(DAY)
    assert (outside.log[2:], outside.times("undo Open"), ends(odf)) == (
        ["undo Book", "undo Open"],
        [41],
        ["ABORTED"] * 2,
    )


def test_aborting_a_parent_aborts_it_and_not_only_its_failed_child(begin, outside):
    odf = begin(
        split(rows(1, 2), independent=True), outside.task("Check", only(1, DECLINED)), ManualTask("Approve"), join([])
    )
    odf.abort(odf.records()[0].id)
    odf.run_until_idle()
    assert (ends(odf), odf.tasks(), errors(odf)) == (["ABORTED"] * 3, [], [])


@pytest.mark.parametrize("name", ["pass", "ending", "stopped", "doubt"])
def test_an_abort_in_a_paused_process_ends_the_record_whatever_its_variables_are_called(rig, name):
    rig.commands["check"] = lambda context: rig.odf.pause()
    record = rig.load(process(service("Check", "check", each("items")), WAIT, flows("start Check wait"))).run(
        {"items": [{name: True}] * 3}
    )
    rig.odf.abort(record.id)
    assert rig.work().state == "aborted"


WAIT = element("userTask", "wait")
BOOK, AFTER = service("Book", "Book"), service("After", "After")
PAUSE = element("intermediateCatchEvent", "pause", timer("PT10S"))


def ended_by(definition, kind="subProcess"):
    return element(
        kind, "trip", BOOK, PAUSE, element("endEvent", "stop", definition), flows("start2 Book", "start2 pause stop")
    )


INTERRUPTS = {
    "time limit": [BOOK, boundary("b", "Book", timer("PT10S")), flows("start Book", "b After")],
    "cancel": [
        ended_by(on("cancel"), "transaction"),
        boundary("b", "trip", on("cancel")),
        flows("start trip", "b After"),
    ],
    "error": [ended_by(on("error")), boundary("b", "trip", on("error")), flows("start trip", "b After")],
    "terminate": [ended_by(on("terminate")), flows("start trip After")],
    "time limit of a call": [
        element("callActivity", "call", calledElement="book"),
        boundary("b", "call", timer("PT10S")),
        flows("start call", "b After"),
    ],
    "time limit of a split": [
        element("callActivity", "call", calledElement="split"),
        boundary("b", "call", timer("PT10S")),
        flows("start call", "b After"),
    ],
}


def interrupt(staged, outside, how, book):
    staged.rig.commands |= {"Book": book, "After": outside.task("After")}
    staged.rig.processes += [
        Process("book", [book], concurrency=2),
        Process("split", [split([{}]), book, join([])], concurrency=2),
    ]
    return staged.work(staged.rig.load(process(AFTER, *INTERRUPTS[how]), concurrency=2).odf)


@pytest.mark.parametrize("how", INTERRUPTS)
def test_an_interrupt_waits_for_a_running_booking_and_undoes_it(staged, outside, how):
    odf = interrupt(staged, outside, how, outside.task("Book", staged.after(40), repeatable=False, undo=[OK]))
    staged.run(DAY)
    assert (outside.log, outside.times("After"), ends(odf)[0]) == (["Book", "undo Book", "After"], [40], "COMPLETED")


@pytest.mark.parametrize("how", INTERRUPTS)
def test_an_interrupt_goes_on_at_once_past_a_step_that_can_be_dropped(staged, outside, how):
    odf = interrupt(staged, outside, how, outside.task("Book", staged.after(40)))
    staged.run(DAY)
    assert (outside.log, outside.times("After"), ends(odf)[0]) == (["Book", "After"], [10], "COMPLETED")


@pytest.mark.parametrize("how", INTERRUPTS)
def test_an_interrupt_asks_about_a_booking_whose_worker_dies(staged, outside, how):
    odf = interrupt(staged, outside, how, outside.task("Book", staged.after(40), repeatable=False, undo=[OK]))
    staged.run(20)
    staged.replace_workers(odf)
    staged.run(DAY)
    assert (outside.log, errors(odf)) == (["Book"], ["Book IN_DOUBT?"])
    odf.settle(all=True, happened=True)
    staged.run(5)
    assert (outside.log, ends(odf)[0]) == (["Book", "undo Book", "After"], "COMPLETED")


def test_a_booking_that_is_under_way_when_its_transaction_is_cancelled_is_undone(rig, outside):
    rig.commands["Book"] = outside.task(
        "Book", lambda bot: rig.odf.complete(rig.odf.tasks()[0].id), repeatable=False, undo=[OK]
    )
    inside = BOOK, WAIT, element("endEvent", "stop", on("cancel")), flows("start2 Book", "start2 wait stop")
    rig.load(
        process(
            element("transaction", "trip", *inside), boundary("b", "trip", on("cancel")), flows("start trip", "b end")
        )
    )
    assert (rig.run().state, outside.log, errors(rig.odf)) == ("completed", ["Book", "undo Book"], [])


@pytest.mark.parametrize("below", ["rows", "children", "independent children"])
def test_a_time_limit_stops_all_that_a_called_process_has_started(rig, outside, below):
    steps = [ManualTask("Approve"), outside.task("Book")]
    if below == "rows":
        steps = [outside.task("Rows", MultipleResults(rows(1, 2))), *steps]
    else:
        steps = [split(rows(1, 2), independent=below != "children"), *steps, join([])]
    rig.processes.append(Process("book", steps))
    rig.commands["After"] = outside.task("After")
    rig.load(process(AFTER, *INTERRUPTS["time limit of a call"])).run()
    assert rig.tasks == ["Approve"] * 2
    assert (rig.work(DAY).state, rig.tasks, outside.log[-1]) == ("completed", [], "After")
    assert {record.state for record in rig.odf.records("book")} == {"aborted"}


def test_a_call_returns_only_when_all_its_rows_have_ended(rig, outside):
    approve = When(lambda row: row["n"] > 1, [ManualTask("Approve")])
    rig.processes.append(
        Process("book", [outside.task("Rows", MultipleResults(rows(1, 2, 3))), approve, outside.task("Book")])
    )
    rig.commands["After"] = outside.task("After")
    rig.load(process(element("callActivity", "call", calledElement="book"), AFTER, flows("start call After"))).run()
    rig.answer("Approve")
    assert rig.answer("Approve").state == "completed"
    assert outside.log == ["Rows", "Book 1", "Book 2", "Book 3", "After 1"]


def book_too_late(staged, outside, book):
    staged.rig.commands |= {
        "Book": outside.task("Book", staged.after(40)),
        "book": staged.after(40),
        "After": outside.task("After"),
        "Cancel": outside.task("Cancel"),
    }
    parts = book, AFTER, undone_by("Book", "Cancel"), boundary("b", "Book", timer("PT10S"))
    odf = staged.work(staged.rig.load(process(*parts, flows("start Book", "b After")), concurrency=2).odf)
    staged.run(DAY)
    assert (errors(odf), ends(odf)) == ([], ["COMPLETED"])
    return odf


def test_a_compensation_handler_undoes_what_finished_after_its_time_limit(staged, outside):
    book_too_late(staged, outside, BOOK)
    assert outside.log[-2:] == ["Cancel", "After"]


def test_people_are_told_of_a_script_that_its_time_limit_stopped_half_way(staged, outside):
    odf = book_too_late(staged, outside, script("Book", "doCmd('book', 1)"))
    [alert] = odf.events(kind="alert.effect_stands")
    assert (alert.step, outside.log) == ("Book", ["After"])


def test_a_completion_condition_waits_for_the_instances_that_it_stops_and_undoes_them(staged, outside):
    staged.rig.commands |= {
        "Book": outside.task("Book", lambda bot: staged.after(bot.data["n"])(bot), undo=[OK]),
        "After": outside.task("After"),
    }
    book = service("Book", "Book", each("items", "n", until="true"))
    staged.work(
        staged.rig.load(process(book, service("After", "After"), flows("start Book After")), concurrency=3).odf,
        [{"items": [5, 40]}],
    )
    staged.run(DAY)
    assert (sorted(outside.log[:2]), outside.log[2:]) == (["Book 40", "Book 5"], ["undo Book 40", "After"])
