import re

import pytest
from console_site import PASSWORD, text
from fastapi.routing import iter_route_contexts
from odf_console.app import MAX_REQUEST, create_app
from odf_console.server import background

from odf.core import UsageError

OPEN = {"/sign-in", "/sign-in/{code}", "/sign-in/sso", "/sign-in/sso/callback", "/healthz"}
OWN_AFFAIRS = {"/sign-out", "/account"}


@pytest.fixture
def routes(site):
    """Every route as its method, its pattern, and an address of something that exists."""
    [record] = site.fail(process="payouts", quantity=0)
    [error], [file], [task] = site.odf.errors(), site.odf.show(record).files, site.odf.tasks()
    ids = {"errors": error.id, "tasks": task.id, "files": file.id, "records": record}
    names = {"breakers": "ledger", "users": "admin", "processes": "orders"}
    found = []
    for route in iter_route_contexts(create_app(site.odf, url=site.url).routes):
        if not route.methods:  # the static files
            continue
        area = route.path.replace("/api/", "/").split("/")[1]
        known = {"id": ids.get(area), "name": names.get(area), "process": "orders", "cause": error.group}
        known["table"] = "days"
        address = route.path.replace(":path", "").format(**known, file=file.id, action="open", code="unknown")
        found += [(method, route.path, address) for method in route.methods - {"HEAD"}]
    assert {"/", "/api/errors/retry", "/api/openapi.json", "/metrics", "/users"} <= {path for _, path, _ in found}
    return found


def test_only_sign_in_health_and_static_files_answer_without_credentials(site, routes):
    for headers in ({}, {"Authorization": "Bearer odf_unknown"}, {"Cookie": "odf_usecase=e30.a.b"}):
        client = site.client(headers=headers)
        for method, path, address in routes:
            response = client.request(method, address, follow_redirects=False)
            assert not re.search("SO-0|Corner shop|INVALID_DATA", response.text), path
            if path.startswith(("/api/", "/metrics")):
                assert response.status_code == 401, path
            elif path not in OPEN:
                assert (response.status_code, response.headers["Location"][:8]) == (303, "/sign-in"), path
    assert client.get("/healthz").json() == {"status": "ok"}
    assert client.get("/static/console.js").status_code == 200


def test_a_viewer_sees_every_page_and_changes_nothing(site, routes):
    person, program = site.user("viewer"), site.program("viewer")
    csrf = person.form("/account")[1]["csrf"]
    before = site.odf.events(), site.odf.status(), site.accounts.all()
    queries = {"/api/throughput": {"since": "2030-01-01T00:00Z"}, "/errors/confirm": {"action": "retry", "all": True}}
    queries["/change"] = {"action": "abort", "process": "orders"}
    for method, path, address in routes:
        client = program if path.startswith("/api/") else person
        if method == "GET" and path not in OPEN:
            expected = {"/users": 403, "/tasks/answer": 400}.get(path, 200)
            assert client.get(address, params=queries.get(path)).status_code == expected, path
        elif path not in OPEN | OWN_AFFAIRS:
            response = client.post(address, data={"csrf": csrf, "action": "abort", "all": True})
            assert (response.status_code, "has the role viewer" in response.text) == (403, True), path
    assert (site.odf.events(), site.odf.status(), site.accounts.all()) == before


def test_no_form_is_taken_without_its_token_and_a_cookie_cannot_act_through_the_api(site, routes):
    client = site.user("admin", name="boss")
    before = site.odf.events()
    for method, path, address in routes:
        for data in ({}, {"csrf": "é"}) if method == "POST" else ():
            assert client.post(address, data=data).status_code == (401 if path.startswith("/api/") else 403), path
    assert site.odf.events() == before
    assert client.get("/api/errors").status_code == 200


@pytest.mark.slow
def test_only_an_admin_manages_users_or_purges(site):
    assert site.user("operator").get("/users").status_code == 403
    assert site.program("operator").post("/api/purge", json={"older_than": "1d"}).status_code == 403
    assert site.program("admin").post("/api/purge", json={"older_than": "1d"}).json() == {"count": 0}


def test_the_first_start_prints_a_link_that_works_once_and_until_there_is_a_password(site, serve, shop):
    assert site.url.startswith("http://127.0.0.1:")
    link, client = site.said[1].split()[-1], site.client()
    assert "Choose a password" in text(client.get(link))
    assert site.client().get(link).status_code == 401
    assert len(serve(shop()).said) == 2
    assert "Your password is set" in text(client.send_form("/account", {"password": PASSWORD, "again": PASSWORD}))
    assert len(serve(shop()).said) == 1


def test_links_and_sessions_expire(site, clock):
    client, link = site.user(), site.accounts.new_link("admin")
    clock.advance(12 * 3600)
    assert client.get("/").url.path == "/sign-in"
    clock.advance(12 * 3600)
    assert site.client().follow(link).status_code == 401


def test_a_preview_does_not_use_up_a_link_that_was_sent_to_someone(site):
    link, preview = site.accounts.new_link("admin"), site.client()
    preview.get(link)
    assert preview.get("/api/status").status_code == 401
    assert [site.client().follow(link).status_code for _ in range(2)] == [200, 401]


@pytest.mark.parametrize(("wanted", "reached"), [("/tasks", "/tasks"), ("//localhost/x", "/"), ("/\\localhost", "/")])
def test_signing_in_goes_on_to_a_page_of_this_console_only(site, wanted, reached):
    site.accounts.add_user("Night Shift", "viewer", password=PASSWORD)
    client = site.client()
    action, values = client.form("/sign-in")
    values |= {"name": " night shift", "password": PASSWORD, "next": wanted}
    assert client.post(action, data=values, follow_redirects=False).headers["Location"] == reached
    assert site.odf.events(audit=True)[0].by == "Night Shift"


@pytest.mark.slow
def test_five_wrong_passwords_lock_a_name_out_and_no_other(site):
    for name in ("first", "second"):
        site.accounts.add_user(name, "viewer", password=PASSWORD)
    client = site.client()
    tries = [("first", "wrong")] * 5 + [("FIRST", PASSWORD), ("second", PASSWORD)]
    codes = [client.send_form("/sign-in", {"name": name, "password": word}).status_code for name, word in tries]
    assert codes == [401] * 5 + [429, 200]


def test_a_session_holds_in_every_console_until_it_is_ended_in_any(site, serve, shop):
    client, other = site.user(), serve(shop())
    copy = other.client(cookies=dict(client.cookies))
    assert copy.get("/api/status").status_code == 200
    client.send_form("/", action="/sign-out")
    assert copy.get("/api/status").status_code == 401


@pytest.mark.slow
def test_a_new_password_needs_the_old_one_and_ends_other_sessions(site):
    client = site.user()
    client.send_form("/account", {"password": PASSWORD, "again": PASSWORD})
    earlier, new = site.client(cookies=dict(client.cookies)), {"password": "x" * 12, "again": "x" * 12}
    assert "current password is wrong" in text(client.send_form("/account", new))
    assert "12 to 200" in text(client.send_form("/account", {"password": "x", "again": "x", "current": PASSWORD}))
    assert earlier.get("/api/status").status_code == 200
    client.send_form("/account", new | {"current": PASSWORD})
    assert [one.get("/api/status").status_code for one in (client, earlier)] == [200, 401]


def test_an_admin_adds_a_user_who_signs_in_by_the_link_shown(site):
    admin = site.user("admin", name="boss")
    for form, action in ({"name": "clerk", "kind": "user"}, None), ({}, "/users/clerk/link"):
        link = text(admin.send_form("/users", form, action).raise_for_status(), "//*[@class='secret']")
        clerk = site.client()
        clerk.follow(link).raise_for_status()
        assert clerk.get("/api/status").status_code == 200


def test_an_admin_makes_changes_and_removes_tokens_and_only_hashes_are_stored(site):
    admin = site.user("admin", name="boss")
    site.accounts.set_password("admin", PASSWORD)
    token = text(admin.send_form("/users", {"name": "erp", "kind": "token"}), "//*[@class='secret']")
    program = site.client(headers={"Authorization": f"Bearer {token}"})
    assert program.post("/api/processes/orders/pause").status_code == 204
    assert not re.search(f"{token}|{PASSWORD}", str((site.odf.plugin_state("console"), site.odf.events())))
    admin.send_form("/users", {"role": "viewer"}, "/users/erp/change")
    assert program.post("/api/processes/orders/resume").status_code == 403
    admin.send_form("/users", action="/users/erp/remove")
    assert program.get("/api/status").status_code == 401
    trail = [(event.kind.removeprefix("operator."), event.by) for event in site.odf.events(audit=True, limit=4)]
    assert trail == [("remove_token", "boss"), ("change_user", "boss"), ("pause", "erp"), ("add_token", "boss")]


def test_the_last_admin_stays_and_a_name_is_taken_once(site):
    with pytest.raises(UsageError, match="last admin"):
        site.accounts.update("admin", "viewer", None)
    with pytest.raises(UsageError, match="taken"):
        site.accounts.add_token("Admin", "viewer")
    assert [(one.name, one.role) for one in site.accounts.all()] == [("admin", "admin")]


def test_a_request_past_the_limit_is_refused_with_or_without_a_length(site):
    client, body = site.program(), b" " * (MAX_REQUEST + 1)
    for content in (body, iter([body])):
        assert client.post("/api/errors/retry", content=content).status_code == 413


def test_a_busy_port_is_a_clear_error(site):
    port = int(site.url.rpartition(":")[2])
    with pytest.raises(UsageError, match=f"port {port}.*--port"), background(site.odf, port=port):
        pass
