"""A clerk gets their teams' tasks and their own account from every route of the console, and nothing else."""

import re
import threading

import pytest
from console_site import text
from console_stock import Routes, Stock
from servers import wait_for

from odf.app import Odf

OWN = ("/tasks", "/api/tasks", "/export/tasks.csv", "/account", "/sign-in", "/sign-out", "/healthz")
KINDS = "minutes|orders|refunds|invalid|aborted|notes|payouts|pay|keyed|reviewed|done|late|old|blocked|parked"
OF_OTHERS = rf"({KINDS})-\d|Board|ledger"


@pytest.fixture
def site(serve, start):
    stock = Stock(start)
    stock.fill()
    return serve(stock.odf)


def requests(site, task):
    """Every route, with the ids of this task, and of a record and an error that exist."""
    [error], [file] = site.odf.errors(limit=1), site.odf.task_files(site.odf.tasks(process="minutes")[0].id)
    ids = {"errors": error.id, "tasks": task.id, "files": file.id, "records": task.record}
    names = {"breakers": "ledger", "users": "admin", "processes": "orders"}
    for method, path in sorted(Routes(site).all):
        area = path.replace("/api/", "/").split("/")[1]
        known = {"id": ids.get(area), "name": names.get(area), "process": "orders", "cause": error.group}
        if path != "/sign-out" and not path.startswith("/sign-in"):
            yield method, path, path.replace(":path", "").format(**known, file=file.id, action="open", table="days")


@pytest.mark.parametrize("process", ["minutes", "notes"], ids=["another team's", "no team's"])
def test_no_route_shows_or_changes_what_is_not_theirs(site, process):
    person, program = site.user("clerk", "sales"), site.program("clerk", "sales")
    [task, _], csrf = site.odf.tasks(process=process), person.form("/account")[1]["csrf"]
    before = site.odf.events(), site.accounts.all()
    for method, path, address in requests(site, task):
        client = program if path.startswith(("/api/", "/metrics")) else person
        body = {"json": {"ids": [task.id]}} if client is program else {"data": {"csrf": csrf, "tasks": task.id}}
        response = client.request(method, address, **body if method == "POST" else {})
        assert not re.search(f"{OF_OTHERS}|Please pay", response.text.replace(address, "")), path
        if path == "/":
            assert response.url.path == "/tasks"
        elif not path.startswith(OWN):
            assert (response.status_code, "has the role clerk" in response.text) == (403, True), path
        elif "{id}" in path:
            assert response.status_code in (404, 422), path
    assert (site.odf.events(), site.accounts.all()) == before


def test_no_filter_widens_their_lists_and_their_task_opens_no_other_file(site):
    clerk, [own, _] = site.user("clerk", "sales"), site.odf.tasks(process="letters")
    other = site.odf.tasks(process="minutes")[0]
    for address in "/tasks", "/api/tasks", "/export/tasks.csv", "/tasks/answer":
        for query in "team=*", "team=Board", "process=minutes", f"reference={other.reference}", "step=Sign":
            shown = clerk.get(f"{address}?{query}").text
            assert (other.id in shown, other.record in shown) == (False, False), (address, query)
    assert own.id in clerk.get("/export/tasks.csv?team=*").text
    files = [site.odf.task_files(task.id)[0].id for task in (own, other)]
    assert [clerk.get(f"/tasks/{own.id}/files/{file}").status_code for file in files] == [200, 404]


@pytest.mark.parametrize(
    ("role", "teams"), [("clerk", ["Sales"]), ("clerk", []), ("operator", ["board"]), ("admin", [])]
)
def test_the_menu_counts_what_their_inbox_lists(site, role, teams):
    client = site.user(role, *teams, name="ann")
    counted = client.page("/account").xpath("//nav/a[@href='/tasks']/span/text()")
    assert int("".join(counted) or 0) == len(client.page("/tasks").xpath("//main//tr[td]"))
    assert (client.page("/account").xpath("//nav/a/@href") == ["/tasks"]) == (role == "clerk")


def test_a_bulk_action_is_shown_with_its_name_to_others_and_not_to_a_clerk(site, monkeypatch):
    ann, bob, clerk = site.user(name="ann"), site.user(name="bob"), site.user("clerk")
    release, retry = threading.Event(), Odf.retry

    def slowly(odf, *ids, **options):
        release.wait(120 if "progress" in options else 0)
        return retry(odf, *ids, **options)

    monkeypatch.setattr(Odf, "retry", slowly)
    ann.send_form("/errors/confirm?action=retry&all=true")
    running = [text(client.get("/account"), "//*[@id='jobs']") for client in (bob, clerk)]
    release.set()
    ended = wait_for(lambda: "Retried" in (said := text(bob.get("/account"), "//*[@id='jobs']")) and said)
    assert ("by ann" in running[0], "ann" in ended) == (True, True)
    assert running[1] == text(clerk.get("/account"), "//*[@id='jobs']") == ""
