"""Law 7: one record harms only itself."""

from abc import ABC, abstractmethod

import pytest
from bots import join, rows, split, task
from bpmn_models import element, flows, process, service, timer
from laws.outside import (
    DAY,
    DECLINED,
    DOWN,
    LOST,
    OK,
    ends,
    errors,
    history,
    only,
)

from odf.core import BotTask, Process, Rate, hookimpl
from odf.engine import Engine, Listener
from odf.recovery import CircuitBreaker, Rung
from odf.secrets import Secrets
from odf.testing import VirtualClock
from odf.transaction import JoinTask

PAUSE = element("intermediateCatchEvent", "pause", timer("PT1M"))


@pytest.mark.slow
def test_a_failure_while_a_timer_fires_is_that_records_error(rig):
    loop = (
        "<multiInstanceLoopCharacteristics><loopCardinality>count</loopCardinality>"
        '<loopDataOutputRef>files</loopDataOutputRef><outputDataItem name="file"/></multiInstanceLoopCharacteristics>'
    )
    rig.commands["download"] = lambda context: "x" * 9_000_000
    inside = service("Download", "download", ResultVariable="file"), PAUSE, flows("start2 Download pause")
    odf = rig.load(process(element("subProcess", "each", loop, *inside), flows("start each"))).odf
    odf.submit("p", [{"count": 2}, {"count": 1}])
    odf.run_until_idle(DAY)
    assert (ends(odf), [error.code for error in odf.errors()]) == (["FAILED", "COMPLETED"], ["UnstorableValue"])


class Ledger(ABC):
    @abstractmethod
    def post(self): ...


class RealLedger(Ledger):
    def post(self): ...


class Post(BotTask):
    def __init__(self, ledger: Ledger):
        self.run = ledger.post

    def run(self): ...


def test_a_binding_that_a_redeploy_removes_fails_only_the_records_that_need_it(rig):
    rig.commands["Post"] = Post
    rig.load(process(PAUSE, service("Post", "Post"), flows("start pause Post")), bindings={Ledger: RealLedger}).run()
    odf = rig.load(process(flows("start end"))).odf
    odf.submit("p", [{}], not_before=600)
    odf.run_until_idle(DAY)
    assert (ends(odf), [error.code for error in odf.errors()]) == (["FAILED", "COMPLETED"], ["MISSING_STEP"])

    rig.open(bindings={Ledger: RealLedger}).odf.retry(all=True)
    assert rig.work(DAY).state == "completed"


def test_a_doubt_that_is_settled_while_its_definition_cannot_be_loaded_skips_no_step(rig, outside):
    rig.commands |= {"Pay": outside.task("Pay", LOST, repeatable=False), "Post": Post, "Ship": outside.task("Ship")}
    steps = service("Pay", "Pay"), service("Post", "Post"), service("Ship", "Ship")
    rig.load(process(*steps, flows("start Pay Post Ship")), bindings={Ledger: RealLedger}).run()
    odf = rig.load(process(flows("start end"))).odf
    odf.settle(all=True, happened=True)
    odf.run_until_idle(DAY)
    assert errors(odf) == ["Pay MISSING_STEP"]

    rig.open(bindings={Ledger: RealLedger}).odf.retry(all=True)
    assert (rig.work(DAY).state, outside.log) == ("completed", ["Pay", "Ship"])


class Plugin:
    def __init__(self, *listeners, **alarms):
        self.listeners, self.alarms = listeners, alarms

    @hookimpl
    def odf_setup(self, engine):
        engine.listeners += self.listeners
        engine.alarms |= self.alarms


@pytest.mark.parametrize("alarms", [{}, {"remind": lambda changes, cell: 1 / 0}], ids=["removed", "broken"])
def test_an_alarm_that_nothing_can_take_is_dropped_with_an_alert(start, outside, alarms):
    def set_alarm(changes):
        changes.cell("remind:1").due = changes.now + 5

    odf = start(Process("p", [outside.task("Work")]), plugins=[Plugin(**alarms)])
    odf.get(Engine).commit(set_alarm)
    odf.submit("p", [{}], not_before=600)
    odf.run_until_idle(DAY)
    assert (ends(odf), history(odf, "alert")) == (["COMPLETED"], ["alert.alarm_failed"])


def test_what_a_listener_leaves_for_after_a_submit_is_called(start, outside):
    class Announcer(Listener):
        def settling(self, changes):
            if any("record.started" in line for line in changes.history):
                changes.afterwards.append(lambda: announced.append(len(odf.records())))

    announced, odf = [], start(Process("p", [outside.task("Work")]), plugins=[Plugin(Announcer())])
    odf.submit("p", [{}])
    assert announced == [1]


@pytest.mark.parametrize("last", ["step", "timer", "undo"])
def test_a_listener_that_fails_for_one_record_stops_no_other(rig, outside, last):
    class Picky(Listener):
        def finished(self, changes, txn):
            if txn.reference == "2":
                raise ValueError("not this one")

    rig.commands["Book"] = outside.task("Book", undo=[OK])
    parts = service("Book", "Book"), PAUSE, flows("start Book" + " pause" * (last != "step"), "pause end")
    odf = rig.load(process(*parts) if last != "step" else process(parts[0], flows("start Book"))).odf
    odf.get(Engine).listeners.append(Picky())
    ids = odf.submit("p", rows(1, 2, 3), reference="n")
    if last == "undo":
        odf.run_until_idle()
        odf.abort(*ids)
    odf.run_until_idle(DAY)
    assert ([error.reference for error in odf.errors()], [bool(one.ended) for one in odf.records()]) == (
        ["2"],
        [True, False, True],
    )


def test_a_listener_that_fails_as_a_split_aborts_its_earlier_children_stops_no_other(begin, outside):
    class Picky(Listener):
        def finished(self, changes, txn):
            if txn.status == "ABORTED":
                raise ValueError("not this one")

    steps = split(lambda data: [dict(data)], independent=True), outside.task("Book", only(1, DOWN)), join([])
    odf = begin(*steps, outside.task("Ship", only(1, DOWN)), rows=rows(1))
    odf.get(Engine).listeners.append(Picky())
    odf.retry(step="Ship", at="Split")
    odf.submit("p", rows(2))
    odf.run_until_idle(DAY)
    assert (sorted(errors(odf)), outside.log[-1]) == (["Book ConnectionError", "Split ValueError"], "Ship 2")


def test_a_join_that_fails_is_its_parents_error_alone(begin, outside):
    total = task("Total", base=JoinTask, join=lambda bot, children: {"share": 1 / bot.data["n"]})
    odf = begin(split([{}]), outside.task("Book"), total, rows=rows(0, 1))
    assert (errors(odf), ends(odf)[:2]) == (["Total ZeroDivisionError"], ["FAILED", "COMPLETED"])


def test_a_waiter_that_is_aborted_passes_its_turn_on(start, outside):
    odf = start(Process("p", [outside.task("Post", rate=Rate(1, per=10))]))
    ids = odf.submit("p", rows(1, 2, 3))
    odf.run_until_idle()
    odf.abort(ids[1])
    odf.run_until_idle(DAY)
    assert (outside.log, outside.times("Post")) == (["Post 1", "Post 3"], [0, 10])


@pytest.mark.parametrize(
    "limit", [{"rate": Rate(1, per=30 * DAY)}, {"recovery": [CircuitBreaker("bank")]}], ids=["rate", "breaker"]
)
def test_a_limit_that_a_redeploy_removes_frees_its_waiters(start, outside, limit):
    odf = start(Process("p", [outside.task("Post", **limit)]))
    if "recovery" in limit:
        odf.open_breaker("bank")
    odf.submit("p", rows(1, 2, 3))
    odf.run_until_idle()
    assert ends(odf)[1:] == ["IN_PROGRESS"] * 2
    odf.close()
    odf = start(Process("p", [outside.task("Post")]))
    odf.run_until_idle()
    assert ends(odf) == ["COMPLETED"] * 3


def test_a_rate_and_a_purge_work_again_once_a_wrong_clock_is_corrected(start, outside, clock):
    process, ahead = Process("p", [outside.task("Post", rate=Rate(1, per=10))]), VirtualClock()
    ahead.advance(365 * DAY)
    with start(process, clock=ahead) as odf:
        odf.submit("p", [{}] * 3)
        odf.run_until_idle()
    odf = start(process)
    odf.submit("p", [{}] * 3)
    odf.run_until_idle(60)
    assert ends(odf) == ["COMPLETED"] * 6
    clock.advance(100 * DAY)
    assert odf.purge("90d").transactions == 5


def test_a_breaker_that_opened_by_a_wrong_clock_is_probed_once_that_is_corrected(start, outside):
    post = outside.task("Post", DOWN, OK, recovery=[CircuitBreaker("bank", failures=1)])
    process, ahead = Process("p", [post]), VirtualClock()
    ahead.advance(365 * DAY)
    with start(process, clock=ahead, errorHandlingModule="persisting") as odf:
        odf.submit("p", [{}])
        odf.run_until_idle()
    odf = start(process, errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle(DAY)
    assert ends(odf)[1] == "COMPLETED"


def test_a_step_whose_worker_died_twice_holds_up_no_other_process(staged, outside):
    odf = staged.work(
        staged.start(Process("p", [outside.task("Slow", staged.after(600))]), Process("q", [outside.task("Quick")]))
    )
    for _ in range(2):
        staged.replace_workers(odf)
        staged.run(5)
    odf.submit("q", [{}])
    staged.run(5)
    assert (outside.log, ends(odf)) == (["Slow"] * 3 + ["Quick"], ["IN_PROGRESS", "COMPLETED"])


def test_a_secret_in_a_rungs_output_is_refused_like_one_in_a_tasks(begin, outside):
    class UseDefault(Rung):
        def decide(self, failure, used):
            return {"token": "made-up-secret-value"}

    class Fails(BotTask):
        recovery = (UseDefault(),)

        def __init__(self, secrets: Secrets):
            secrets.protect("made-up-secret-value")

        def run(self):
            raise DOWN

    odf = begin(Fails)
    assert (errors(odf), odf.records()[0].variables) == (["Fails SECRET_IN_OUTPUT"], {})
    assert "made-up-secret-value" not in odf.show(odf.records()[0].id).model_dump_json()


@pytest.mark.parametrize("limit", [{"concurrency": 1}, {"rate": Rate(1, per=10)}], ids=["concurrency", "rate"])
def test_another_record_waits_no_longer_for_a_limit_however_many_of_its_waiters_are_held(begin, outside, limit):
    post, waits = outside.task("Post", only(2, DECLINED), **limit), []
    for lines in (30, 120):
        begin(
            split(lambda order: rows(*order["lines"])),
            post,
            join([]),
            rows=[{"lines": [*range(lines)]}, {"lines": [999]}],
        ).close()
        waits.append(outside.times("Post")[-1] - outside.times("Post")[-2])
    assert outside.log == ["Post 0", "Post 1", "Post 2", "Post 999"] * 2
    assert waits[0] == waits[1] <= (10 if "rate" in limit else 2)


def test_a_slot_is_not_left_idle_when_the_step_that_frees_it_holds_the_next_waiter(begin, outside):
    post = outside.task("Post", only(2, DECLINED), concurrency=1)
    begin(split(lambda order: rows(*order["lines"])), post, join([]), rows=[{"lines": [*range(60)]}, {"lines": [99]}])
    assert outside.times("Post") == [0] * 4
