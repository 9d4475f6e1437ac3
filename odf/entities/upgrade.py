"""Applies entity migrations with Alembic, in one transaction, and then gives the tables the models' rules."""

import runpy
import traceback
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Table

from odf.core import UsageError
from odf.entities import migrations, ownership
from odf.entities.dialects import plain_dialect
from odf.entities.mapping import ENTITY
from odf.entities.rebuilding import Rebuilding
from odf.entities.schema import Schema, quoted
from odf.store import Link
from odf.store.migrations import running_workers, worker_ids

if TYPE_CHECKING:
    from odf.entities.store import Store


@contextmanager
def connection_to(store: "Store") -> Iterator[tuple[Link, sqlalchemy.Connection]]:
    """A link of its own, and SQLAlchemy's view of it, on which tables have their full names."""
    database = store.database
    with database.read(), closing((link := database.connect()).raw):  # `read` explains the driver's errors
        additions = [Rebuilding] if database.name == "sqlite" else []
        dialect = plain_dialect(database.name, *additions, paramstyle="pyformat", prefix=store.prefix)
        pool = sqlalchemy.StaticPool(lambda: link.raw)
        with sqlalchemy.Engine(pool, dialect, sqlalchemy.URL.create(database.name)).connect() as connection:
            dialect.initialize(connection)
            yield link, connection


def upgrade(store: "Store", wanted: Collection[Table]) -> None:
    database, schema = store.database, store.schema
    with connection_to(store) as (link, connection):
        dead = database.presence().dead(workers) if (workers := worker_ids(link)) else []
        if database.name == "sqlite":
            link.run("PRAGMA foreign_keys = OFF")  # while a table is rebuilt, rows point at nothing
        with database.transaction(link):
            link.lock_name("schema")
            if not (due := migrations.pending(store, link)):
                return
            if running := running_workers(link, dead):
                raise UsageError(
                    f"the entity migration {due[0].stem} is due, and workers of the earlier code are using {database}:"
                    f" {', '.join(running)}. Nothing was changed: stop them first"
                )
            if database.name == "postgresql":
                link.raw.execute("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL enable_hashjoin = on")
            tables = known_tables(store, link, wanted)
            before = {table: schema.stored_text(link, table) for table in tables}
            _drop_stale_rules(schema, link, tables)
            for file in due:
                with _blaming(file, link), Operations.context(MigrationContext.configure(connection)):
                    runpy.run_path(str(file))["upgrade"](store.prefix)
            with _blaming(due[-1], link):
                tables = known_tables(store, link, wanted)
                _drop_stale_rules(schema, link, tables)
                _follow_models(schema, link, connection, {table: before.get(table) for table in tables})
            ownership.note_migrations(link, {file.stem: store.engine.clock.time() for file in due})
    database.close()  # their prepared statements are of the old tables
    store.engine.log.info("Migrated the entity tables: {}", ", ".join(file.stem for file in due))


def known_tables(store: "Store", link: Link, wanted: Collection[Table], also: Collection[str] = ()) -> list[Table]:
    """With those of the package's other models that are stored, since a script may be all that uses them."""
    others = {one for table in wanted for one in table.metadata.tables.values()}
    stored = [one for one in others if one.name in also or store.database.has_table(link, store.prefix + one.name)]
    models = [one.info[ENTITY] for one in (*wanted, *sorted(stored, key=str)) if ENTITY in one.info]
    return list(store.with_neighbours(models)[1].values())


def _drop_stale_rules(schema: Schema, link: Link, tables: list[Table]) -> None:
    for table in tables:
        for rule in schema.rule_changes(link, table)[1]:
            if rule.startswith(("ix", "uq")):
                link.raw.execute(f"DROP INDEX IF EXISTS {rule}" + " CASCADE" * (link.database.name == "postgresql"))
            elif not schema.is_inline(rule):
                link.raw.execute(f'ALTER TABLE "{schema.prefix}{table.name}" DROP CONSTRAINT IF EXISTS {rule}')


def _follow_models(schema: Schema, link: Link, connection: Any, before: dict[Table, str | None]) -> None:
    """Give each table its model's indexes, constraints and defaults, which the stored rows must meet."""
    for table, text in before.items():
        name, stored = f'"{schema.prefix}{table.name}"', schema.stored_columns(link, table.name)
        if not stored or any(schema.differences(table, stored)):
            continue  # `extend` makes the one, and refuses the other
        columns = [column for column in table.columns if column.name in stored]
        if link.database.name == "postgresql":
            for column in columns:
                if (default := schema.default_sql(column)) is not None:
                    link.raw.execute(f'ALTER TABLE {name} ALTER "{column.name}" SET DEFAULT {default}')
            continue
        missing, gone = schema.rule_changes(link, table)
        if gone or text != schema.stored_text(link, table) or any(schema.is_inline(one.name) for one in missing):
            kept = quoted(column.name for column in columns)
            connection.exec_driver_sql(schema.creation(table, "odf_rebuilt"))
            connection.exec_driver_sql(f"INSERT INTO odf_rebuilt ({kept}) SELECT {kept} FROM {name}")
            connection.exec_driver_sql(f"DROP TABLE {name}")
            connection.exec_driver_sql(f"ALTER TABLE odf_rebuilt RENAME TO {name}")
    schema.extend(link, list(before), migrating=True)
    for name in ownership.entity_tables(link) if link.database.name == "sqlite" else ():
        for _, _, target, _ in link.raw.execute(f'PRAGMA foreign_key_check("{name}")').fetchmany(1):
            raise ValueError(f"a row of {name} points at a row that is not in {target}")


@contextmanager
def _blaming(file: Path, link: Link) -> Iterator[None]:
    try:
        yield
    except Exception as wrapped:
        error = getattr(wrapped, "orig", None) or wrapped
        if link.database.explain(error):
            raise error from None
        lines = [
            f", line {one.lineno}" for one in traceback.extract_tb(wrapped.__traceback__) if one.filename == str(file)
        ]
        reason = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
        raise UsageError(
            f"the entity migration {file}{''.join(lines[-1:])} failed, and nothing was changed: {reason}"
        ) from wrapped
