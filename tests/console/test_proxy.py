"""The console behind nginx, which does TLS with the settings that docs/access.md gives."""

import re
import socket
import ssl
from pathlib import Path

import httpx
import pytest
import servers
import trustme
from console_site import PASSWORD, PROCESSES, Ledger
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

_CONFIGURATION = """
daemon off; master_process off; pid pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
    server {{ listen 127.0.0.1:{port} ssl; ssl_certificate server.pem; ssl_certificate_key server.pem; {location} }}
}}"""


class Proxy(servers.Server):
    def __init__(self):
        super().__init__()
        self.program, self.behind = servers.program("nginx", folders=["/usr/sbin"]), servers.free_port()
        self.url, self.authority = f"https://localhost:{self.port}", trustme.CA()

    def install(self):
        page = (Path(__file__).parents[2] / "docs/access.md").read_text("utf-8")
        location = re.search("(?s)```nginx\n(.*?)```", page)[1].replace("8080", str(self.behind))
        (self.folder / "nginx.conf").write_text(_CONFIGURATION.format(port=self.port, location=location))
        self.authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")

    def command(self):
        return [self.program, "-p", f"{self.folder}/", "-c", "nginx.conf", "-e", "stderr"]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def trust(self):
        self.authority.configure_trust(context := ssl.create_default_context())
        return context


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture
def site(proxy, serve, start, issuer):
    sso = {"oidcIssuer": issuer, "oidcClientId": "console", "oidcAdmins": "it"}
    odf = start(*PROCESSES, errorHandlingModule="persisting", bindings={Ledger: Ledger()}, **sso)
    return serve(odf, port=proxy.behind, url=proxy.url)


def test_an_admin_signs_in_and_works_without_ever_leaving_https(browser, site, proxy, issuer, clock, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_OIDC_CLIENT_SECRET", "the console's own secret")
    httpx.put(f"{issuer}/users/7", json={"preferred_username": "ann", "groups": ["it"]}, trust_env=False)
    site.fail(2)

    def sign_in():
        page.get_by_role("link", name="Use single sign-on").click()
        page.get_by_placeholder("sub").fill("7")
        page.get_by_role("button", name="Authorize").click()

    with browser.new_context(ignore_https_errors=True) as context:
        page, asked = context.new_page(), []
        context.route(lambda url: not url.startswith((proxy.url, issuer)), lambda route: route.abort())
        page.on("request", lambda request: request.is_navigation_request() and asked.append(request.url))
        page.goto(f"{proxy.url}/errors/")
        sign_in()
        page.get_by_role("link", name="Retry everything").click()
        page.get_by_role("button", name="Retry 2 records").click()
        expect(page.get_by_text("Retried 2 records.")).to_be_visible()
        page.get_by_role("link", name="Users").click()
        page.get_by_label("Name", exact=True).fill("bob")
        clock.advance(12 * 3600)
        page.get_by_role("button", name="Add user").click()
        sign_in()
        page.get_by_role("button", name="Add user").click()
        expect(page.locator(".secret")).to_contain_text(f"{proxy.url}/sign-in?code=")
        [cookie] = [one for one in context.cookies(proxy.url) if one["name"].startswith("odf_")]
    assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
    assert [url for url in asked if not url.startswith((proxy.url, issuer))] == []


def test_a_program_submits_pages_and_meets_the_size_limit_through_it(site, proxy):
    token = site.accounts.add_token("erp", "operator")
    client = site.client(verify=proxy.trust(), headers={"Authorization": f"Bearer {token}"})
    rows = [{"number": n, "text": "x" * 1_000_000} for n in range(2)]
    client.post("/api/processes/orders/records", json={"rows": rows}).raise_for_status()
    following = client.get("/api/records?limit=1").links["next"]["url"]
    assert len(client.get(following).json()) == 1
    assert client.post("/api/processes/orders/records", json={"rows": rows * 6}).status_code == 413


def test_a_visitor_cannot_choose_the_address_that_their_attempts_are_counted_under(site, proxy):
    client = site.client(verify=proxy.trust(), headers={"X-Forwarded-For": "192.0.2.7"})
    assert client.send_form("/sign-in", {"name": "ann", "password": PASSWORD}).status_code == 401
    assert site.odf.events(audit=True)[0].detail["address"] == "127.0.0.1"
