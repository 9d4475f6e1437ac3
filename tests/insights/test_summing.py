"""Each transaction and error is counted once, whatever happens to it and whoever sums it."""

import math
import os
import random
import threading
from collections import Counter
from datetime import timedelta

import pytest
from bots import join, split, task, throw
from kernel.test_families_at_random import FINAL, Game

from odf.app import Odf
from odf.core import Call, ManualTask, MultipleResults, Process, Sleep, UsageError, WaitFor, When
from odf.engine import Engine
from odf.insights import summing, wording
from odf.insights.histogram import histogram, times
from odf.insights.plain import add_plain
from odf.insights.sums import Sums
from odf.insights.transactions import add_transactions
from odf.multiprocess import FinalizeIntakeTask, FinalizeSubmissionTask, ProcessingMonitorTask

A, B = task("A"), task("B")
Fail = task("Fail", lambda self: throw(ValueError("no")) if self.data.get("bad") else None)


def query(odf, sql):
    with odf.get(Engine).database.read() as link:
        return link.column(sql)


def queued(odf):
    return sum(query(odf, "SELECT size FROM {unsummed}"))


@pytest.mark.parametrize("module", ["fail-fast", "persisting", "multi-process"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ODF_SEEDS", 2))))
def test_the_counts_equal_the_lists_through_random_work_and_actions(start, clock, seed, module):
    game = Game(start, f"figures {seed}", module, threads=1)

    def check():
        odf, live = game.odf, {one.transaction for one in game.odf.records() if one.ended is None}
        ended = [one for one in odf.transactions() if one.status in FINAL and one.uuid not in live]
        report = odf.report(days=100, tz="UTC")
        assert (report.totals.transactions, report.totals.aborted) == (
            len(ended),
            sum(one.status == "ABORTED" for one in ended),
        )
        assert Counter(error.time.date() for error in odf.errors(include_closed=True)) == {
            one.day: one.errors for one in report.days if one.errors
        }
        exact = sum((one.end_time - one.start_time).total_seconds() for one in ended)
        parts = sum(part.total for name, part in report.elapsed if name != "overall")
        assert [report.elapsed.overall.total, parts] == pytest.approx([exact, exact], rel=0.01, abs=0.01 * len(ended))
        return report

    game.submit()
    for move in range(40):
        game.move()
        clock.advance(game.dice.uniform(1, 5000))
        if move % 8 == 0:
            check()
    game.drain()
    report = check()
    game.odf.purge(0)
    assert game.odf.report(days=100, tz="UTC") == report


@pytest.mark.parametrize("seed", range(5))
def test_percentiles_are_within_one_percent_of_the_exact_ones(seed):
    dice = random.Random(seed)
    for _ in range(100):
        durations = [int(10 ** dice.uniform(2, 14)) for _ in range(dice.choice([1, 2, 19, 20, 21, 300]))]
        durations += dice.choices([999, 1000, 1019, 1020, 1021, 1040, 1041], k=dice.choice([0, 40]))
        found = times(histogram(list(durations)))
        exact = sorted(0 if one < 1000 else one / 1e6 for one in durations)
        ranks = [exact[math.ceil(len(exact) * percent / 100) - 1] for percent in (50, 95)]
        assert [found.median, found.p95, found.total] == pytest.approx([*ranks, sum(exact)], rel=0.01)
        assert found.count == len(exact)


@pytest.mark.slow
def test_the_quick_way_for_plain_records_gives_what_the_general_way_does(start, clock, steps_take_virtual_time):
    dice = random.Random(1)
    slow = [task(name, lambda _: clock.advance(dice.uniform(1, 90))) for name in "ABC"]
    rows = task("Rows", lambda _: MultipleResults([{}, {}]))
    odf = start(
        Process("p", [slow[0], When(lambda row: row["n"] > 0.5, slow[1:2], otherwise=slow[2:])], due=600),
        Process("q", [slow[0], Sleep(50), slow[1]]),
        Process("s", [Sleep(5)]),
        Process("r", [rows, A]),
        Process("c", [Call("q")]),
    )
    for process in dice.choices("pppqqsrc", k=40):
        odf.submit(process, [{"n": dice.random()} for _ in range(dice.randint(1, 3))])
        clock.advance(dice.uniform(1, 900))
        odf.run_until_idle(10_000)
    ids, quick, general = query(odf, "SELECT id FROM {txn}"), Sums(), Sums()
    with odf.get(Engine).database.read() as link:
        others = add_plain(link, ids, quick)
        add_transactions(link, others, quick)
        add_transactions(link, ids, general)
    assert len(others) == sum(len(odf.transactions(process=name)) for name in "rc") < len(ids) / 2
    assert quick.counts == general.counts
    for kind in "durations", "transactions":
        one, other = ({key: sorted(found) for key, found in getattr(way, kind).items()} for way in (quick, general))
        assert one == {key: pytest.approx(found, abs=250_000) for key, found in other.items()}


@pytest.mark.parametrize(("txns", "rows", "left"), [(2600, 1, range(2500)), (1, 2600, [0]), (3, 1, [3])])
def test_a_worker_sums_once_there_is_enough(start, monkeypatch, txns, rows, left):
    monkeypatch.setattr("odf.insights.plugin._REST", 0)
    odf = start(Process("p", [task("Rows", lambda _: MultipleResults([{}] * rows) if rows > 1 else None)]))
    odf.submit("p", [{}] * txns)
    odf.run_until_idle()
    odf.run_until_idle()
    assert queued(odf) in left
    assert odf.report().totals.unattended == txns


def test_transactions_with_much_history_are_summed_a_few_at_a_time(start, monkeypatch):
    monkeypatch.setattr("odf.insights.reading.MAX_ROWS", 10)
    odf = start(Process("plain", [A, B]), Process("wide", [split([{}] * 12), A, join([])], saves=3600))
    odf.submit("plain", [{}] * 9), odf.submit("wide", [{}] * 3)
    odf.run_until_idle()
    assert not summing.sum_chunk(odf.get(Engine)) and 40 <= queued(odf) < 48
    assert odf.purge(0).transactions == 48
    report = odf.report()
    assert (report.totals.transactions, report.hours_saved) == (48, 36)
    assert [step.work.count for step in report.steps] == [9, 9, 3, 36, 3]


def test_a_purge_waits_for_more_than_one_chunk_of_sums(start, monkeypatch):
    monkeypatch.setattr(summing, "CHUNK", 3)
    odf = start(Process("p", [Fail]), errorHandlingModule="persisting")
    for number in range(10):
        odf.submit("p", [{"bad": number % 2}])
        odf.run_until_idle()
    odf.abort(all=True)
    assert odf.purge(0).transactions == 10
    assert odf.report().totals.model_dump(exclude={"unattended_share"}) == {
        "unattended": 5, "attended": 0, "aborted": 5, "errors": 5, "transactions": 10,
    }  # fmt: skip


def test_the_retention_setting_keeps_the_figures(start, clock):
    odf = start(Process("p", [A]), retention="1d")
    odf.submit("p", [{}] * 3)
    odf.run_until_idle(timedelta(days=2))
    assert (odf.transactions(), odf.report().totals.transactions) == ([], 3)


def test_sums_that_another_has_stored_meanwhile_are_dropped(start, monkeypatch):
    """The other's new row in the queue gets the old one's id on SQLite."""
    odf, other, read = start(Process("p", [A])), start(Process("p", [A])), summing._read

    def overtaken(link):
        chunk = read(link)
        monkeypatch.setattr(summing, "_read", read)
        other.purge(0)
        other.submit("p", [{}] * 2)
        other.run_until_idle()
        return chunk

    odf.submit("p", [{}])
    odf.run_until_idle()
    monkeypatch.setattr(summing, "_read", overtaken)
    assert odf.report().totals.transactions == 3


@pytest.mark.slow
def test_reports_and_purges_beside_workers_count_each_once(start):
    steps = Process("p", [A, B], concurrency=4)
    handles, stop, seen = [start(steps, clock=None) for _ in range(4)], threading.Event(), []

    def repeat(action):
        while not stop.wait(0.005):
            action()

    def look():
        report = handles[2].report()
        seen.append((report.totals.transactions, sum(day.transactions for day in report.days), report.steps[:1]))

    threads = [threading.Thread(target=one.serve, kwargs={"stop": stop}) for one in handles[:2]]
    threads += [threading.Thread(target=repeat, args=[one]) for one in (look, lambda: handles[3].purge(0))]
    [thread.start() for thread in threads]
    for _ in range(40):
        handles[0].submit("p", [{}] * 10)
        stop.wait(0.01)
    stop.set()
    [thread.join() for thread in threads]
    handles[0].run_until_idle()
    look()
    assert seen[-1][0] == 400
    assert all(total == by_day == sum(one.work.count for one in steps) for total, by_day, steps in seen)


def test_a_transaction_counts_once_in_all_and_once_in_each_process_that_it_passed(start):
    finalize = type("Finalize", (FinalizeSubmissionTask,), {"finishes": ProcessingMonitorTask.sets})
    odf = start(Process("in", [FinalizeIntakeTask]), Process("out", [ProcessingMonitorTask, finalize], saves=1800))
    odf.submit("in", [{}] * 3)
    odf.run_until_idle()
    report = odf.report()
    assert (report.totals.transactions, report.hours_saved, odf.report(process="in").hours_saved) == (3, 1.5, None)
    assert [(one.process, one.transactions) for one in report.processes] == [("in", 3), ("out", 3)]


def test_children_of_an_aborted_parent_save_no_hours(start):
    odf = start(Process("p", [split([{}] * 3), A, join([]), Fail], saves=3600), errorHandlingModule="persisting")
    odf.submit("p", [{}, {"bad": True}])
    odf.run_until_idle()
    odf.abort(all=True)
    assert odf.report().hours_saved == 3


def test_saves_holds_for_work_from_before_it_was_declared(start):
    odf = start(Process("p", [task("Rows", lambda _: MultipleResults([{}] * 4)), A]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert odf.report().hours_saved is None
    assert start(Process("p", [A], saves=timedelta(minutes=30))).report().hours_saved == 2
    with pytest.raises(UsageError, match="process 'p': saves: a duration is"):
        start(Process("p", [A], saves="12min"))


def test_waiting_for_a_message_needs_no_person_and_is_not_queueing(start, clock):
    odf = start(Process("p", [WaitFor("paid"), A]))
    odf.submit("p", [{"id": "x"}], reference="id")
    clock.advance(1000)
    odf.send_message("paid", reference="x")
    odf.run_until_idle()
    report = odf.report()
    assert (report.totals.unattended, report.elapsed.queueing.total) == (1, 0)
    assert report.elapsed.other.median == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("order_by", [None, "id"])
def test_waiting_for_not_before_is_not_queueing(start, clock, order_by):
    odf = start(Process("p", [A]))
    odf.submit("p", [{"id": 1}], not_before=1000, order_by=order_by)
    odf.submit("p", [{"id": 2}], not_before=0, order_by=order_by)
    clock.advance(1000)
    odf.run_until_idle()
    report = odf.report()
    for part in report.elapsed.other, report.elapsed.queueing, report.steps[0].queueing:
        assert part.total == pytest.approx(1000, rel=0.01)


def test_a_code_with_line_ends_stays_in_its_row():
    section = wording.Section("Causes", ["Code", "Errors"], [["NO\r\nSTOCK", "1"]])
    assert section.aligned() == [["Code    ", "Errors"], ["NO STOCK", "     1"]]


def test_open_work_shows_its_errors_and_that_it_is_late(start, clock):
    odf = start(Process("p", [Fail, ManualTask("Look")], due=60), errorHandlingModule="persisting")
    odf.submit("p", [{}, {"bad": True}])
    odf.run_until_idle()
    clock.advance(100)
    report = odf.report()
    assert (report.totals.transactions, report.totals.errors, report.deadlines.late_now) == (0, 1, 2)


def test_a_clock_that_was_set_back_gives_no_negative_time(start, clock):
    odf = start(Process("p", [A]), Process("q", [ManualTask("Look")]))
    odf.submit("p", [{}]), odf.submit("q", [{}])
    clock._time -= 86_400
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    overall = odf.report().elapsed.overall
    assert (overall.count, overall.p95) == (2, 0)


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_copy_has_the_figures_and_the_moved_database_still_shows_them(start, clock, postgres_url, tmp_path):
    odf = start(process := Process("p", [Fail], saves=60), errorHandlingModule="persisting")
    for action in lambda: odf.purge(0), lambda: None:
        odf.submit("p", [{}, {}, {"bad": True}])
        clock.advance(500)
        odf.run_until_idle()
        action()
    odf.close()
    (odf := start(process)).copy(postgres_url)
    report = odf.report(tz="UTC")
    assert (report.totals.transactions, report.totals.errors) == (4, 2)
    with Odf.of(process, clock=clock, databaseUrl=postgres_url, dataDir=str(tmp_path / "new")) as copy:
        copy.submit("p", [{}]), copy.run_until_idle()
        clock.advance(timedelta(days=1))
        copy.skip(all=True)
        assert copy.report(last=report.last, tz="UTC").causes == report.causes
        assert [day.transactions for day in copy.report(tz="UTC").days[-2:]] == [5, 2]
