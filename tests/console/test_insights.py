import csv
import io
from datetime import timedelta

import bpmn_models as b
import openpyxl
import pytest
from bots import task, throw
from console_site import text
from lxml import html

from odf.core import BusinessError, ManualTask, Process, UsageError

CODE = "=<script>alert(1)</script>"
Post = task("Post", lambda self: throw(BusinessError(CODE, "no")) if self.data.get("bad") else None)


@pytest.fixture
def month(start, serve, clock):
    """At 18:20 UTC on 1 January it is the 2nd in Kathmandu, and still the 1st in Kolkata."""
    processes = Process("orders", [Post], saves=1800, due=100), Process("checks", [Post, ManualTask("Approve")])
    odf = start(*processes, errorHandlingModule="persisting")
    clock.advance(timedelta(hours=18, minutes=20))
    odf.submit("orders", [{}, {}, {}, {"bad": True}]), odf.submit("checks", [{}])
    clock.advance(30)
    odf.run_until_idle()
    clock.advance(180)
    odf.abort(all=True), odf.complete(odf.tasks()[0].id)
    clock.advance(timedelta(days=2))
    return serve(odf)


def test_the_page_shows_the_figures_in_the_viewers_zone_and_on_the_diagram(month):
    viewer = month.user("viewer")
    viewer.cookies.set("zone", "Asia/Kathmandu")
    page = viewer.page("/insights?days=7")
    tiles = {one.findtext("h2"): one.findtext("strong") for one in page.find_class("headlines")[0]}
    assert tiles == {
        "Transactions": "5", "With no person": "60%", "Hours saved": "1.5", "Median time": "30 s",
        "Deadlines met": "75%", "Errors": "1",
    }  # fmt: skip
    assert page.xpath("//g[rect[@class='of-attended']]/title/text()") == [
        "Wed 2 Jan 2030\nCompleted with no person: 3\nCompleted with people: 1\nAborted: 1"
    ]
    assert page.xpath("//*[@id='causes']//b/text()") == [CODE] and not page.xpath("//main//script")
    [approve] = page.xpath("//g[@data-step='Approve']")
    assert approve.xpath("g[@class='reading']/text/text()") == ["people", "3 min / 3 min"]
    assert "is-slowest" in approve.get("class")
    assert "queue 30 s / 30 s" in " ".join(page.xpath("//g[@data-step='Post']/g/text/text()"))
    assert "Nothing ended in these days" in text(viewer.get("/insights?first=2030-01-01&last=2030-01-01&process="))
    assert "by month" in text(viewer.get("/insights?days=1000"))


def test_the_api_and_the_exports_give_the_same_figures(month):
    program, query = month.program("viewer"), "first=2030-01-01&last=2030-01-02&tz=Asia/Kolkata&process=orders"
    report = month.odf.report("2030-01-01", "2030-01-02", tz="Asia/Kolkata", process="orders")
    assert program.get(f"/api/report?{query}").json() == report.model_dump(mode="json")

    def table(name):
        return list(csv.DictReader(io.StringIO(program.get(f"/export/report/{name}.csv?{query}").text[1:])))

    assert [(row["day"], row["transactions"]) for row in table("days")] == [("2030-01-01", "4"), ("2030-01-02", "0")]
    assert table("causes")[0]["code"] == f"'{CODE}"
    book = openpyxl.load_workbook(io.BytesIO(program.get(f"/export/report.xlsx?{query}").content))
    assert book.sheetnames == ["summary", "days", "elapsed", "processes", "steps", "causes", "trends"]
    assert dict(zip(*book["summary"].values, strict=True))["hours_saved"] == 1.5
    assert (book["causes"]["E2"].value, book["causes"]["E2"].data_type) == (CODE, "s")


def test_a_wrong_query_is_explained_and_a_clerk_sees_no_figures(month):
    viewer, clerk = month.user("viewer"), month.program("clerk")
    for query, said in {
        "first=2030-02-01&last=2030-01-01": "is after the last",
        "first=0001-01-01": "in the years 1980 to 2999",
        "first=1990-01-01": "7,500 days at most",
        "first=2030-01-01&last=2030-01-01&days=1": "not all three",
        "tz=../Berlin": "is not a time zone",
        "process=order": "did you mean 'orders'",
        "days=0": "days",
    }.items():
        page, answer = viewer.get(f"/insights?{query}"), viewer.get(f"/api/report?{query}")
        assert page.status_code == answer.status_code in (400, 422)
        assert said in text(page, "//*[@id='refusal']").lower() and said in answer.text
    assert viewer.get("/export/report/weeks.csv").status_code == 404
    for path in "/insights", "/api/report", "/export/report.xlsx", "/export/report/days.csv":
        assert clerk.get(path).status_code == 403


def test_a_bpmn_diagram_has_the_times_too_and_a_removed_process_keeps_its_figures(start, serve, clock, tmp_path):
    rig, sign = b.Rig(tmp_path / "claims", start, clock), b.element("userTask", "Sign", name="Sign it off")
    with pytest.raises(UsageError, match=r"process 'p': Saves: '12 min' is not a timeDuration"):
        rig.load(b.process(b.properties(Saves="12 min"), sign, b.flows("start Sign end")))
    odf = rig.load(b.process(sign, b.flows("start Sign end"))).odf
    odf.submit("p", [{}])
    clock.advance(7200)
    odf.complete(odf.tasks()[0].id)
    odf = rig.load(b.process(sign, b.flows("start Sign end"), id="other")).odf
    page = html.fromstring(serve(odf).user("viewer").get("/insights?process=p").text)
    assert page.xpath("//g[@data-step='Sign']/g/text/text()") == ["people", "2 h / 2 h"]
