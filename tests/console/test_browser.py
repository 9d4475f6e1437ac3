"""The console in headless Chromium."""

import re

import pytest
from console_site import PASSWORD
from playwright.sync_api import expect

from odf.core import ManualTask, Process, WaitFor

pytestmark = pytest.mark.slow


def keys(page, *typed):
    for one in typed:
        (page.keyboard.press if one in ("Tab", "Enter") else page.keyboard.type)(one)


def enter(page, site):
    page.goto(site.said[1].split()[-1])


def test_sign_in_by_keyboard_and_retry_a_group(page, site, ledger):
    site.fail(30)
    site.fail(quantity=0)
    site.accounts.add_user("clerk", "operator", password=PASSWORD)
    page.goto(f"{site.url}/errors")
    expect(page.get_by_label("Name")).to_be_focused()
    keys(page, "clerk", "Tab", PASSWORD, "Enter")
    page.get_by_role("link", name=re.compile("^ConnectionError")).click()
    page.get_by_label("Select all on this page").check()
    expect(page.get_by_text("30 selected")).to_be_visible()
    page.get_by_role("link", name="Retry all 30").click()
    expect(page.get_by_role("button", name="Retry 30 records")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Retried 30 records.")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#updated")).to_contain_text("09:00:00 JST")
    ledger.down = False
    site.odf.run_until_idle()
    expect(page.locator("#processes a[href='/records?process=orders&state=completed']")).to_have_text("30")
    keys(page, "/SO-7", "Enter")
    expect(page.locator("#story")).to_contain_text("retried by clerk")


def test_answer_the_examples_manual_task_and_see_it_finish(page, serve, start):
    site = serve(start("example_usecase"))
    site.odf.run_until_idle()
    enter(page, site)
    page.get_by_role("link", name="Open the inbox").click()
    page.get_by_role("link", name="Review error").click()
    page.get_by_role("radio", name="Completed").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.locator("#story")).to_contain_text("Review error answered by admin")
    expect(page.locator("#facts")).to_contain_text("ERROR_IN_PROGRESS")
    site.odf.run_until_idle()
    expect(page.locator("h1 .pill")).to_have_text("completed")
    expect(page.locator("#facts")).to_contain_text("COMPLETED")
    expect(page.locator("#nav .count")).to_have_count(0)


def test_follow_a_bpmn_record_on_its_diagram(page, serve, start):
    site = serve(start("bpmn_patterns"))
    site.odf.submit("manual_review", [{"invoice": "INV-7"}], reference="invoice")
    site.odf.run_until_idle()
    enter(page, site)
    page.get_by_role("link", name="manual_review").click()
    page.locator(".badge[data-step=Review]").click()
    page.get_by_role("link", name="INV-7").click()
    expect(page.locator(".box[data-step=Review]")).to_have_class(re.compile("is-waiting"))
    expect(page.locator(".taken[data-from=PostFailed][data-to=Review]")).to_have_count(1)
    expect(page.locator(".taken[data-from=Post]")).to_have_count(0)
    page.get_by_role("link", name="Open the task").click()
    page.get_by_label("Name").focus()
    keys(page, "decision", "Tab", "RETRY", "Tab", "Enter", "account", "Tab", '"4400"', "Enter")
    expect(page.get_by_role("status")).to_contain_text("has yet to take this answer")
    page.goto(f"{site.url}/search?q=INV-7")
    site.odf.run_until_idle()
    expect(page.locator(".box[data-step=Posted]")).to_have_class(re.compile("is-completed"))
    expect(page.locator(".taken[data-to=Post]")).to_have_count(2)
    expect(page.locator(".taken[data-to=Skipped]")).to_have_count(0)


def test_no_page_is_wider_than_a_phone(page, site):
    [record], task = site.fail(quantity=0, why="x" * 300, number="y" * 200), site.ask()
    [error] = site.odf.errors()
    page.set_viewport_size({"width": 360, "height": 700})
    enter(page, site)
    things = [f"errors/{error.id}", f"errors/groups/{error.group}", f"records/{record}", f"tasks/{task.id}"]
    for address in ["", "errors", "records", "tasks", "events", "users", "api-guide", "processes/orders", *things]:
        page.goto(f"{site.url}/{address}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def confirm(page, button, told):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_role("status").first).to_contain_text(told)


def receipts(site, ledger, records):
    ledger.down = False
    site.odf.run_until_idle()
    return [site.odf.record(one).variables.get("receipt", site.odf.record(one).state) for one in records]


def test_answer_doubts_one_by_one(page, bank, ledger):
    paid, unpaid, aborted = records = bank.fail(3, "pay")
    enter(page, bank)
    page.goto(f"{bank.url}/records/{paid}")
    page.get_by_role("link", name="It happened").click()
    page.get_by_text("Give the step's result").click()
    page.get_by_label("Value").fill("R-1")
    page.get_by_role("button", name="Settle 1 record as happened").click()
    expect(page.get_by_role("alert")).to_contain_text("Give each value a name")
    page.get_by_label("Name").fill("receipt")
    page.get_by_role("button", name="Add another value").click()
    expect(page.get_by_label("Name")).to_have_count(2)
    confirm(page, "Settle 1 record as happened", "Settled 1 record as happened.")
    expect(page.locator("#story")).to_contain_text("settled by admin")
    page.goto(f"{bank.url}/records/{unpaid}")
    page.get_by_role("link", name="Did Pay happen?").click()
    page.get_by_role("link", name="It did not happen").click()
    confirm(page, "Settle 1 record as not happened", "Settled 1 record as not happened.")
    page.goto(f"{bank.url}/records/{aborted}")
    page.get_by_role("link", name="Abort").click()
    confirm(page, "Abort 1 record", "Began to abort 1 record")
    page.get_by_role("link", name="It did not happen").click()
    confirm(page, "Settle 1 record as not happened", "Settled")
    assert receipts(bank, ledger, records) == ["R-1", "from the bank", "aborted"]


def test_answer_doubts_by_selection_and_by_group(page, bank, ledger):
    records = bank.fail(4, "pay")
    enter(page, bank)
    page.goto(bank.url)
    page.get_by_role("link", name="Answer 4").click()
    for reference, answer, words in (
        ("SO-0", "It happened", "happened"),
        ("SO-1", "It did not happen", "not happened"),
    ):
        page.get_by_label(f"Select {reference}").check()
        page.get_by_role("button", name=answer).click()
        confirm(page, f"Settle 1 record as {words}", "Settled 1 record")
        page.get_by_role("link", name="Errors").first.click()
        page.get_by_role("link", name="Answer: Did Pay happen?").click()
    page.get_by_role("link", name="It happened: all 2").click()
    confirm(page, "Settle 2 records as happened", "Settled 2 records as happened.")
    assert receipts(bank, ledger, records) == ["completed", "from the bank", "completed", "completed"]


@pytest.mark.parametrize(
    ("answer", "words", "receipt"),
    [("All happened", "happened", "completed"), ("None happened", "not happened", "from the bank")],
)
def test_retry_everything_leaves_the_doubts_and_one_answer_settles_all(page, bank, ledger, answer, words, receipt):
    records = bank.fail(2, "pay")
    bank.fail()
    bank.odf.pause("pay")
    enter(page, bank)
    page.goto(f"{bank.url}/processes/pay")
    confirm(page, "Resume", "Still in doubt: 2 errors")
    page.goto(f"{bank.url}/errors")
    page.get_by_role("link", name="Retry everything").click()
    confirm(page, "Retry 3 records", "Retried 1 record. Left 2 errors in doubt")
    page.get_by_role("link", name="2 in doubt").click()
    page.get_by_role("link", name=answer).click()
    page.get_by_role("button", name=f"Settle 2 records as {words}").click()
    expect(page.get_by_text(f"Settled 2 records as {words}.")).to_be_visible()
    assert receipts(bank, ledger, records) == [receipt] * 2


def test_a_repeatable_step_in_doubt_is_repeated_without_an_answer(page, bank, ledger):
    records = bank.fail(1, "keyed")
    enter(page, bank)
    page.goto(f"{bank.url}/records/{records[0]}")
    page.get_by_role("link", name="Repeat with the same key").click()
    confirm(page, "Retry 1 record", "Retried 1 record.")
    assert (receipts(bank, ledger, records), bank.odf.events(kind="operator.settle")) == (["from the bank"], [])


def test_a_review_of_a_doubt_is_answered_in_the_questions_words(page, bank, ledger):
    records = bank.fail(3, "reviewed")
    enter(page, bank)
    for task, answer in zip(bank.odf.tasks(), ("It happened", "It did not happen", "Abort, and answer"), strict=True):
        page.goto(f"{bank.url}/tasks/{task.id}")
        page.get_by_role("radio", name=answer).check()
        confirm(page, "Send answer", "Answered")
    assert receipts(bank, ledger, records) == ["completed", "from the bank", "failed"]
    assert [error.record for error in bank.odf.errors(in_doubt=True)] == records[2:]


def test_follow_the_overview_to_late_records_and_filter_those_at_risk(page, serve, start, clock):
    site = serve(start(Process("p", [WaitFor("paid")], due=lambda record: record["by"])))
    site.odf.submit("p", [{"id": "LATE", "by": 10}, {"id": "SOON", "by": 100}, {"id": "FINE", "by": 999}], key="id")
    clock.advance(90)
    enter(page, site)
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="1 record late").click()
    expect(page.locator("tbody th")).to_have_text(["LATE"])
    page.get_by_label("Due").select_option("at risk")
    page.get_by_role("button", name="Search").last.click()
    expect(page.locator("tbody th")).to_have_text(["SOON"])
    page.get_by_role("link", name="SOON").click()
    expect(page.locator("h1")).to_contain_text("at risk")


def test_preview_and_migrate_abort_a_batch_and_rerun_it(page, serve, start):
    start(Process("p", [ManualTask("Look")])).submit("p", [{"n": 1}, {"n": 2}], batch="March")
    site = serve(start(Process("p", [ManualTask("Review")])))
    enter(page, site)
    page.goto(f"{site.url}/processes/p")
    page.get_by_role("link", name="Migrate…").click()
    expect(page.get_by_text("Left 2, since 'Look' is gone")).to_be_visible()
    page.get_by_label("Renamed steps").fill("Look = Review")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Migrate 2 records").click()
    expect(page.get_by_role("status")).to_have_text("Migrated 2 records.")
    page.get_by_role("link", name="Batches").click()
    page.get_by_role("link", name="Abort").click()
    page.get_by_role("button", name="Abort 2 records").click()
    expect(page.get_by_text("Aborted 2 records.")).to_be_visible()
    page.get_by_role("link", name="March").click()
    page.get_by_label("Variable").fill("n=2")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_role("button", name="Rerun 1 transaction").click()
    expect(page.get_by_text("Reran 1 transaction.")).to_be_visible()
    assert [(task.name, task.data) for task in site.odf.tasks()] == [("Review", {"n": 2})]
