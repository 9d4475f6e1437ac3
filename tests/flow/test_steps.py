"""What each step does by itself, when it fails, and when an operator acts on it."""

from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta
from enum import Enum

import pytest
from bots import ERROR_HANDLING, MODULES, join, split, story, task
from laws.outside import DAY, DECLINED, DOWN, LOST, OK, SendsBack, ends, errors
from pydantic import BaseModel

from odf.app import Odf
from odf.core import (
    Call,
    ManualTask,
    MultipleResults,
    Parallel,
    Process,
    SingleResult,
    Sleep,
    Switch,
    UsageError,
    WaitFor,
    When,
    While,
    Within,
)
from odf.recovery import Compensate, Escalate, Fallback, Handle, Retry


def variables(odf):
    return {name: value for name, value in odf.records()[0].variables.items() if not name.startswith("_")}


def counting(outside, name="Count"):
    return outside.task(name, lambda bot: {"i": bot.data.get("i", 0) + 1})


def below(limit):
    return lambda record: record.get("i", 0) < limit


class Kind(Enum):
    CREDIT = "credit"


def test_a_switch_without_a_case_fails_cannot_be_skipped_and_takes_corrected_data(begin, outside):
    odf = begin(Switch("kind", {Kind.CREDIT: [outside.task("Book")], "match": []}), rows=[{"kind": "credti"}])
    [error] = odf.errors()
    assert (error.code, error.step) == ("NO_MATCHING_CASE", "kind?")
    assert "'credti', only for 'credit', 'match'" in error.message
    with pytest.raises(UsageError, match="chooses the way"):
        odf.skip(error.id)
    odf.retry(error.id, set={"kind": "credit"})
    odf.run_until_idle()
    assert (outside.log, ends(odf)) == (["Book"], ["COMPLETED"])


def test_a_missing_variable_does_not_take_otherwise(begin, outside):
    odf = begin(Switch("kind", {"hold": []}, otherwise=[outside.task("Pay")]))
    assert (errors(odf), outside.log) == (["kind? NO_MATCHING_CASE"], [])


def test_a_waiting_record_keeps_its_case_when_the_cases_are_reordered(begin, outside):
    cases = {"a": [outside.task("A")], "b": [outside.task("B")]}
    odf = begin(ManualTask("Look"), Switch("kind", cases), rows=[{"kind": "a"}])
    odf.complete(odf.tasks()[0].id)
    begin(ManualTask("Look"), Switch("kind", dict(reversed(cases.items()))), rows=[])
    assert outside.log == ["A"]


class Limits(BaseModel):
    limit: int


class Order(BaseModel):
    amount: int


def test_a_condition_gets_its_model_and_its_settings(start, outside):
    def over(order: Order, limits: Limits):
        return order.amount > limits.limit

    odf = start(Process("p", [When(over, [outside.task("Approve")])]), limit=10, errorHandlingModule="persisting")
    odf.submit("p", [{"n": 1, "amount": "11"}, {"n": 2, "amount": 10}, {"n": 3, "amount": "much"}])
    odf.run_until_idle()
    assert (outside.log, errors(odf)) == (["Approve 1"], ["Approve? INVALID_DATA"])
    assert "Order: field 'amount'" in odf.errors()[0].message


def test_a_condition_that_fails_takes_the_processs_recovery(begin, outside):
    answers = [DOWN, DOWN]

    def asks_a_service(record):
        if answers:
            raise answers.pop()
        return True

    begin(When(asks_a_service, [outside.task("A")]), recovery=[Retry()])
    assert outside.log == ["A"]


def test_each_branch_sees_its_own_variables_until_the_join(begin, outside):
    a, b = outside.task("A", {"a": 1, "same": 0}), outside.task("B", {"b": 2, "same": 0})
    drops = outside.task("Drop", lambda bot: SingleResult({k: v for k, v in bot.data.items() if k != "old"}))
    odf = begin(Parallel([a, Sleep(5), outside.task("SeeA")], [b, drops, outside.task("SeeB")]), rows=[{"old": 1}])
    assert outside.of("SeeA")[0].data == {"old": 1, "a": 1, "same": 0}
    assert outside.of("SeeB")[0].data == {"b": 2, "same": 0}
    assert variables(odf) == {"a": 1, "b": 2, "same": 0}


class Decision(BaseModel):
    approved: bool


def test_branches_that_disagree_fail_at_the_join_until_an_operator_says_which_holds(begin, outside):
    odf = begin(Parallel([ManualTask("Legal", Decision)], [ManualTask("Tax", Decision)]), outside.task("Pay"))
    for one in odf.tasks():
        odf.complete(one.id, {"approved": one.name == "Tax"})
    odf.run_until_idle()
    [error] = odf.errors()
    assert "'approved' is False in branch 1 and True in branch 2" in error.message
    with pytest.raises(UsageError, match="disagree"):
        odf.skip(error.id)
    odf.retry(error.id)
    odf.run_until_idle()
    assert (errors(odf), outside.log) == (["Parallel BRANCH_CONFLICT"], [])
    odf.retry(all=True, set={"approved": False})
    odf.run_until_idle()
    assert outside.of("Pay")[0].data["approved"] is False


def test_the_end_of_a_record_inside_a_branch_stops_the_others(begin, outside):
    odf = begin(Parallel([ManualTask("Look")], [outside.task("Reject", SingleResult())]), outside.task("Pay"))
    assert (outside.log, odf.tasks(), ends(odf)) == (["Reject"], [], ["COMPLETED"])


def test_rows_are_refused_inside_a_branch_and_a_split_is_not(begin, outside):
    odf = begin(Parallel([outside.task("Rows", MultipleResults([{}, {}]))], [Sleep(1)]))
    assert "use a SplitTask" in odf.errors()[0].message
    seen = []
    lines = [split([{"n": 1}, {"n": 2}]), Parallel([outside.task("Line")], [Sleep(1)]), join(seen)]
    begin(While(below(2), [Parallel(lines, [counting(outside)])]))
    assert ([len(children) for children in seen], outside.keys("Line")) == ([2, 2], "abcd")


def test_a_loop_ends_at_its_limit_and_goes_on_or_out_as_an_operator_says(begin, outside):
    odf = begin(While(lambda record: True, [counting(outside)], limit=3), outside.task("After"))
    assert (errors(odf), variables(odf)) == (["While Count LOOP_LIMIT"], {"i": 3})
    odf.retry(all=True)
    odf.run_until_idle()
    assert (errors(odf), variables(odf)) == (["While Count LOOP_LIMIT"], {"i": 6})
    odf.skip(all=True)
    odf.run_until_idle()
    assert (outside.log[-1], outside.keys("Count")) == ("After", "abcdef")


def test_each_turn_has_its_own_retries_and_a_failed_one_keeps_its_key(begin, outside):
    pay = outside.task("Pay", *[DOWN, OK] * 3, recovery=[Retry(retries=1)])
    odf = begin(While(below(3), [pay, counting(outside)]))
    assert (outside.keys("Pay"), ends(odf)) == ("aabbcc", ["COMPLETED"])


def test_a_loop_that_starts_over_pays_no_turn_twice(twice, outside):
    with pytest.raises(UsageError, match="come to a loop again") if twice.way == "retry at" else nullcontext():
        twice(While(below(3), [outside.task("Pay", repeatable=False), counting(outside)]))
    assert (outside.keys("Pay"), len(outside.of("Ship"))) == ("abc", 1 if twice.way == "retry at" else 2)
    assert outside.keys("Count") == "abc" * len(outside.of("Ship"))


def test_a_loop_that_starts_over_again_and_again_pays_no_turn_twice(begin, outside):
    ship = outside.task("Ship", DOWN, DOWN, DOWN, OK, recovery=[Compensate(), Retry()])
    begin(outside.task("Reserve", undo=[OK]), While(below(2), [outside.task("Pay"), counting(outside)]), ship)
    assert outside.keys("Pay") == "abababab"


@pytest.mark.parametrize("independent", [False, True])
def test_rows_that_are_split_again_in_a_loop_keep_their_keys_in_any_order(begin, outside, independent):
    orders = iter(["ab", "ab", "ba", "ba"])
    rows = split(lambda record: [{"n": f"{n}{record.get('i', 0)}"} for n in next(orders)], independent=independent)
    ship = outside.task("Ship", DOWN, OK, base=SendsBack)
    begin(While(below(2), [rows, outside.task("Pay"), join([]), counting(outside)]), ship)
    assert outside.keys("Pay") == "abcdbadc"


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        (90, 90),
        (timedelta(hours=2), 7200),
        (datetime(2030, 1, 1, 5, tzinfo=UTC), 18_000),
        (lambda record: record["at"], 3600),
        (lambda record: timedelta(days=-1), 0),
        (datetime(2020, 1, 1, tzinfo=UTC), 0),
    ],
)
def test_a_time_is_a_length_a_moment_or_a_function(begin, outside, time, seconds):
    begin(outside.task("A"), Sleep(time), outside.task("B"), rows=[{"at": "2030-01-01T02:00:00+01:00"}])
    assert outside.times("B") == [seconds]


def test_a_day_as_a_limit_lasts_to_its_end(begin, outside):
    odf = begin(WaitFor("paid", timeout=date(2030, 1, 5)))
    [wait] = odf.waits()
    assert f"{wait.due.astimezone():%F %H:%M}" == "2030-01-05 23:59"


def test_a_function_that_gives_no_time_fails_only_its_record(begin):
    odf = begin(Sleep(lambda record: record["at"]), rows=[{"at": "soon"}, {"at": 1}])
    assert (errors(odf), ends(odf)[1]) == (["Sleep INVALID_TIME"], "COMPLETED")


def test_a_limit_stops_a_polling_step_a_manual_task_a_split_and_a_call(begin, outside):
    poll = outside.task("Poll", lambda bot: bot.cancel_and_retry_after(60))
    inside = Parallel([poll], [ManualTask("Look")], [split([{}]), WaitFor("x"), join([])], [Call("other")])
    other = Process("other", [Sleep(DAY), outside.task("Never")])
    odf = begin(Within(150, [inside], otherwise=[outside.task("GiveUp")]), beside=[other])
    assert (outside.times("Poll"), outside.times("GiveUp", "Never")) == ([0, 60, 120], [150])
    assert (odf.tasks(), odf.waits(), ends(odf)) == ([], [], ["COMPLETED", "ABORTED"])


def test_a_limit_without_otherwise_fails_and_a_retry_repeats_no_payment(begin, outside):
    odf = begin(Within(10, [outside.task("Pay", {"paid": 1}, repeatable=False), ManualTask("Look")]))
    assert (errors(odf), odf.tasks()) == (["Time limit of Pay TIME_LIMIT"], [])
    odf.retry(all=True)
    odf.run_until_idle()
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle(DAY)
    assert (outside.log, variables(odf), ends(odf)) == (["Pay"], {"paid": 1}, ["COMPLETED"])


@pytest.mark.parametrize("module", MODULES)
def test_a_limit_does_not_go_past_a_doubt(begin, outside, module):
    pay = outside.task("Pay", LOST, repeatable=False, undo=[OK])
    odf = begin(Within(10, [pay], otherwise=[outside.task("PayByCheque")]), module=module)
    odf.resume()
    odf.run_until_idle(DAY)
    assert (outside.log, errors(odf)) == (["Pay"], ["Pay IN_DOUBT?"])
    odf.settle(odf.errors()[0].id, happened=True)
    odf.run_until_idle(DAY)
    assert (outside.log, ends(odf)) == (["Pay", "undo Pay", "PayByCheque"], ["COMPLETED"])


def test_a_payment_that_finishes_after_the_limit_is_undone_before_otherwise(staged, outside):
    pay = outside.task("Pay", staged.after(20), undo=[OK])
    staged.begin(Within(10, [pay], otherwise=[outside.task("GiveUp")]))
    staged.run(100)
    assert (outside.log, outside.times("GiveUp")) == (["Pay", "undo Pay", "GiveUp"], [20])


def test_a_step_that_is_only_repeated_when_the_limit_comes_again_is_not_undone(staged, outside):
    pay = outside.task("Pay", OK, staged.after(20), undo=[OK])
    odf = staged.begin(Within(10, [pay, outside.task("Ship"), ManualTask("Look")]))
    staged.run(20)
    odf.retry(all=True)
    staged.run(100)
    assert (outside.log, errors(odf)) == (["Pay", "Ship", "Pay"], ["Time limit of Pay TIME_LIMIT"])


@pytest.mark.parametrize(("at", "keys"), [("Ship", "ab"), ("Pay", "aab")])
def test_a_record_that_is_called_in_a_loop_and_moved_leaves_the_next_turn_its_own_keys(begin, outside, at, keys):
    other = Process("other", [outside.task("Pay"), outside.task("Ship", DOWN, OK)])
    odf = begin(While(below(2), [Call("other"), counting(outside)]), beside=[other])
    odf.retry(all=True, at=at)
    odf.run_until_idle()
    assert outside.keys("Pay") == keys


def test_a_call_gives_back_what_it_changed_and_each_call_has_its_own_keys(begin, outside):
    other = Process("other", [outside.task("Notify"), counting(outside)])
    odf = begin(Call("other"), While(below(3), [Call("other")]), beside=[other], rows=[{"kept": 1}])
    assert (variables(odf), outside.keys("Notify"), ends(odf)) == ({"kept": 1, "i": 3}, "abc", ["COMPLETED"])


def test_an_abort_undoes_branches_turns_and_calls_newest_first(begin, outside):
    def undoable(name):
        return outside.task(name, undo=[OK])

    steps = [
        Parallel([undoable("A"), Sleep(5), undoable("C")], [Sleep(1), undoable("B")]),
        While(below(2), [undoable("D"), counting(outside)]),
        Within(2 * DAY, [Call("other")]),
    ]
    odf = begin(*steps, beside=[Process("other", [undoable("E"), WaitFor("never")])])
    odf.abort(odf.records()[0].id)
    odf.run_until_idle()
    assert [name for name in outside.log if name != "Count"] == [*"ABCDDE", *(f"undo {name}" for name in "EDDCBA")]
    assert (ends(odf), odf.waits()) == (["ABORTED"], [])


def test_compensate_in_one_branch_stops_and_undoes_the_other_and_both_begin_again(begin, outside):
    ship = outside.task("Ship", DOWN, OK, recovery=[Compensate(), Retry()])
    odf = begin(Parallel([outside.task("Reserve", undo=[OK]), ManualTask("Look")], [Sleep(5), ship]))
    assert outside.log == ["Reserve", "Ship", "undo Reserve", "Reserve", "Ship"]
    assert (outside.keys("Reserve"), outside.keys("Ship"), len(odf.tasks())) == ("ab", "aa", 1)


def test_a_fallback_an_escalation_and_a_handler_work_inside_scopes(begin, outside):
    fetch = outside.task("Fetch", DOWN, recovery=[Fallback(outside.task("Backup", {"rate": 2}))])
    check = outside.task("Check", DECLINED, OK, recovery=[Escalate()])
    post = outside.task("Post", DECLINED, recovery=[Handle(outside.task("Apologise"))])
    odf = begin(Within(9 * DAY, [Parallel([fetch], [check]), Parallel([post], [ManualTask("Look")])]))
    odf.complete(odf.tasks()[0].id, {"decision": "RETRY"})
    odf.run_until_idle()
    assert sorted(outside.log) == ["Apologise", "Backup", "Check", "Check", "Fetch", "Post"]
    assert (outside.of("Post")[0].data["rate"], odf.tasks(), odf.waits(), ends(odf)) == (2, [], [], ["ABORTED"])


@pytest.mark.parametrize("module", MODULES)
def test_a_failure_deep_inside_is_retried_under_each_module(begin, outside, module):
    inside = Parallel([outside.task("A", DOWN, OK)], [Sleep(5), outside.task("B")])
    odf = begin(While(below(2), [Within(9 * DAY, [inside]), counting(outside)]), module=module, beside=[ERROR_HANDLING])
    assert (errors(odf), "B" in outside.log) == (["A ConnectionError"], False)
    odf.retry(all=True)
    odf.resume()
    odf.run_until_idle(DAY)
    assert (outside.keys("A"), outside.keys("B"), ends(odf)) == ("aab", "ab", ["COMPLETED"])


def test_a_record_is_not_moved_into_a_scope(begin, outside):
    odf = begin(outside.task("A", DOWN), Within(5, [outside.task("B")], name="quickly"))
    with pytest.raises(UsageError, match="'B' is inside 'quickly'"):
        odf.retry(odf.errors()[0].id, at="B")
    odf.retry(odf.errors()[0].id, at="quickly")
    odf.run_until_idle()
    assert outside.log == ["A", "B"]


def test_polls_reset_the_retry_count_and_do_not_flood_the_history(begin, outside, clock):
    def poll(bot):
        if len(outside.calls) % 20 == 0:
            return DOWN
        return bot.cancel_and_retry_after(600) if len(outside.calls) < 130 else OK

    odf = begin(outside.task("Poll", poll, recovery=[Retry()]))
    assert (ends(odf), story(odf, odf.records()[0].id).count("step.postponed")) == (["COMPLETED"], 3)


def test_a_worker_that_runs_until_idle_does_not_stay_for_a_step_that_polls_for_ever(start, outside):
    odf = start(Process("p", [outside.task("Poll", lambda bot: bot.cancel_and_retry_after(1))]))
    odf.submit("p", [{}])
    odf.run_until_idle(wait=10)
    assert 10 <= len(outside.calls) <= 11


A = task("A")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Switch("kind", {}), "Switch 'kind?': its cases are a dict"),
        (Switch("kind", {("a", "b"): [A]}), "Switch 'kind?': a case is one value"),
        (Switch("kind", {"a": A}), "Switch 'kind?': steps are given as a list"),
        (When(True, [A]), "When 'A?': it takes a function"),
        (When(lambda: True, [A]), "must take the record's variables"),
        (When(lambda record, limits: True, [A]), "give the argument 'limits' a type"),
        (Parallel([A]), "Parallel 'Parallel': it takes two or more lists"),
        (Parallel(A, A), "Parallel 'Parallel': steps are given as a list"),
        (Parallel([A], [], name="both"), "Parallel 'both': it has an empty list"),
        (While(bool, [A], limit=0), "While 'While bool': limit is a whole number"),
        (Sleep(-1), "Sleep 'Sleep': a time is"),
        (Sleep("soon"), "not 'soon'"),
        (WaitFor(""), "a message's name"),
        (WaitFor("paid", otherwise=[A]), "WaitFor 'Wait for paid': its otherwise is never taken"),
        (Within([A], 5), "a time is"),
        (Call("notfy"), "Call 'Call notfy': no process is named 'notfy'; did you mean 'notify'?"),
        (Sleep(1, name=" "), "a step's name is text"),
    ],
)
def test_a_wrong_declaration_is_refused_by_name(step, message):
    with pytest.raises(UsageError) as refusal:
        Odf.of(Process("p", [step]), Process("notify", [A]))
    assert str(refusal.value).startswith("process 'p': ") and message in str(refusal.value)
