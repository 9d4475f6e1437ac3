"""What an operator does about errors and processes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from bots import ERROR_HANDLING, MODULES, Trail, join, places, rows, split, statuses, task, throw

from odf.core import ManualTask, OdfFrameworkException, Process, UsageError
from odf.multiprocess import FinalizeIntakeTask, ProcessingMonitorTask
from odf.recovery import Compensate

PERSISTING = {"errorHandlingModule": "persisting"}


def work(odf):
    with suppress(OdfFrameworkException):
        odf.run_until_idle(wait=3600)


def failed_at_b(start, module):
    trail = Trail("B 1")
    steps = [trail.undoable("A"), trail.step("B"), trail.step("C")]
    odf = start(Process("p", steps), ERROR_HANDLING, errorHandlingModule=module)
    odf.submit("p", rows(1))
    work(odf)
    trail.broken.clear()
    return odf, trail, odf.errors()[0]


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize(
    ("action", "then", "status", "resolution"),
    [
        ("retry", ["B 1", "C 1"], "COMPLETED", "retried"),
        ("skip", ["C 1"], "COMPLETED", "skipped"),
        ("abort", ["undo A 1"], "ABORTED", "aborted"),
    ],
)
def test_an_action_closes_the_error_and_is_kept_with_who_and_when(
    start, clock, module, action, then, status, resolution
):
    odf, trail, error = failed_at_b(start, module)
    clock.advance(60)
    assert getattr(odf, action)(error.id[:8], by="ana") == 1
    assert odf.tasks() == []
    [audit] = [event for event in odf.events(audit=True) if event.kind == f"operator.{action}"]
    closed = odf.error(error.id)
    assert (closed.resolution, closed.resolved_by, closed.resolved_at) == (resolution, "ana", clock.now())
    assert (audit.by, audit.time) == ("ana", clock.now())
    odf.resume()
    odf.run_until_idle()
    assert (trail[2:], odf.status().transactions) == (then, {status: 1})
    with pytest.raises(UsageError, match=f"already closed: {resolution} by ana"):
        odf.retry(error.id)


@pytest.mark.parametrize("module", MODULES)
def test_of_actions_that_race_one_wins(start, module):
    odf, trail, error = failed_at_b(start, module)
    together = threading.Barrier(3)

    def act(action):
        other = start(Process("p", [trail.undoable("A"), trail.step("B"), trail.step("C")]), ERROR_HANDLING)
        together.wait(60)
        with suppress(UsageError):
            getattr(other, action)(error.id)
            return action

    with ThreadPoolExecutor(3) as pool:
        [winner] = filter(None, pool.map(act, ["retry", "skip", "abort"]))
    odf.resume()
    odf.run_until_idle()
    assert trail[2:] == {"retry": ["B 1", "C 1"], "skip": ["C 1"], "abort": ["undo A 1"]}[winner]


@pytest.mark.parametrize("module", MODULES)
def test_an_abort_ends_the_family_and_undoes_newest_first(start, module):
    trail = Trail("C 2")
    steps = [trail.undoable("A"), split(rows(1, 2)), trail.undoable("B"), trail.step("C"), join([])]
    odf = start(Process("p", steps), ERROR_HANDLING, errorHandlingModule=module)
    odf.submit("p", rows(0))
    work(odf)
    odf.abort(all=True)
    odf.resume()
    odf.run_until_idle()
    assert [line for line in trail if line.startswith("undo")] == ["undo B 2", "undo B 1", "undo A 0"]
    assert odf.status().transactions == {"ABORTED": 3}


def test_an_abort_waits_for_the_running_step_and_undoes_it_too(start):
    trail = Trail()

    def run(self):
        odf.abort(uuid)
        trail.append(statuses(odf)[0][0])
        return {"booking": 7}

    book = task("Book", run, compensate=lambda self, result: trail.append(result))
    odf = start(Process("p", [book, trail.step("Never")]))
    [uuid] = odf.submit("p", rows(1))
    odf.run_until_idle()
    assert (trail, odf.status().transactions) == (["IN_PROGRESS", {"booking": 7}], {"ABORTED": 1})


def test_skip_is_refused_once_anything_was_undone(start):
    trail = Trail("B 1")
    odf = start(Process("p", [trail.undoable("A"), trail.step("B", recovery=[Compensate()])]), **PERSISTING)
    odf.submit("p", rows(1))
    odf.run_until_idle()
    with pytest.raises(UsageError, match="were undone, so it can't be skipped"):
        odf.skip(all=True)
    assert (trail, places(odf)) == (["A 1", "B 1", "undo A 1"], [("failed", "B")])


def test_actions_take_a_group_or_all(start):
    step = task("A", lambda self: throw(KeyError(self.data["n"]) if self.data["n"] < 3 else OSError()))
    odf = start(Process("p", [step]), **PERSISTING)
    odf.submit("p", rows(1, 2, 3))
    odf.run_until_idle()
    assert odf.skip(group=odf.errors()[0].group) == 2
    assert odf.abort(all=True) == 1
    assert places(odf) == [("completed", None), ("completed", None), ("aborted", None)]


def test_a_mistake_changes_nothing(start):
    odf, _, error = failed_at_b(start, "persisting")
    before = odf.show(error.id)
    for mistake, message in [
        (lambda: odf.retry(), "say which errors"),
        (lambda: odf.retry(error.id, all=True), "say which errors"),
        (lambda: odf.retry(error.id, "nonsense"), "starts with 'nonsense'"),
        (lambda: odf.retry(error.id[:2]), "too short"),
        (lambda: odf.retry(error.id, at="D"), "no step of 'p' is named 'D'"),
        (lambda: odf.retry(error.id, set={"n": object()}), "field 'n'"),
        (lambda: odf.recover(error.id), "only an aborted transaction"),
        (lambda: odf.complete(error.id), "no manual task"),
        (lambda: odf.pause("p", "q"), "no process is named 'q'"),
    ]:
        with pytest.raises(UsageError, match=message):
            mistake()
    assert (odf.show(error.id), odf.status().processes["p"].state) == (before, "running")


def test_a_finished_transaction_takes_no_action(start):
    odf = start(Process("p", [task("A")]))
    [uuid] = odf.submit("p", [{}])
    odf.run_until_idle()
    for action in (odf.retry, odf.skip, odf.abort):
        with pytest.raises(UsageError, match="it is COMPLETED"):
            action(uuid)


def test_recover_starts_a_new_transaction_in_the_process_where_the_old_one_ended(start):
    trail = Trail("B 1")
    intake = Process("intake", [trail.step("A"), FinalizeIntakeTask])
    processing = Process("processing", [ProcessingMonitorTask, trail.step("B")])
    odf = start(intake, processing, ERROR_HANDLING, errorHandlingModule="multi-process")
    [old] = odf.submit("intake", rows(1), reference="n")
    odf.run_until_idle()
    odf.abort(old)
    trail.broken.clear()
    new = odf.recover(old)
    odf.run_until_idle()
    assert trail == ["A 1", "B 1", "B 1"] and trail.keys[0] != trail.keys[1] == trail.keys[2]
    found = [(one.uuid, one.status) for one in odf.transactions(reference="1")]
    assert found == [(old, "ABORTED"), (new, "PROCESSING_IN_PROGRESS")]
    with pytest.raises(UsageError, match=f"already recovered, as {new}"):
        odf.recover(old)


def test_a_paused_process_starts_no_step_and_others_go_on(start):
    odf = start(Process("p", [task("A", lambda self: odf.pause("p")), task("B")]), Process("q", [task("C")]))
    odf.submit("p", [{}])
    odf.submit("q", [{}])
    odf.run_until_idle()
    assert (places(odf), odf.status().processes["p"].state) == ([("ready", "B"), ("completed", None)], "paused")
    odf.resume("p")
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 2}


def test_a_record_in_flight_finishes_on_the_definition_that_it_began_with(start):
    trail = Trail()
    start(Process("p", [ManualTask("look"), trail.step("A"), trail.step("B")])).submit("p", rows(1))
    odf = start(Process("p", [trail.step("B"), trail.step("New"), trail.step("A"), ManualTask("look")]))
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert (trail, places(odf)) == (["A 1", "B 1"], [("completed", None)])


def test_a_record_at_a_step_that_is_gone_fails_by_name_and_can_be_moved(start):
    trail = Trail()
    start(Process("p", [task("Old"), trail.step("B")])).submit("p", rows(1))
    odf = start(Process("p", [trail.step("Renamed"), trail.step("B")]), **PERSISTING)
    odf.run_until_idle()
    [error] = odf.errors()
    assert trail == [] and "the step 'Old' of process 'p' no longer exists" in error.message
    odf.retry(error.id, at="Renamed")
    odf.run_until_idle()
    assert trail == ["Renamed 1", "B 1"]


def test_a_record_of_a_process_that_is_gone_stays_visible_and_can_be_moved(start):
    start(Process("old", [task("A")])).submit("old", [{}])
    odf = start(Process("new", [task("A")]), **PERSISTING)
    odf.run_until_idle()
    assert odf.status().processes["old"].records["failed"] == 1
    odf.retry(all=True, at="new:A")
    odf.run_until_idle()
    assert places(odf, "new") == [("completed", None)]


def test_one_name_is_not_taken_for_a_list_of_letters(start):
    odf = start(Process("p", [task("Type", queue="desktop"), ManualTask("Sign", teams=["Sales"])]))
    odf.submit("p", [{}])
    odf.run_until_idle(queues="desktop")
    assert [one.name for one in odf.tasks(teams="Sales")] == ["Sign"]


def test_a_bound_that_is_no_datetime_is_refused(start):
    with pytest.raises(UsageError, match="since and until are datetimes"):
        start(Process("p", [task("A")])).records(since="2020-01-01")
