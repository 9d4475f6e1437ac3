"""One site with the use cases orders, payroll and travel, as people and programs with different roles find it."""

import re
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest
from console_site import text
from lxml import html
from prometheus_client.parser import text_string_to_metric_families
from running_site import RunningSite, odf, use_case

pytestmark = pytest.mark.slow
OF_THE_SITE = {"ODF_SECRET_OIDC": "the site's own", "ODF_CONCURRENCY": "7", "PGPASSWORD": "hunter2", "REGION": "north"}
OF_PAYROLL = re.compile("payroll|Wages|PAY-", re.IGNORECASE)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one") / "bots"
    use_case(folder / "orders", "name=Sales orders")
    (use_case(folder / "payroll", "name=Wages") / ".env").write_text("ODF_SECRET_BANK=a-long-password\n")
    (folder / "site.properties").write_text("name=Acme bots\nsharedVariables=REGION\n")
    venv.create(own := use_case(folder / "travel") / ".venv")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(own)}))
    (packages / "odf.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    with RunningSite(folder, environment=OF_THE_SITE) as site:
        site.until("running")
        site.fail("orders", "SO-1", "SHARED-1")
        site.fail("payroll", "PAY-1", "PAY-2", "SHARED-1")
        site.task("orders", "SO-2")
        site.task("payroll", "PAY-3", priority="URGENT")
        site.task("orders", "SO-3", priority="HIGH")
        yield site


def links(response):
    return html.fromstring(response.text).xpath("//@href | //@src | //@action | //@formaction")


def test_the_overview_has_what_needs_a_person_in_each_use_case(site):
    page = site.admin.get("/")
    assert "the orders ledger is down" in text(page, "//*[@data-usecase='orders']")
    assert "payroll Wages" in text(page) and "Retry 3" in text(page, "//*[@data-usecase='payroll']")
    assert "Acme bots" in text(page, "//title")
    for link in {one for one in links(page) if one.startswith("/u/")}:
        assert site.admin.get(link).status_code == 200, link


def test_the_inbox_has_the_tasks_of_all_by_priority_and_in_pages(site):
    rows = [text(site.admin.get(f"/tasks?limit=1&offset={offset}"), "//table//tr[td]") for offset in range(3)]
    assert [re.findall(r"^\w+|[A-Z]+-\d", row) for row in rows] == [
        ["payroll", "PAY-3"], ["orders", "SO-3"], ["orders", "SO-2"]
    ]  # fmt: skip
    found = site.api.get("/api/tasks?priority=HIGH").json()
    assert (found["count"], [(name, task["reference"]) for name, task in found["tasks"]]) == (1, [("orders", "SO-3")])


def test_a_search_opens_the_only_record_or_lists_those_of_several_use_cases(site):
    [record] = site.records("payroll", reference="PAY-1")
    for asked in ("PAY-1", record["id"][:13]):
        assert site.admin.get("/search", params={"q": asked}).url.path == f"/u/payroll/records/{record['id']}"
    assert text(site.admin.get("/search?q=SHARED-1"), "//main//h2") == "orders payroll"
    assert "Nothing matches" in text(site.admin.get("/search", params={"q": '<b href="/x">'}))


def test_the_metrics_of_all_come_with_a_label(site):
    families = {one.name: one for one in text_string_to_metric_families(site.api.get("/metrics").text)}
    values = lambda name: {one.labels["usecase"]: one.value for one in families[name].samples}  # noqa: E731
    assert values("odf_open_errors") == {"orders": 2, "payroll": 3, "travel": 0}
    assert values("odf_usecase_up") == {"orders": 1, "payroll": 1, "travel": 1}
    assert site.client().get("/metrics").status_code == 401


@pytest.mark.parametrize("role", ["clerk", "viewer", "operator", "admin"])
def test_a_user_of_one_use_case_sees_nothing_of_another(site, role):
    user, [record] = site.user(f"only {role}", f"orders={role}", "Finance"), site.records("payroll", reference="PAY-1")
    waiting = {"/", "/tasks?team=*", "/users", "/audit", "/export/audit.csv", "/metrics", "/account", "/u/orders/"}
    waiting |= {
        "/api/usecases",
        "/api/tasks?team=*",
        "/api/openapi.json",
        "/api/search?q=SHARED-1",
        "/search?q=SHARED-1",
    }
    waiting |= {f"/api/search?q={record['id']}", f"/search?q={record['id']}", "/u/orders/api/site/needs"}
    opened, tried = {}, set(waiting)
    while waiting:
        response = user.get(address := waiting.pop())
        opened[re.sub(r"[0-9a-f-]{8,}|=[^&]*", "", address)] = response.status_code
        assert not OF_PAYROLL.search(response.text), address
        assert response.status_code == 200 or address in tried, address
        if response.headers["Content-Type"].startswith("text/html"):
            tried |= set(html.fromstring(response.text).xpath("//@action | //@formaction"))
            found = {one for one in links(response) if one.startswith("/") and "/sign-" not in one}
            waiting |= {one for one in found if re.sub(r"[0-9a-f-]{8,}|=[^&]*", "", one) not in opened}
    assert opened["/u/orders/tasks/"] == 200 and opened["/users"] == opened["/audit"] == 403
    assert user.get("/api/tasks").json()["count"] == 2


def test_anothers_use_case_answers_like_one_that_does_not_exist(site):
    program, user = site.program("orders=admin", "erp"), site.user("nosy", "orders=admin")
    asked = ["GET /u/{}/", "GET /u/{}", "GET /u/{}/api/status", "GET /u/{}/healthz", "GET /u/{}/static/frame.css"]
    asked += ["POST /u/{}/api/errors/retry", "POST /u/{}/errors/confirm", "POST /api/usecases/{}/stop"]
    for client in (program, user, site.client()):
        for method, path in map(str.split, asked):
            answers = [
                client.request(method, path.format(name), follow_redirects=False) for name in ("payroll", "nothing")
            ]
            seen = [
                (one.status_code, sorted(one.headers), re.sub("payroll|nothing", "", words(one))) for one in answers
            ]
            assert seen[0] == seen[1] and seen[0][0] != 200, path
    assert program.get("/u/orders/%2e%2e/payroll/api/status").status_code == 404


def words(response):
    is_page = "html" in response.headers.get("Content-Type", "")
    return text(response, "//*[@role='alert']") if is_page else response.text


def test_each_role_holds_in_its_own_use_case(site):
    mixed = site.program("orders=viewer, payroll=clerk, operator", "mixed", "Finance")
    paused = {
        name: mixed.post(f"/u/{name}/api/processes/look/resume", json={}) for name in ("orders", "payroll", "travel")
    }
    assert {name: one.is_success for name, one in paused.items()} == {"orders": False, "payroll": False, "travel": True}
    assert [one["name"] for one in mixed.get("/api/usecases").json()] == ["orders", "travel"]
    assert "payroll" not in mixed.get("/metrics").text
    assert mixed.get("/api/search?q=PAY-1").json() == {"records": {}, "missing": []}
    page = mixed.get("/")
    assert "1 manual task to answer" in text(page, "//*[@data-usecase='payroll']")
    assert "payroll ledger" not in page.text and "/usecases/" not in page.text
    assert "PAY-3" in text(mixed.get("/search?q=PAY-3"), "//table")
    assert mixed.post("/api/usecases/travel/stop").status_code == 403


def test_a_cookie_only_reads_through_a_use_cases_api(site):
    assert site.admin.get("/u/orders/api/status").status_code == 200
    assert site.admin.post("/u/orders/api/errors/retry", json={"all": True}).status_code == 401
    assert site.admin.post("/u/orders/processes/look/pause", data={"csrf": "made up"}).status_code == 403


def test_a_changed_or_removed_account_holds_at_once(site):
    user = site.user("leaver", "orders=viewer")
    assert user.get("/u/orders/api/status").status_code == 200
    site.admin.send_form("/users", {"role": "travel=viewer"}, "/users/leaver/change").raise_for_status()
    assert [user.get(f"/u/{name}/api/status").status_code for name in ("orders", "travel")] == [404, 200]
    site.admin.send_form("/users", action="/users/leaver/remove").raise_for_status()
    assert user.get("/u/travel/api/status").status_code == 401
    assert "role: orders=viewer → travel=viewer" in text(site.admin.get("/audit"))


def test_four_eyes_and_the_audit_trail_go_by_the_sites_names(site):
    ann, bob = (site.user(name, "travel=clerk", "Finance") for name in ("Ann", "Bob"))
    site.user("Stranger", "payroll=clerk", "Finance")
    address = f"/u/travel/tasks/{site.task('travel', 'T-1')}"
    assert "Bob" in (page := ann.get(address).text) and "Stranger" not in page
    assert ann.send_form(address).raise_for_status().url.path == "/u/travel/tasks"
    address = f"/u/travel/tasks/{site.open_task('travel', 'T-1')}"
    assert "someone else must answer this" in text(ann.get(address))
    assert "Answered Second" in text(bob.send_form(address))
    lines = site.api.get("/u/travel/api/audit?kind=operator.complete&record=T-1").json()
    assert [line["by"] for line in lines] == ["Bob", "Ann"]


def test_a_form_is_kept_when_the_session_has_ended(site):
    user, task = site.user("Slow", "travel=operator", "Finance"), site.task("travel", "T-2")
    action, values = user.form(f"/u/travel/tasks/{task}")
    user.send_form("/u/travel/records", action="/sign-out").raise_for_status()
    ended = user.post(action, data=values)
    assert ended.url.params["next"] == action and "the form is back as you typed it" in text(ended)
    assert site.open_task("travel", "T-2") == task
    made = site.admin.send_form("/users", action="/users/Slow/link")
    user.follow(text(made, "//*[@class='secret']"))
    assert "The form is back as you typed it" in text(user.get(action))
    site.api.post(f"/u/travel/api/tasks/{task}/assign", json={"user": "Slow"}).raise_for_status()


def test_a_use_case_is_not_reached_around_the_site(site):
    [listening] = [
        one for one in psutil.Process(site.usecases()["orders"]["pids"]["console"]).net_connections() if not one.raddr
    ]
    assert listening.laddr.ip == "127.0.0.1"
    local = odf("-u", site.folder / "orders", "users", "token", "local", "--role", "admin").stdout.strip()
    for headers in ({}, {"Authorization": f"Bearer {local}"}, site.api.headers, {"X-Odf-Voucher": "made.up"}):
        for path in ("/", "/api/status", "/sign-in", "/healthz"):
            assert (
                site.client().get(f"http://127.0.0.1:{listening.laddr.port}{path}", headers=headers).status_code == 403
            )
    assert site.client().get("/u/orders/api/status", headers={"Authorization": f"Bearer {local}"}).status_code == 401
    assert site.api.put("/u/orders/api/site/roster", json={}).status_code == 403


def test_each_use_case_has_its_own_variables_and_environment(site):
    seen = {name: site.run(name, "look", "look") for name in ("orders", "payroll", "travel")}
    watched = {*OF_THE_SITE, "ODF_SECRET_BANK", "KEY_OF_ODF_SITE"}
    assert {name: watched & set(one["seen"]) for name, one in seen.items()} == {
        "orders": {"REGION"}, "payroll": {"REGION", "ODF_SECRET_BANK"}, "travel": {"REGION"}
    }  # fmt: skip
    assert seen["travel"]["prefix"] == str(site.folder / "travel/.venv") != seen["orders"]["prefix"]


def test_a_lists_next_page_and_an_export_come_through_the_site(site):
    first = site.api.get("/u/payroll/api/errors?limit=2")
    assert len(site.api.get(first.links["next"]["url"]).json()) == 1
    assert site.admin.get("/u/payroll/export/errors.csv").text.count("ledger is down") == 3
    assert site.api.get("/u/payroll/api/openapi.json").json()["servers"] == [{"url": "/u/payroll"}]


def test_the_command_line_reaches_the_site_its_users_and_a_use_case(site):
    assert re.search(r"payroll +running +3 +1 +0", site.command("status").stdout)
    assert "PAY-3" in site.command("exec", "payroll", "tasks").stdout
    assert f"{site.url}/sign-in?code=" in site.command("users", "add", "Cy", "--role", "orders=viewer").stdout
    assert "give a role" in site.command("users", "add", "Di").stderr
    assert "did you mean 'orders'" in site.command("users", "add", "Di", "--role", "order=viewer").stderr


def test_a_second_site_on_the_folder_is_refused(site):
    second = site.command("--port", "0")
    assert second.returncode == 2 and f"already, at {site.url}" in second.stderr
    assert site.command("status").returncode == 0
