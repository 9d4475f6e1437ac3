"""What a site is made of, without starting one."""

import time
from email import message_from_bytes

import pytest
from click.testing import CliRunner
from console_site import text
from fastapi.testclient import TestClient
from lxml import html
from odf_console import vouchers
from odf_console.accounts import Accounts
from odf_console.book import Account, Roster
from odf_console.in_site import create_app
from odf_console.sso_settings import SsoSettings
from odf_site.folders import find
from running_site import use_case

from odf.cli import main
from odf.core import ManualTask, Process, UsageError

ANN = Account(name="Ann", role="operator", teams=["Finance"], email="ann@example.com")
URL = "https://bots.example.com/u/orders"
ASK = Process("p", [ManualTask("Approve", teams=["Finance"])])


def vouch(path, account=ANN, method="GET", key="key"):
    return {vouchers.HEADER: vouchers.Voucher(method=method, path=path, account=account).signed(key)}


@pytest.mark.parametrize(
    ("given", "shown", "within"),
    [
        ("orders=clerk", "orders=clerk", ("clerk", None)),
        (" Viewer , HR = Admin,", "hr=admin, viewer", ("viewer", "admin")),
        ("operator,hr=viewer", "hr=viewer, operator", ("operator", "viewer")),
        ("admin", "admin", ("admin", "admin")),
    ],
)
def test_an_account_has_a_role_for_each_use_case(start, given, shown, within):
    accounts = Accounts(start(ASK), lambda: ["orders", "hr"])
    accounts.add_user("ann", given, password="a long password")
    [account] = accounts.all()
    inside = [account.within(name) for name in ("orders", "hr")]
    assert (account.roles, tuple(one and one.role for one in inside)) == (shown, within)
    assert account.may("admin") == (given == "admin") and not inside[0].password


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (" , ", "give a role"), ("orders", "not 'orders'"), ("orders=boss", "not 'boss'"), ("=viewer", "use case"),
        ("order=viewer", "did you mean 'orders'"), ("orders=clerk,ORDERS=admin", "two roles"),
        ("admin,orders=viewer", "alone"),
    ],
)  # fmt: skip
def test_roles_that_could_mean_something_else_are_refused(start, given, reason):
    with pytest.raises(UsageError, match=reason):
        Accounts(start(ASK), lambda: ["orders"]).add_user("ann", given)


def test_single_sign_on_gives_roles_by_group():
    roles = {"ap": "payables=clerk", "audit": "payables=viewer, hr=viewer", "root": "admin"}
    settings = SsoSettings(oidc_issuer="https://id.example", oidc_client_id="x", oidc_viewers=["all"], oidc_roles=roles)
    assert [settings.roles_of(groups.split()) for groups in ("", "ap", "audit ap", "all ap", "ap root")] == [
        None, "payables=clerk", "hr=viewer, payables=clerk", "payables=clerk, viewer", "admin"
    ]  # fmt: skip


def test_use_cases_are_found_by_their_folders(tmp_path):
    for path in ("orders", "orders/inner", "Finance/Credit notes", ".hidden/one", "a/b/c/d", "a/b/c/e/f", "env/lib/x"):
        use_case(tmp_path / path)
    (tmp_path / "env/pyvenv.cfg").touch()
    (tmp_path / "loop").symlink_to(tmp_path / "nowhere")
    assert sorted(find(tmp_path)) == ["a.b.c.d", "finance.credit-notes", "orders"]


@pytest.mark.parametrize(
    "saved",
    [
        "KEY=pä$s${HOME}\n",
        "\ufeffKEY=pä$s${HOME}\r\n",
        "# why\n\nexport KEY = 'pä$s${HOME}' # note",
        'KEY="pä$s${HOME}" ',
    ],
)
def test_a_use_case_gets_its_own_variables_and_none_of_the_sites(tmp_path, monkeypatch, saved):
    (tmp_path / ".env").write_text("OF_THE_SITE=1")
    (use_case(tmp_path / "orders") / ".env").write_bytes(saved.encode())
    for name in ("ODF_DATABASE_URL", "AWS_SECRET", "AWS_REGION", "LC_TIME"):
        monkeypatch.setenv(name, "the site's")
    variables = find(tmp_path)["orders"].environment(["AWS_REG*"])
    assert variables["KEY"] == "pä$s${HOME}" and "OF_THE_SITE" not in variables
    assert {name for name, value in variables.items() if value == "the site's"} == {"AWS_REGION", "LC_TIME"}


@pytest.mark.parametrize(
    ("saved", "reason"), [(b"A=1\nhunter2\n", "line 2"), (b"A='hunter2\n", "line 1"), ("A=1".encode("utf-16"), "UTF-8")]
)
def test_a_mistake_in_the_variables_is_named_without_its_text(tmp_path, saved, reason):
    (use_case(tmp_path / "orders") / ".env").write_bytes(saved)
    with pytest.raises(UsageError, match=reason) as raised:
        find(tmp_path)["orders"].environment([])
    assert "hunter2" not in str(raised.value)


def test_a_console_in_a_site_takes_only_a_fresh_voucher_for_this_request(start, monkeypatch):
    client, path = TestClient(create_app(start(ASK), "orders", "key")), "/api/status"
    assert client.get(path, headers=vouch(path)).status_code == 200
    others = [{}, vouch(path, key="another's"), vouch("/api/errors"), vouch(path, method="POST"), vouch(path, None)]
    too_early = time.time() - vouchers.SECONDS - 2
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: too_early)
        others.append(vouch(path))
    assert [client.get(path, headers=one).status_code for one in others] == [403, 403, 403, 403, 401, 403]
    assert client.get("/users", headers=vouch("/users", vouchers.SITE)).status_code == 404


def test_a_console_in_a_site_moves_its_addresses_and_leaves_peoples_text(start):
    odf, typed = start(ASK), 'a href="/x" src="/y'
    [id] = odf.submit("p", [{"number": typed}], reference="number")
    client = TestClient(create_app(odf, "orders", "key"), follow_redirects=False)
    page = client.get(f"/records/{id}", headers=vouch(f"/records/{id}"))
    links = set(html.fromstring(page.text).xpath("//@*[starts-with(., '/') and . != '/' and name() != 'value']"))
    assert {link.partition("?")[0] for link in links if not link.startswith("/u/orders/")} == {
        "/site", "/account", "/sign-out", "/sign-in"
    }  # fmt: skip
    assert typed in text(page, "//h1")
    assert (
        client.get("/search", params={"q": typed}, headers=vouch("/search")).headers["Location"]
        == f"/u/orders/records/{id}"
    )


@pytest.mark.parametrize(("address", "told"), [(URL, "ann@example.com"), ("https://alone.example", "own@example.com")])
def test_mails_about_tasks_go_to_those_who_can_sign_in_where_the_links_lead(start, tmp_path, address, told):
    odf = start(ASK, taskMail=True, consoleUrl=address, mailFrom="bot@example.com", mailOutbox=str(tmp_path / "out"))
    Accounts(odf).add_user("own", "clerk", ["Finance"], email="own@example.com")
    Accounts(odf).set_roster(Roster(url=URL, accounts=[ANN]))
    odf.submit("p", [{}])
    odf.run_until_idle(wait=60)
    assert [message_from_bytes(file.read_bytes())["To"] for file in tmp_path.glob("out/*.eml")] == [told]


@pytest.mark.parametrize(
    ("arguments", "properties", "reason"),
    [
        ("bots/orders", "", "is one use case"),
        ("missing", "", "does not exist"),
        ("bots stop orders", "", "no site runs"),
        ("bots reload order", "", "did you mean 'orders'"),
        ("bots --port 0", "stopWait=soon", "site.properties, line 1"),
        ("bots --url bots.example.com", "", "starts with https://"),
    ],
)
def test_a_mistake_in_the_command_is_named(tmp_path, monkeypatch, arguments, properties, reason):
    monkeypatch.chdir(use_case(tmp_path / "bots/orders").parents[1])
    (tmp_path / "bots/site.properties").write_text(properties)
    result = CliRunner().invoke(main, ["site", *arguments.split()])
    assert result.exit_code == 2 and reason in result.output
