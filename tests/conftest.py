import pytest
import servers
from fleet import workers  # noqa: F401

from odf.app import Odf
from odf.testing import VirtualClock


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgresql"], default="sqlite", help="where behaviour tests run")


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: the test is about SQLite itself, so it uses that in every run")


@pytest.fixture(scope="session")
def postgres():
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty PostgreSQL database."""
    url = postgres.create()
    yield url
    postgres.drop(url)


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def database(request, tmp_path):
    """The settings that choose this test's database. Every behaviour test goes through it."""
    settings = {"dataDir": str(tmp_path / "data")}
    if request.config.getoption("--database") == "postgresql" and not request.node.get_closest_marker("sqlite_only"):
        settings["databaseUrl"] = request.getfixturevalue("postgres_url")
    return settings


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
