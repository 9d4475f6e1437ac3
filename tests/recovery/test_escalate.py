from datetime import timedelta

import pytest

from odf.core import BusinessError, UsageError
from odf.recovery import Escalate


@pytest.fixture
def escalated(begin, outside):
    def book(record):
        if record["account"] == "bad":
            raise BusinessError("INVALID_DATA", "no such account")

    rung = Escalate(teams=["Operations"], due=timedelta(hours=4))
    steps = outside.task("Book", book, recovery=(rung,)), outside.task("Next")
    begin(*steps, rows=[{"account": "bad"}], module="fail-fast").run_until_idle()
    return begin(*steps, rows=[], module="fail-fast")


def test_the_manual_task_has_the_error_and_the_data(escalated):
    [task], [error] = escalated.tasks(), escalated.errors()
    assert (task.teams, task.priority, task.error, task.data) == (["Operations"], "HIGH", error.id, {"account": "bad"})
    assert task.description == "INVALID_DATA: no such account"
    assert (escalated.status().unattended_errors, escalated.status().processes["p"].state) == (0, "running")


@pytest.mark.parametrize(
    ("answer", "calls", "state"),
    [
        ({"decision": "RETRY"}, ["Book"], "waiting"),
        ({"decision": "retry", "data": {"account": "good"}}, ["Book", "Next"], "completed"),
        ({"decision": "RETRY", "data": '{"account": "good"}'}, ["Book", "Next"], "completed"),
        ({"decision": "SKIP"}, ["Next"], "completed"),
        ({"decision": "CANCEL"}, [], "aborted"),
    ],
)
def test_the_decision_is_carried_out_and_kept(escalated, outside, clock, answer, calls, state):
    [task] = escalated.tasks()
    escalated.complete(task.id, answer | {"comment": "checked"}, by="ops")
    escalated.run_until_idle()
    kept = escalated.task(task.id)
    assert (outside.names[1:], escalated.records()[0].state) == (calls, state)
    assert (kept.closed_by, kept.closed_at, kept.answer["comment"]) == ("ops", clock.now(), "checked")


@pytest.mark.parametrize(
    "answer", [{}, {"decision": "MAYBE"}, {"decision": "SKIP", "data": {"a": 1}}, {"decision": "RETRY", "data": "{"}]
)
def test_a_wrong_answer_changes_nothing(escalated, answer):
    with pytest.raises(UsageError):
        escalated.complete(escalated.tasks()[0].id, answer)
    assert len(escalated.tasks()) == len(escalated.errors()) == 1


def test_an_action_on_the_error_withdraws_the_task_and_its_alarm(escalated, outside):
    [task] = escalated.tasks()
    escalated.skip(all=True, by="ops")
    with pytest.raises(UsageError, match="withdrawn by ops"):
        escalated.complete(task.id, {"decision": "CANCEL"})
    escalated.run_until_idle(timedelta(days=1))
    assert outside.alerts == []


def test_overdue_tasks_are_flagged_with_one_alert(escalated, outside):
    escalated.submit("p", [{"account": "bad"}] * 20)
    escalated.run_until_idle(timedelta(hours=3))
    assert not any(task.overdue for task in escalated.tasks())
    escalated.run_until_idle(timedelta(hours=5))
    assert ([task.overdue for task in escalated.tasks()], outside.alerts) == ([True] * 21, ["task_overdue"])


def test_a_decision_holds_after_a_redeploy_has_removed_the_rung(escalated, begin, outside):
    odf = begin(outside.task("Book"), outside.task("Next"), rows=[])
    odf.complete(odf.tasks()[0].id, {"decision": "CANCEL"})
    odf.run_until_idle()
    assert (outside.names, odf.status().transactions) == (["Book"], {"ABORTED": 1})
