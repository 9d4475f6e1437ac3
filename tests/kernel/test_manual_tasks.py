"""Work for people."""

import enum
from datetime import date, time
from decimal import Decimal

import pytest
from bots import Trail, places, rows, task
from pydantic import BaseModel, Field

from odf.core import ManualTask, Process, UsageError
from odf.manual import InvalidAnswer


class Approval(BaseModel):
    approved: bool = Field(alias="isApproved")
    amount: Decimal = Decimal(0)


def waiting(start, manual):
    odf = start(Process("p", [manual, task("After")]))
    odf.submit("p", rows(1))
    return odf, odf.tasks()[0]


@pytest.mark.parametrize("field", ["approved", "isApproved"])
def test_the_answer_is_checked_and_merged_by_alias_even_after_a_restart(start, field):
    odf, one = waiting(start, ManualTask("approve", Approval, description="Is it right?"))
    assert (one.name, one.step, one.description, one.data) == ("approve", "approve", "Is it right?", {"n": 1})
    odf = start(Process("p", [ManualTask("approve", Approval), task("After")]))
    odf.complete(one.id, {field: "yes", "amount": "1.10"}, by="ana")
    odf.run_until_idle()
    assert odf.records()[0].variables == {
        "n": 1,
        "isApproved": True,
        "amount": Decimal("1.10"),
        "_sys_answered_by": {"approve": "ana"},
    }
    assert (odf.tasks(), odf.task(one.id).closed_by, places(odf)) == ([], "ana", [("completed", None)])


@pytest.mark.parametrize(
    ("answer", "field"),
    [({}, "approved"), ({"isApproved": "maybe"}, "approved"), ({"approved": 1, "amont": 1}, "amont")],
)
def test_a_wrong_answer_names_the_field_and_leaves_the_task_open(start, answer, field):
    odf, one = waiting(start, ManualTask("approve", Approval))
    with pytest.raises(InvalidAnswer) as refusal:
        odf.complete(one.id, answer)
    assert (list(refusal.value.problems), odf.tasks()) == ([field], [one])


def test_a_form_may_use_types_that_a_record_does_not_have(start):
    class Visit(BaseModel):
        kind: enum.Enum("Kind", {"CALL": "call"})
        at: time
        days: set[date]
        prices: dict[int, Decimal]

    odf, one = waiting(start, ManualTask("plan", Visit))
    odf.complete(one.id, {"kind": "call", "at": "09:30", "days": ["2030-01-02"], "prices": {"1": "2.50"}})
    expected = {"n": 1, "kind": "call", "at": "09:30:00", "days": [date(2030, 1, 2)], "prices": {"1": Decimal("2.50")}}
    assert odf.records()[0].variables == expected


def test_a_second_answer_is_told_who_was_first(start):
    odf, one = waiting(start, ManualTask("look"))
    odf.complete(one.id, {"seen": 1}, by="ana")
    with pytest.raises(UsageError, match="already completed by ana"):
        odf.complete(one.id, {"seen": 2})
    assert odf.records()[0].variables["seen"] == 1


def test_an_abort_withdraws_the_task(start):
    odf, one = waiting(start, ManualTask("look", due=60))
    odf.abort(one.record, by="ana")
    with pytest.raises(UsageError, match="already withdrawn by ana"):
        odf.complete(one.id)
    odf.run_until_idle(wait=3600)
    assert not [event for event in odf.events() if event.is_alert]


def test_a_waiting_record_holds_no_slot(start):
    trail = Trail()
    odf = start(Process("p", [trail.step("A"), ManualTask("look")], concurrency=1))
    odf.submit("p", rows(1, 2, 3))
    odf.run_until_idle()
    assert (len(trail), odf.status().open_tasks) == (3, 3)
    assert [(wait.step, wait.waits_for, wait.count) for wait in odf.waits()] == [("look", "person", 3)]


def test_an_overdue_task_is_flagged_and_alerted_and_stays_open(start):
    odf, one = waiting(start, ManualTask("look", due=3600))
    odf.run_until_idle(wait=7200)
    assert (one.overdue, [later.overdue for later in odf.tasks()]) == (False, [True])
    assert [event.kind for event in odf.events() if event.is_alert] == ["alert.task_overdue"]


def test_tasks_are_listed_by_priority_and_team(start):
    asks = (
        ManualTask("a", teams=["Sales"], priority="low"),
        ManualTask("b"),
        ManualTask("c", teams=["IT"], priority="HIGH"),
    )
    odf = start(*(Process(one.name, [one]) for one in asks))
    for one in asks:
        odf.submit(one.name, [{}])
    assert [one.name for one in odf.tasks()] == ["c", "b", "a"]
    assert [one.name for one in odf.tasks(teams=["Sales"])] == ["b", "a"]


@pytest.mark.parametrize("wrong", [{"form": dict}, {"teams": "Sales"}, {"priority": "SOON"}, {"due": -1}])
def test_a_wrong_declaration_is_refused(start, wrong):
    with pytest.raises(UsageError, match="process 'p': manual task 'look': "):
        start(Process("p", [ManualTask("look", **wrong)]))
