"""Who sees and answers which manual task, in pages, exports and the API."""

import csv
import io

import pytest
from bots import task
from console_site import text
from pydantic import BaseModel

from odf.core import ManualTask, Process, TaskInput
from odf.transaction import Files

SCRIPT = "<script>parent.hacked = true</script>"
NAMES = ["page.html", "drawing.svg", "scan.pdf", "photo.png", "feed.xml", "run.js", "none"]


class Approval(BaseModel):
    approved: bool


def _build(self, data: TaskInput, files: Files):
    self.data, self.files = data, files


@pytest.fixture
def office(serve, start):
    attach = task("Attach", lambda bot: [bot.files.attach(name, SCRIPT) for name in NAMES] and None, __init__=_build)
    first = ManualTask("First", Approval, teams=lambda one: one["teams"], priority=lambda one: one.get("p", "LOW"))
    site = serve(
        start(Process("p", [attach, first, ManualTask("Second", Approval, teams=["Sales"], not_by=["First"])]))
    )
    given = {"OURS": ["sales"], "SHARED": ["Law", "SALES"], "THEIRS": ["Law"], "NOBODYS": []}
    site.odf.submit("p", [{"n": name, "teams": teams} for name, teams in given.items()], reference="n")
    site.odf.run_until_idle()
    site.tasks = {one.reference: one.id for one in site.odf.tasks()}
    return site


def listed(client, query=""):
    """What the page, the API and the export each find, which must be the same."""
    page = [link.text_content().split()[-1] for link in client.page(f"/tasks?{query}").xpath("//td/a")]
    export = [row["reference"] for row in csv.DictReader(io.StringIO(client.get(f"/export/tasks.csv?{query}").text))]
    assert page == export == [one["reference"] for one in client.get(f"/api/tasks?{query}").json()]
    return page


def counted(client):
    return int(text(client.get("/account"), "//nav/a[@href='/tasks']/span") or 0)


def test_no_filter_shows_a_clerk_anothers_task(office):
    clerk = office.user("clerk", "Sales")
    queries = {
        "": ["OURS", "SHARED"], "team=*": ["OURS", "SHARED"], "team=law": ["SHARED"], "reference=THEIRS": [],
        "reference=OURS": ["OURS"], "step=First&process=p": ["OURS", "SHARED"], "assignee=bob": [],
    }  # fmt: skip
    office.odf.assign(office.tasks["THEIRS"], user="bob")
    assert {query: listed(clerk, query) for query in queries} == queries
    assert clerk.get("/api/tasks?where=n=OURS").status_code == 403
    assert listed(office.user("clerk", name="without a team")) == []


@pytest.mark.parametrize("whose", ["THEIRS", "NOBODYS"])
def test_to_a_clerk_anothers_task_and_its_files_do_not_exist(office, whose):
    clerk, program, id = office.user("clerk", "Sales"), office.program("clerk", "Sales"), office.tasks[whose]
    file, own = office.odf.task_files(id)[0].id, office.tasks["OURS"]
    csrf, before = clerk.form(f"/tasks/{own}")[1]["csrf"], office.odf.task(id)
    reads = [f"/tasks/{id}{tail}" for tail in ("", f"/files/{file}")] + [
        f"/tasks/{own}/files/{file}",
        f"/tasks/{id[:1]}z",
    ]
    responses = [clerk.get(path) for path in (*reads, f"/tasks/{id}/next", f"/tasks/answer?id={id}")]
    responses += [program.get(f"/api{path}") for path in (*reads, f"/tasks/{id}/form", f"/tasks/{id}/files")]
    for action in ("claim", "release", "assign", "complete"):
        responses.append(program.post(f"/api/tasks/{id}/{action}", json={"user": "clerk"}))
        responses.append(clerk.post(f"/tasks/{id}/{action}".removesuffix("/complete"), data={"csrf": csrf}))
    responses.append(clerk.post("/tasks/answer", data={"csrf": csrf, "tasks": id, "field.approved": "true"}))
    assert {(one.status_code, whose in one.text) for one in responses} == {(404, False)}
    bulk = program.post("/api/tasks/complete", json={"ids": [id, own], "answer": {"approved": True}}).json()
    assert (bulk["count"], list(bulk["refused"]), office.odf.task(id)) == (1, [id], before)


def test_every_link_on_a_clerks_pages_is_open_to_them(office):
    clerk = office.user("clerk", "Sales")
    pages = [clerk.page(address) for address in ("/tasks?step=First", f"/tasks/{office.tasks['OURS']}")]
    links = {link for page in pages for link in page.xpath("//a[starts-with(@href, '/')]/@href")}
    assert {link for link in links if clerk.get(link).status_code != 200 and "sign-in" not in link} == set()


def test_no_file_is_served_as_something_that_could_run(office):
    clerk, id = office.user("clerk", "Sales"), office.tasks["OURS"]
    served = {file.name: clerk.get(f"/tasks/{id}/files/{file.id}").headers for file in office.odf.task_files(id)}
    kinds = [
        "text/plain",
        "text/plain",
        "application/pdf",
        "image/png",
        "text/plain",
        *["application/octet-stream"] * 2,
    ]
    assert [served[name]["Content-Type"].partition(";")[0] for name in NAMES] == kinds
    for headers in served.values():
        assert (
            headers["Content-Security-Policy"].startswith("sandbox;") and headers["X-Content-Type-Options"] == "nosniff"
        )


@pytest.mark.slow
def test_the_menu_counts_what_the_inbox_lists_which_is_what_one_can_answer(office):
    people = {role: office.user(role, "sales", name=f"the {role}") for role in ("clerk", "operator", "admin", "viewer")}
    office.odf.claim(office.tasks["SHARED"], by="The Operator")
    office.odf.assign(office.tasks["THEIRS"], user="THE CLERK")
    office.odf.complete(office.tasks["OURS"], {"approved": True}, by="the admin")
    found = {role: sorted(listed(client)) for role, client in people.items()}
    assert found == {
        "clerk": ["OURS", "THEIRS"], "operator": ["NOBODYS", "OURS", "SHARED"], "admin": ["NOBODYS"],
        "viewer": ["NOBODYS", "OURS", "SHARED", "THEIRS"],
    }  # fmt: skip
    assert {role: counted(client) for role, client in people.items()} == {role: len(one) for role, one in found.items()}


def test_four_eyes_hold_for_an_admin_on_the_page_and_in_the_api(office):
    admin, program = office.user("admin", name="boss"), office.program("admin")
    admin.send_form(f"/tasks/{office.tasks['OURS']}", {"field.approved": "true"})
    program.post(f"/api/tasks/{office.tasks['SHARED']}/complete", json={"approved": True})
    own, programs = (office.odf.tasks(reference=name)[0].id for name in ("OURS", "SHARED"))
    page = admin.get(f"/tasks/{own}")
    assert "You answered First" in text(page) and "Send answer" not in text(page) and "Claim" not in text(page)
    typed = admin.form(f"/tasks/{programs}")[1] | {"field.approved": "true"}
    assert admin.post(f"/tasks/{own}", data=typed).status_code == 409
    assert program.post(f"/api/tasks/{programs}/complete", json={"approved": True}).status_code == 400
    assert program.get(f"/api/tasks/{programs}/form").json()["barred"] == {"admin program": "First"}


def test_a_task_is_handed_only_to_those_who_exist_and_a_clerk_takes_none_from_a_colleague(office):
    clerk, operator = office.program("clerk", "Sales"), office.program("operator", "Sales")
    for name, role, team in (("bob", "clerk", "Sales"), ("cy", "clerk", "Law"), ("di", "viewer", "Audit")):
        office.accounts.add_user(name, role, [team])

    def post(client, action, **body):
        return client.post(f"/api/tasks/{office.tasks['OURS']}/{action}", json=body).status_code

    refused = [{}, {"teams": ["Lwa"]}, {"teams": ["Audit"]}, {"user": "di"}, {"user": "cy"}, {"teams": []}]
    assert [post(clerk, "assign", **to) for to in refused] == [400] * 6
    assert [post(clerk, "claim"), post(clerk, "release"), post(clerk, "assign", user="BOB")] == [204] * 3
    assert [post(clerk, "assign", user="clerk program"), post(clerk, "claim"), post(clerk, "release")] == [
        403,
        400,
        400,
    ]
    assert [post(operator, "assign", teams=["law"]), post(operator, "assign", teams=["Sales"])] == [204, 403]


def test_the_next_task_is_the_next_in_the_filtered_inbox(office):
    rows = [{"n": f"H{n}", "teams": ["Sales"], "p": "HIGH"} for n in range(3)]
    office.odf.submit("p", [{"n": "U", "teams": ["Sales"], "p": "URGENT"}, *rows], reference="n")
    office.odf.run_until_idle()
    clerk, seen = office.user("clerk", "Sales"), []
    address = clerk.page("/tasks?priority=HIGH").xpath("//td/a/@href")[1]
    while address.startswith("/tasks/"):
        action, typed = clerk.form(address, address)
        seen.append(office.odf.task(address.partition("?")[0].removeprefix("/tasks/")).reference)
        address = clerk.post(action, data=typed | {"field.approved": "true", "next": ""}).url.raw_path.decode()
    assert (seen, address) == (["H1", "H2", "H0"], "/tasks?priority=HIGH")


def test_one_answer_to_many_settles_no_doubt(bank):
    bank.fail(2, "reviewed")
    ids = [one.id for one in bank.odf.tasks()]
    bulk = bank.program().post("/api/tasks/complete", json={"ids": ids, "answer": {"decision": "SKIP"}}).json()
    assert (bulk["count"], bank.odf.count_doubts()) == (0, 2)
    assert "answered by itself" in text(bank.user().get("/tasks/answer", params={"id": ids}))
