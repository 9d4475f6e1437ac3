"""Batches, giving an input again, reruns, and the one selection."""

from datetime import date
from decimal import Decimal

import pytest
from bots import join, split, task
from laws.outside import DECLINED, OK, ends, errors, history, only
from odf_files import FolderMonitorTask

from odf.core import ManualTask, Process, UsageError


def test_a_batch_is_called_back_with_its_children_and_given_again(start, outside):
    steps = [split([{}], independent=True), outside.task("Reserve", undo=[OK]), ManualTask("Look"), join([])]
    odf = start(Process("p", steps))
    odf.submit("p", [{"id": "A"}, {"id": "B"}], key="id", batch="march")
    odf.submit("p", [{"id": "A"}], source="other.csv")
    odf.run_until_idle()
    assert odf.abort(batch="march", dry_run=True) == 4 and len(odf.tasks(batch="march")) == 2
    assert odf.abort(batch="march") == 4
    odf.run_until_idle()
    assert (outside.log.count("undo Reserve"), len(odf.tasks())) == (2, 1)
    again = odf.submit("p", [{"id": "A"}, {"id": "A"}], key="id", batch="march")
    assert (len(again), again.duplicates) == (1, ["A"])
    listed = [(one.name, one.open, one.aborted) for one in odf.batches()]
    assert listed == [("march", 1, 0), ("other.csv", 1, 0), ("march", 0, 2)]
    with pytest.raises(UsageError, match="given again"):
        odf.recover(odf.records()[0].id)
    odf.purge(0)
    assert len(odf.batches()) == 2


def test_an_input_whose_effect_stands_is_not_taken_again_and_the_step_is_named(start, outside):
    odf = start(Process("p", [outside.task("Check", read_only=True), outside.task("Pay"), ManualTask("Look")]))
    odf.submit("p", [{"id": "A"}], key="id")
    odf.run_until_idle()
    odf.abort(process="p")
    again = odf.submit("p", [{"id": "A"}], key="id")
    assert (len(again), again.standing) == (0, {"A": ["Pay"]})


def test_a_key_of_several_columns_tells_every_pair_apart(start):
    odf, pairs = start(Process("p", [ManualTask("Look")])), [("a", "1"), ("b", "1"), ("a / 1", "2"), ("a", "1 / 2")]
    taken = odf.submit("p", [{"who": who, "number": n} for who, n in [*pairs, pairs[0]]], key=["who", "number"])
    assert (len(taken), taken.duplicates) == (4, ["a / 1"])


@pytest.mark.parametrize(("answer", "records", "alerts"), [(DECLINED, 2, []), (OK, 1, ["alert.input_seen"])])
def test_a_file_that_is_put_back_is_taken_if_it_was_aborted_and_alerted_if_not(
    start, outside, tmp_path, answer, records, alerts
):
    (inbox := tmp_path / "inbox").mkdir()
    monitor = type("Inbox", (FolderMonitorTask,), {"folder": inbox})
    odf = start(Process("p", [monitor, outside.task("Book", answer)]), errorHandlingModule="persisting")
    for _ in range(2):
        (inbox / "rent.csv").write_text("tenant,amount\nA,700\n")
        for _ in range(2):
            odf.run_until_idle(wait=60)
            odf.abort(all=True)
    assert (len(odf.records()), history(odf, "alert.")) == (records, alerts)


def test_a_rerun_repeats_no_payment_unless_it_is_told_to(begin, outside):
    pay, mail = outside.task("Pay", {"paid": True}, repeatable=False), outside.task("Mail")
    odf = begin(outside.task("Read", read_only=True), pay, mail, rows=[{"n": 1}, {"n": 2}])
    outside.calls[:] = [call for call in outside.calls if call.data["n"] == 2]
    assert (odf.rerun(where={"n": 2}, dry_run=True).count, len(odf.records())) == (1, 2)
    last = odf.rerun(where={"n": 2}).transactions
    for terms in ({"step": "Mail", "again": ["Mail"]}, {"again": ["Pay"]}):
        odf.run_until_idle()
        last = odf.rerun(last, **terms).transactions
    odf.run_until_idle()
    assert (outside.keys("Pay"), outside.keys("Mail"), len(outside.of("Read"))) == ("ab", "aabb", 3)
    assert outside.of("Mail")[2].data["paid"] and ends(odf) == ["COMPLETED"] * 5
    assert odf.rerun(odf.records()[1].id).left == {"another transaction has taken over from it; run that one again": 1}


def test_a_rerun_leaves_what_is_open_and_takes_children_along_with_their_parent(begin, outside):
    steps = (
        split([{"n": 1}, {"n": 2}]),
        outside.task("Pay", repeatable=False),
        join([]),
        outside.task("Tell", OK, DECLINED),
    )
    odf = begin(*steps, rows=[{}, {}])
    done = odf.rerun(process="p")
    odf.run_until_idle()
    assert (done.count, done.left, len(outside.of("Pay"))) == (1, {"it has not finished": 3}, 4)


@pytest.mark.parametrize(
    "where", [{"n": 2}, {"n": "2"}, {"sum": Decimal("2.50")}, {"day": "2030-01-02"}, {"odd": False}, {'a"b': "it's 2"}]
)
def test_every_list_and_action_finds_a_record_by_a_variable(begin, outside, where):
    rows = [
        {"n": n, "sum": Decimal(f"{n}.50"), "day": date(2030, 1, n), "odd": n != 2, 'a"b': f"it's {n}", "nul": "\0"}
        for n in (1, 2, 3)
    ]
    odf = begin(outside.task("Check", only(3, OK, DECLINED)), ManualTask("Look"), rows=rows)
    for found in (odf.records, odf.errors, odf.transactions, odf.error_groups):
        assert len(found(where=where)) == 1
    assert (odf.tasks(where=where), len(odf.records(code="DECLINED"))) == ([], 2)
    assert odf.skip(where=where, dry_run=True) == 1 and len(errors(odf)) == 2
    assert odf.skip(where=where) == 1 and odf.errors()[0].input["n"] == 1


def test_an_action_on_a_record_without_an_error_says_what_it_does_instead(begin):
    odf = begin(ManualTask("Approve"))
    with pytest.raises(UsageError, match=r"waits \(person\) at 'Approve'"):
        odf.retry(odf.records()[0].id)


@pytest.mark.parametrize("few", [0, 1000])
def test_a_batchs_counts_follow_reruns_and_a_purge_and_leave_out_children(start, clock, monkeypatch, few):
    def counts():
        return [(one.open, one.completed, one.aborted, one.errors) for one in odf.batches()]

    monkeypatch.setattr("odf.app.queries.batches._FEW", few)
    fail = task("Check", lambda bot: 1 / bot.data["n"] and None)
    odf = start(Process("p", [split(lambda one: [dict(one)]), fail, join([])]), errorHandlingModule="persisting")
    done, _, aborted, _ = odf.submit("p", [{"n": n} for n in (1, 1, 0, 0)])
    odf.run_until_idle()
    assert counts() == [(2, 2, 0, 2)]
    clock.advance(100)
    odf.abort(aborted)
    odf.rerun(done)
    assert counts() == [(2, 2, 1, 1)]
    odf.run_until_idle()
    odf.purge(50)
    assert counts() == [(1, 2, 1, 1)]  # the first stays as long as its rerun
    clock.advance(100)
    odf.purge(50)
    assert counts() == [(1, 0, 0, 1)]
