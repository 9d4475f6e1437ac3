import pytest

from odf.app import Odf
from odf.testing import VirtualClock


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def database(tmp_path):
    """The settings that choose this test's database. Every behaviour test goes through it."""
    return {"dataDir": str(tmp_path / "data")}


@pytest.fixture
def start(database, clock):
    """Open processes, or a use case's folder, on this test's database. Call it again to restart."""
    opened = []

    def start(*what, **settings):
        opener = Odf.load if len(what) == 1 and not hasattr(what[0], "steps") else Odf.of
        opened.append(opener(*what, **{"clock": clock, **database, **settings}))
        return opened[-1]

    yield start
    for odf in opened:
        odf.close()
