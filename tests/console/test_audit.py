"""The audit trail: what it keeps, for how long, and how it is searched."""

import csv
import io
from decimal import Decimal

import pytest
from console_site import PASSWORD, PROCESSES, Ledger, text

from odf.retention import purge

DAY = 24 * 3600


def lines(client, **query):
    return [
        " ".join(row.text_content().split())
        for row in client.page(client.build_request("GET", "/audit", params=query).url).xpath(
            "//*[@id='events']//tr[td]"
        )
    ]


def exported(client, **query):
    return list(csv.DictReader(io.StringIO(client.get("/export/audit.csv", params=query).content.decode("utf-8-sig"))))


def test_who_corrected_and_approved_what_outlives_a_purge(site, ledger):
    [record], task = site.fail(amount=Decimal("10.50"), currency="EUR "), site.ask()
    ledger.down = False
    site.odf.retry(record, set={"amount": Decimal("99.00"), "currency": "EUR"}, by="Ann")
    site.odf.complete(task.id, {"decision": "APPROVE", "limit": 5, "comment": "why " * 200 + "the end"}, by="Bob")
    site.odf.run_until_idle()
    client = site.user("viewer")
    before = lines(client, record="SO-0")
    assert site.odf.purge(0).transactions == 2
    [retried], [answered] = lines(client, record="SO-0"), lines(client, record=task.record[:8])
    assert [retried.replace(" purged", "")] == before
    assert "Retried Ann" in retried
    assert 'SO-0 purged amount: 10.50 → 99.00 · currency: "EUR " → EUR' in retried
    assert ("Answered Bob" in answered, "the end" in answered) == (True, True)
    [row] = exported(client, by="bob")
    assert (row["reference"], row["by"], "the end" in row["detail"]) == ("SO-1", "Bob", True)
    assert not client.page("/audit").xpath("//main//a[starts-with(@href, '/records/')]")


def test_it_is_kept_for_ever_unless_it_has_a_retention_of_its_own(start, clock, monkeypatch):
    def trail(**settings):
        odf = start(*PROCESSES, errorHandlingModule="persisting", bindings={Ledger: Ledger()}, **settings)
        odf.run_until_idle()
        return odf, [(event.kind.removeprefix("operator."), event.reference) for event in odf.events(audit=True)]

    monkeypatch.setattr(purge, "BATCH", 2)
    monkeypatch.setattr("odf.retention.plugin.BATCH", 2)
    odf, _ = trail()
    ended, _ = odf.submit("orders", [{"number": "ended"}, {"number": "open"}], reference="number")
    odf.run_until_idle()
    odf.retry(all=True)
    odf.run_until_idle()
    odf.abort(ended)
    odf.close()
    clock.advance(3000 * DAY)
    odf, kept = trail(retention="90d")
    assert (len(odf.records("orders")), len(kept)) == (1, 4)
    odf.pause("refunds")
    assert trail(auditRetention="7y")[1] == [("pause", None), ("retry", "open")]


def test_it_is_filtered_by_who_in_any_case_and_by_time_and_offers_the_names(site, clock):
    for by in "Ann", "Åsa", "ann":
        clock.advance(DAY)
        site.odf.pause("orders", by=by)
        site.odf.resume("orders", by="other")
    client = site.user("viewer")
    client.cookies.set("zone", "Asia/Tokyo")
    assert {"Ann", "Åsa", "ann"} <= set(client.page("/audit").xpath("//datalist/option/@value"))
    assert [len(lines(client, by=name)) for name in (" ANN ", "åsa", "an")] == [2, 1, 0]
    day = {"kind": "operator.pause", "since": "2030-01-03T09:00", "until": "2030-01-04T09:00"}
    assert (
        [row["by"] for row in exported(client, **day)]
        == [one["by"] for one in client.get("/api/audit", params=day).json()]
        == ["Åsa"]
    )
    assert len(lines(client, **day)) == 1
    assert client.page("/audit?since=2030-01-03T00:00Z").forms[-1].fields["since"] == "2030-01-03T09:00"


@pytest.mark.slow
def test_failed_sign_ins_are_listed_without_what_may_be_a_password(site):
    site.accounts.add_user("Ann", "viewer", password=PASSWORD)
    stranger = site.client()
    for name in ["ann"] * 7 + [PASSWORD]:
        stranger.send_form("/sign-in", {"name": name, "password": "wrong"})
    stranger.follow("/sign-in?code=stale")
    client = site.user("viewer")
    failed = exported(client, kind="operator.sign_in_failed")
    assert [row["by"] for row in failed] == ["(unknown)"] * 2 + ["Ann"] * 5
    assert PASSWORD not in str(failed)
    assert "Failed to sign in Ann a wrong name or password · address: 127.0.0.1" in lines(client, by="ann")[0]


def test_a_task_that_changes_hands_says_whose_it_was(site):
    site.odf.assign(site.ask().id, teams=["Credit"], by="Ann")
    assert "Sales" in lines(site.user("viewer"), by="Ann")[0]


def test_changes_to_users_say_what_they_were(site):
    site.accounts.add_token("erp", "operator")
    site.accounts.update("erp", "viewer", ["Sales"], by="boss")
    site.accounts.remove("erp", by="boss")
    said = text(site.user("viewer").get("/audit?by=boss"))
    assert "Revoked a token boss user: erp" in said
    assert 'Changed a user boss user: erp · role: operator → viewer · teams: (empty) → ["Sales"]' in said
