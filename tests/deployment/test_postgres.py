"""What PostgreSQL adds to the behaviour that the whole suite checks on both databases."""

import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import servers
from click.testing import CliRunner
from servers import wait_for

from odf.app import Odf
from odf.cli import main
from odf.core import BotTask, Clock, Process, TaskInput, UsageError
from odf.engine import Engine
from odf.engine.worker import worker
from odf.store import Contention


class Add(BotTask):
    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        return {"n": self.record["n"] + 1}


ADDING = Process("adding", [Add, Add], concurrency=4)


@pytest.fixture
def database(tmp_path, postgres_url):
    return {"dataDir": str(tmp_path / "data"), "databaseUrl": postgres_url}


def test_use_cases_share_a_database_and_see_only_their_own(start):
    codes = ["orders", "orders_history", "orders_token"]
    opened = [start(ADDING, code=code) for code in codes]
    for count, odf in enumerate(opened, 1):
        odf.submit("adding", [{"n": n} for n in range(count)], key="n")
    opened[0].run_until_idle()
    assert [odf.status().transactions for odf in opened] == [{"COMPLETED": 1}, {"IN_PROGRESS": 2}, {"IN_PROGRESS": 3}]


def test_a_use_case_without_a_code_of_its_own_is_not_started_beside_another(start):
    start(ADDING, code="orders")
    with pytest.raises(UsageError, match="set code=orders to go on"):
        start(ADDING)


def test_a_dump_can_be_restored_and_goes_on(start, postgres, postgres_url):
    [first] = start(ADDING).submit("adding", [{"n": 0}])
    restored = postgres.create()
    dump = subprocess.check_output([postgres.programs / "pg_dump", "--format=custom", postgres_url])
    restore = [postgres.programs / "pg_restore", "--single-transaction", f"--dbname={restored}"]
    subprocess.run(restore, input=dump, check=True)
    odf = start(ADDING, databaseUrl=restored)
    [second] = odf.submit("adding", [{"n": 10}])
    assert odf.status().processes["adding"].state == "paused"
    odf.resume()
    odf.run_until_idle()
    assert {record.id: record.variables["n"] for record in odf.records()} == {first: 2, second: 12}


def test_eight_starts_on_an_empty_database_make_one_schema(start, postgres, postgres_url):
    together = threading.Barrier(8)

    def open_and_submit(n):
        together.wait()
        return start(ADDING).submit("adding", [{"n": n}])[0]

    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(open_and_submit, range(8)))
    assert {record.id for record in start(ADDING).records()} == ids
    assert len(ids) == 8
    assert postgres.sql("SELECT count(*) FROM odf_usecase_meta", postgres_url) == [(1,)]


def test_a_claim_passes_over_a_locked_record(start, postgres_url):
    odf, stop = start(ADDING), threading.Event()
    odf.submit("adding", [{"n": n} for n in range(5)])
    with ThreadPoolExecutor() as pool, closing(psycopg.connect(postgres_url)) as other:
        other.execute("SELECT FROM odf_usecase_txn ORDER BY id LIMIT 1 FOR UPDATE")
        pool.submit(odf.serve, stop=stop)
        try:
            wait_for(lambda: odf.status().transactions == {"COMPLETED": 4, "IN_PROGRESS": 1})
            other.rollback()
            wait_for(lambda: odf.status().transactions == {"COMPLETED": 5})
        finally:
            stop.set()


def test_an_open_commit_holds_up_no_commit_on_other_records(start):
    odf, other = start(ADDING), start(ADDING)
    odf.submit("adding", [{"n": 0}])

    def slow(changes):
        changes.start_transaction("IN_PROGRESS")
        changes.write_all()
        changes.tally.clear()
        odf.run_until_idle()

    other.get(Engine).commit(slow)
    assert odf.status().transactions == {"COMPLETED": 1, "IN_PROGRESS": 1}


def test_an_idle_worker_is_woken_by_notification(start, monkeypatch):
    monkeypatch.setattr(worker, "POLL", 600)
    serving, other, stop = start(ADDING), start(ADDING), threading.Event()
    with ThreadPoolExecutor() as pool:
        pool.submit(serving.serve, stop=stop)
        try:
            for count in (1, 2, 3):
                other.submit("adding", [{"n": 0}])
                wait_for(lambda count=count: other.status().transactions == {"COMPLETED": count}, 60)
        finally:
            stop.set()
            serving.submit("adding", [{"n": 0}])


@pytest.mark.slow
def test_a_submit_may_have_more_ordering_keys_than_the_server_has_locks(start):
    odf = start(ADDING)
    assert len(odf.submit("adding", [{"n": n} for n in range(15_000)], order_by="n")) == 15_000


def test_a_commit_with_very_many_names_still_keeps_others_from_each(start):
    database = start(ADDING).get(Engine).database
    with database.write() as first:
        for n in range(1000):
            first.lock_name(f"order:{n}")
        with database.write() as second:
            second.lock_name("breaker:999")
        for name in ("order:0", "order:999"):
            with pytest.raises(Contention), database.write() as second:
                second.lock_name(name)


def test_any_text_survives_a_bulk_write(start):
    pieces = [*"\"\\{},'?% \n\t\x01\x7fné\u2028😀", "null", "NULL", "\\n", "\\u0041", "$1"]
    database, chance = start(ADDING).get(Engine).database, random.Random(6)
    with database.write() as link:
        for _ in range(300):
            names = sorted({"".join(chance.choices(pieces, k=chance.randint(0, 3))) for _ in range(3)})
            link.insert("seen", ("name",), [(name,) for name in names])
            assert sorted(link.column("DELETE FROM {seen} WHERE name {in} RETURNING name", names)) == names


def test_a_machine_with_a_wrong_clock_keeps_the_servers_time(start, monkeypatch):
    right = time.time
    monkeypatch.setattr(time, "time", lambda: right() - 7200)
    assert start(ADDING, clock=None).get(Clock).time() == pytest.approx(right(), abs=60)


def test_a_connection_that_the_server_closed_is_replaced_unnoticed(start, postgres, postgres_url):
    odf = start(ADDING)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    assert postgres.sql(f"SELECT pg_terminate_backend(pid, 60000) {others}", postgres_url)
    assert len(odf.submit("adding", [{"n": 0}])) == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://odf:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://odf@127.0.0.1:{port}/postgres?password=hunter2", "password authentication failed"),
        ("postgresql://odf:{password}@127.0.0.1:{port}/nowhere", '"nowhere" does not exist'),
        ("postgresql://odf:hunter2@127.0.0.1:{closed}/postgres", "Connection refused"),
        ("postgresql://odf:x@hunter2@127.0.0.1:{port}/postgres?hostaddr=127.0.0.1", "%40 for an @"),
        ("postgresql://127.0.0.1:{closed}/hunter2@127.0.0.1:{port}/postgres", "%2F for a /"),
        ("postgresql://odf:hunter2%zz@127.0.0.1:{port}/postgres", "%25 for a %"),
        ("postgresql://127.0.0.1:hunter2/postgres", "not a valid PostgreSQL URL"),
        ("postgresql://odf:hunter2@127.0.0.1:{port}/postgres?colour=red", "not a valid PostgreSQL URL"),
        ("postgresql:/odf:hunter2@127.0.0.1:{port}/postgres", "must start with"),
    ],
)
def test_a_wrong_url_gives_one_line_without_the_password(postgres, tmp_path, url, cause):
    (tmp_path / "usecase.properties").write_text("code=wrong\n")
    (tmp_path / "__init__.py").write_text(
        "from odf.core import *\n@hookimpl\ndef odf_processes(): return [Process('p', [ManualTask('look')])]\n"
    )
    url = url.format(port=postgres.port, closed=servers.free_port(), password=postgres.password)
    result = CliRunner().invoke(main, ["-u", str(tmp_path), "-D", f"databaseUrl={url}", "status"])
    [line] = result.output.splitlines()
    assert (result.exit_code, cause in line) == (2, True), line
    assert "hunter2" not in line
    assert postgres.password not in line


def test_a_missing_driver_names_the_extra(database, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "odf.store.postgres", raising=False)
    with pytest.raises(UsageError, match=r"pip install 'odf-framework\[postgres\]'"):
        Odf.of(ADDING, **database)


def test_a_user_who_may_not_create_tables_is_told_so(start, postgres, postgres_url):
    postgres.sql(f"CREATE USER guest PASSWORD '{postgres.password}'")
    postgres.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC", postgres_url)
    with pytest.raises(UsageError, match="must be allowed to create"):
        start(ADDING, databaseUrl=postgres_url.replace("//odf:", "//guest:"))


def test_a_database_that_cannot_hold_every_text_is_refused(start, postgres):
    with pytest.raises(UsageError, match=r"LATIN1.*UTF8"):
        start(ADDING, databaseUrl=postgres.create("ENCODING 'LATIN1' TEMPLATE template0"))


@pytest.mark.slow
def test_a_burst_after_a_quiet_night_reads_a_bounded_number_of_rows_for_each_record(start, postgres, postgres_url):
    odf = start(ADDING, errorHandlingModule="persisting", concurrency=1)
    odf.submit("adding", [{"n": 0}], not_before=86_400)
    postgres.sql("VACUUM ANALYZE", postgres_url)
    odf.submit("adding", [{"n": 0}] * 20)  # its statements are planned now, for tables that are nearly empty
    odf.run_until_idle()
    odf.submit("adding", ({"n": n % 5 or None, "id": n} for n in range(5000)), key="id")
    odf.run_until_idle()
    assert odf.retry(all=True, set={"n": 0}) == 1000
    odf.run_until_idle()
    odf.close()
    others = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'odf%'"
    wait_for(lambda: not postgres.sql(others, postgres_url))  # a session reports its counts as it ends
    read = dict(postgres.sql("SELECT relname, sum(idx_tup_read) FROM pg_stat_user_indexes GROUP BY 1", postgres_url))
    assert read["odf_usecase_token"] > 5000
    assert {table: rows // 5000 for table, rows in read.items() if rows > 5000 * 100} == {}
