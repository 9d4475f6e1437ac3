"""Law 1: only a later result under the same key, `reconcile` or a person settles a doubt."""

import pytest
from bots import ERROR_HANDLING, MODULES, join, rows, split, task, throw
from bpmn_models import flows, process, script
from laws.outside import (
    DAY,
    DECLINED,
    DOWN,
    LOST,
    OK,
    abort_and_recover,
    ends,
    errors,
    history,
    only,
)

from odf.core import (
    MultipleResults,
    Process,
    RetryRequiredException,
    StepTimeout,
    TaskError,
    WorkerLost,
)
from odf.engine import Shift
from odf.recovery import Compensate, Fallback, Retry

CUT_OFF = [LOST, StepTimeout("too slow"), WorkerLost("it died")]


@pytest.mark.parametrize("first", CUT_OFF, ids=lambda error: error.code)
def test_an_attempt_that_was_cut_off_is_in_doubt(begin, outside, first):
    assert errors(begin(outside.task("Pay", first))) == [f"Pay {first.code}?"]


@pytest.mark.parametrize("first", CUT_OFF, ids=lambda error: error.code)
def test_a_read_only_step_is_never_in_doubt_so_it_falls_back(begin, outside, first):
    odf = begin(outside.task("Look", first, read_only=True, recovery=[Fallback(outside.task("Guess"))]))
    assert (outside.log, ends(odf), history(odf, "effect")) == (["Look", "Guess"], ["COMPLETED"], [])


@pytest.mark.parametrize(
    ("later", "code"), [(LOST, "NO_ANSWER"), (DOWN, "ConnectionError"), (TaskError("HTTP_503"), "HTTP_503")]
)
def test_no_later_failure_settles_a_doubt_so_no_other_bank_is_paid(begin, outside, later, code):
    odf = begin(outside.task("Pay", LOST, later, recovery=[Retry(2), Fallback(outside.task("OtherBank"))]))
    assert (outside.log, outside.keys("Pay"), errors(odf)) == (["Pay"] * 3, "aaa", [f"Pay {code}?"])


def test_a_doubt_outlasts_a_postponement_a_refusal_a_restart_and_an_operators_retry(begin, outside):
    pay = outside.task("Pay", LOST, RetryRequiredException(5), DECLINED, recovery=[Retry()])
    begin(pay).close()
    odf = begin(pay, rows=[])
    odf.retry(all=True)
    odf.run_until_idle(DAY)
    assert (outside.keys("Pay"), errors(odf)) == ("aaaa", ["Pay DECLINED?"])


def test_a_result_under_the_same_key_settles_the_doubt(begin, outside):
    odf = begin(outside.task("Pay", LOST, DOWN, OK, recovery=[Retry()], undo=[OK]), outside.task("Ship", DOWN))
    assert errors(odf) == ["Ship ConnectionError"]
    odf.abort(all=True)
    odf.run_until_idle()
    assert (outside.keys("Pay"), outside.log[3:], ends(odf)) == ("aaa", ["Ship", "undo Pay"], ["ABORTED"])


def test_a_step_that_no_longer_wants_to_run_is_still_in_doubt(begin, outside):
    pay = outside.task("Pay", LOST, recovery=[Retry()], should_run=lambda bot: not outside.calls)
    odf = begin(pay, outside.task("Ship"))
    assert (outside.log, errors(odf)) == (["Pay"], ["Pay NO_ANSWER?"])


def test_a_handler_that_renames_the_error_and_delegates_keeps_the_doubt(begin, outside):
    def rename(bot, logic, error):
        return logic.handle_exception(TaskError("BANK"), bot)

    odf = begin(outside.task("Pay", LOST, handle_exception=rename, recovery=[Fallback(outside.task("OtherBank"))]))
    assert (outside.log, errors(odf)) == (["Pay"], ["Pay BANK?"])


@pytest.mark.parametrize("module", MODULES)
def test_a_step_that_must_not_repeat_asks_at_once_under_every_module(begin, outside, module):
    pay = outside.task("Pay", LOST, repeatable=False, recovery=[Retry(on=Exception)])
    odf = begin(pay, module=module, beside=[ERROR_HANDLING])
    assert (outside.log, errors(odf)) == (["Pay"], ["Pay IN_DOUBT?"])


def test_a_payment_whose_worker_dies_is_asked_about_although_a_sibling_holds_the_family(staged, outside):
    pay = outside.task("Pay", lambda bot: staged.after(*[(40,), (2, DOWN)][bot.data["n"] - 1])(bot), repeatable=False)
    odf = staged.start(
        Process("p", [split(rows(1, 2)), pay, join([])], concurrency=2),
        ERROR_HANDLING,
        errorHandlingModule="multi-process",
    )
    staged.work(odf)
    staged.run(5)
    staged.replace_workers(odf)
    staged.run(DAY)
    assert (sorted(outside.log), errors(odf)) == (["Pay 1", "Pay 2"], ["Pay ConnectionError", "Pay IN_DOUBT?"])


@pytest.mark.parametrize("aborted_first", [True, False], ids=["aborted, then killed", "killed, then aborted"])
def test_a_payment_whose_worker_dies_is_asked_about_although_it_is_aborted(staged, outside, aborted_first):
    odf = staged.begin(split(rows(1)), outside.task("Pay", staged.after(40), repeatable=False, undo=[OK]), join([]))
    moves = [lambda: odf.abort(*staged.ids), lambda: staged.replace_workers(odf)]
    for move in moves if aborted_first else moves[::-1]:
        move()
    staged.run(DAY)
    assert (outside.log, errors(odf)) == (["Pay 1"], ["Pay IN_DOUBT?"])

    odf.settle(odf.errors()[0].id, happened=True)
    staged.run(1)
    assert (outside.log, ends(odf)) == (["Pay 1", "undo Pay 1"], ["ABORTED"] * 2)


def test_a_doubt_outlasts_a_redeploy_that_calls_the_step_read_only(begin, outside):
    begin(outside.task("Pay", LOST)).close()
    odf = begin(outside.task("Pay", DOWN, read_only=True, recovery=[Fallback(outside.task("OtherBank"))]), rows=[])
    odf.retry(all=True)
    odf.run_until_idle(DAY)
    assert (outside.log, errors(odf)) == (["Pay", "Pay"], ["Pay ConnectionError?"])


def test_a_doubt_outlasts_a_redeploy_that_removes_the_step(begin, outside):
    ship = outside.task("Ship")
    begin(outside.task("Pay", LOST, repeatable=False), ship).close()
    odf = begin(ship, rows=[])
    odf.abort(all=True)
    odf.run_until_idle(DAY)
    assert errors(odf) == ["Pay IN_DOUBT?"]
    odf.settle(all=True, happened=False)
    odf.run_until_idle(DAY)
    assert (outside.log, ends(odf)) == (["Pay"], ["ABORTED"])


def test_one_childs_doubt_is_not_its_siblings(begin, outside):
    pay = outside.task("Pay", only(1, LOST, DOWN), recovery=[Fallback(outside.task("OtherBank"))])
    odf = begin(split(rows(1, 2), independent=True), pay, join([]))
    assert (sorted(outside.log), errors(odf)) == (["OtherBank 2", "Pay 1", "Pay 2"], ["Pay NO_ANSWER?"])


@pytest.mark.parametrize("rungs", [[], [Compensate(), Retry(1)]], ids=["at once", "after a start over"])
def test_a_step_that_lost_its_worker_and_then_fails_does_not_fall_back(staged, outside, rungs):
    pay = outside.task("Pay", staged.after(40), DOWN, recovery=[Fallback(outside.task("Other")), *rungs])
    odf = staged.begin(outside.task("Open", undo=[OK]), pay)
    staged.replace_workers(odf)
    staged.run(DAY)
    assert (outside.of("Other"), set(outside.keys("Pay")), errors(odf)) == ([], {"a"}, ["Pay ConnectionError?"])


def test_a_commands_doubt_outlasts_its_later_failure_and_holds_up_an_abort(rig):
    answers = iter([LOST, DECLINED])
    rig.commands["pay"] = lambda arguments: throw(next(answers))
    rig.load(process(script("order", "doCmd('note', 'open'); doCmd('pay', 1)"), flows("start order end"))).run()
    for act in (rig.odf.retry, rig.odf.abort):
        act(all=True)
        rig.work()
    assert (rig.log, errors(rig.odf)) == (["open"], ["order DECLINED?"])


def test_a_frozen_workers_late_result_settles_the_doubt(staged, outside):
    odf = staged.begin(outside.task("Pay", staged.after(5, {"payment": 7}), repeatable=False), outside.task("Ship"))
    staged.freeze(staged.working[0], 100)
    staged.start_worker(odf, Shift())
    staged.run(50)
    assert errors(odf) == ["Pay IN_DOUBT?"]
    staged.run(100)
    assert (outside.log, odf.records()[0].variables, ends(odf)) == (["Pay", "Ship"], {"payment": 7}, ["COMPLETED"])


def test_a_doubt_inside_a_group_of_errors_is_a_doubt(begin, outside):
    group = ExceptionGroup("as from asyncio.TaskGroup", [LOST])
    odf = begin(outside.task("Pay", group, repeatable=False, recovery=[Fallback(outside.task("OtherBank"))]))
    assert (outside.log, errors(odf)) == (["Pay"], ["Pay IN_DOUBT?"])


def test_another_commands_result_does_not_settle_a_doubt(rig):
    answers = iter([LOST, DECLINED])
    rig.commands["pay"] = lambda arguments: throw(next(answers))
    code = "try { doCmd('pay', 1) } catch (error) { doCmd('note', 'log'); throw error }"
    rig.load(process(script("order", code), flows("start order end"))).run()
    assert (rig.log, errors(rig.odf)) == (["log"], ["order NO_ANSWER?"])


def test_a_step_that_lost_its_worker_before_an_abort_is_in_doubt_again_after_recover(staged, outside):
    odf = staged.begin(outside.task("Pay", staged.after(40), DOWN, recovery=[Fallback(outside.task("Other"))]))
    staged.replace_workers(odf)
    odf.abort(*staged.ids)
    staged.run(100)
    odf.recover(*staged.ids)
    staged.run(100)
    assert (outside.log, outside.keys("Pay"), errors(odf)) == (["Pay", "Pay"], "aa", ["Pay ConnectionError?"])


def test_a_step_that_an_abort_went_past_is_in_doubt_after_recover(staged, outside):
    odf = staged.begin(outside.task("Pay", staged.after(40), DOWN, recovery=[Fallback(outside.task("Other"))]))
    odf.abort(*staged.ids)
    staged.run(100)
    odf.recover(*staged.ids)
    staged.run(100)
    assert (outside.log, outside.keys("Pay")) == (["Pay", "Pay"], "aa")


def test_after_a_recovery_a_row_is_in_doubt_although_another_row_has_done_that_step(begin, outside):
    pay = outside.task("Pay", OK, DECLINED, LOST, OK, repeatable=False, recovery=[Retry()])
    odf = begin(task("Rows", lambda bot: MultipleResults(rows(1, 2))), pay)
    outside.calls.clear()
    abort_and_recover(odf, odf.records()[0].id)
    odf.run_until_idle(DAY)
    assert (outside.log, errors(odf)) == (["Pay 2"], ["Pay IN_DOUBT?"])
