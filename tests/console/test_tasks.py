from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

from console_site import text
from pydantic import BaseModel

from odf.core import ManualTask, Process

ANSWER = {"field.decision": "APPROVE", "field.credit_limit": "1500.10"}


def test_a_form_comes_from_the_model_and_its_answer_has_the_models_types(site):
    task, client = site.ask(), site.user("operator", "Sales")
    typed = {"field.valid_until": "2030-02-01", "field.notify": "true", "field.channels": [], "field.copies": "3"}
    client.send_form(f"/tasks/{task.id}", ANSWER | typed | {"field.comment": "one\r\ntwo"})
    assert site.odf.task(task.id).answer == {
        "decision": "APPROVE",
        "limit": Decimal("1500.10"),
        "valid_until": date(2030, 2, 1),
        "copies": 3,
        "notify": True,
        "channels": [],
        "comment": "one\ntwo",
    }


def test_each_problem_stands_beside_its_field_and_what_was_typed_stays(site):
    task, client = site.ask(), site.user("operator", "Sales")
    response = client.send_form(f"/tasks/{task.id}", {"field.credit_limit": "-1", "field.comment": "keep this"})
    assert response.status_code == 422
    assert text(response, "//*[@id='field.credit_limit.about']") == "Input should be greater than 0."
    assert text(response, "//*[@id='field.decision.about']") == "Field required."
    assert text(response, "//textarea") == "keep this"
    assert site.odf.task(task.id).state == "open"


def test_of_two_operators_who_answer_together_one_wins_and_the_other_is_told_who(site):
    task = site.ask()
    clients = {name: site.user("operator", "Sales", name=name) for name in ("early shift", "late shift")}
    forms = {name: client.form(f"/tasks/{task.id}") for name, client in clients.items()}

    def answer(name):
        return clients[name].post(forms[name][0], data=forms[name][1] | ANSWER | {"field.comment": name})

    with ThreadPoolExecutor() as pool:
        responses = dict(zip(clients, pool.map(answer, clients), strict=True))
    closed = site.odf.task(task.id)
    assert closed.answer["comment"] == closed.closed_by
    assert responses.pop(closed.closed_by).status_code == 200
    [lost] = responses.values()
    assert lost.status_code == 409
    assert f"already completed by {closed.closed_by}" in text(lost)


def test_a_task_is_listed_for_its_team_and_refused_to_others(site, clock):
    sales, anyones = site.ask(), site.ask("notes")
    member, outsider = site.user("operator", "Sales", name="member"), site.user("operator", "Sale")

    def listed(client, query=""):
        return [
            href.removeprefix("/tasks/").partition("?")[0]
            for href in client.page(f"/tasks{query}").xpath("//td/a/@href")
        ]

    assert listed(member) == listed(outsider, "?team=*") == [anyones.id, sales.id]
    assert listed(outsider) == listed(member, "?priority=URGENT&team=") == [anyones.id]
    assert (listed(member, "?team=Sales"), listed(member, "?overdue=true")) == ([sales.id], [])
    clock.advance(61)
    assert listed(member, "?overdue=true") == [sales.id]
    csrf = outsider.form("/account")[1]["csrf"]
    assert outsider.post(f"/tasks/{sales.id}", data=ANSWER | {"csrf": csrf}).status_code == 403
    assert site.program().post(f"/api/tasks/{sales.id}/complete", json={}).status_code == 403


def test_a_task_without_a_model_takes_names_and_values_and_loses_no_digit(site):
    task, client = site.ask("notes"), site.user()
    typed = {"ok": "true", "n": "12", "rate": "1.1", "zip": "01234", "account": "1" * 25, "code": '"12"', "": ""}
    assert "a name of its own" in text(client.send_form(f"/tasks/{task.id}", {"name": "", "value": "x"}))
    client.send_form(f"/tasks/{task.id}", {"name": [*typed], "value": [*typed.values()]})
    expected = {"ok": True, "n": 12, "rate": Decimal("1.1"), "zip": "01234", "account": int("1" * 25), "code": "12"}
    assert site.odf.task(task.id).answer == expected


def test_an_escalation_is_retried_with_corrected_fields_and_the_next_task_opens(site, ledger):
    first, second = site.fail(2, "payouts", quantity=0)
    tasks, ledger.down = site.odf.tasks(), False
    changes = {"field.decision": "RETRY", "field.set.quantity": "4", "next": ""}
    assert site.user().send_form(f"/tasks/{tasks[0].id}", changes).url.path == f"/tasks/{tasks[1].id}"
    site.odf.run_until_idle()
    assert site.odf.record(first).variables.items() >= {"quantity": 4, "booked": True}.items()
    assert site.odf.record(second).state != "completed"


def test_a_field_that_is_emptied_stays_empty_and_a_json_field_shows_its_shape(serve, start):
    class Line(BaseModel):
        sku: str
        count: int

    class Delivery(BaseModel):
        remark: str = "Leave it at the door"
        lines: list[list[Line]] = []

    site = serve(start(Process("deliveries", [ManualTask("Plan", Delivery)])))
    task, client = site.ask("deliveries"), site.user()
    assert 'JSON, as in [[{"sku": "...", "count": 1}]]' in text(client.get(f"/tasks/{task.id}"))
    client.send_form(f"/tasks/{task.id}", {"field.remark": ""})
    assert site.odf.task(task.id).answer == {"remark": "", "lines": []}


def test_a_thousands_point_is_not_read_as_a_decimal_point_in_a_whole_number(site):
    task, client = site.ask(), site.user("operator", "Sales")
    response = client.send_form(f"/tasks/{task.id}", ANSWER | {"field.copies": "1.000"})
    assert text(response, "//*[@id='field.copies.about']") == "Give a whole number, without separators."
    site.fail(quantity=0)
    response = client.send_form(
        "/errors/confirm?action=retry&id=" + site.odf.errors()[0].id, {"field.set.quantity": "1.000"}
    )
    assert (response.status_code, site.odf.count_errors()) == (422, 1)


def test_a_capital_false_is_false(site):
    task = site.ask("notes")
    site.user().send_form(f"/tasks/{task.id}", {"name": "approved", "value": "False"})
    assert site.odf.task(task.id).answer == {"approved": False}
