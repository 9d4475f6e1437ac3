"""Accounts as admins and people meet them."""

import json
import os
import subprocess
import sys
from urllib.parse import quote

import old_release
import pytest
import servers
from click.testing import CliRunner
from console_site import PASSWORD, PROCESSES, Ledger, text
from odf_console.book import Book

from odf.cli import main
from odf.core import ManualTask, Process
from odf.engine import Engine

_IN_THE_OLD_RELEASE = """
import json, sys
from odf.app import Odf
from odf.core import ManualTask, Process
from odf_console.accounts import Accounts

with Odf.of(Process("p", [ManualTask("Look")]), **json.loads(sys.argv[1])) as odf:
    accounts = Accounts(odf)
    accounts.add_user("Ann Lee", "operator", ["Sales"], sys.argv[2])
    accounts.add_user("bob", "viewer")
    print(json.dumps([accounts.add_token("erp", "operator"), accounts.new_link("bob")]))
"""


def sign_in(client, name, password=PASSWORD):
    return client.send_form("/sign-in", {"name": name, "password": password})


@pytest.mark.parametrize("name", ["Sean O'Brien", "ann+ops@example.com", "Zoë #1?", "50% <b>"])
def test_a_name_as_people_have_them_works_in_every_form(site, name):
    admin, here = site.user("admin", name="boss"), f"/users/{quote(name, safe='')}"
    admin.send_form("/users", {"name": name, "kind": "user", "role": "clerk"}).raise_for_status()
    admin.send_form("/users", {"teams": "Sales", "email": " a@example.com "}, f"{here}/change").raise_for_status()
    link = text(admin.send_form("/users", action=f"{here}/link"), "//*[@class='secret']")
    person = site.client()
    person.follow(link)
    assert f"You are {name}, with the role clerk, in Sales. Your email address is a@" in text(person.get("/account"))
    assert f"Removed {name}." in text(admin.send_form("/users", action=f"{here}/remove"))


@pytest.mark.parametrize(
    ("typed", "said"), [({"name": "a/b"}, "no slash"), ({"name": " "}, "A name"), ({"email": "a@b, c@d"}, "not one")]
)
def test_what_cannot_be_an_account_is_refused_on_the_users_page(site, typed, said):
    response = site.user("admin", name="boss").send_form("/users", {"name": "ann", "kind": "user", **typed})
    assert (text(response, "//h1"), said in text(response, "//*[@id='refusal']")) == ("Users and tokens", True)
    assert len(site.accounts.all()) == 2


def test_saving_a_team_on_an_old_page_does_not_bring_back_the_old_role(site):
    admin = site.user("admin", name="boss")
    site.accounts.add_user("ann", "admin", ["Sales"])
    action, values = admin.form("/users", "/users/ann/change")
    site.accounts.update("ann", "viewer", email="ann@example.com")
    admin.post(action, data=values | {"teams": "Support"})
    ann = site.accounts.find("ann")
    assert (ann.role, ann.teams, ann.email) == ("viewer", ["Support"], "ann@example.com")
    assert "Nothing was changed" in text(admin.post(action, data=values))


def test_links_lead_to_the_address_in_the_settings(serve, start, database):
    site = serve(start("bpmn_patterns", consoleUrl="https://bots.example.com/"))
    options = [f"-D{key}={value}" for key, value in {**database, "consoleUrl": "https://bots.example.com/"}.items()]
    printed = CliRunner().invoke(main, ["-u", "bpmn_patterns", *options, "users", "add", "ann"]).output
    assert all(" https://bots.example.com/sign-in" in line for line in (site.said[1], printed))


def test_a_new_link_ends_the_older_ones(site):
    older, newer = site.accounts.new_link("admin"), site.accounts.new_link("admin")
    assert [site.client().follow(link).status_code for link in (older, newer)] == [401, 200]


@pytest.mark.slow
@pytest.mark.parametrize("by_link", [False, True])
def test_a_reset_ends_a_lockout(site, by_link):
    site.accounts.add_user("ann", "viewer", password="the one she forgot")
    client = site.client()
    assert [sign_in(client, "ann").status_code for _ in range(6)] == [401] * 5 + [429]
    if by_link:
        client.follow(site.accounts.new_link("ann"))
        client.send_form("/account", {"password": PASSWORD, "again": PASSWORD})
    else:
        site.accounts.set_password("ann", PASSWORD)
    assert sign_in(site.client(), "ann").status_code == 200


def test_two_databases_of_one_use_case_on_one_host_keep_their_sessions_apart(site, serve, start, tmp_path):
    other = serve(start(*PROCESSES, bindings={Ledger: Ledger()}, dataDir=tmp_path / "other", databaseUrl=None))
    client = site.client()
    for one in site, other:
        client.get(one.said[1].split()[-1])
    assert [client.get(f"{one.url}/api/status").status_code for one in (site, other)] == [200, 200]


def test_a_team_is_the_same_in_any_letter_case(site):
    task, client = site.ask(), site.program("operator", "sales", "SALES")
    assert site.accounts.find("operator program").teams == ["sales"]
    assert [one["id"] for one in client.get("/api/tasks").json()] == [task.id]
    client.post(f"/api/tasks/{task.id}/complete", json={"decision": "APPROVE", "limit": 1}).raise_for_status()


def test_a_teams_members_are_the_people_who_can_answer_for_it(site):
    for name, role, team in ("a", "clerk", "sales"), ("b", "viewer", "Sales"), ("c", "admin", "IT"):
        site.accounts.add_user(name, role, [team])
    site.accounts.add_token("d", "operator", ["Sales"])
    assert [one.name for one in Book.of(site.odf.get(Engine)).members(["Sales"])] == ["a"]


@pytest.mark.slow
def test_accounts_that_the_first_release_stored_go_on_working(serve, start, database, tmp_path):
    release = old_release.unpack(tmp_path / "release")
    path = {"PYTHONPATH": os.pathsep.join([str(release), str(release / "plugins")])}
    command = [sys.executable, "-P", "-c", _IN_THE_OLD_RELEASE, json.dumps(database), PASSWORD]
    token, link = json.loads(subprocess.check_output(command, cwd=release, env=os.environ | path))
    site = serve(start(Process("p", [ManualTask("Look")]), clock=None))
    ann, bob = site.client(), site.client()
    sign_in(ann, "ann lee")
    bob.follow(link)
    assert "You are Ann Lee, with the role operator, in Sales." in text(ann.get("/account"))
    assert "You are bob, with the role viewer." in text(bob.get("/account"))
    assert site.client(headers={"Authorization": f"Bearer {token}"}).post("/api/processes/p/pause").status_code == 204
    assert [event.kind for event in site.odf.events(audit=True)][-1] == "operator.add_user"


@pytest.mark.slow
def test_a_long_name_pushes_no_button_off_a_phones_screen(page, site):
    name = "maximiliane.von.und.zu.liechtenstein.hohenzollern@accounts.payable.example.com"
    site.accounts.add_user(name, "admin", ["x" * 70], email=name)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(site.url + site.accounts.new_link(name))
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{site.url}/")
    for address in "users", "account", "audit":
        page.goto(f"{site.url}/{address}")
        edges = page.locator("button").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
        assert max(*edges, page.evaluate("document.documentElement.scrollWidth")) <= 360, address


def test_the_commands_on_the_api_page_work_as_they_stand(site):
    servers.program("curl")
    guide, token = site.user("viewer").page("/api-guide"), site.accounts.add_token("erp", "operator")
    given = {"PATH": os.environ["PATH"], "TOKEN": token}

    def run(name):
        command = guide.get_element_by_id(name).text.replace("PROCESS", "orders")
        return json.loads(subprocess.run(command, shell=True, env=given, capture_output=True, check=True).stdout)

    assert [len(run("submit")["ids"]), run("submit")["duplicates"], run("read")] == [1, ["SO-1"], []]
