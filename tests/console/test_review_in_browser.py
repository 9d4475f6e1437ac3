"""The inbox and the review page in Chromium, with the accounts-payable example."""

import re

import pytest
from accounts_payable.demo import HERE
from accounts_payable.flaky_erp import FlakyErp
from bots import task
from playwright.sync_api import expect
from pydantic import BaseModel

from odf.core import ManualTask, Process
from odf.transaction import Files

pytestmark = pytest.mark.slow


@pytest.fixture
def payables(serve, start):
    erp = FlakyErp(flaky=False)
    site = serve(start(HERE, erpUrl=erp.serve()))
    site.odf.submit("invoices", [{"path": str(HERE / "invoices.csv")}] * 3)
    site.odf.run_until_idle()
    site.accounts.add_user("colleague", "clerk", ["Finance", "Audit"])
    yield site
    erp.server.shutdown()
    erp.server.server_close()


def enter(page, site, role, *teams):
    site.accounts.add_user("ann", role, teams)
    page.goto(site.url + site.accounts.new_link("ann"))
    press(page, "Sign in")
    page.goto(f"{site.url}/tasks")


def press(page, name, role="button"):
    with page.expect_navigation(wait_until="domcontentloaded"):
        page.get_by_role(role, name=name, exact=True).click()


def key(page, name):
    with page.expect_navigation(wait_until="domcontentloaded"):
        page.keyboard.press(name)


def says(page, words):
    expect(page.get_by_role("status").first).to_contain_text(words)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(("role", "width"), [("clerk", 390), ("operator", 1400), ("admin", 1400)])
def test_a_day_in_the_inbox(page, payables, role, width):
    odf = payables.odf
    page.set_viewport_size({"width": width, "height": 800})
    page.route(re.compile(r"/files/[^?]*$"), lambda route: route.abort())  # the PDF viewer is slow to start
    enter(page, payables, role, "finance", "purchasing")
    expect(page.get_by_role("link", name="Manual tasks")).to_contain_text("6")
    page.get_by_label("Step", exact=True).select_option("Review the price")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert download.value.path().read_text().count("Review the price") == 3
    press(page, "Filter")
    assert fits(page)
    first, second, third = odf.tasks(step="Review the price")
    key(page, "n")
    page.keyboard.press("Space")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)
    press(page, "Claim")
    assert odf.task(first.id).assignee == "ann"

    page.get_by_label("Remove row 1").check()
    for row, item in ((2, "Drill bits"), (3, "Freight")):
        page.get_by_role("button", name="Add a row").click()
        expect(page.get_by_label(f"Item, row {row}")).to_be_focused()
        for column, typed in (("Item", item), ("Quantity", "1"), ("Price", "12,50" if row == 3 else "80")):
            page.get_by_label(f"{column}, row {row}").fill(typed)
    page.get_by_role("button", name="Add a row").click()
    key(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("2 fields to correct")
    expect(page.get_by_label("Price, row 3")).to_be_focused()
    expect(page.get_by_label("Price, row 3")).to_have_accessible_description(re.compile("1250.50"))
    assert fits(page)
    page.get_by_label("Price, row 3").fill("12.50")
    page.get_by_label("Yes").check()
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.keyboard.press("n")  # would lose what was typed
    press(page, "Send and open the next")
    lines = [(line["item"], str(line["price"])) for line in odf.record(first.record).variables["lines"]]
    assert (lines, second.id in page.url) == ([("Drill bits", "80"), ("Freight", "12.50")], True)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == (HERE / "scans" / "INV-1003.pdf").read_bytes()
    press(page, "Claim")
    press(page, "Release")
    press(page, "Open the first", "link")
    press(page, "Next task", "link")
    page.get_by_text("Hand it on").click()
    page.get_by_label("To a team or a person").select_option("team:Audit")
    press(page, "Hand on")
    assert (odf.task(second.id).assignee, odf.task(third.id).teams) == (None, ["Audit"])
    page.goto(f"{payables.url}/tasks/{second.id}")
    page.get_by_label("No", exact=True).check()
    press(page, "Send answer")
    says(page, "Answered Review the price for INV-1003")

    page.goto(f"{payables.url}/tasks?step=First+approval")
    page.get_by_label("Select all on this page").check()
    page.get_by_label("Select First approval").last.uncheck()
    expect(page.get_by_text("2 selected")).to_be_visible()
    press(page, "Answer the selected")
    press(page, "Back", "link")
    press(page, "Answer all of this step", "link")
    press(page, "Answer 3 tasks")
    expect(page.get_by_text("Field required")).to_be_visible()
    assert fits(page)
    odf.claim(odf.tasks(step="First approval")[0].id, by="colleague")
    page.get_by_label("Yes").check()
    press(page, "Answer 3 tasks")
    says(page, "Answered 2 tasks")
    expect(page.get_by_role("heading", name="1 task: this manual task is assigned to colleague")).to_be_visible()

    odf.run_until_idle()
    page.goto(f"{payables.url}/tasks?team=Finance")
    expect(page.get_by_text("needs someone else")).to_have_count(2)
    page.get_by_role("link", name="Second approval").first.click()
    expect(page.get_by_text("You answered First approval")).to_be_visible()


def test_a_viewer_sees_the_pdf_and_is_offered_nothing(page, payables):
    enter(page, payables, "viewer")
    expect(page.get_by_role("checkbox")).to_have_count(0)
    page.get_by_label("Priority").select_option("NORMAL")
    press(page, "Filter")
    with page.expect_event("framenavigated", lambda frame: frame.url.startswith("chrome-extension:")):
        press(page, "Open the first", "link")  # the browser's own PDF viewer has taken the file
    expect(page.get_by_text("A viewer can't answer")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)
    press(page, "Next task", "link")


class Address(BaseModel):
    city: str


class Order(BaseModel):
    address: Address


def test_an_attached_page_runs_no_script_and_a_nested_model_is_a_group(page, serve, start):
    script = "<script>top.document.title = localStorage.ran = 'ran'</script>"
    files = {"mail.html": f"<p>Hello{script}", "logo.svg": f'<svg xmlns="http://www.w3.org/2000/svg">{script}</svg>'}

    def build(self, attached: Files):
        self.attached = attached

    attach = task("Attach", lambda bot: [bot.attached.attach(*one) for one in files.items()] and None, __init__=build)
    show = ["*.html", "logo.svg", "body", "scan.pdf"]
    site = serve(start(Process("p", [attach, ManualTask("Check", Order, show=show), ManualTask("Note")])))
    site.odf.submit("p", [{"body": "Dear all", "address": {"city": "Bon"}}])
    site.odf.run_until_idle()
    enter(page, site, "operator")
    key(page, "n")
    expect(page.frame_locator("iframe[title='mail.html']").get_by_text("<p>Hello<script>")).to_be_visible()
    expect(page.locator("pre", has_text="Dear all")).to_be_visible()
    expect(page.get_by_text("should show scan.pdf")).to_be_visible()
    for link in page.get_by_role("link", name="Open in a new tab").all():
        with page.context.expect_page() as opened:
            link.click()
        expect(opened.value.get_by_text("localStorage")).to_be_visible()
        assert opened.value.evaluate("origin") == "null"
    assert page.evaluate("localStorage.ran") is None
    page.get_by_role("group", name="Address").get_by_label("City").press_sequentially("n")  # typed, and no key
    page.get_by_role("group", name="Address").get_by_label("City").fill("Bonn")
    key(page, "Control+Enter")
    page.get_by_role("button", name="Add another value").click()
    page.get_by_label("Name").last.fill("seen")
    page.get_by_label("Value", exact=True).last.fill("true")
    press(page, "Send answer")
    assert site.odf.records()[0].variables.items() >= {"address": {"city": "Bonn"}, "seen": True}.items()
