from contextlib import ExitStack

import pytest
from console_site import BANK, PROCESSES, Ledger, Site
from odf_console.server import background
from openid_provider import Provider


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
