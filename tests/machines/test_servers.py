"""Poolers, and servers whose defaults are not PostgreSQL's own."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from fleet import eventually, note, notes, wait_for
from servers import Pooler
from sqlalchemy.orm import Mapped

from odf.core import BotTask, Process, UsageError
from odf.transaction import TransactionalEntity


class Book(BotTask):
    def run(self):
        note("began")
        if len(notes("began")) == 1:
            wait_for("never")


class Visit(TransactionalEntity):
    moment: Mapped[datetime]
    length: Mapped[timedelta]
    place: Mapped[str]


def processes():
    return [Process("booking", [Book])]


@pytest.fixture
def database(tmp_path, postgres_url):
    return {"dataDir": str(tmp_path / "data"), "databaseUrl": postgres_url}


@pytest.mark.parametrize(
    "options",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "default_pool_size": 1},
        {"pool_mode": "transaction", "server_round_robin": 1},
        {"pool_mode": "statement"},
    ],
    ids=str,
)
def test_a_pooler_that_shares_sessions_is_refused_and_left_as_it_was(start, postgres, postgres_url, options):
    with Pooler(postgres, **options) as pooler:
        url = pooler.url_for(postgres_url)
        if "server_round_robin" in options:
            with psycopg.connect(url) as one, psycopg.connect(url) as two, psycopg.connect(url) as three:
                [each.execute("SELECT 1") for each in (one, two, three)]  # now it has three sessions to go round
        with pytest.raises(UsageError, match=r"is a pooler in transaction or statement mode.*pool_mode = session"):
            start(*processes(), databaseUrl=url)
        assert postgres.sql("SHOW enable_seqscan", url) == [("on",)]
    assert postgres.sql("SELECT 1 FROM pg_tables WHERE tablename LIKE 'odf%'", postgres_url) == []


@pytest.mark.slow
def test_through_a_session_pooler_a_killed_workers_record_is_taken_over(start, workers, postgres, postgres_url):
    with Pooler(postgres, pool_mode="session") as pooler:
        url = pooler.url_for(postgres_url)
        with start(*processes(), databaseUrl=url, clock=None) as odf:
            odf.submit("booking", [{}])
            first = workers.serve(processes, databaseUrl=url, lease=3600)
            wait_for("began")
            workers.serve(processes, databaseUrl=url, lease=3600)
            eventually(lambda: len(odf.status().workers) == 2)
            assert len(notes("began")) == 1
            first.kill()
            eventually(lambda: odf.status().transactions == {"COMPLETED": 1})
            workers.close()


def test_a_databases_own_defaults_change_no_value_and_no_commits_durability(start, postgres, postgres_url):
    defaults = {
        "synchronous_commit": "off",
        "DateStyle": "German",
        "IntervalStyle": "iso_8601",
        "standard_conforming_strings": "off",
        "default_transaction_isolation": "serializable",
    }
    for name, value in defaults.items():
        postgres.sql(f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET {name} = '{value}'")
    odf = start(*processes())
    values = {"moment": datetime(2030, 2, 1, tzinfo=UTC), "length": timedelta(days=1, seconds=5), "place": "C:\\new"}
    odf.repository(Visit).create(Visit(**values))
    [visit] = odf.repository(Visit).find()
    assert {name: getattr(visit, name) for name in values} == values
    odf.submit("booking", [{"n": 1}, {"n": 2}])
    assert len(odf.records(where={"n": "1"})) == 1
    with odf._engine.database.write() as link:
        assert link.value("SHOW synchronous_commit") == "on"


def test_too_old_a_server_is_refused(start, monkeypatch):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", 110022)
    with pytest.raises(UsageError, match=r"needs PostgreSQL 12 or newer, and .* is version 11"):
        start(*processes())
