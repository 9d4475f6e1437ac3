import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import old_release
import pytest
from click.testing import CliRunner

from odf.cli import main
from odf.core import OdfFrameworkException, UsageError
from odf.engine import Engine
from odf.entities.repository import Entities

MODULE = """
from datetime import UTC, datetime
from decimal import Decimal
from sqlalchemy import *
from sqlalchemy.orm import Mapped, mapped_column, relationship
from odf.core import BotTask, Process, hookimpl
from odf.transaction import Repository, TransactionalEntity

class Order(TransactionalEntity):
    customer: Mapped[str] = mapped_column(index=True)
    number: Mapped[str] = mapped_column(unique=True)
    total: Mapped[Decimal] = mapped_column(CheckConstraint("total > 0"))
    paid: Mapped[str | None]
    placed: Mapped[datetime] = mapped_column(default=datetime(2030, 1, 2, 3, 4, 5, 6, UTC))
    extra: Mapped[dict] = mapped_column(JSON, default={"a": [1]})
    level: Mapped[int] = mapped_column(server_default="7")
    lines: Mapped[list["Line"]] = relationship(cascade="all, delete-orphan")

class Line(TransactionalEntity):
    price: Mapped[Decimal]
    order_uuid: Mapped[str] = mapped_column(ForeignKey("order.uuid"))

class Take(BotTask):
    def __init__(self, orders: Repository[Order]):
        self.orders = orders

    def run(self):
        for n, paid in ((1, "12345678901234567.80"), (2, None)):
            order = Order(customer="Zoë", number=str(n), total=Decimal("9.10"), paid=paid, lines=[Line(price=n)])
            self.orders.create(order)

@hookimpl
def odf_processes():
    return [Process("orders", [Take])]
"""
RENAME = ("    customer:", "    buyer:")
PAID = "    paid: Mapped[str | None]"


class Shop:
    """A use case whose releases are edits of `MODULE`, each in a folder of its own, as after a deploy."""

    def __init__(self, folders, start, database):
        self.folders, self.start, self.database, self.folder, self.text = folders, start, database, None, MODULE
        self.release()

    def release(self, *edits):
        earlier, self.folder = self.folder, self.folders.mktemp("release") / "shop_bot"
        (self.folder / "entity_migrations").mkdir(parents=True)
        for old, new in edits:
            assert old in self.text
            self.text = self.text.replace(old, new)
        (self.folder / "__init__.py").write_text(self.text, "utf-8")
        (self.folder / "usecase.properties").write_text("code=shop")
        for file in earlier.glob("entity_migrations/*.py") if earlier else ():
            (self.folder / "entity_migrations" / file.name).write_bytes(file.read_bytes())

    def open(self, **settings):
        self.odf = self.start(self.folder, **settings)
        return self.odf

    def arguments(self):
        return ["-u", str(self.folder), *(f"-D{key}={value}" for key, value in self.database.items())]

    def command(self, *words, exits=0):
        result = CliRunner().invoke(main, [*self.arguments(), *words], catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result.output

    def write(self, *options):
        self.command("entity-migration", "Change it", *options)
        return max(self.folder.glob("entity_migrations/*.py"))

    def by_hand(self, *lines):
        file = self.write("--empty")
        file.write_text(file.read_text() + "".join(f"    {line}\n" for line in lines))

    def model(self, name):
        return next(model for model in self.odf.get(Entities).store.models if model.__name__ == name)

    def rows(self, *fields, of="Order"):
        return [tuple(getattr(one, name) for name in fields) for one in self.odf.repository(self.model(of)).find_all()]

    def sql(self, statement):
        with self.odf.get(Engine).database.write() as link:
            cursor = link.raw.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def everything(self):
        """The tables, with their rules and rows."""
        with self.odf.get(Engine).database.read() as link:
            schema, tables = self.odf.get(Entities).store.schema, self.odf.get(Entities).store.tables.values()
            texts = [
                (schema.stored_columns(link, one.name), sorted(schema.stored_text(link, one).split())) for one in tables
            ]
        return texts, [
            self.sql(f"SELECT * FROM {name} ORDER BY 1")
            for name in ("ds_uc_shop_order", "ds_uc_shop_line", "odf_shop_cell")
        ]

    def assert_rules_hold(self, order="order"):
        for statement, message in (
            (f"UPDATE ds_uc_shop_{order} SET number = '1'", "unique"),
            (f"UPDATE ds_uc_shop_{order} SET total = '-1'", "ck__"),
            (f"DELETE FROM ds_uc_shop_{order}", "foreign key"),
        ):
            with pytest.raises(Exception, match=f"(?i){message}"):
                self.sql(statement)


@pytest.fixture
def empty_shop(tmp_path_factory, start, database):
    return Shop(tmp_path_factory, start, database)


@pytest.fixture
def shop(empty_shop):
    odf = empty_shop.open()
    odf.submit("orders", [{}])
    odf.run_until_idle()
    odf.close()  # until then it counts as a worker
    empty_shop.open()
    return empty_shop


@pytest.mark.parametrize("server", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
@pytest.mark.sqlite_only
def test_what_the_last_release_stored_goes_through_a_generated_migration(empty_shop, tmp_path, request, server):
    shop, release = empty_shop, old_release.unpack(tmp_path / "old")
    if server == "postgresql":
        shop.database["databaseUrl"] = request.getfixturevalue("postgres_url")
    script = f"""
import odf.transaction.entities.unit
from odf.app import Odf
with Odf.load({str(shop.folder)!r}, **{shop.database!r}) as odf:
    odf.submit("orders", [{{}}])
    odf.run_until_idle()"""
    subprocess.run([sys.executable, "-c", script], cwd=release, check=True)
    shop.open()
    kept = ("uuid", "transaction_uuid", "row_version", "number", "total", "placed", "extra", "level")
    before, lines = shop.rows(*kept), shop.rows("uuid", "order_uuid", "price", of="Line")
    assert [row[4:] for row in before] == [(Decimal("9.10"), datetime(2030, 1, 2, 3, 4, 5, 6, UTC), {"a": [1]}, 7)] * 2

    shop.release(
        RENAME, (PAID, '    paid: Mapped[Decimal | None]\n    currency: Mapped[str] = mapped_column(default="EUR")')
    )
    shop.write("--rename", "order.customer=buyer")
    shop.open()
    assert (shop.rows(*kept), shop.rows("uuid", "order_uuid", "price", of="Line")) == (before, lines)
    assert shop.rows("buyer", "paid", "currency") == [
        ("Zoë", Decimal("12345678901234567.80"), "EUR"),
        ("Zoë", None, "EUR"),
    ]
    shop.assert_rules_hold()
    assert "No migration is needed" in shop.command("entity-migration", "Again")


def test_a_column_that_left_its_model_is_never_dropped_unasked(shop):
    shop.release(RENAME)
    assert "--rename order.customer=buyer keeps its values, and --drop" in shop.command(
        "entity-migration", "x", exits=2
    )
    assert not list(shop.folder.glob("entity_migrations/*"))
    with pytest.raises(UsageError, match="odf entity-migration"):
        shop.open()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rename", "order.client=buyer"], "'order.client' is not stored"),
        (["--rename", "order.customer=seller"], "no 'seller'"),
        (["--rename", "order.customer=paid"], "stored already"),
        (["--rename", "order.paid=buyer", "--drop", "order.customer"], "still has the column 'paid'"),
        (["--rename", "buyer"], "OLD=NEW"),
        (["--drop", "order.customer", "--drop", "order.paid"], "still have it"),
        (["--drop", "order.customer", "--drop", "line"], "still have it"),
    ],
)
def test_a_wrong_option_is_refused(shop, options, message):
    shop.release(RENAME)
    assert message in shop.command("entity-migration", "x", *options, exits=2)


def test_a_rebuilt_table_keeps_its_rows_and_rules_and_what_others_have_put_on_it(shop):
    shop.sql("CREATE UNIQUE INDEX by_hand ON ds_uc_shop_order (lower(number))")
    shop.sql("CREATE VIEW numbers AS SELECT number FROM ds_uc_shop_order")
    before = shop.rows("uuid", "total", "placed", "extra")
    shop.release((PAID, ""), ("customer: Mapped[str]", "customer: Mapped[str | None]"))
    shop.write("--drop", "order.paid")
    orders = shop.open().repository(shop.model("Order"))
    assert shop.rows("uuid", "total", "placed", "extra") == before
    assert orders.create(shop.model("Order")(number="a", total=1)).level == 7
    with pytest.raises(Exception, match="by_hand"):
        orders.create(shop.model("Order")(number="A", total=1))
    assert sorted(shop.sql("SELECT * FROM numbers")) == [("1",), ("2",), ("a",)]
    shop.assert_rules_hold()


def test_a_renamed_table_keeps_its_rows_and_those_that_point_at_it(shop):
    shop.release(("Order", "Sale"), ("order.uuid", "sale.uuid"), RENAME)
    assert "--rename order=sale" in shop.command("entity-migration", "x", exits=2)
    shop.write("--rename", "order=sale", "--rename", "order.customer=buyer")
    odf = shop.open()
    assert [(buyer, line.price) for buyer, [line] in shop.rows("buyer", "lines", of="Sale")] == [("Zoë", 1), ("Zoë", 2)]
    shop.assert_rules_hold("sale")
    odf.purge(0, entities=True)
    assert shop.rows(of="Sale") == shop.rows(of="Line") == []


def test_constraints_follow_the_models(shop):
    shop.release(("mapped_column(unique=True)", "mapped_column()"), ("total > 0", "total > 5"))
    assert "# order loses uq_number" in shop.write().read_text()
    shop.open()
    shop.sql("UPDATE ds_uc_shop_order SET number = '1'")
    with pytest.raises(Exception, match="ck__"):
        shop.sql("UPDATE ds_uc_shop_order SET total = '4'")


def test_rows_can_move_to_a_new_table(shop):
    shop.release((PAID, ""), ("class Take", "class Paid(TransactionalEntity):\n    amount: Mapped[str]\n\nclass Take"))
    shop.release(("orders: Repository[Order]", "orders: Repository[Order], paid: Repository[Paid]"))
    file = shop.write("--drop", "order.paid")
    move = "INSERT INTO {prefix}paid SELECT uuid, transaction_uuid, 1, paid FROM {prefix}order WHERE paid IS NOT NULL"
    file.write_text(file.read_text().replace("    with op.", f'    op.execute(f"{move}")\n    with op.'))
    shop.open()
    assert shop.rows("amount", of="Paid") == [("12345678901234567.80",)]


@pytest.mark.parametrize(
    ("edit", "by_hand", "reason"),
    [
        ((PAID, "    paid: Mapped[int | None]"), None, "'12345678901234567.80' in the row .* no int"),
        (("total: Mapped[Decimal]", "total: Mapped[int]"), None, r"9\.10.* no int"),
        ((PAID, f"{PAID}\n    rank: Mapped[int]"), None, "null"),
        (("index=True", "unique=True"), None, "unique"),
        (("total > 0", "total > 10"), None, "ck__"),
        (None, 'op.execute(f"DELETE FROM {prefix}order")', "points at a row|foreign key"),
        (None, 'op.drop_column(f"{prefix}order", "paid"); op.execute("nonsense")', r"line \d+ failed.*nonsense"),
        (None, 'op.drop_column(f"{prefix}order", "level")', "new column 'level'"),
    ],
)
def test_a_failing_migration_leaves_everything_as_it_was(shop, edit, by_hand, reason):
    before = shop.everything()
    shop.release(*filter(None, [edit]))
    shop.by_hand(by_hand) if by_hand else shop.write()
    first = "from alembic import op\ndef upgrade(prefix):\n    op.execute(f\"UPDATE {prefix}line SET price = '0'\")"
    (shop.folder / "entity_migrations" / "0000_first.py").write_text(first)
    with pytest.raises(UsageError, match=f"(?si)0001_change_it.*({reason})"):
        shop.open()
    assert shop.everything() == before


OWN_TYPES = """
import enum
State = enum.Enum("State", {"OPEN": "open"})

class Cents(TypeDecorator):
    impl, cache_ok = Integer, True
    def process_bind_param(self, value, dialect):
        return value and int(value * 100)
    def process_result_value(self, value, dialect):
        return value and Decimal(value) / 100

class Order("""


def retype(shop, old, stored, new):
    shop.release(("\nclass Order(", OWN_TYPES), (PAID, f"{PAID}\n    x: {old}"))
    orders = shop.open().repository(shop.model("Order"))
    order = orders.first()
    order.x = stored
    orders.update(order)
    shop.release((f"x: {old}", f"x: {new}"))
    shop.write()


@pytest.mark.parametrize(
    ("old", "stored", "new"),
    [
        ("Mapped[Decimal | None]", Decimal("12345678901234567.89"), "Mapped[float | None]"),
        ("Mapped[str | None]", "00123", "Mapped[int | None]"),
        ("Mapped[int | None]", 20240101, "Mapped[datetime | None]"),
        ("Mapped[float | None]", 0.1 + 0.2, "Mapped[Decimal | None] = mapped_column(Numeric(12, 2))"),
        ("Mapped[Decimal | None]", Decimal(5), "Mapped[Decimal | None] = mapped_column(Cents)"),
    ],
)
def test_a_new_type_that_would_change_a_value_fails_the_migration(shop, old, stored, new):
    retype(shop, old, stored, new)
    with pytest.raises(UsageError, match=r"nothing was changed.*(`convert`|can't hold)"):
        shop.open()
    assert shop.rows("x")[0] == (stored,)


@pytest.mark.parametrize(
    ("old", "stored", "new", "wanted"),
    [
        ("Mapped[str | None]", '{"a": null}', "Mapped[dict | None] = mapped_column(JSON)", {"a": None}),
        ("Mapped[dict | None] = mapped_column(JSON)", {"a": None}, "Mapped[str | None]", '{"a": null}'),
        ("Mapped[bytes | None]", "Zoë".encode(), "Mapped[str | None]", "Zoë"),
        ("Mapped[float | None]", 0.1, "Mapped[Decimal | None] = mapped_column(Numeric(12, 2))", Decimal("0.10")),
    ],
)
def test_a_new_type_keeps_what_a_value_says(shop, old, stored, new, wanted):
    retype(shop, old, stored, new)
    shop.open()
    assert repr(shop.rows("x")) == repr([(wanted,), (None,)])


def test_stored_rows_get_a_default_as_its_type_stores_it(shop):
    columns = """
    fee: Mapped[Decimal] = mapped_column(Cents, default=Decimal(5))
    state: Mapped[State] = mapped_column(Enum(State, values_callable=lambda _: ["open"]), default=State.OPEN)
    named: Mapped[State] = mapped_column(default=State.OPEN)"""
    shop.release(("\nclass Order(", OWN_TYPES), (PAID, PAID + columns))
    shop.write()
    shop.open()
    assert [(fee, a.name, b.name) for fee, a, b in shop.rows("fee", "state", "named")] == [(5, "OPEN", "OPEN")] * 2


def test_a_column_that_defaults_to_now_is_added_empty(shop):
    shop.release((PAID, f"{PAID}\n    seen: Mapped[datetime | None] = mapped_column(server_default=func.now())"))
    orders = shop.open().repository(shop.model("Order"))
    assert shop.rows("seen") == [(None,)] * 2
    assert orders.create(shop.model("Order")(customer="a", number="3", total=1)).seen


def test_checking_and_writing_change_nothing(shop):
    before = shop.everything()
    shop.release(RENAME, (PAID, f"{PAID}\n    note: Mapped[str | None]"))
    shop.command("check")
    assert "no longer has the column 'customer'" in shop.command("check", "--live", exits=2)
    shop.write("--rename", "order.customer=buyer")
    assert "0001_change_it" in shop.command("check", "--live")
    assert "not applied" in shop.command("entity-migration", "x", exits=2)
    for command in (["purge", "--older-than", "1d"], ["abort", "--all"], ["migrate", "orders"]):
        assert "migrations are due: 0001_change_it" in shop.command(*command, "--dry-run", exits=2)
    assert shop.everything() == before


def test_a_backup_has_the_column_that_the_new_code_would_drop(empty_shop, tmp_path):
    shop, file = empty_shop, tmp_path / "before.db"
    shop.database = {"dataDir": str(tmp_path / "own")}
    assert "there is no database" in shop.command("backup", str(file), exits=2)
    (tmp_path / "rows.jsonl").write_text("{}")
    shop.command("submit", "orders", str(tmp_path / "rows.jsonl"))
    shop.command("run")
    shop.release((PAID, ""))
    shop.write("--drop", "order.paid")
    shop.command("backup", str(file))
    with closing(sqlite3.connect(file)) as backup:
        assert backup.execute("SELECT max(paid) FROM ds_uc_shop_order").fetchall() == [("12345678901234567.80",)]


def test_a_backup_before_the_upgrade_opens_in_the_last_release(empty_shop, tmp_path):
    shop, release = empty_shop, old_release.unpack(tmp_path / "old")

    def orders_after_one_more(folder):
        script = f"""
import odf.transaction.entities.unit
from odf.app import Odf
with Odf.load({str(shop.folder)!r}, dataDir={str(folder)!r}) as odf:
    odf.submit("orders", [{{}}])
    print(len(odf.records()))"""
        return int(subprocess.run([sys.executable, "-c", script], cwd=release, check=True, capture_output=True).stdout)

    shop.database = {"dataDir": str(tmp_path / "own")}
    assert orders_after_one_more(tmp_path / "own") == 1
    assert "must be upgraded first" in shop.command("abort", "--all", "--dry-run", exits=2)
    (tmp_path / "restored").mkdir()
    shop.command("backup", str(tmp_path / "restored" / "odf.db"))
    assert (orders_after_one_more(tmp_path / "restored"), orders_after_one_more(tmp_path / "own")) == (2, 2)


def test_a_new_database_is_made_from_the_models_and_runs_no_migration(shop, tmp_path):
    shop.by_hand("raise SystemError")
    for _ in range(2):
        shop.open(dataDir=tmp_path / "new", databaseUrl=None)
    assert shop.rows() == []


def test_a_migration_that_was_written_on_sqlite_applies_on_postgresql_under_another_code(
    empty_shop, tmp_path, postgres_url
):
    shop, server = empty_shop, {"databaseUrl": postgres_url, "code": "live"}
    shop.open()
    shop.open(**server).submit("orders", [{}])
    shop.odf.run_until_idle()
    shop.odf.close()
    shop.release(RENAME, (PAID, "    paid: Mapped[Decimal] = mapped_column(default=Decimal(0), unique=True)"))
    shop.write("--rename", "order.customer=buyer")
    shop.open(**server)
    assert shop.rows("buyer", "paid") == [("Zoë", Decimal("12345678901234567.80")), ("Zoë", 0)]


@pytest.mark.slow
def test_of_several_that_start_at_once_one_migrates(shop):
    shop.by_hand('op.execute(f"UPDATE {prefix}order SET level = level + 1")', "import time; time.sleep(0.5)")
    starts = [subprocess.Popen([sys.executable, "-m", "odf.cli", *shop.arguments(), "status"]) for _ in range(3)]
    assert [one.wait() for one in starts] == [0, 0, 0]
    assert shop.rows("level") == [(8,), (8,)]


def test_the_earlier_code_holds_a_migration_up_and_cannot_write_after_it(shop):
    worker, earlier = shop.odf, shop.folder
    worker.run_until_idle()
    old, model = shop.open(), shop.model("Line")
    shop.release()
    shop.by_hand('op.execute(f"UPDATE {prefix}order SET level = 100")')
    with pytest.raises(UsageError, match=r"workers of the earlier code .* process \d+"):
        shop.open()
    worker.close()
    line = old.repository(model).first()
    shop.open()
    line.price = 5
    with pytest.raises(OdfFrameworkException, match="migrated after this program started"):
        old.repository(model).update(line)
    assert (shop.rows("level"), shop.rows("price", of="Line")) == ([(100,)] * 2, [(1,), (2,)])
    with pytest.raises(UsageError, match="have been through the migration 0001_change_it"):
        shop.start(earlier)


@pytest.mark.slow
def test_alembic_is_imported_only_for_a_migration_that_is_due(shop):
    shop.by_hand("pass")
    shop.open()
    script = f"import sys, odf.app; odf.app.Odf.load({str(shop.folder)!r}, **{shop.database!r}).close()"
    assert subprocess.run([sys.executable, "-c", f"{script}; sys.exit('alembic' in sys.modules)"]).returncode == 0
