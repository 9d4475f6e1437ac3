"""What every form gets: it acts once, a refusal shows in place, and it outlives its session."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from console_site import PASSWORD, text
from odf_console import sending
from playwright.sync_api import expect

from odf.app import Odf
from odf.engine import Engine

SECRET, REFUSAL = "//*[@class='secret']", "//*[@id='refusal']"
HALF_A_DAY = 12 * 3600


def done(site, action):
    return len(site.odf.events(kind=f"operator.{action}"))


def type_password(page, name):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    return page.get_by_role("button", name="Sign in")


@pytest.fixture
def boss(page, site):
    """A page on which an admin has signed in."""
    site.accounts.add_user("boss", "admin", password=PASSWORD)
    page.goto(site.url)
    type_password(page, "boss").click()
    expect(page.locator("#nav")).to_be_visible()
    return page


@pytest.mark.slow
def test_a_double_click_on_a_slow_line_acts_once_and_shows_the_answer(page, site):
    def twice(name):
        button = page.get_by_role("button", name=name, exact=True)
        with page.expect_event("load"):
            button.evaluate("button => { button.click(); setTimeout(() => button.click(), 120); }")
        expect(page.get_by_role("alert").filter(visible=True)).to_have_count(0)

    site.fail(3)
    task, posts = site.ask("notes"), []
    site.accounts.add_user("boss", "admin")
    line = page.context.new_cdp_session(page)
    line.send("Network.enable")
    slow = {"offline": False, "latency": 200, "downloadThroughput": -1, "uploadThroughput": -1}
    line.send("Network.emulateNetworkConditions", slow)
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.goto(site.url + site.accounts.new_link("boss"))
    twice("Sign in")
    page.goto(f"{site.url}/users")
    page.get_by_label("Name", exact=True).fill("erp")
    twice("Make token")
    token = page.locator(".secret").inner_text()
    page.reload()
    assert (page.locator(".secret").inner_text(), site.accounts.with_token(token).name) == (token, "erp")
    page.goto(f"{site.url}/errors/confirm?action=retry&all=true")
    twice("Retry 3 records")
    expect(page.get_by_text("Retried 3 records.")).to_have_count(1)
    page.goto(f"{site.url}/tasks/{task.id}")
    page.get_by_label("This task needs no values").check()
    twice("Send answer")
    expect(page.get_by_role("status").first).to_contain_text("Answered")
    page.goto(f"{site.url}/account")
    for label in "New password", "The same again":
        page.get_by_label(label).fill(PASSWORD)
    twice("Set password")
    expect(page.get_by_text("Your password is set")).to_be_visible()
    twice("Sign out")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    assert len(posts) > 7, "no click was sent twice"
    counts = [done(site, action) for action in ("add_token", "retry", "complete", "set_password", "sign_out")]
    assert counts == [1, 3, 1, 1, 1]


def test_a_form_that_reaches_two_consoles_at_once_acts_once_and_both_give_its_answer(site, serve, shop):
    admin, other = site.user("admin", name="boss"), serve(shop())
    action, values = admin.form("/users")
    clients = [one.client(cookies=dict(admin.cookies)) for one in (site, other) * 3]
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda one: one.post(action, data=values | {"name": "erp", "kind": "token"}), clients)
    [token] = {text(answer.raise_for_status(), SECRET) for answer in answers}
    assert (site.accounts.with_token(token).name, done(site, "add_token")) == ("erp", 1)


def test_an_answer_is_stored_unreadably_for_a_day_and_is_not_given_to_a_stranger(site, clock):
    def memos():
        with site.odf.get(Engine).database.read() as link:
            return link.column("SELECT content FROM {memo}")

    admin = site.user("admin", name="boss")
    action, values = admin.form("/users")
    values |= {"name": "erp", "kind": "token"}
    token = text(admin.post(action, data=values), SECRET)
    assert token not in site.client().post(action, data=values).text + str(memos())
    assert token not in site.user("admin", name="other").post(action, data=values).text
    clock.advance(2 * HALF_A_DAY + 1)
    site.user()
    assert len(memos()) == 1


def test_the_same_action_from_a_newer_page_acts_again(site):
    client = site.user()
    for action in ("pause", "resume") * 2:
        client.send_form("/processes/orders", action=f"/processes/orders/{action}")
    assert (done(site, "pause"), done(site, "resume")) == (2, 2)


def test_a_form_that_was_refused_can_be_sent_again(site):
    admin = site.user("admin", name="boss")
    site.accounts.add_user("ann", "viewer")
    action, values = admin.form("/users")
    values |= {"name": "ann", "kind": "user"}
    assert admin.post(action, data=values).status_code == 400
    site.accounts.remove("ann")
    assert admin.post(action, data=values).status_code == 200


def test_a_form_whose_first_sending_has_no_answer_is_not_run_again(site, monkeypatch):
    client, entered, release = site.user(), threading.Event(), threading.Event()
    action, values = client.form("/processes/nightly", "/processes/nightly/trigger")
    runs = []
    monkeypatch.setattr(Odf, "trigger", lambda *_, **__: (runs.append(1), entered.set(), release.wait(120)))
    monkeypatch.setattr(sending, "_PATIENCE", 0)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(site.client(cookies=dict(client.cookies)).post, action, data=values)
        entered.wait(120)
        second = client.post(action, data=values)
        release.set()
    assert (second.status_code, "has no answer yet" in text(second, REFUSAL), runs) == (409, True, [1])


@pytest.mark.parametrize(
    ("role", "address", "status", "heading", "said"),
    [
        ("viewer", "/records?since=soon", 422, "Records", "valid datetime"),
        ("viewer", "/records/feedface", 404, "Records", "feedface"),
        ("viewer", "/export/records.csv?process=none", 400, "Overview", "none"),
        ("viewer", "/no/such/page", 404, "Overview", "There is no such page."),
        ("viewer", "/users", 403, "Overview", "needs the role admin"),
        ("clerk", "/errors", 403, "Manual tasks", "has the role clerk"),
    ],
)
def test_an_address_that_is_refused_shows_the_nearest_page_with_the_reason(site, role, address, status, heading, said):
    response = site.user(role).get(address)
    assert (response.status_code, text(response, "//h1"), said in text(response, REFUSAL)) == (status, heading, True)


@pytest.mark.slow
def test_a_refused_form_stays_on_its_page_as_it_was_typed(boss, site):
    boss.goto(f"{site.url}/users")
    boss.get_by_label("Name", exact=True).fill("Admin")
    boss.get_by_label("Role", exact=True).select_option("clerk")
    boss.get_by_label("Teams, with commas").fill('Sales, "<b>"')
    boss.get_by_role("button", name="Add user").click()
    expect(boss.locator("#refusal")).to_have_text("The name 'Admin' is taken.")
    expect(boss.get_by_label("Role", exact=True)).to_have_value("clerk")
    expect(boss.get_by_label("Teams, with commas")).to_have_value('Sales, "<b>"')
    boss.get_by_label("Name", exact=True).fill("Ann")
    boss.get_by_role("button", name="Add user").click()
    expect(boss.locator(".secret")).to_contain_text("/sign-in?code=")


@pytest.mark.slow
def test_an_answer_sent_after_the_session_has_ended_is_back_after_signing_in(boss, site, clock):
    task = site.ask()
    boss.goto(f"{site.url}/tasks/{task.id}")
    boss.get_by_role("radio", name="Reject").check()
    boss.get_by_label("Limit").fill("12.50")
    boss.get_by_label("Comment").fill("two\nlines, " + "long " * 2000)
    clock.advance(5 * HALF_A_DAY)
    boss.locator("main button.primary").first.click()
    expect(boss.get_by_role("alert")).to_contain_text("Your session has ended, so nothing was sent")
    type_password(boss, "boss").click()
    expect(boss.locator("#refusal")).to_contain_text("The form is back as you typed it")
    assert site.odf.task(task.id).state == "open"
    boss.locator("main button.primary").first.click()
    expect(boss.get_by_role("status").first).to_contain_text("Answered")
    answer = site.odf.task(task.id).answer
    assert (answer["decision"], len(answer["comment"]) > 10_000, "12.50" in str(answer)) == ("REJECT", True, True)


def test_a_form_is_given_back_to_nobody_else_and_only_once(site, clock):
    for name in "ann", "bob":
        site.accounts.add_user(name, "admin", password=PASSWORD)
    client = site.client()

    def sign_in(name):
        return client.send_form("/sign-in?next=/users", {"name": name, "password": PASSWORD})

    sign_in("ann")
    action, values = client.form("/users")
    clock.advance(HALF_A_DAY)
    assert client.post(action, data=values | {"name": "typed by ann", "kind": "user"}).url.params["next"] == "/users"
    assert "typed by ann" not in sign_in("bob").text + client.post(action, data=values | {"name": "typed by ann"}).text
    assert ["typed by ann" in page.text for page in (sign_in("ann"), client.get("/users"))] == [True, False]


@pytest.mark.slow
def test_an_export_after_the_session_has_ended_says_so_and_leads_back_to_its_list(boss, site, clock):
    boss.goto(f"{site.url}/audit?kind=operator.sign_")
    clock.advance(HALF_A_DAY)
    expect(boss.locator("#ended")).to_be_visible()
    boss.get_by_text("Export CSV").click()
    expect(boss.get_by_role("alert")).to_contain_text("nothing was exported")
    type_password(boss, "boss").click()
    expect(boss).to_have_url(f"{site.url}/audit?kind=operator.sign_")
    with boss.expect_download() as download:
        boss.get_by_text("Export CSV").click()
    assert download.value.suggested_filename == "audit.csv"


@pytest.mark.slow
def test_signing_in_from_two_tabs_works_in_both(page, site):
    site.accounts.add_user("Sean O'Brien", "viewer", password=PASSWORD)
    other = page.context.new_page()
    page.goto(f"{site.url}/errors")
    page.context.clear_cookies()  # as when a browser opens both at once
    other.goto(f"{site.url}/records")
    for tab, heading in (other, "Records"), (page, "Errors"):
        type_password(tab, "sean o'brien").click()
        expect(tab.locator("h1")).to_contain_text(heading)
    other.get_by_role("button", name="Sign out").click()
    expect(other.get_by_text("You are signed out")).to_be_visible()
