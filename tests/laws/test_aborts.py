"""Law 6: an abort undoes each done effect once, newest first, and an undo is an effect too."""

import pytest
from bots import join, rows, split, task
from bpmn_models import element, flows, process, script, service
from laws.outside import (
    DAY,
    DECLINED,
    DOWN,
    LOST,
    OK,
    SendsBack,
    ends,
    errors,
    undone_by,
)

from odf.core import ManualTask, MultipleResults, Process, Rate, UsageError, When
from odf.recovery import CircuitBreaker, Fallback
from odf.transaction import JoinTask

WAIT = ManualTask("Approve")


def abort(odf, wait=DAY):
    odf.abort(*[record.id for record in odf.records("p") if record.id == record.transaction][:1])
    odf.run_until_idle(wait)


def undone_in_reverse(log):
    done = [line for line in log if not line.startswith("undo")]
    return log == done + [f"undo {line}" for line in done[::-1]]


@pytest.mark.parametrize("outer", [True, False])
@pytest.mark.parametrize("inner", [True, False])
def test_an_abort_undoes_a_whole_family_newest_first(begin, outside, outer, inner):
    a, b, c, d = (outside.task(name, undo=[OK]) for name in "ABCD")
    lines = split(lambda data: rows(data["n"] * 10, data["n"] * 10 + 1), "Lines", independent=inner)
    odf = begin(a, split(rows(1, 2), independent=outer), b, lines, c, WAIT, d, WAIT, join([], "Sum"), join([]))
    for approval in odf.tasks()[::-2]:
        odf.complete(approval.id)
        odf.run_until_idle()
    abort(odf)
    assert (len(outside.log), undone_in_reverse(outside.log), ends(odf)) == (18, True, ["ABORTED"] * 7)


def test_an_abort_undoes_rows_and_called_processes_newest_first(rig, outside):
    rig.processes.append(
        Process("q", [outside.task("Rows", MultipleResults(rows(1, 2)), undo=[OK]), outside.task("B", undo=[OK])])
    )
    rig.commands |= {"A": outside.task("A", undo=[OK]), "C": outside.task("C", undo=[OK])}
    parts = service("A", "A"), element("callActivity", "call", calledElement="q"), service("C", "C")
    rig.load(process(*parts, element("userTask", "wait"), flows("start A call C wait"))).run()
    abort(rig.odf)
    assert (len(outside.log), undone_in_reverse(outside.log), ends(rig.odf)) == (10, True, ["ABORTED"])


def test_an_independent_child_that_has_finished_is_completed_at_once_and_final(begin, outside):
    steps = outside.task("Pay", undo=[OK]), When(lambda row: row["n"] == 2, [WAIT])
    odf = begin(split(rows(1, 2), independent=True), *steps, join([]))
    assert ends(odf) == ["IN_PROGRESS", "COMPLETED", "IN_PROGRESS"]
    with pytest.raises(UsageError, match="COMPLETED"):
        odf.abort(odf.records()[1].id)
    abort(odf)
    assert (outside.log, ends(odf)) == (["Pay 1", "Pay 2", "undo Pay 2"], ["ABORTED", "COMPLETED", "ABORTED"])


def test_a_dependent_child_that_has_finished_is_undone_with_its_parent(begin, outside):
    odf = begin(split(rows(1)), outside.task("Pay", undo=[OK]), join([]), WAIT)
    abort(odf)
    assert outside.log == ["Pay 1", "undo Pay 1"]


def test_a_step_that_ran_again_under_its_key_is_undone_once(begin, outside):
    odf = begin(outside.task("Book", undo=[OK]), outside.task("Ship", DOWN, DOWN, OK, base=SendsBack), WAIT)
    abort(odf)
    assert (outside.keys("Book"), outside.keys("undo Book")) == ("aaa", "a")


def test_a_step_that_was_done_and_fails_after_a_start_over_is_still_undone(begin, outside):
    odf = begin(outside.task("Book", {"seat": 1}, DECLINED, undo=[OK]), outside.task("Ship", DOWN, base=SendsBack))
    abort(odf)
    assert (outside.log, outside.undone) == (["Book", "Ship", "Book", "undo Book"], [{"seat": 1}])


def test_a_child_whose_row_is_gone_after_a_start_over_is_still_undone(begin, outside):
    lists = iter([rows(1, 2), rows(2)])
    steps = split(lambda data: next(lists)), outside.task("Book", undo=[OK]), join([])
    abort(begin(*steps, outside.task("Ship", DOWN, OK, base=SendsBack), WAIT))
    assert [call.data["n"] for call in outside.of("undo Book")] == [2, 1]


def test_the_task_that_served_is_the_one_that_is_undone(begin, outside):
    abort(begin(outside.task("Pay", DOWN, undo=[OK], recovery=[Fallback(outside.task("Other", undo=[OK]))]), WAIT))
    assert outside.log == ["Pay", "Other", "undo Other"]


def test_a_step_whose_output_cannot_be_stored_is_not_left_standing(begin, outside):
    odf = begin(outside.task("Book", {"seat": object()}, undo=[OK]))
    abort(odf)
    assert [error.in_doubt for error in odf.errors()] == [True]
    odf.settle(all=True, happened=True)
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Book", "undo Book"], ["ABORTED"])


@pytest.mark.parametrize(("happened", "keys"), [(True, "a"), (False, "aa")])
def test_a_refund_in_doubt_is_sent_once_and_goes_to_a_person_and_not_to_reconcile(begin, outside, happened, keys):
    pay = outside.task("Pay", repeatable=False, undo=[LOST, OK], reconcile=[{"payment": 7}])
    odf = begin(outside.task("Open", undo=[OK]), pay, WAIT)
    abort(odf)
    with pytest.raises(UsageError, match="odf settle"):
        odf.retry(all=True)
    assert (outside.log, errors(odf)) == (["Open", "Pay", "undo Pay"], ["(undo) IN_DOUBT?"])

    odf.settle(all=True, happened=happened)
    odf.run_until_idle()
    assert (outside.keys("undo Pay"), outside.log[-1], ends(odf)) == (keys, "undo Open", ["ABORTED"])


@pytest.mark.parametrize(("repeatable", "keys", "left"), [(True, "aa", []), (False, "a", ["(undo) IN_DOUBT?"])])
def test_an_undo_whose_worker_dies_runs_again_only_if_its_task_is_repeatable(staged, outside, repeatable, keys, left):
    odf = staged.begin(outside.task("Pay", repeatable=repeatable, undo=[staged.after(40), OK], reconcile=[{}]), WAIT)
    odf.abort(*staged.ids)
    staged.run(5)
    staged.replace_workers(odf)
    staged.run(DAY)
    assert (outside.keys("undo Pay", "reconcile Pay"), errors(odf)) == (keys, left)


def test_a_compensation_handler_in_doubt_is_not_run_again_by_an_abort(rig, outside):
    rig.commands["Refund"] = outside.task("Refund", LOST, repeatable=False)
    parts = script("pay", "1"), undone_by("pay", "Refund"), element("userTask", "wait")
    rig.load(process(*parts, flows("start pay wait"))).run()
    abort(rig.odf)
    assert (outside.log, errors(rig.odf)) == (["Refund"], ["Refund IN_DOUBT?"])
    rig.odf.settle(all=True, happened=True)
    assert (rig.work().state, outside.log) == ("aborted", ["Refund"])


def test_undos_keep_to_their_tasks_rate(begin, outside):
    odf = begin(outside.task("Book", undo=[OK], rate=Rate(1, per=10)), WAIT, rows=[{}] * 5)
    odf.abort(*[record.id for record in odf.records()])
    odf.run_until_idle(DAY)
    assert outside.times("Book", "undo Book") == list(range(0, 100, 10))


def test_undos_keep_to_their_tasks_concurrency(staged, outside):
    odf = staged.begin(outside.task("Book", undo=[staged.after(10)], concurrency=1), WAIT, rows=[{}] * 3, concurrency=3)
    odf.abort(*staged.ids)
    staged.run(DAY)
    assert outside.times("undo Book") == [1, 11, 21]


def test_an_undo_waits_while_its_tasks_breaker_is_open(begin, outside):
    odf = begin(outside.task("Book", undo=[OK], recovery=[CircuitBreaker("hotel")]), WAIT)
    odf.open_breaker("hotel")
    abort(odf, wait=5)
    assert outside.log == ["Book"]
    odf.close_breaker("hotel")
    odf.run_until_idle(5)
    assert (outside.log, ends(odf)) == (["Book", "undo Book"], ["ABORTED"])


def test_an_undo_runs_on_its_tasks_queue(begin, outside):
    odf = begin(outside.task("Book", undo=[OK], queue="desk"), WAIT)
    odf.run_until_idle(queues=["desk", "default"])
    abort(odf)
    assert outside.log == ["Book"]
    odf.run_until_idle(queues=["desk"])
    assert outside.log == ["Book", "undo Book"]


def test_an_undo_that_keeps_failing_holds_up_older_undos_until_a_person_acts(begin, outside):
    odf = begin(outside.task("Open", undo=[OK]), outside.task("Book", undo=[DOWN]), WAIT)
    abort(odf)
    assert (outside.of("undo Open"), errors(odf)) == ([], ["(undo) ConnectionError"])
    odf.skip(odf.errors()[0].id)
    odf.run_until_idle()
    assert (outside.log[-1], ends(odf)) == ("undo Open", ["ABORTED"])


def test_an_abort_undoes_what_a_step_did_under_the_code_that_had_an_undo(staged, outside):
    book = outside.task("Book", staged.after(40), OK, undo=[OK])
    odf = staged.begin(book, WAIT)
    staged.replace_workers(staged.start(Process("p", [outside.task("Added"), book, WAIT])))
    odf.abort(*staged.ids)
    staged.run(DAY)
    assert (outside.log, ends(odf)) == (["Book", "Book", "undo Book"], ["ABORTED"])


@pytest.mark.parametrize("removed", ["the step", "its compensate"])
def test_an_undo_that_a_redeploy_has_removed_goes_to_a_person(begin, outside, removed):
    begin(outside.task("Book", undo=[OK]), WAIT).close()
    odf = begin(*[outside.task("Book")] * (removed == "its compensate"), WAIT, rows=[])
    abort(odf)
    assert (errors(odf), odf.transactions()[0].end_time) == (["(undo) MISSING_STEP"], None)


def test_a_split_and_a_join_that_have_undos_are_undone(begin, outside):
    undone = []
    cut = split(rows(1), compensate=lambda bot, result: undone.append("split"))
    total = task("Total", base=JoinTask, join=lambda *_: None, compensate=lambda bot, result: undone.append("join"))
    odf = begin(cut, task("Book", compensate=lambda bot, result: undone.append("book")), total, ManualTask("Approve"))
    odf.abort(odf.records()[0].id)
    odf.run_until_idle()
    assert undone == ["join", "book", "split"]


def test_a_done_step_that_a_branch_no_longer_reaches_is_still_undone(begin, outside):
    book = When(lambda row: row["far"], [outside.task("Fly", undo=[OK])], [outside.task("Drive", undo=[OK])])
    odf = begin(
        outside.task("Plan", {"far": True}, {"far": False}),
        book,
        outside.task("Ship", DOWN, OK, base=SendsBack),
        ManualTask("Approve"),
    )
    odf.abort(odf.records()[0].id)
    odf.run_until_idle()
    assert outside.log[-2:] == ["undo Drive", "undo Fly"]
