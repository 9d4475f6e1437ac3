"""Copies entities to another database, whose dialect may spell their values differently."""

from collections.abc import Iterator
from itertools import islice

from odf.core import UsageError
from odf.engine import Engine
from odf.store import Link
from odf.store.database import Row
from odf.store.transfer import compare, explaining_refusal
from odf.transaction.entities.exception_view import replace_view
from odf.transaction.entities.ownership import entity_tables
from odf.transaction.entities.repository import Entities
from odf.transaction.entities.table import Table
from odf.transaction.entities.writes import insert


def copy_entities(source: Engine, reading: Link, target: Engine, writing: Link) -> dict[str, int]:
    """Count the rows copied, by table. Both engines are open, and the target has the source's `meta` row by now."""
    old, new = source.container.get(Entities), target.container.get(Entities)
    tables = list(old.store.tables.values()) if old.in_use else []
    if unknown := sorted(entity_tables(reading).keys() - {table.name for table in tables}):
        raise UsageError(f"no model describes the table {unknown[0]} any more; restore the model, or drop the table")
    counts = dict.fromkeys((table.name for table in tables), 0)
    twins = new.store.make_tables(writing, [table.shape for table in tables]) if tables else []
    for table, twin in zip(tables, twins, strict=True):
        stored = reading.stream(table.select)
        with explaining_refusal(table.name, writing):
            while rows := table.from_driver(list(islice(stored, 256))):
                insert(writing, twin.insert_all, [twin.to_driver(row) for row in rows])
                counts[table.name] += len(rows)
        compare(table.name, _spelled_for(table, table, reading), _spelled_for(table, twin, writing))
    replace_view(target, writing)
    return counts


def _spelled_for(spelling: Table, table: Table, link: Link) -> Iterator[Row]:
    return (spelling.to_driver(*table.from_driver([row])) for row in link.stream(table.select))
