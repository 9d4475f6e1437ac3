"""Copies entities to another database, whose dialect may spell their values differently."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from odf.core import UsageError
from odf.engine import Engine
from odf.entities.exception_view import replace_view
from odf.entities.ownership import entity_tables
from odf.entities.repository import Entities
from odf.entities.writes import insert
from odf.store import Link
from odf.store.database import Row
from odf.store.transfer import compare, explaining_refusal


def copy_entities(source: Engine, reading: Link, target: Engine, writing: Link) -> dict[str, int]:
    """Count the rows copied, by table. Both engines are open, and the target has the source's `meta` row by now."""
    old, new = source.container.get(Entities), target.container.get(Entities)
    tables = {old.prefix + table.name: table for table in old.store.tables.values()} if old.in_use else {}
    if unknown := sorted(entity_tables(reading).keys() - tables.keys()):
        raise UsageError(f"no model describes the table {unknown[0]} any more; restore the model, or drop the table")
    if tables:
        new.store.schema.extend(writing, tables.values())
    counts = dict.fromkeys(tables, 0)
    for name, table in tables.items():
        columns, here, there = ", ".join(f'"{one.name}"' for one in table.c), old.store.dialect, new.store.dialect
        select, statement = (
            f'SELECT {columns} FROM "{name}"',
            (f'INSERT INTO "{name}" ({columns}) VALUES ', f"({','.join('?' * len(table.c))})"),
        )
        stored = _respelled(reading.stream(select), table, here, there)
        with explaining_refusal(name, writing):
            while rows := list(islice(stored, 256)):
                insert(writing, statement, rows)
                counts[name] += len(rows)
        compare(
            name,
            _respelled(reading.stream(select), table, here, here),
            _respelled(writing.stream(select), table, there, here),
        )
    replace_view(target, writing)
    return counts


def _respelled(rows: Iterable[Row], table: Any, source: Any, target: Any) -> Iterator[Row]:
    """Rows that one dialect's driver gave, as the other's takes them."""

    def converter(declared: Any) -> Callable[[Any], Any]:
        read = declared.dialect_impl(source).result_processor(source, None) or (lambda value: value)
        write = declared.dialect_impl(target).bind_processor(target) or (lambda value: value)
        return lambda value: None if value is None else write(read(value))

    converters = [converter(column.type) for column in table.c]
    return (tuple(convert(value) for convert, value in zip(converters, row, strict=True)) for row in rows)
