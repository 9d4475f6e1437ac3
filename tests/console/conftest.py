from contextlib import ExitStack

import pytest
import servers
from console_site import BANK, PROCESSES, Ledger, Site
from odf_console.server import background
from openid_provider import Provider
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PATIENCE = 120_000


@pytest.fixture(scope="module")
def browser():
    program = servers.program("chromium", "chromium-browser")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, serve):
    """A test fails on any script error, and on anything that the content security policy blocks."""
    problems = []
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems


@pytest.fixture(scope="session")
def issuer():
    with Provider() as provider:
        yield provider.issuer


@pytest.fixture
def serve(start):
    """Put a console in front of a use case. It stops before the use case closes."""
    with ExitStack() as stack:

        def serve(odf, port=0, **options):
            said = []
            site = Site(odf, stack.enter_context(background(odf, port=port, say=said.append, **options)))
            site.said = said
            stack.callback(lambda: [client.close() for client in site.clients])
            return site

        yield serve


@pytest.fixture
def ledger():
    return Ledger()


@pytest.fixture
def shop(start, ledger):
    return lambda: start(*PROCESSES, errorHandlingModule="persisting", bindings={Ledger: ledger}, name="Corner shop")


@pytest.fixture
def site(serve, shop):
    return serve(shop())


@pytest.fixture
def bank(serve, start, ledger):
    """A site whose payments end in doubt while the ledger is down."""
    return serve(start(*BANK, errorHandlingModule="persisting", bindings={Ledger: ledger}))
