"""Whose a manual task is: from the record, by hand, and when it is overdue."""

from datetime import UTC, datetime, timedelta

import pytest
from bots import MODULES, places, rows, task
from pydantic import BaseModel

from odf.core import ErrorHandlingLogic, Input, ManualTask, Process, UsageError
from odf.core.tasks import ProcessStopped
from odf.recovery import Escalate


class Invoice(BaseModel):
    centre: str
    total: int


class Approval(BaseModel):
    approved: bool


def opened(start, manual, *given, **settings):
    odf = start(Process("p", [manual, task("After")]), **{"errorHandlingModule": "persisting", **settings})
    odf.submit("p", list(given) or [{}])
    odf.run_until_idle()
    return odf


def test_routing_time_and_text_come_from_the_record(start):
    def priority(invoice: Input[Invoice]):
        return "urgent" if invoice.total > 100 else "low"

    manual = ManualTask(
        "Approve", teams=lambda one: [one["centre"]], assignee=lambda one: one.get("buyer"), priority=priority,
        due=lambda one: one.get("by"), description=lambda one: f"Pay {one['total']}?",
        show=lambda one: f"{one['total']}.pdf",
    )  # fmt: skip
    by = datetime(2040, 1, 2, tzinfo=UTC)
    odf = opened(start, manual, {"centre": "IT", "total": 5}, {"centre": "Law", "total": 500, "buyer": "Ann", "by": by})
    assert [(one.teams, one.assignee, one.priority, one.due, one.description, one.show) for one in odf.tasks()] == [
        (["Law"], "Ann", "URGENT", by, "Pay 500?", ["500.pdf"]),
        (["IT"], None, "LOW", None, "Pay 5?", ["5.pdf"]),
    ]


@pytest.mark.parametrize(
    ("option", "bad", "good"),
    [
        ("teams", [None], ["IT"]),
        ("teams", None, []),
        ("teams", ["a,b"], "IT"),
        ("teams", ["é" * 150] * 9, ["IT"]),
        ("priority", "soon", "HIGH"),
        ("assignee", 7, ""),
        ("due", "tomorrow", 60),
        ("description", None, "Look"),
    ],
)
def test_a_function_that_fails_or_gives_nonsense_is_that_records_error(start, option, bad, good):
    odf = opened(start, ManualTask("Approve", **{option: lambda one: one["x"]}), {}, {"x": bad}, {"x": good})
    assert places(odf) == [("failed", "Approve"), ("failed", "Approve"), ("waiting", "Approve")]
    assert [error.code for error in odf.errors()] == [
        "KeyError",
        "INVALID_TIME" if option == "due" else "INVALID_MANUAL_TASK",
    ]
    with pytest.raises(UsageError, match="can't be skipped"):
        odf.skip(odf.errors()[0].id)
    odf.retry(all=True, set={"x": good})
    odf.run_until_idle()
    assert odf.count_tasks() == 3


@pytest.mark.parametrize("module", [*MODULES, "forgiving"])
def test_no_error_module_takes_a_record_past_a_task_whose_function_failed(start, module):
    class Forgiving(ErrorHandlingLogic):
        def handle_exception(self, error, task):
            return {"forgiven": True}

    passed, settings = [], {"errorHandlingModule": module}
    settings = {"bindings": {ErrorHandlingLogic: Forgiving()}} if module == "forgiving" else settings
    steps = [ManualTask("Approve", teams=lambda one: one["x"]), task("Pay", passed.append)]
    odf = start(Process("p", steps), **settings)
    odf.submit("p", [{}])
    try:
        odf.run_until_idle()
    except ProcessStopped:
        assert module in ("fail-fast", "forgiving")
    assert (passed, odf.count_errors()) == ([], 1)


def test_the_review_of_a_failed_function_is_no_answer_to_its_task(start):
    manual = ManualTask("Approve", Approval, teams=lambda one: [one["centre"]])
    odf = start(Process("p", [manual, ManualTask("Second", not_by=["Approve"])], recovery=[Escalate()]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    [review] = odf.tasks()
    assert review.is_review
    odf.complete(review.id, {"decision": "RETRY", "data": {"centre": "IT"}}, by="ann")
    odf.run_until_idle()
    [approve] = odf.tasks()
    odf.complete(approve.id, {"approved": True}, by="bob")
    assert (approve.teams, odf.tasks()[0].barred) == (["IT"], ["bob"])


def test_a_task_whose_functions_are_gone_is_answered_if_it_is_open_and_otherwise_held(start):
    odf = opened(start, ManualTask("Approve", Approval, teams=lambda one: ["IT"]))
    odf.submit("p", [{}])
    odf.close()
    odf = start(Process("p", [task("After")]), errorHandlingModule="persisting")
    odf.complete(odf.tasks()[0].id, {"approved": True})
    odf.run_until_idle()
    assert places(odf) == [("completed", None), ("failed", "Approve")]


def test_a_claimed_task_is_one_persons_until_it_is_released_or_handed_on(start):
    odf = opened(start, ManualTask("Approve", teams=["IT"]))
    [one] = odf.tasks()
    odf.claim(one.id, by="Ann")
    odf.claim(one.id, by="ann")
    for action in (odf.claim, odf.release, odf.complete):
        with pytest.raises(UsageError, match="assigned to Ann"):
            action(one.id, by="bob")
    assert [odf.count_tasks(teams=["it"], user=name, answerable=True) for name in ("ANN", "bob")] == [1, 0]
    odf.release(one.id, by="ann")
    odf.assign(one.id, user="cy", by="ann")
    assert (odf.task(one.id).teams, odf.tasks(teams=[], user="Cy"), odf.tasks(assignee="ann")) == (
        ["IT"],
        odf.tasks(),
        [],
    )
    odf.assign(one.id, teams=["Law"], by="cy")
    assert (odf.task(one.id).assignee, odf.teams(), odf.tasks(team="IT")) == (None, ["Law"], [])
    odf.complete(one.id, by="bob")
    with pytest.raises(UsageError, match="already completed by bob"):
        odf.assign(one.id, user="cy")
    told = [(event.kind.removeprefix("operator."), event.by) for event in odf.events(audit=True)][::-1][1:]
    assert told == [("claim", "Ann"), ("release", "ann"), ("assign", "ann"), ("assign", "cy"), ("complete", "bob")]


@pytest.mark.parametrize("to", [{}, {"teams": ["a,b"]}, {"teams": [""]}, {"user": " "}, {"user": 3}])
def test_a_task_is_not_handed_to_nobody(start, to):
    odf = opened(start, ManualTask("Approve", teams=["IT"]))
    before = odf.tasks()
    with pytest.raises(UsageError):
        odf.assign(before[0].id, **to)
    assert odf.tasks() == before


def test_teams_are_one_whatever_their_case(start):
    manual = ManualTask("Approve", teams=lambda one: one["teams"])
    odf = opened(start, manual, {"teams": ["Straße"]}, {"teams": ["STRASSE", "Law", "law"]}, {"teams": []})
    assert [odf.count_tasks(teams=["strasse"], teamless=teamless) for teamless in (True, False)] == [3, 2]
    assert (len(odf.tasks(team="LAW")), len(odf.teams()), odf.tasks(team="La")) == (1, 2, [])


def test_people_are_reminded_and_an_overdue_task_is_handed_over(start):
    manual = ManualTask("Approve", teams=["IT"], remind_after=3600, due=timedelta(days=1), hand_over_to=["Leads"])
    odf = opened(start, manual, *rows(1, 2))
    late, prompt = odf.tasks()
    odf.claim(late.id, by="ann")
    odf.run_until_idle(wait=7200)
    assert (len(odf.events(kind="task.reminded")), odf.count_tasks(overdue=True)) == (2, 0)
    odf.complete(prompt.id)
    odf.run_until_idle(wait=timedelta(days=2))
    assert [(one.teams, one.assignee, one.overdue) for one in odf.tasks()] == [(["Leads"], None, True)]
    assert [len(odf.events(kind=f"task.{kind}")) for kind in ("reminded", "overdue", "handed_over")] == [2, 1, 1]


def test_a_reminder_needs_no_due_time(start):
    odf = opened(start, ManualTask("Approve", remind_after=60))
    odf.run_until_idle(wait=timedelta(days=9))
    assert [event.kind for event in odf.events(kind="task.")] == ["task.reminded", "task.opened"]


@pytest.mark.parametrize(
    "wrong",
    [{"not_by": "First"}, {"not_by": ["Frist"]}, {"hand_over_to": ["Leads"]}, {"show": "a.pdf"}, {"teams": lambda: 1}],
)
def test_a_wrong_declaration_is_refused(start, wrong):
    with pytest.raises(UsageError, match="process 'p': manual task 'look': "):
        start(Process("p", [ManualTask("First"), ManualTask("look", **wrong)]))
