"""A site in headless Chromium."""

import re

import httpx
import pytest
from playwright.sync_api import expect
from running_site import CODE, RunningSite, use_case

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bots(tmp_path_factory, issuer):
    folder = tmp_path_factory.mktemp("browser") / "bots"
    use_case(folder / "orders")
    use_case(folder / "Löhne", "name=Wages")
    groups = 'oidcRoles={"sales": "orders=clerk"}\noidcTeams={"sales": "Finance"}'
    (folder / "site.properties").write_text(f"oidcIssuer={issuer}\noidcClientId=site\n{groups}")
    with RunningSite(folder, environment={"ODF_SECRET_OIDC_CLIENT_SECRET": "the site's own secret"}) as site:
        site.until("running")
        yield site


def enter(page, site, name, roles):
    page.goto(site.link_for(name, roles, "Finance"))
    page.get_by_role("button", name="Sign in").click()


def test_sign_in_once_and_clear_errors_in_two_use_cases(page, bots):
    failed = []
    page.on("response", lambda response: response.status >= 400 and failed.append(response.url))
    bots.fail("orders", "SO-1", "SO-2")
    bots.fail("löhne", "PAY-1", "PAY-2", "PAY-3")
    enter(page, bots, "Ann", "operator")
    for name, count in (("orders", 2), ("löhne", 3)):
        page.locator(f"[data-usecase={name}]").get_by_role("link", name=f"Retry {count}").click()
        page.get_by_role("button", name=f"Retry {count} records").click()
        expect(page.get_by_role("status")).to_have_text(f"Retried {count} records.")
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("#updated")).to_contain_text("JST")
        expect(page.locator("#processes a[href$='process=orders&state=completed']")).to_have_text(str(count))
        page.get_by_role("link", name="All use cases").click()
        assert {line["by"] for line in bots.api.get(f"/u/{name}/api/audit?kind=operator.retry").json()} == {"Ann"}
    expect(page.locator("#needs")).to_contain_text("Nothing needs you")

    bots.api.post("/u/orders/api/processes/orders/pause", json={}).raise_for_status()
    page.get_by_role("button", name="Resume").click()  # which the page brings by itself
    expect(page).to_have_url(f"{bots.url}/u/orders/")
    expect(page.locator("#needs")).to_contain_text("Nothing needs you")
    page.get_by_role("button", name="Sign out").click()
    page.goto(f"{bots.url}/u/orders/")
    expect(page.get_by_role("heading")).to_have_text("Sign in to the console")
    assert not failed


def test_a_user_of_one_use_case_sees_nothing_of_another(page, bots, issuer):
    bots.task("orders", "SO-9")
    foreign = bots.task("löhne", "PAY-9")
    httpx.put(f"{issuer}/users/77", json={"preferred_username": "Cy", "groups": ["sales"]}, trust_env=False)
    page.context.route(lambda url: not url.startswith((bots.url, issuer)), lambda route: route.abort())
    page.goto(bots.url)
    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_placeholder("sub").fill("77")
    page.get_by_role("button", name="Authorize").click()
    expect(page.locator("#tasks")).to_contain_text("1 task:")
    page.get_by_label("Show").select_option("*")
    page.get_by_role("button", name="Filter").click()
    assert not re.search("löhne|Wages|PAY-", page.content())
    page.get_by_role("link", name="First · SO-9").click()
    page.get_by_label("Comment").fill("fine")
    page.locator("main button.primary").first.click()
    expect(page.get_by_role("status")).to_have_text("Answered First for SO-9.")
    page.get_by_role("button", name="Sign out").click()

    enter(page, bots, "Di", "orders=operator")
    expect(page.locator("#usecases th[scope=row]")).to_have_text(["orders"])
    assert not re.search("löhne|Wages|PAY-", page.content())
    page.get_by_role("searchbox").fill("PAY-9")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("Nothing matches")
    assert page.goto(f"{bots.url}/u/löhne/tasks/{foreign}").status == 404
    assert not re.search("Wages|PAY-", page.content())


def test_an_admin_stops_starts_and_reloads_a_use_case(page, bots):
    page.on("dialog", lambda dialog: dialog.accept())
    bots.task("orders", "SO-20")
    enter(page, bots, "Ed", "orders=admin")
    row = page.locator("#usecases tr", has_text="orders")
    for button, state in (("Stop", "stopped"), ("Start", "running")):
        row.get_by_role("button", name=button).click()
        expect(row.locator(".pill")).to_have_text(state)
    (bots.folder / "orders/__init__.py").write_text(CODE.replace("second, Post]", "second]"))
    row.get_by_role("button", name="Reload").click()
    expect(page.locator("#needs")).to_contain_text("will be held at 'Post'")
    before = bots.usecases()["orders"]["pids"]
    page.get_by_role("button", name="Force").click()
    expect(page.locator("#needs")).not_to_contain_text("was refused")
    assert bots.until("running")["orders"]["pids"] != before
