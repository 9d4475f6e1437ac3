"""A transaction's entities as a whole. This needs no models: the database lists its entity tables in a cell."""

import orjson

from odf.engine import data_of
from odf.store import Link

_CELL, _MIGRATIONS = "entities", "entity migrations"
BASE = "base"
Catalog = dict[str, list[list[str]]]
"""Each entity table's full name, with its foreign keys as column, table and that table's column.

`BASE` follows those where the key leads to the table of the entity that this one extends, which has the transaction.
"""


def entity_tables(link: Link) -> Catalog:
    """Every entity table that this use case has made and that is still there."""
    return {table: keys for table, keys in _catalog(link).items() if link.database.has_table(link, table)}


def is_listed(link: Link, tables: Catalog) -> bool:
    return tables.items() <= _catalog(link).items()


def list_tables(link: Link, tables: Catalog) -> None:
    _keep(link, _CELL, entity_tables(link) | tables)


def applied_migrations(link: Link) -> dict[str, float]:
    """When each was applied, by name."""
    return data_of(link.value("SELECT value FROM {cell} WHERE name = ?", _MIGRATIONS))


def note_migrations(link: Link, applied: dict[str, float]) -> None:
    _keep(link, _MIGRATIONS, applied_migrations(link) | applied)


def other_owners(link: Link, tables: Catalog) -> dict[str, str]:
    """For each of these tables that is new here and is another use case's, that one's code.

    The table `record_note` of the code `patient` has the same full name as `note` of `patient_record`.
    """
    new, owners = {name.lower(): name for name in tables.keys() - _catalog(link).keys()}, dict[str, str]()
    for code in link.database.codes(link):
        if code != link.database.code and any(name.startswith(f"ds_uc_{code}_") for name in new):
            theirs = data_of(link.value(f"SELECT value FROM odf_{code}_cell WHERE name = ?", _CELL))
            owners |= {new[name.lower()]: code for name in theirs if name.lower() in new}
    return owners


def delete_entities(link: Link, transactions: list[str]) -> int:
    """Delete the entities of these transactions, and count them. One that another's entity points at becomes shared."""
    tables = entity_tables(link)
    rescues = [
        _rescue(tables, table, *key)
        for table, keys in tables.items()
        for key in keys
        if key[1] in tables and BASE not in key[3:]
    ]
    while sum(link.run(rescue, transactions, transactions) for rescue in rescues):
        pass
    deepest_first = sorted(tables, key=lambda table: -_owned(tables, table).count("SELECT"))
    deleted = {
        table: link.run(f'DELETE FROM "{table}" WHERE {_owned(tables, table)}', transactions) for table in deepest_first
    }
    return sum(count for table, count in deleted.items() if not _base(tables, table))


def hand_over(link: Link, transaction: str, successor: str) -> None:
    for table in (tables := entity_tables(link)):
        if not _base(tables, table):
            sql = f'UPDATE "{table}" SET transaction_uuid = ?, row_version = row_version + 1 WHERE transaction_uuid = ?'
            link.run(sql, successor, transaction)


def _base(tables: Catalog, table: str) -> list[str] | None:
    return next((key[:3] for key in tables[table] if BASE in key[3:]), None)


def _owned(tables: Catalog, table: str) -> str:
    """The condition that a row belongs to one of the transactions."""
    if base := _base(tables, table):
        return f'"{base[0]}" IN (SELECT "{base[2]}" FROM "{base[1]}" WHERE {_owned(tables, base[1])})'
    return "transaction_uuid {in}"


def _rescue(tables: Catalog, table: str, column: str, target: str, key: str) -> str:
    needed = f"""EXISTS (
        SELECT 1 FROM "{table}" other WHERE other."{column}" = kept."{key}"
        AND ({_owned(tables, table)}) IS NOT TRUE)"""
    while base := _base(tables, target):
        needed, target = f'"{base[2]}" IN (SELECT "{base[0]}" FROM "{target}" kept WHERE {needed})', base[1]
    return f"""
        UPDATE "{target}" AS kept SET transaction_uuid = NULL, row_version = row_version + 1
        WHERE transaction_uuid {{in}} AND {needed}"""


def _keep(link: Link, cell: str, value: object) -> None:
    row = (cell, orjson.dumps(value).decode())
    link.insert("cell", ("name", "value"), [row], "ON CONFLICT (name) DO UPDATE SET value = excluded.value")


def _catalog(link: Link) -> Catalog:
    return data_of(link.value("SELECT value FROM {cell} WHERE name = ?", _CELL))
