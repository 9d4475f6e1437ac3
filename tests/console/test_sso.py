"""Single sign-on against a real OpenID provider on loopback."""

from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import httpx
import pytest
import servers
from click.testing import CliRunner
from console_site import PASSWORD, PROCESSES, Ledger, text
from openid_provider import Provider

from odf.cli import main
from odf.core import UsageError

GROUPS = {"oidcAdmins": "it", "oidcOperators": "ops", "oidcClerks": "ap, sales", "oidcViewers": "staff"}
TEAMS = {"oidcTeams": '{"sales": "Sales", "ap": ["Payables", "Travel"]}'}


@pytest.fixture
def firm(serve, start, issuer, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_OIDC_CLIENT_SECRET", "the console's own secret")

    def firm(port=0, **settings):
        given = {"oidcIssuer": issuer, "oidcClientId": "console", **GROUPS, **TEAMS, **settings}
        return serve(start(*PROCESSES, bindings={Ledger: Ledger()}, **given), port=port)

    return firm


@pytest.fixture
def hire(issuer):
    """Make or change a person at the provider, and give their subject."""

    def hire(name, *groups, sub=None, **claims):
        sub = sub or uuid4().hex
        about = {"preferred_username": name, "groups": groups, **claims}
        httpx.put(f"{issuer}/users/{sub}", json=about, trust_env=False).raise_for_status()
        return sub

    return hire


def to_provider(client, address="/sign-in"):
    [link] = client.page(address).xpath("//a[.='Use single sign-on']/@href")
    return str(client.get(link).url)


def sign_in(site, sub, address="/sign-in"):
    client = site.client()
    return client, client.post(to_provider(client, address), data={"sub": sub})


def is_in(client):
    return client.get("/account").url.path == "/account"


def test_local_accounts_are_the_default(site):
    client = site.client()
    assert "single sign-on" not in client.get("/sign-in").text
    assert "not set up" in text(client.get("/sign-in/sso"))
    assert client.get("/sign-in/sso/callback?code=a&state=b").status_code == 404


def test_groups_give_the_role_and_teams_and_the_wanted_page_opens(firm, hire):
    site = firm()
    task = site.ask()
    sub = hire("ann", "staff", "sales", "ap", "choir", email="ann@example.com")
    client, landed = sign_in(site, sub, f"/tasks/{task.id}")
    assert (landed.url.path, "Choose a password" in landed.text) == (f"/tasks/{task.id}", False)
    about = {"name": "ann", "kind": "sso", "role": "clerk", "email": "ann@example.com"}
    assert site.accounts.find("ann").public() == about | {"teams": ["Payables", "Sales", "Travel"]}
    assert client.get("/errors").status_code == 403


def test_the_request_has_a_state_a_nonce_and_a_code_challenge(firm):
    site = firm()
    asked = parse_qs(urlsplit(to_provider(site.client())).query)
    assert {"state", "nonce", "code_challenge"} <= set(asked)
    assert (asked["code_challenge_method"], asked["redirect_uri"]) == (["S256"], [f"{site.url}/sign-in/sso/callback"])


@pytest.mark.slow
def test_a_person_keeps_their_first_name_through_a_rename_and_a_removal(firm, hire):
    site, sub = firm(), hire("ann", "ops")
    sign_in(site, sub)
    sign_in(site, hire("ann.married", "it", sub=sub))
    assert [(one.name, one.role) for one in site.accounts.all()] == [("admin", "admin"), ("ann", "admin")]
    site.accounts.remove("ann")
    assert sign_in(site, hire("Ann", "it"))[1].status_code == 403
    assert "You are ann," in text(sign_in(site, sub)[0].get("/account"))


@pytest.mark.parametrize("claims", [{"name": "Admin"}, {"name": "erp"}, {"name": "b", "email": "BOB@example.com"}])
def test_nobody_takes_over_an_account_or_gets_a_second(firm, hire, claims):
    site = firm()
    site.accounts.add_token("erp", "operator")
    site.accounts.add_user("bob", "operator", email="bob@example.com")
    before, claims = site.accounts.all(), dict(claims)
    client, refused = sign_in(site, hire(claims.pop("name"), "it", **claims))
    assert (refused.status_code, "ask an admin to hand it over" in text(refused), is_in(client)) == (403, True, False)
    assert site.accounts.all() == before


@pytest.mark.slow
def test_an_account_is_handed_over_by_the_subject_that_the_audit_trail_shows(firm, hire, issuer, database):
    site, sub = firm(), hire("bob.smith", "ops", email="bob@example.com")
    site.accounts.add_user("bob", "viewer", password=PASSWORD, email="bob@example.com")
    sign_in(site, sub)
    [refusal] = site.odf.events(kind="operator.sign_in_failed")
    given = {"code": "usecase", "oidcIssuer": f"{issuer}/", "oidcClientId": "console", **GROUPS, **database}
    options = [f"-D{key}={value}" for key, value in given.items()]
    command = ["-u", "bpmn_patterns", *options, "users", "hand-over", "bob", refusal.detail["subject"]]
    assert CliRunner().invoke(main, command).output == "bob now signs in through single sign-on.\n"
    assert "You are bob, with the role operator" in text(sign_in(site, sub)[0].get("/account"))
    assert site.accounts.with_password("bob", PASSWORD) is None


def test_the_provider_is_the_only_way_into_its_accounts(firm, hire):
    site = firm()
    client, _ = sign_in(site, hire("ann", "it", email="ann@example.com"))
    _, values = client.form("/account", "/sign-out")
    refused = client.post("/account", data=values | {"password": PASSWORD, "again": PASSWORD})
    assert "has no password or link here" in text(refused)
    assert not client.page("/users").xpath("//form[@action='/users/ann/link' or @action='/users/ann/change']")
    for attempt in (
        lambda: site.accounts.new_link("ann"),
        lambda: site.accounts.update("ann", "viewer"),
        lambda: site.accounts.add_user("ann2", "clerk", email="ann@example.com"),
    ):
        with pytest.raises(UsageError, match="sign-"):
            attempt()
    assert len(firm().said) == 1  # no link for the first admin any more


def test_one_who_has_lost_their_groups_is_refused_and_signed_out_even_as_the_last_admin(firm, hire):
    site, sub = firm(), hire("ann", "it")
    earlier, _ = sign_in(site, sub)
    site.accounts.remove("admin")
    client, refused = sign_in(site, hire("ann", "choir", sub=sub))
    assert (refused.status_code, "None of your groups" in text(refused)) == (403, True)
    assert (is_in(client), is_in(earlier), site.accounts.all()) == (False, False, [])
    assert site.odf.events(audit=True)[0].detail["groups"] == ["choir"]


def test_other_claims_can_give_the_name_and_a_single_group(firm, hire):
    site = firm(oidcNameClaim="upn", oidcGroupsClaim="roles")
    sign_in(site, hire("unused", upn="ann@corp", roles="ops", email="boss@example.com", email_verified=False))
    assert (site.accounts.find("ann@corp").role, site.accounts.find("ann@corp").email) == ("operator", None)


def test_cancelling_at_the_provider_is_said_on_the_sign_in_page(firm):
    client = firm().client()
    refused = client.post(to_provider(client), data={"action": "deny"})
    assert (refused.status_code, "refused or cancelled" in text(refused), is_in(client)) == (401, True, False)


def test_an_answer_counts_only_in_the_browser_that_asked_and_coming_back_to_it_is_harmless(firm, hire):
    site = firm()
    client, other = site.client(), site.client()
    back = client.post(to_provider(client), data={"sub": hire("ann", "ops")}, follow_redirects=False).headers[
        "Location"
    ]
    assert (other.get(back).status_code, is_in(other)) == (400, False)
    assert [client.get(back).url.path for _ in range(2)] == ["/", "/"]


def test_an_answer_to_another_nonce_or_with_an_unknown_code_is_refused(firm, hire):
    site, sub = firm(), hire("ann", "ops")
    client = site.client()
    assert client.post(to_provider(client).replace("nonce=", "nonce=x"), data={"sub": sub}).status_code == 401
    back = client.post(to_provider(client), data={"sub": sub}, follow_redirects=False).headers["Location"]
    assert (client.get(back.replace("code=", "code=x")).status_code, is_in(client)) == (401, False)


@pytest.mark.parametrize(("secret", "status"), [("wrong", 401), (None, 200)])
def test_the_client_proves_itself_with_its_secret(firm, hire, issuer, monkeypatch, secret, status):
    port = servers.free_port()
    asked = {"redirect_uris": [f"http://127.0.0.1:{port}/sign-in/sso/callback"]}
    made = httpx.post(f"{issuer}/oauth2/clients", json=asked, trust_env=False).json()
    monkeypatch.setenv("ODF_SECRET_OIDC_CLIENT_SECRET", secret or made["client_secret"])
    site = firm(oidcClientId=made["client_id"], port=port)
    assert sign_in(site, hire("ann", "ops"))[1].status_code == status


@pytest.mark.slow
def test_local_accounts_work_while_the_provider_is_down(firm):
    with Provider() as gone:
        site = firm(oidcIssuer=gone.issuer)
    client = site.client()
    assert "provider can't be used just now" in text(client.get("/sign-in/sso"))
    assert is_in(site.user())


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"oidcIssuer": "http://login.example.com"}, "starting with https://"),
        ({"oidcClientId": ""}, "needs oidcClientId"),
        (dict.fromkeys(GROUPS, ""), "nobody could sign in"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_the_start(firm, settings, said):
    with pytest.raises(UsageError, match=said):
        firm(**settings)
