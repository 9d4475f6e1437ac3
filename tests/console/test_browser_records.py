"""Every button of the pages for errors, records, processes and changes, in headless Chromium."""

import re

import pytest
from bots import Trail, join, rows, split, task, throw
from playwright.sync_api import expect

from odf.core import ManualTask, Process

pytestmark = pytest.mark.slow


@pytest.fixture
def enter(page):
    def enter(site, address=""):
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(site.said[1].split()[-1])
        page.wait_for_url(lambda url: "sign-in" not in url)
        page.goto(site.url + address)

    return enter


def press(page, *names, within="main"):
    for name in names:
        part = page.locator(within)
        part.get_by_role("button", name=name, exact=True).or_(
            part.get_by_role("link", name=name, exact=True)
        ).first.click()


def told(page, words):
    expect(page.get_by_role("status").first).to_contain_text(words)


def saved(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path().read_text("utf-8-sig")


def test_the_overviews_and_a_processs_buttons(page, site, enter):
    site.fail(2)
    enter(site)
    for span in ("Week", "Day", "Hour"):
        press(page, span)
        expect(page.locator("#charts > .heading h2")).to_have_text(f"The last {span.lower()}")
    for button, words in (("Open", "is open"), ("Close", "is closed"), ("Pause", "Paused orders")):
        press(page, button)
        told(page, words)
    press(page, "Retry 2", "Retry 2 records")
    expect(page.locator("#halts")).to_contain_text("orders is paused")
    press(page, "Resume")
    expect(page.locator("#halts")).to_have_text("")
    page.goto(f"{site.url}/processes/nightly")
    press(page, "Pause", "Run now")
    told(page, "waits until it is resumed")
    press(page, "Resume")
    told(page, "Resumed nightly")
    site.odf.run_until_idle()
    assert "Check" in saved(page, "Download SVG")
    page.get_by_label("Full size").check()
    press(page, "1", within="#waits")
    expect(page.locator("tbody tr")).to_have_count(1)
    press(page, "Search")
    expect(page.get_by_label("Waits for")).to_have_value("person")


def test_the_buttons_of_errors_for_all_a_group_a_selection_and_one(page, site, enter):
    site.fail(8), site.fail(1, "refunds")
    enter(site, "/errors")
    assert "ConnectionError" in saved(page, "Export CSV")
    press(page, "Retry everything", "Cancel", "Retry 9 records with ConnectionError", "Cancel")
    assert saved(page, "Export CSV").count("SO-") >= 9
    for button, did in (("Retry", "Retried"), ("Skip", "Skipped"), ("Abort", "Aborted")):
        page.goto(f"{site.url}/errors/groups/{site.odf.errors()[0].group}")
        for box in page.locator("[name=id]").all()[-2:]:
            box.check()
        press(page, button, f"{button} 2 records")
        told(page, f"{did} 2 records.")
    page.goto(f"{site.url}/errors/{site.odf.errors()[0].id}")
    press(page, "Retry")
    page.get_by_text("Correct the data first").click()
    page.get_by_label("number", exact=True).fill("SO-6a")
    press(page, "Retry 1 record")
    expect(page.locator("#story")).to_contain_text("SO-6 → SO-6a")
    page.goto(f"{site.url}/errors/groups/{site.odf.errors()[0].group}")
    press(page, "Skip all 2", "Cancel", "Abort all 2")
    expect(page.locator(".places li")).to_have_text(["1 at Book in orders", "1 at Book in refunds"])
    press(page, "Abort 2 records")
    told(page, "Aborted 2 records.")
    page.go_back()
    told(page, "There was nothing to do")


def test_the_buttons_of_the_records_list_and_of_batches(page, site, enter):
    site.odf.submit("notes", [{"n": n, "odd": n % 2} for n in range(6)], reference="n", batch="March")
    site.fail()
    enter(site, "/records?limit=4")
    press(page, "Next page", "First page")
    page.get_by_label("Process").select_option("orders")
    assert len(saved(page, "Export CSV").splitlines()) == 2
    page.get_by_label("Process").select_option("notes")
    page.get_by_label("Variable").fill("odd=1")
    press(page, "Search", "Abort…", "Cancel")
    expect(page.locator("tbody th")).to_have_text(["5", "3", "1"])
    press(page, "Abort…")
    site.odf.submit("notes", [{"n": 7, "odd": 1}], reference="n")
    press(page, "Abort 3 records")
    told(page, "Aborted 3 records.")
    page.get_by_label("State").select_option("aborted")
    press(page, "Search", "Rerun…")
    page.get_by_label("From step").fill("Nope")
    press(page, "Rerun 3 transactions")
    expect(page.locator("main")).to_contain_text(re.compile("Nothing was done yet.*Nope", re.S))
    page.get_by_label("From step").fill("")
    press(page, "Preview", "Rerun 3 transactions")
    told(page, "Reran 3 transactions.")
    press(page, "Batches", within="#nav")
    assert "March" in saved(page, "Export CSV")
    page.locator("tr", has_text="March").get_by_role("link", name="Abort…").click()
    expect(page.locator(".quote")).to_have_text("batch: March")
    press(page, "Abort 6 records")
    told(page, "Aborted 6 records.")
    press(page, "March", "Clear")
    assert [task.reference for task in site.odf.tasks()] == ["7"]


def test_the_buttons_of_a_records_story(page, serve, start, enter):
    stuck = task("Reserve", compensate=lambda bot, result: throw(OSError("the stock is locked")))
    chatter = task("Check", lambda bot: print("\n".join(f"rule {n} holds" for n in range(9))))
    steps = [chatter, task("Price"), stuck, split(rows(1)), Trail().step("Pick"), join([]), ManualTask("Sign")]
    site = serve(start(Process("orders", steps), errorHandlingModule="persisting"))
    [order] = site.fail()
    enter(site, f"/records/{order}")
    expect(page.get_by_text("rule 8 holds")).to_be_hidden()
    page.get_by_text("routine lines").first.click()
    page.get_by_text("9 lines of output").click()
    expect(page.get_by_text("rule 8 holds")).to_be_visible()
    assert "Reserve" in saved(page, "Download SVG")
    page.locator(".family a").click()
    press(page, re.compile("A part of SO-0"), "Abort", "Cancel", "Abort", "Abort 1 record")
    expect(page.locator("h1 .pill")).to_have_text("aborting")
    site.odf.run_until_idle(3600)
    expect(page.locator("h1 .pill")).to_have_text("failed")
    press(page, "Retry", "Retry 1 record")
    site.odf.run_until_idle(3600)
    press(page, "Undone by hand", "Mark 1 undo as done by hand")
    expect(page.locator("h1 .pill")).to_have_text("aborted")
    press(page, "Recover")
    told(page, "This is the new transaction.")
    page.get_by_role("link", name="an earlier transaction").click()
    expect(page.get_by_role("link", name="a new transaction")).to_be_visible()
    expect(page.get_by_role("button", name="Recover")).to_have_count(0)
