import json
import os
import re
import subprocess
import sys
from datetime import timedelta
from email import message_from_bytes, policy

import pytest
from mail_servers import PASSWORD, SmtpServer
from portal_entry.demo_portal import DemoPortal
from servers import program

pytestmark = pytest.mark.slow

HEADER = "claim,purpose,cost_centre,amount\n"


@pytest.fixture
def chromium():
    return program("chromium")


@pytest.fixture
def portal(tmp_path, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_PORTAL_PASSWORD", PASSWORD)
    with DemoPortal(tmp_path / "portal.jsonl", "robot", PASSWORD) as portal:
        yield portal


@pytest.fixture
def smtp(tmp_path):
    server = SmtpServer(tmp_path).start()
    yield server
    server.stop()


@pytest.fixture
def job(start, tmp_path, portal, smtp):
    def job(*rows, **settings):
        (tmp_path / "rows.csv").write_text(HEADER + "\n".join(rows), encoding="utf-8")
        odf = start(
            "portal_entry",
            sheet=tmp_path / "rows.csv",
            portalUrl=portal.url,
            portalTimeout=200,
            **smtp.settings,
            **settings,
        )
        odf.run_until_idle(wait=60)
        return odf

    return job


def test_one_command_enters_the_good_rows_and_reports_the_bad(chromium, tmp_path):
    command = [
        sys.executable,
        "-m",
        "odf.cli",
        "-u",
        "portal_entry",
        "-D",
        f"dataDir={tmp_path}",
        "-DportalTimeout=200",
        "run",
    ]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("ODF_")}
    done = subprocess.run(command, capture_output=True, text=True, env=plain)
    assert done.returncode == 0, done.stdout + done.stderr
    entered = [json.loads(line) for line in (tmp_path / "portal.jsonl").read_text().splitlines()]
    assert [(row["claim"], row["amount"]) for row in entered] == [
        ("007", "84.50"), ("008", "238.00"), ("009", "39.90"), ("012", "64.00"),
    ]  # fmt: skip
    [file] = (tmp_path / "outbox").iterdir()
    report = message_from_bytes(file.read_bytes(), policy=policy.default)
    assert report["Subject"] == "Expense claims: 4 entered, 2 failed"
    assert "Claim 010 (row 5): There is no cost centre EVENTS" in report.get_content()
    assert re.search("Claim 011 .*.*amount", report.get_content())


def test_rows_share_one_login_and_a_refused_row_keeps_its_screenshot(chromium, job, portal, smtp, clock):
    odf = job('1,"<b>Café & ""tea""</b>",IT,5', "2,Lunch,EVENTS,6", "3,Cable,IT,7")
    assert [claim["purpose"] for claim in portal.claims()] == ['<b>Café & "tea"</b>', "Cable"]
    [screenshot] = odf.show(odf.errors()[0].id).files
    assert (screenshot.name, odf.file(screenshot.id)[1][:4]) == ("claim-2.png", b"\x89PNG")

    odf.complete(odf.tasks()[0].id, {"decision": "RETRY", "data": {"cost_centre": "SALES"}})
    odf.run_until_idle()
    clock.advance(timedelta(days=1))
    odf.run_until_idle()
    assert ([claim["claim"] for claim in portal.claims()], len(portal.sessions)) == (["1", "3", "2"], 1)
    assert [mail["Subject"] for mail in smtp.mails] == [
        "Expense claims: 2 entered, 1 failed",
        "Expense claims: 2 already there, 1 failed",
    ]
    assert "Claim 2 (row 3): the portal has this claim as 6.00 for SALES" in smtp.mails[1].get_content()


def test_a_session_that_ends_is_replaced_and_nothing_is_entered_twice(chromium, job, portal, monkeypatch):
    def save_and_log_out(claim):
        DemoPortal.save(portal, claim)
        if claim["claim"] == "1":
            portal.sessions.clear()
            raise ConnectionAbortedError  # saved, but the browser never hears of it

    monkeypatch.setattr(portal, "save", save_and_log_out)
    monkeypatch.setattr(portal, "handle_error", lambda *request: None)
    odf = job("1,Pens,IT,5", "2,Ink,IT,6")
    assert (odf.errors(), [claim["claim"] for claim in portal.claims()]) == ([], ["1", "2"])
    assert "step.failed" in [event.kind for event in odf.events()]


def test_a_wrong_password_is_reported_and_not_stored(chromium, job, smtp, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_PORTAL_PASSWORD", "last-years-password")
    odf = job("1,Pens,IT,5")
    assert "Wrong user or password" in smtp.mails[0].get_content()
    assert "last-years" not in odf.show(odf.errors()[0].id).model_dump_json()


def test_a_missing_browser_is_named(job, smtp):
    job("1,Pens,IT,5", browser="no-such-browser")
    assert "'no-such-browser' is not on PATH" in smtp.mails[0].get_content()
