import csv
import io
from datetime import date
from decimal import Decimal

import pytest
import servers
from console_site import text

from odf.core import BotTask, OutcomeUnknown, Process, TaskInput


def confirmation(site, action="retry"):
    return f"/errors/confirm?action={action}&group={site.odf.error_groups()[0].group}"


def rows(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_a_group_is_retried_as_it_was_confirmed_and_later_errors_are_left(site, ledger):
    site.fail(120)
    client = site.user()
    assert "Retry 120 records?" in text(client.get(confirmation(site)))
    action, values = client.form(confirmation(site))
    [later] = site.fail()
    client.post(action, data=values).raise_for_status()
    servers.wait_for(lambda: site.odf.count_errors() == 1)
    ledger.down = False
    site.odf.run_until_idle()
    assert site.odf.count_transactions() == {"COMPLETED": 120, "FAILED": 1}
    assert site.odf.errors()[0].record == later
    assert {event.by for event in site.odf.events(kind="operator.retry")} == {"operator"}


@pytest.mark.parametrize(("action", "state"), [("skip", "completed"), ("abort", "aborted")])
def test_a_selection_leaves_the_rest_and_tells_of_one_that_was_closed_meanwhile(site, action, state):
    site.fail(4)
    client, errors = site.user(), site.odf.errors()
    target, values = client.form(f"/errors/confirm?action={action}&" + "&".join(f"id={one.id}" for one in errors[:3]))
    site.odf.retry(errors[0].id)
    assert "2 records. 1 had been dealt with already" in text(client.post(target, data=values))
    assert [site.odf.record(error.record).state for error in errors] == ["ready", state, state, "failed"]


def test_the_second_of_two_operators_is_told_who_closed_the_error(site):
    site.fail()
    client, [error] = site.user(), site.odf.errors()
    target, values = client.form(f"/errors/confirm?action=abort&id={error.id}")
    site.odf.skip(error.id, by="night shift")
    assert "skipped by night shift" in text(client.post(target, data=values))


def test_corrected_data_keeps_its_types_and_untouched_fields_stay_exact(site):
    exact = {"code": " 007 ", "note": "one\r\ntwo\n", "big": 10**30, "nothing": None, "day": date(2030, 1, 2)}
    site.fail(quantity=0, price=Decimal("1.10"), zip="01234", lines=[{"price": Decimal("2.50"), "n": 1}], **exact)
    client, [error] = site.user(), site.odf.errors()
    address = f"/errors/confirm?action=retry&id={error.id}"
    refused = client.send_form(address, {"field.set.quantity": "two", "field.set.zip": "04321"})
    assert (refused.status_code, text(refused, "//p[@class='problem']")) == (
        422,
        "Give a whole number, without separators.",
    )
    assert 'value="04321"' in refused.text
    typed = {"quantity": "2", "price": "12345678901234567.89", "zip": "04321", "lines": '[{"price": "2.50", "n": 3}]'}
    client.send_form(
        address, {f"field.set.{name}": value for name, value in typed.items()} | {"field.set": '{"new": 1}'}
    )
    changed = {"quantity": 2, "price": Decimal("12345678901234567.89"), "zip": "04321", "new": 1}
    changed["lines"] = [{"price": Decimal("2.50"), "n": 3}]
    assert site.odf.record(error.record).variables == {"number": "SO-0", **exact, **changed}
    assert site.odf.events(kind="operator.retry")[0].detail["set"].keys() == changed.keys()


def test_correcting_a_group_writes_only_the_fields_that_were_filled_in(site):
    ids = site.fail(2, quantity=0)
    site.user().send_form(confirmation(site), {"field.set.quantity": "5"})
    servers.wait_for(lambda: not site.odf.count_errors())
    assert [site.odf.record(one).variables for one in ids] == [{"number": f"SO-{n}", "quantity": 5} for n in (0, 1)]


def test_a_record_without_an_error_is_aborted_and_recovered(site):
    task, client = site.ask(), site.user()
    assert "Aborted 1 record" in text(client.send_form(f"/errors/confirm?action=abort&record={task.record}"))
    client.send_form(f"/records/{task.record}", action=f"/records/{task.record}/recover")
    assert site.odf.count_transactions() == {"ABORTED": 1, "IN_PROGRESS": 1}


def test_markup_is_text_on_every_page_and_a_formula_is_text_in_an_export(site):
    markup = '=1+1<script>alert("x")</script>'
    [record] = site.fail(quantity=0, why=markup, number=markup)
    client, [error] = site.user(), site.odf.errors()
    pages = ["/", "/errors", f"/errors/groups/{error.group}", f"/errors/{error.id}", f"/records/{record}", "/events"]
    for address in [*pages, "/records", f"/errors/confirm?action=retry&id={error.id}"]:
        response = client.get(address)
        assert markup in text(response), address
        assert "<script>" not in response.text, address
    [row] = rows(client.get("/export/errors.csv"))
    assert (row["message"], row["reference"]) == (f"'{markup}", f"'{markup}")
    file = client.get(f"/files/{site.odf.show(record).files[0].id}")
    assert (file.headers["Content-Type"], file.text) == ("application/octet-stream", "<script>alert(1)</script>")


def test_a_secret_is_in_no_page_answer_or_export_and_a_retry_does_not_overwrite_it(monkeypatch, serve, shop, ledger):
    monkeypatch.setenv("ODF_SECRET_LEDGER", "hunter2-hunter2")
    site = serve(shop())
    [record] = site.fail(1, "payouts", number="for hunter2-hunter2", deep={"key": ["hunter2-hunter2"]})
    client, [error], [task] = site.user(), site.odf.errors(), site.odf.tasks()
    things = [f"/records/{record}", f"/errors/{error.id}", f"/tasks/{task.id}", "/records", "/tasks", "/errors"]
    exports = [f"/export/{name}.csv" for name in ("records", "errors", "tasks", "transactions", "events")]
    for address in ["/", "/events", *things, *(f"/api{one}" for one in things), *exports]:
        shown = client.get(address).text
        assert ("***" in shown, "hunter2" in shown) == (True, False), address
    address = f"/errors/confirm?action=retry&id={error.id}"
    assert "stands for a secret" in text(client.send_form(address, {"field.set.number": "to ***"}))
    client.send_form(address)
    assert not site.odf.events(kind="operator.retry")[0].detail.get("set")


def test_an_export_has_every_row_of_its_query_and_not_one_page(site, monkeypatch):
    monkeypatch.setattr("odf_console.searches.MAX_PAGE", 20)
    site.fail(55)
    site.fail(quantity=0)
    client = site.user("viewer")
    link = client.page(f"/errors/groups/{site.odf.error_groups()[0].group}").xpath("//a[.='Export CSV']/@href")[0]
    assert len({row["id"] for row in rows(client.get(link))}) == 55
    assert [row["count"] for row in rows(client.get("/export/error-groups.csv?limit=1"))] == ["55", "1"]


def test_retrying_everything_warns_of_the_steps_that_are_in_doubt(serve, start):
    class Pay(BotTask):
        repeatable = False

        def __init__(self, order: TaskInput):
            self.order = order

        def run(self):
            raise OutcomeUnknown("TIMEOUT", "no answer") if self.order["sent"] else ConnectionError("down")

    site = serve(start(Process("orders", [Pay]), errorHandlingModule="persisting"))
    site.fail(2, sent=True)
    site.fail(sent=False)
    page = text(site.user().get("/errors/confirm?action=retry&all=true"))
    assert "2 of these steps may have had their effect already" in page
