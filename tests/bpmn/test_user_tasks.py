"""A user task's routing, form and four eyes."""

from datetime import UTC, datetime, timedelta

import pytest
from bpmn_models import boundary, each, element, flows, notes, on, process, properties
from pydantic import BaseModel

from odf.app import InvalidAnswer
from odf.core import UsageError

REFUSES = "if (!formData.amount) throw new BpmnError('NO_AMOUNT', 'Give an amount'); context.amount = formData.amount"


class Approval(BaseModel):
    approved: bool = False
    centre: str = ""


def user(id, *inside, camunda=(), **values):
    return element(
        "userTask", id, properties(**values), *inside, **{f"camunda:{k}": v for k, v in dict(camunda).items()}
    )


def test_routing_time_and_text_come_from_expressions(either):
    own = {"ResponsibleTeams": "Audit, ${centre}", "Priority": "${total > 9 ? 'high' : 'low'}", "Due": "P${days}D"}
    text = "Pay ${total * 2} or ${{context.total}} to {{context.buyer}}? ${note}"
    camunda = {"candidateGroups": "${[centre, 'Law']}", "assignee": "${buyer}", "priority": "80", "dueDate": "${by}"}
    a, b = user("a", Description=text, Show="${centre}.pdf", **own), user("b", camunda=camunda)
    by, now = datetime(2040, 1, 2, tzinfo=UTC), either.clock.now()
    given = {"centre": "IT", "total": 10, "days": 2, "buyer": "ann", "by": by, "note": "{{context.total}}"}
    either.load(process(flows("start a b end"), a, b)).run(given)
    [one] = either.odf.tasks()
    assert (one.teams, one.priority, one.due, one.show) == (["Audit", "IT"], "HIGH", now + timedelta(2), ["IT.pdf"])
    assert one.description == "Pay 20 or $10 to ann? {{context.total}}"
    either.answer("a")
    assert [(one.teams, one.assignee, one.priority, one.due) for one in either.odf.tasks()] == [
        (["IT", "Law"], "ann", "URGENT", by)
    ]


@pytest.mark.parametrize("given", [{}, {"centre": None}, {"centre": ""}, {"centre": 4}])
def test_an_expression_that_names_no_team_is_that_records_error(rig, given):
    assert rig.load(process(flows("start a end"), user("a", ResponsibleTeams="${centre}"))).run(given).state == "failed"
    rig.odf.retry(all=True, set={"centre": "IT"})
    rig.work()
    assert rig.odf.tasks()[0].teams == ["IT"]


def test_an_expression_sees_what_the_prescript_set(either):
    task = user("a", PreScript="context.centre = 'IT'; formContext.seen = 1", ResponsibleTeams="${centre}")
    either.load(process(flows("start a end"), task)).run()
    assert [(one.teams, one.data) for one in either.odf.tasks()] == [(["IT"], {"seen": 1})]


@pytest.mark.parametrize(
    "wrong", [{"Due": "soon"}, {"Priority": "top"}, {"NotBy": "z"}, {"HandOverTo": "IT"}, {"Assignee": "${a b}"}]
)
def test_a_wrong_property_is_refused_at_once(rig, wrong):
    with pytest.raises(UsageError, match="'a'"):
        rig.load(process(flows("start a end"), user("a", **wrong)))


def test_a_form_key_names_a_model_and_parallel_approvals_take_two_people_and_two_answers(rig):
    rig.Approval = Approval
    gateways = element("parallelGateway", "fork"), element("parallelGateway", "join")
    tasks = user("a", FormKey="Approval"), user("b", FormKey="Approval", NotBy="a")
    rig.load(process(flows("start fork a join end", "fork b join"), *gateways, *tasks)).run({"centre": "IT"})
    with pytest.raises(InvalidAnswer, match="approved"):
        rig.answer("a", {"approved": "perhaps"})
    rig.answer("b", {"approved": True, "centre": "Law"}, by="ann")
    with pytest.raises(UsageError, match="someone else"):
        rig.answer("a", {"approved": True}, by="Ann")
    with pytest.raises(InvalidAnswer, match="answered again"):
        rig.answer("a", {}, by="bob")
    record = rig.answer("a", {"approved": False}, by="bob")
    assert record.variables == {"centre": "Law", "approved": False, "_sys_answered_by": {"b": "ann", "a": "bob"}}


def test_each_instance_takes_another_person(rig):
    rig.load(process(flows("start a end"), user("a", each("seats"), NotBy="a"))).run({"seats": [1, 2]})
    rig.answer("a", by="ann")
    with pytest.raises(UsageError, match="someone else"):
        rig.answer("a", by="ann")
    assert rig.answer("a", by="bob").state == "completed"


def test_an_overdue_user_task_is_handed_over(rig):
    task = user("a", ResponsibleTeams="IT", Due="PT2H", RemindAfter="PT1H", HandOverTo="Leads")
    rig.load(process(flows("start a end"), task)).run(wait=3 * 3600)
    assert (rig.odf.tasks()[0].teams, len(rig.odf.events(kind="task.reminded"))) == (["Leads"], 1)


def test_an_answer_that_the_server_script_refuses_is_asked_again_with_the_reason(either):
    either.load(process(flows("start a end"), user("a", ServerScript=REFUSES, NotBy="a"))).run()
    [first] = either.odf.tasks()
    record = either.answer("a", {"note": "soon"}, by="ann")
    [again] = either.odf.tasks()
    assert (again.refusal, again.assignee, either.odf.task(first.id).state) == ("Give an amount", "ann", "refused")
    assert (either.odf.task_form(again.id).refused_answer, either.odf.errors()) == ({"note": "soon"}, [])
    assert not record.variables["_sys_answered_by"]
    assert either.answer("a", {"amount": 3}, by="ann").variables["amount"] == 3


def test_an_event_that_catches_the_refusal_takes_the_record_on(rig):
    parts = user("a", ServerScript=REFUSES), boundary("no", "a", on("error")), notes("caught")
    rig.load(process(flows("start a end", "no caught end2"), *parts)).run()
    assert (rig.answer("a").state, rig.log) == ("completed", ["caught"])
