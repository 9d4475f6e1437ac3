"""Law 7: order and limits hold through every operator action."""

import pytest
from bots import ERROR_HANDLING, join, rows, split
from laws.outside import DAY, DOWN, LOST, OK

from odf.core import ManualTask, Process, Rate


@pytest.fixture
def in_order(start):
    def in_order(*steps, module="persisting"):
        odf = start(Process("p", steps), ERROR_HANDLING, errorHandlingModule=module)
        ids = odf.submit("p", [row | {"account": 1} for row in rows(1, 2, 3)], order_by="account")
        odf.run_until_idle(DAY)
        return odf, ids

    return in_order


@pytest.mark.parametrize("module", ["persisting", "multi-process"])
@pytest.mark.parametrize(
    ("action", "terms", "then"),
    [
        ("retry", {}, ["Post 1"]),
        ("retry", {"set": {"cents": 1}}, ["Post 1"]),
        ("retry", {"at": "Open"}, ["Open 1", "Post 1"]),
        ("skip", {}, []),
        ("abort", {}, ["undo Open 1"]),
    ],
)
def test_the_next_record_of_a_key_starts_only_when_the_failed_one_is_through(
    in_order, outside, module, action, terms, then
):
    odf, ids = in_order(outside.task("Open", undo=[OK]), outside.task("Post", DOWN, OK), module=module)
    odf.pause()
    odf.resume()
    odf.run_until_idle(DAY)
    getattr(odf, action)(ids[0], **terms)
    odf.run_until_idle(DAY)
    assert outside.log == ["Open 1", "Post 1", *then, "Open 2", "Post 2", "Open 3", "Post 3"]


def test_an_aborted_record_keeps_its_turn_until_its_doubt_is_settled(in_order, outside):
    odf, ids = in_order(outside.task("Post", LOST, OK, repeatable=False, undo=[OK]))
    odf.abort(ids[0])
    odf.run_until_idle(DAY)
    odf.settle(ids[0], happened=True)
    odf.run_until_idle(DAY)
    assert outside.log == ["Post 1", "undo Post 1", "Post 2", "Post 3"]


@pytest.mark.parametrize(("aborted", "log"), [([1], []), ([0, 1], ["Post 3"]), ([1, 0], ["Post 3"])])
def test_aborting_a_record_that_waits_for_its_turn_lets_no_other_jump_the_queue(in_order, outside, aborted, log):
    odf, ids = in_order(outside.task("Post", DOWN, OK))
    odf.abort(*[ids[place] for place in aborted])
    odf.run_until_idle(DAY)
    assert outside.log == ["Post 1", *log]


def test_a_recovered_record_takes_its_place_at_the_end_of_the_queue(in_order, outside):
    odf, ids = in_order(outside.task("Post", DOWN, DOWN, OK))
    odf.abort(ids[0])
    odf.run_until_idle()
    odf.recover(ids[0])
    odf.run_until_idle()
    odf.retry(ids[1])
    odf.run_until_idle()
    assert outside.log == ["Post 1", "Post 2", "Post 2", "Post 3", "Post 1"]


def test_a_record_keeps_its_turn_while_its_children_work(in_order, outside):
    odf, _ = in_order(
        split(lambda data: [dict(data)], independent=True), ManualTask("Approve"), outside.task("Post"), join([])
    )
    for n in (1, 2, 3):
        [task] = odf.tasks()
        odf.complete(task.id)
        odf.run_until_idle()
        assert outside.log[n - 1 :] == [f"Post {n}"]


ACTIONS = {
    "retry": lambda odf: odf.retry(all=True),
    "retry at": lambda odf: odf.retry(all=True, at="Post"),
    "corrected": lambda odf: odf.retry(all=True, set={"cents": 1}),
    "recover": lambda odf: (odf.abort(all=True), [odf.recover(record.id) for record in odf.records()]),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_records_that_an_operator_sends_on_together_keep_to_the_rate(begin, outside, action):
    odf = begin(outside.task("Post", DOWN, DOWN, DOWN, OK, rate=Rate(1, per=10)), rows=rows(1, 2, 3))
    ACTIONS[action](odf)
    odf.run_until_idle(DAY)
    assert outside.times("Post") == [0, 10, 20, 30, 40, 50]


def test_reconcile_and_the_attempts_after_it_keep_to_the_rate(begin, outside):
    pay = outside.task(
        "Pay", LOST, LOST, OK, reconcile=[None], reconcile_after=0, repeatable=False, rate=Rate(1, per=10)
    )
    begin(pay, rows=rows(1, 2))
    assert outside.times("Pay", "reconcile Pay") == [0, 10, 20, 30, 40, 50]


def test_doubts_that_are_settled_together_keep_to_the_concurrency(staged, outside):
    pay = outside.task("Pay", LOST, LOST, LOST, staged.after(10), repeatable=False, concurrency=1)
    odf = staged.begin(pay, rows=rows(1, 2, 3), concurrency=3)
    odf.settle(all=True, happened=False)
    staged.run(DAY)
    assert outside.times("Pay")[3:] == [1, 11, 21]


def test_a_pause_lets_no_burst_build_up(start, outside, clock):
    odf = start(Process("p", [outside.task("Post", rate=Rate(1, per=10))]))
    odf.submit("p", rows(1, 2, 3, 4))
    odf.run_until_idle()
    odf.pause()
    odf.run_until_idle(100)
    clock.skip_to(outside.calls[0].time + 100)
    odf.resume()
    odf.run_until_idle(DAY)
    assert (outside.log, outside.times("Post")) == ([f"Post {n}" for n in (1, 2, 3, 4)], [0, 100, 110, 120])
