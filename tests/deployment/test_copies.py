"""`odf copy` and `odf backup`."""

import json
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import pytest
from click.testing import CliRunner
from servers import wait_for
from sqlalchemy.orm import Mapped, mapped_column

from odf.cli import main
from odf.core import BotTask, ManualTask, Process, TaskInput, UsageError, When
from odf.recovery import Retry
from odf.transaction import JoinTask, Repository, SplitTask, TransactionalEntity

pytestmark = pytest.mark.sqlite_only
AMOUNT, PAID = Decimal("12345678901234567.89"), datetime(2027, 3, 28, 1, 30, 0, 7, UTC)


class Payment(TransactionalEntity):
    __tablename__ = "payment"

    amount: Mapped[Decimal]
    paid: Mapped[datetime]
    note: Mapped[str]
    scan: Mapped[bytes]


class Book(BotTask):
    def __init__(self, payments: Repository[Payment]):
        self.payments = payments

    def run(self):
        self.payments.create(Payment(amount=AMOUNT, paid=PAID, note='a "b"\n\\é😀', scan=b"\0\xff"))

    def compensate(self, result):
        self.payments.create(Payment(amount=-AMOUNT, paid=PAID, note="undone", scan=b""))


class Halve(SplitTask):
    def __init__(self, record: TaskInput):
        self.record = record

    def split(self):
        return [{"kind": "plain"}, {"kind": self.record["kind"]}]


class Send(BotTask):
    recovery = (Retry(delay=600, on=ConnectionError),)

    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        key = self.record.idempotency_key
        if self.record["kind"] == "flaky" and self.record.attempt == 1:
            raise ConnectionError(key)
        if self.record["kind"] == "bad":
            raise ValueError("line one\nline two")
        return {"key": key}


class Join(JoinTask):
    def join(self, children):
        return {"joined": len(children)}


ASK = When(lambda record: record["kind"] == "unsure", [ManualTask("look")])
ORDERS = Process("orders", [Book, Halve, Send, ASK, Join])


@pytest.fixture
def busy(start):
    """A use case with a record in every state."""
    odf = start(ORDERS, errorHandlingModule="persisting")
    odf.submit("orders", [{"kind": kind} for kind in ("plain", "flaky", "bad", "unsure")], key="kind")
    odf.run_until_idle()
    odf.submit("orders", [{"kind": "plain"}])
    odf.close()
    return start(ORDERS, errorHandlingModule="persisting")


def everything(odf):
    return odf.status(), odf.errors(), odf.tasks(), [odf.show(record.id) for record in odf.records()]


@pytest.mark.slow
def test_a_copy_has_everything_and_its_open_work_goes_on(start, busy, postgres_url):
    counts = busy.copy(postgres_url)
    assert (counts["ds_uc_usecase_payment"], counts["odf_usecase_seen"]) == (4, 4)
    moved = start(ORDERS, errorHandlingModule="persisting", databaseUrl=postgres_url)
    assert everything(moved) == everything(busy)

    assert moved.submit("orders", [{"kind": "bad"}, {"kind": "new"}], key="kind").duplicates == ["bad"]
    moved.complete(moved.tasks()[0].id, {})
    moved.abort(moved.errors()[0].id)
    moved.run_until_idle(wait=3600)
    assert moved.status().transactions == {"COMPLETED": 15, "ABORTED": 3}
    payments = sorted((one.amount, one.paid) for one in moved.repository(Payment).find())
    assert payments == [(-AMOUNT, PAID)] + [(AMOUNT, PAID)] * 6
    [failed] = [line for line in moved.events(kind="step.failed") if line.detail["code"] == "ConnectionError"]
    assert moved.show(failed.record).record.variables["key"] == failed.message
    assert busy.status().open_errors == 1
    moved.close()


class Rate(TransactionalEntity):
    name: Mapped[str] = mapped_column(index=True)
    value: Mapped[Decimal]


def test_a_copy_takes_entities_that_no_task_asks_for_and_odd_values(start, busy, postgres_url):
    busy.repository(Rate).create(Rate(name="none", value=Decimal("-0.00")))
    for accepted in (1, 0):
        assert len(busy.submit("orders", [{"kind": "plain"}], key="kind", batch="a\0b", by="a\0b")) == accepted
    busy.copy(postgres_url)
    moved = start(ORDERS, databaseUrl=postgres_url)
    assert moved.repository(Rate).first().value == 0
    assert moved.submit("orders", [{"kind": "plain"}], key="kind", batch="a\0b").duplicates == ["plain"]


def test_a_copy_names_the_table_whose_row_is_refused(busy, postgres_url):
    busy.repository(Rate).create(Rate(name=random.Random(1).randbytes(4000).hex(), value=1))
    with pytest.raises(UsageError, match=r"nothing was copied.*ds_uc_usecase_rate: index row"):
        busy.copy(postgres_url)


@pytest.mark.slow
def test_a_copy_never_overwrites_a_use_case(start, busy, postgres_url):
    there = start(ORDERS, databaseUrl=postgres_url)
    there.submit("orders", [{"kind": "plain"}])
    with pytest.raises(UsageError, match="copy into an empty one"):
        busy.copy(postgres_url)
    assert there.status().transactions == {"IN_PROGRESS": 1}


def test_a_copy_is_refused_while_a_worker_runs(start, busy, postgres_url):
    start(ORDERS).run_until_idle()
    with pytest.raises(UsageError, match="stop the workers first"):
        busy.copy(postgres_url)


@pytest.mark.parametrize(("table", "column"), [("odf_usecase_record", "variables"), ("ds_uc_usecase_payment", "note")])
def test_a_copy_that_arrives_changed_is_taken_back_whole(start, busy, postgres, postgres_url, table, column):
    there = start(ORDERS, databaseUrl=postgres_url)
    spoil = f"""
        CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.{column} = 1; RETURN NEW; END';
        CREATE TRIGGER spoil BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION spoil()"""
    postgres.sql(spoil, postgres_url)
    with pytest.raises(UsageError, match=f"nothing was copied.*{table}"):
        busy.copy(postgres_url)
    assert (there.status().transactions, there.repository(Payment).find()) == ({}, [])
    assert len(busy.submit("orders", [{"kind": "plain"}])) == 1


@pytest.mark.slow
def test_a_moved_database_can_only_be_read(start, busy, postgres, postgres_url):
    opened_before = start(ORDERS)
    busy.copy(postgres_url)
    before = everything(busy)
    for odf in (busy, opened_before, start(ORDERS, retention="90d")):
        for change in (
            odf.run_until_idle,
            odf.pause,
            partial(odf.submit, "orders", [{"kind": "plain"}]),
            partial(odf.complete, odf.tasks()[0].id, {}),
            partial(odf.abort, odf.errors()[0].id),
            partial(odf.repository(Rate).create, Rate(name="new", value=1)),
            partial(odf.copy, postgres_url),
        ):
            with pytest.raises(UsageError, match=r"was moved to postgresql://odf@127.*odf take-back") as refusal:
                change()
            assert postgres.password not in str(refusal.value)
    assert everything(busy) == before


@pytest.mark.slow
def test_a_move_that_is_given_up_leaves_the_source_paused_until_resume(busy, postgres_url):
    with pytest.raises(UsageError, match="nothing to take back"):
        busy.take_back()
    busy.copy(postgres_url)
    busy.take_back()
    busy.run_until_idle()
    assert "taken back" in busy.status().processes["orders"].reason
    completed = busy.status().transactions["COMPLETED"]
    busy.resume()
    busy.run_until_idle()
    assert busy.status().transactions["COMPLETED"] == completed + 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("at_commit", "is_usable"), [("RAISE ''no''", True), ("PERFORM pg_terminate_backend(pg_backend_pid())", False)]
)
def test_a_copy_whose_commit_fails_frees_the_source_only_if_that_is_certain(
    start, busy, postgres, postgres_url, at_commit, is_usable
):
    start(ORDERS, databaseUrl=postgres_url)
    spoil = f"""
        CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {at_commit}; RETURN NEW; END';
        CREATE CONSTRAINT TRIGGER spoil AFTER INSERT ON odf_usecase_record INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION spoil()"""
    postgres.sql(spoil, postgres_url)
    with pytest.raises(UsageError, match="nothing was copied" if is_usable else "not known whether the copy arrived"):
        busy.copy(postgres_url)
    if not is_usable:
        with pytest.raises(UsageError, match="was moved"):
            busy.pause()
        busy.take_back()
    assert len(busy.submit("orders", [{"kind": "plain"}])) == 1


def test_a_dump_of_a_copy_that_was_never_opened_starts_paused(start, busy, postgres, postgres_url):
    busy.copy(postgres_url)
    postgres.run("pg_dump", "--format=custom", "--file=dump", postgres_url)
    postgres.run("pg_restore", f"--dbname={(restored := postgres.create())}", "dump")
    assert start(ORDERS, databaseUrl=restored).status().processes["orders"].state == "paused"


@pytest.mark.slow
def test_a_backup_taken_under_load_is_whole_and_goes_on(start, tmp_path):
    odf, stop = start(ORDERS), threading.Event()
    odf.submit("orders", [{"kind": "plain"}] * 500)
    with ThreadPoolExecutor() as pool:
        pool.submit(odf.serve, stop=stop)
        try:
            wait_for(lambda: odf.status().transactions.get("COMPLETED"))
            file = odf.backup(tmp_path / "backup.db")
        finally:
            stop.set()
    with closing(sqlite3.connect(file)) as raw:
        assert raw.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
    restored = start(ORDERS, databaseUrl=f"sqlite:///{file}")
    restored.resume()
    restored.run_until_idle()
    assert restored.status().transactions == {"COMPLETED": 1500}
    assert len(restored.repository(Payment).find()) == 500


@pytest.mark.parametrize(
    ("name", "cause"), [("data/odf.db", "exists already"), ("nowhere/backup.db", "No such file or directory")]
)
def test_a_backup_overwrites_nothing_and_says_what_is_in_its_way(busy, tmp_path, name, cause):
    with pytest.raises(UsageError, match=cause):
        busy.backup(tmp_path / name)


def test_postgresql_is_left_to_its_own_tools(start, postgres_url, tmp_path):
    with pytest.raises(UsageError, match="pg_dump"):
        start(ORDERS, databaseUrl=postgres_url).backup(tmp_path / "backup.db")


def test_the_commands(tmp_path, postgres, postgres_url):
    (tmp_path / "usecase.properties").write_text("code=moving\n")
    (tmp_path / "rows.json").write_text("[{}, {}]")
    (tmp_path / "__init__.py").write_text(
        "from odf.core import *\n@hookimpl\ndef odf_processes(): return [Process('p', [ManualTask('look')])]\n"
    )

    def odf(*arguments):
        result = CliRunner().invoke(main, ["-u", str(tmp_path), *map(str, arguments)])
        assert (result.exit_code, postgres.password in result.output) == (0, False), result.output
        return result.stdout

    odf("submit", "p", tmp_path / "rows.json")
    assert json.loads(odf("backup", tmp_path / "b.db", "--json"))["bytes"] == (tmp_path / "b.db").stat().st_size
    assert "Copied and checked" in odf("copy", postgres_url)
    assert odf("tasks", "--json", "-D", f"databaseUrl={postgres_url}") == odf("tasks", "--json") != "[]\n"
    assert "in use again" in odf("take-back")
