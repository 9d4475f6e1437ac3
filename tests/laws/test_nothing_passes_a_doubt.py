"""Law 2: no fallback, undo, new key, rewind or final status while a step is in doubt."""

from contextlib import suppress

import pytest
from bots import join, rows, split, task, throw
from bpmn_models import boundary, flows, on, process, script, service, timer
from laws.outside import (
    DAY,
    DECLINED,
    DOWN,
    LOST,
    OK,
    SendsBack,
    ends,
    errors,
    history,
    only,
)

from odf.core import MultipleResults, Process, UsageError
from odf.core.tasks import ProcessStopped
from odf.multiprocess import (
    ErrorHandlingTask,
    ErrorMonitorTask,
    FinalizeErrorHandlingTask,
    FinalizeSubmissionTask,
)
from odf.recovery import CircuitBreaker, Compensate, Escalate, Fallback, Handle, Retry, Rung


class UseDefault(Rung):
    def decide(self, failure, used):
        return {"paid": False}


RUNGS = {
    "Fallback": lambda other, **on: Fallback(other, **on),
    "Compensate": lambda other, **on: Compensate(**on),
    "Handle": lambda other, **on: Handle(other, **on),
    "custom": lambda other, **on: UseDefault(**on),
}


@pytest.mark.parametrize("named", [{}, {"on": Exception}], ids=["bare", "on any error"])
@pytest.mark.parametrize("rung", RUNGS)
def test_no_rung_goes_past_a_doubt_that_it_does_not_name(begin, outside, rung, named):
    pay = outside.task("Pay", LOST, recovery=[RUNGS[rung](outside.task("Other"), **named)])
    odf = begin(outside.task("Reserve", undo=[OK]), pay, outside.task("Ship"))
    assert (outside.log, errors(odf)) == (["Reserve", "Pay"], ["Pay NO_ANSWER?"])


@pytest.mark.parametrize(
    ("rung", "then"),
    [
        ("Fallback", ["Other", "Ship"]),
        ("Compensate", ["undo Reserve"]),
        ("Handle", ["Other", "undo Reserve"]),
        ("custom", ["Ship"]),
    ],
)
def test_a_rung_that_names_the_doubt_waives_it_and_the_history_says_so(begin, outside, rung, then):
    pay = outside.task("Pay", LOST, recovery=[RUNGS[rung](outside.task("Other"), on="NO_ANSWER")])
    odf = begin(outside.task("Reserve", undo=[OK]), pay, outside.task("Ship"))
    assert (outside.log[2:], history(odf, "effect")) == (then, ["effect.waived"])


def test_a_rung_that_names_a_later_failure_does_not_waive_the_doubt(begin, outside):
    rungs = [Retry(1), Fallback(outside.task("OtherBank"), on="DECLINED")]
    odf = begin(outside.task("Pay", LOST, DECLINED, recovery=rungs))
    assert (outside.log, errors(odf)) == (["Pay", "Pay"], ["Pay DECLINED?"])


def test_a_tasks_own_handler_waives_the_doubt_and_the_history_says_so(begin, outside):
    pay = outside.task("Pay", LOST, repeatable=False, handle_exception=lambda *_: {"paid": False})
    odf = begin(pay, outside.task("Ship"))
    assert (outside.log, history(odf, "effect"), ends(odf)) == (["Pay", "Ship"], ["effect.waived"], ["COMPLETED"])


def test_a_fallback_in_doubt_is_not_followed_by_the_next_nor_by_the_first_task(begin, outside):
    second = outside.task("Second", LOST, OK)
    odf = begin(outside.task("Pay", DOWN, recovery=[Fallback(second, outside.task("Third"))]))
    assert [error.in_doubt for error in odf.errors()] == [True]
    odf.retry(all=True)
    odf.run_until_idle()
    assert (outside.log, outside.keys("Second"), ends(odf)) == (["Pay", "Second", "Second"], "aa", ["COMPLETED"])


def test_a_posting_in_doubt_keeps_its_key_and_its_reservation_until_a_person_retries_it(begin, outside):
    post = outside.task("Post", LOST, LOST, LOST, OK, recovery=[Retry(2), Compensate(), Escalate()])
    odf = begin(outside.task("Reserve", undo=[OK]), post)
    odf.complete(odf.tasks()[0].id, {"decision": "RETRY"})
    odf.run_until_idle(DAY)
    assert (outside.log, outside.keys("Post"), ends(odf)) == (["Reserve", *["Post"] * 4], "aaaa", ["COMPLETED"])


def test_resume_does_not_repeat_a_payment_in_doubt(begin, outside):
    odf = begin(outside.task("Pay", LOST, OK, repeatable=False), module="fail-fast")
    odf.pause()
    odf.resume()
    with suppress(ProcessStopped):
        odf.run_until_idle(DAY)
    assert (outside.log, errors(odf)) == (["Pay"], ["Pay IN_DOUBT?"])


@pytest.mark.parametrize("action", ["retry", "skip"])
def test_a_bulk_action_takes_the_other_errors_and_leaves_the_doubt(begin, outside, action):
    odf = begin(outside.task("Pay", LOST, DOWN, OK, repeatable=False), rows=rows(1, 2))
    assert getattr(odf, action)(all=True) == 1
    odf.run_until_idle(DAY)
    assert (outside.log.count("Pay 1"), errors(odf), ends(odf)[1]) == (1, ["Pay IN_DOUBT?"], "COMPLETED")
    with pytest.raises(UsageError, match="odf settle"):
        getattr(odf, action)(group=odf.errors()[0].group)


@pytest.mark.parametrize("repeatable", [True, False])
@pytest.mark.parametrize(("happened", "undos"), [(True, ["undo Pay", "undo Reserve"]), (False, ["undo Reserve"])])
def test_an_abort_undoes_nothing_until_the_doubt_is_settled(begin, outside, repeatable, happened, undos):
    odf = begin(outside.task("Reserve", undo=[OK]), outside.task("Pay", LOST, undo=[OK], repeatable=repeatable))
    odf.abort(all=True)
    odf.run_until_idle(DAY)
    assert (outside.log, [error.in_doubt for error in odf.errors()]) == (["Reserve", "Pay"], [True])
    assert odf.transactions()[0].end_time is None

    odf.settle(odf.errors()[0].id, happened=happened)
    odf.run_until_idle()
    assert (outside.log[2:], ends(odf), errors(odf)) == (undos, ["ABORTED"], [])


def test_cancelling_a_review_does_not_answer_its_doubt(begin, outside):
    odf = begin(outside.task("Reserve", undo=[OK]), outside.task("Pay", LOST, repeatable=False, recovery=[Escalate()]))
    odf.complete(odf.tasks()[0].id, {"decision": "CANCEL"})
    odf.run_until_idle(DAY)
    assert (outside.log, errors(odf)) == (["Reserve", "Pay"], ["Pay IN_DOUBT?"])


@pytest.mark.parametrize("status", ["ABORTED", "COMPLETED"])
def test_the_error_handling_process_gives_no_final_status_past_a_doubt(begin, outside, status):
    members = {"is_need_manual_error_handling": lambda *_: False, "update_transaction_status": lambda bot: status}
    handling = Process(
        "errors", [ErrorMonitorTask, type("Decide", (ErrorHandlingTask,), members), FinalizeErrorHandlingTask]
    )
    odf = begin(outside.task("Pay", LOST, repeatable=False), module="multi-process", beside=[handling])
    assert (errors(odf), odf.transactions()[0].end_time) == (["Pay IN_DOUBT?"], None)

    odf.settle(all=True, happened=True)
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Pay"], [status])


def complete(bot):
    bot.current.get().status = "COMPLETED"


@pytest.mark.parametrize("last", [FinalizeSubmissionTask, task("Complete", complete)], ids=["finalizer", "task"])
def test_one_row_gives_no_final_status_past_anothers_doubt(begin, outside, last):
    pay = outside.task("Pay", only(1, LOST), repeatable=False, recovery=[Escalate()])
    odf = begin(outside.task("Rows", MultipleResults(rows(1, 2))), pay, last)
    assert (errors(odf), ends(odf)) == (["Pay IN_DOUBT?"], ["IN_PROGRESS"])


def test_a_child_undoes_nothing_of_its_family_past_a_siblings_doubt(begin, outside):
    pay = outside.task(
        "Pay", only(1, LOST, DECLINED), repeatable=False, recovery=[Handle(outside.task("Tell")), Escalate()]
    )
    odf = begin(outside.task("Open", undo=[OK]), split(rows(1, 2)), pay, join([]))
    assert (outside.log, errors(odf)) == (["Open", "Pay 1", "Pay 2", "Tell 2"], ["Pay IN_DOUBT?"])


def test_a_branch_does_not_start_over_past_anothers_doubt(rig, outside):
    rig.commands |= {
        "Pay": outside.task("Pay", LOST, repeatable=False, recovery=[Escalate()]),
        "Ship": outside.task("Ship", DOWN, OK, base=SendsBack),
    }
    rig.load(process(service("Pay", "Pay"), service("Ship", "Ship"), flows("start Pay", "start Ship"))).run(wait=DAY)
    assert (outside.log, errors(rig.odf)) == (["Pay", "Ship"], ["Pay IN_DOUBT?"])

    rig.odf.settle(all=True, happened=True)
    assert (rig.work().state, outside.log) == ("completed", ["Pay", "Ship", "Ship"])


@pytest.mark.parametrize(
    ("repeatable", "log", "left"), [(True, ["Pay", "Other"], []), (False, ["Pay"], ["Pay IN_DOUBT?"])]
)
def test_an_event_that_catches_any_error_takes_only_a_repeatable_steps_doubt(rig, outside, repeatable, log, left):
    rig.commands |= {"Pay": outside.task("Pay", LOST, repeatable=repeatable), "Other": outside.task("Other")}
    parts = service("Pay", "Pay"), service("Other", "Other"), boundary("failed", "Pay", on("error"))
    rig.load(process(*parts, flows("start Pay end", "failed Other"))).run()
    assert (outside.log, errors(rig.odf), history(rig.odf, "effect")) == (log, left, ["effect.waived"] * repeatable)


def test_a_time_limit_does_not_take_a_record_past_its_doubt(rig, outside):
    rig.commands |= {"Pay": outside.task("Pay", LOST, repeatable=False, undo=[OK]), "Other": outside.task("Other")}
    parts = service("Pay", "Pay"), service("Other", "Other"), boundary("late", "Pay", timer("PT1H"))
    rig.load(process(*parts, flows("start Pay end", "late Other"))).run(wait=DAY)
    assert (outside.log, errors(rig.odf)) == (["Pay"], ["Pay IN_DOUBT?"])

    rig.odf.settle(all=True, happened=False)
    rig.work(DAY)
    assert outside.log == ["Pay", "Other"]


@pytest.mark.parametrize(("undo", "then"), [([OK], ["Book", "undo Book", "undo Open"]), (None, ["undo Open"])])
def test_a_repeatable_step_that_only_lost_its_worker_holds_up_no_abort(staged, outside, undo, then):
    odf = staged.begin(outside.task("Open", undo=[OK]), outside.task("Book", staged.after(40), OK, undo=undo))
    staged.replace_workers(odf)
    odf.abort(*staged.ids)
    staged.run(30)
    assert (outside.log[2:], set(outside.keys("Book")), ends(odf)) == (then, {"a"}, ["ABORTED"])
    assert odf.errors(include_closed=True) == []


def test_a_crash_does_not_make_an_earlier_doubt_quiet(staged, outside):
    odf = staged.begin(
        outside.task("Open", undo=[OK]), outside.task("Book", LOST, staged.after(40), recovery=[Retry()])
    )
    staged.run(5)
    staged.replace_workers(odf)
    odf.abort(*staged.ids)
    staged.run(DAY)
    assert (outside.log, errors(odf)) == (["Open", "Book", "Book"], ["Book NO_ANSWER?"])


def test_an_open_breaker_sends_no_doubt_to_the_fallback(begin, outside):
    rungs = [CircuitBreaker("bank", failures=1), Retry(), Fallback(outside.task("Other"))]
    odf = begin(outside.task("Pay", LOST, OK, recovery=rungs))
    assert (outside.log, outside.keys("Pay"), ends(odf)) == (["Pay", "Pay"], "aa", ["COMPLETED"])


def test_a_parent_undoes_nothing_past_an_independent_childs_doubt(begin, outside):
    steps = split(rows(1), independent=True), outside.task("Pay", LOST, repeatable=False, undo=[OK]), join([])
    odf = begin(outside.task("Open", undo=[OK]), *steps, outside.task("Ship", DOWN, recovery=[Compensate()]))
    assert (outside.log, errors(odf)) == (["Open", "Pay 1", "Ship"], ["Pay IN_DOUBT?"])
    odf.settle(all=True, happened=True)
    odf.run_until_idle()
    assert outside.log[3:] == ["undo Pay 1", "undo Open"]


def test_a_row_is_not_split_again_past_its_earlier_childs_doubt(begin, outside):
    steps = split(rows(1), independent=True), outside.task("Pay", LOST, repeatable=False), join([])
    odf = begin(*steps, outside.task("Ship", DOWN, OK, base=SendsBack))
    assert (outside.log, errors(odf)) == (["Pay 1", "Ship"], ["Pay IN_DOUBT?"])
    odf.settle(all=True, happened=True)
    odf.run_until_idle()
    assert (outside.log[2:], ends(odf)[0]) == (["Ship"], "COMPLETED")


def test_the_history_notes_a_doubt_that_a_script_catches(rig):
    rig.commands["pay"] = lambda arguments: throw(LOST)
    rig.load(
        process(
            script("order", "try { doCmd('pay', 1) } catch (e) { doCmd('note', 'other') }"), flows("start order end")
        )
    ).run()
    assert (rig.log, history(rig.odf, "effect")) == (["other"], ["effect.waived"])
