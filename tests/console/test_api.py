from datetime import date
from decimal import Decimal

import pytest
from console_site import text
from prometheus_client.parser import text_string_to_metric_families

from odf.core import Process, WaitFor


def test_a_program_submits_follows_pages_and_retries(site, ledger):
    api, body = site.program(), {"rows": [{"number": f"SO-{n}"} for n in range(5)], "key": "number"}
    ids = api.post("/api/processes/orders/records", json=body).json()["ids"]
    assert api.post("/api/processes/orders/records", json=body).json()["duplicates"] == [f"SO-{n}" for n in range(5)]
    site.odf.run_until_idle()
    address, failed = "/api/errors?limit=2", []
    while address:
        response = api.get(address)
        failed += [error["record"] for error in response.json()]
        address = response.links.get("next", {}).get("url")
    assert failed == ids[::-1]
    ledger.down = False
    assert api.post("/api/errors/skip", json={"ids": ids[:1]}).json() == {"count": 1}
    assert api.post("/api/errors/abort", json={"ids": ids[1:2]}).json() == {"count": 1}
    [group] = api.get("/api/error-groups").json()
    assert api.post("/api/errors/retry", json={"group": group["group"], "set": {"late": True}}).json() == {"count": 3}
    site.odf.run_until_idle()
    assert api.get("/api/status").json()["transactions"] == {"COMPLETED": 4, "ABORTED": 1}
    assert api.get(f"/api/records/{ids[4][:8]}").json()["record"]["variables"]["late"] is True
    assert api.post(f"/api/records/{ids[1]}/recover").status_code == 201
    assert {event["by"] for event in api.get("/api/audit?process=orders").json()} == {"operator program"}


def test_a_program_switches_processes_and_breakers_and_answers_a_task(site):
    api, task = site.program("operator", "Sales"), site.ask()
    for address in ("processes/credit checks/pause", "breakers/ledger/open", "processes/nightly/trigger"):
        assert api.post(f"/api/{address}").status_code == 204
    status = site.odf.status()
    assert (status.processes["credit checks"].state, status.breakers["ledger"].state) == ("paused", "OPEN")
    assert len(site.odf.records("nightly")) == 1
    refused = api.post(f"/api/tasks/{task.id}/complete", json={"decision": "MAYBE", "limit": 5})
    assert (refused.status_code, [*refused.json()["problems"]]) == (422, ["decision"])
    assert api.post(f"/api/tasks/{task.id}/complete", json={"decision": "REJECT", "limit": 5}).status_code == 204
    assert site.odf.task(task.id).closed_by == "operator program"


def test_a_submitted_amount_keeps_every_digit(site):
    body, headers = '{"rows": [{"amount": 12345678901234567.89}]}', {"Content-Type": "application/json"}
    [record] = site.program().post("/api/processes/orders/records", content=body, headers=headers).json()["ids"]
    assert str(site.odf.record(record).variables["amount"]) == "12345678901234567.89"


def test_a_correction_keeps_the_types_that_json_lacks(site):
    [record] = site.odf.submit("orders", [{"number": "SO-1", "due": date(2030, 1, 1), "amount": Decimal(1)}])
    site.odf.run_until_idle()
    api = site.program()
    assert "a date" in api.post("/api/errors/retry", json={"all": True, "set": {"due": "soon"}}).json()["detail"]
    api.post("/api/errors/retry", json={"all": True, "set": {"due": "2030-01-31", "amount": "2.50"}})
    assert site.odf.record(record).variables == {"number": "SO-1", "due": date(2030, 1, 31), "amount": Decimal("2.50")}


def test_bad_input_gets_a_message_that_names_the_cause(site):
    api = site.program()
    cases = [
        ("/api/records?process=ordres", None, 400, "did you mean 'orders'"),
        ("/api/records?state=gone", None, 422, "'state'"),
        ("/api/records?after=xyz", None, 400, "not a full id"),
        ("/api/records?limit=1001", None, 422, "'limit'"),
        ("/api/records?reference=a%00", None, 400, "NUL"),
        ("/api/records?proces=orders", None, 422, "'proces'"),
        (f"/api/events?before={10**30}", None, 422, "'before'"),
        ("/api/errors/ffffffff", None, 404, "no error has an id"),
        ("/api/throughput?since=1999-01-01", None, 400, "at most 10,000"),
        (f"/api/throughput?since=2030-01-01&minutes={10**30}", None, 422, "'minutes'"),
        ("/api/errors/retry", {}, 400, "say which errors"),
        ("/api/errors/abort", {"al": True}, 422, "'al'"),
        ("/api/processes/orders/records", {"rows": [{}], "key": "number"}, 400, "row 1: it has no column 'number'"),
    ]
    for address, body, code, cause in cases:
        response = api.get(address) if body is None else api.post(address, json=body)
        assert (response.status_code, cause in response.json()["detail"]) == (code, True), response.text


def test_metrics_and_the_openapi_description(site):
    site.fail(3)
    api = site.program("viewer")
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert samples["odf_open_errors",] == samples["odf_records", "orders", "failed"] == 3
    described = api.get("/api/openapi.json").json()
    assert described["paths"]["/api/errors/retry"]["post"]["security"] == [{"HTTPBearer": []}]
    assert "trace" in described["components"]["schemas"]["ErrorEntity"]["properties"]


def test_the_overview_says_what_needs_a_person(site, clock):
    client = site.user()
    assert "no records yet" in text(client.get("/"))
    site.fail(2)
    site.ask()
    clock.advance(61)
    site.odf.submit("orders", [{}])
    site.odf.close()
    needs = text(client.send_form("/", action="/processes/refunds/pause"), "//*[@id='needs']")
    for said in ("refunds is paused", "2 records at Book", "1 manual task", "1 overdue", "No worker takes the 1 ready"):
        assert said in needs


@pytest.mark.parametrize(("zone", "found"), [("Asia/Tokyo", 1), ("UTC", 0), ("../no zone", 0)])
def test_a_search_by_time_is_in_the_browsers_zone(site, zone, found):
    site.fail()  # at midnight UTC
    client = site.user()
    client.cookies.set("zone", zone)
    assert len(client.page("/records?since=2030-01-01T08:30&state=").xpath("//th/a")) == found


def test_a_reference_or_the_start_of_any_id_leads_to_the_record(site):
    [record], client = site.fail(), site.user()
    for typed in (" SO-0 ", record[: 9 if record[:6].isdigit() else 6], site.odf.errors()[0].id):
        assert client.get("/search", params={"q": typed}).url.path == f"/records/{record}"
    assert "No record matches" in text(client.get("/search?q=SO"))


@pytest.mark.parametrize(
    ("body", "kind", "status", "why"),
    [
        ('{"rows": [{"amount": NaN}]}', "application/json", 400, "it holds NaN"),
        ('{"rows": [{}], "key": "\\ud800"}', "application/json", 400, "surrogates"),
        ('{"rows": [', "application/json", 400, "line 1 column 11"),
        ('{"rows": [{}]}', "application/x-www-form-urlencoded", 415, "Content-Type: application/json"),
    ],
)
def test_a_body_that_is_not_json_is_refused_with_its_cause(site, body, kind, status, why):
    response = site.program().post("/api/processes/orders/records", content=body, headers={"Content-Type": kind})
    assert (response.status_code, why in response.json()["detail"], site.odf.records()) == (status, True, [])


def test_a_program_sends_a_message_twice_and_finds_the_late_records(serve, start):
    site = serve(start(Process("p", [WaitFor("paid"), WaitFor("paid")], due=lambda record: record["by"])))
    late, _ = site.odf.submit("p", [{"id": "A", "by": -1}, {"id": "B", "by": 3600}], key="id")
    api, body = site.program(), {"name": "paid", "variables": {"amount": 5}, "reference": "A", "key": "bank-1"}
    assert [api.post("/api/messages", json=body).json() for _ in range(2)] == [{"records": [late]}, {"records": []}]
    assert [(one["id"], one["timing"]) for one in api.get("/api/records?timing=late").json()] == [(late, "late")]


def test_a_program_previews_migrates_aborts_a_batch_and_reruns(serve, start):
    start(Process("p", [WaitFor("paid")])).submit("p", [{"n": 1}, {"n": 2}], batch="march")
    api = serve(start(Process("p", [WaitFor("paid"), WaitFor("sent")]))).program()
    assert api.get("/api/outlook").json()["p"]["missed"] == {"Wait for sent": 2}
    assert api.post("/api/processes/p/migrate", json={"where": ["n=1"]}).json()["count"] == 1
    for dry_run in (True, False):
        assert api.post("/api/errors/abort", json={"batch": "march", "dry_run": dry_run}).json() == {"count": 2}
    assert len(api.post("/api/reruns", json={"where": ["n=2"]}).json()["transactions"]) == 1
    assert [(one["open"], one["aborted"]) for one in api.get("/api/batches").json()] == [(1, 2)]
    assert len(api.get("/api/records?where=n%3D2&batch=march").json()) == 2
