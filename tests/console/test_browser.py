"""The console in headless Chromium."""

import re

import pytest
import servers
from console_site import PASSWORD
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PATIENCE = 120_000


@pytest.fixture(scope="module")
def browser():
    program = servers.program("chromium", "chromium-browser")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, serve):
    """A test fails on any script error, and on anything that the content security policy blocks."""
    problems = []
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems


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
    expect(page.get_by_role("status")).to_contain_text("Answered")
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
