import pytest
from shop import task

from odf.core import Process


@pytest.fixture
def run(start):
    """Run one record, or `rows`, through steps that are functions of a `ShopTask`."""

    def run(*steps, rows=({},), **settings):
        odf = start(Process("shop", [one if isinstance(one, type) else task(one) for one in steps]), **settings)
        odf.submit("shop", rows)
        odf.run_until_idle()
        return odf

    return run


@pytest.fixture
def shop(run):
    """An open use case with the shop's tables, and nothing in them."""
    return run(lambda step: None, rows=[])
