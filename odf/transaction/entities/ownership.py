"""A transaction's entities as a whole. This needs no models: the database lists its entity tables in a cell."""

import orjson

from odf.engine import data_of
from odf.store import Link

_CELL = "entities"
Catalog = dict[str, list[list[str]]]
"""Each entity table's full name, with its foreign keys as column, table and that table's column."""


def entity_tables(link: Link) -> Catalog:
    """Every entity table that this use case has made and that is still there."""
    return {table: keys for table, keys in _catalog(link).items() if link.database.has_table(link, table)}


def is_listed(link: Link, tables: Catalog) -> bool:
    return tables.items() <= _catalog(link).items()


def list_tables(link: Link, tables: Catalog) -> None:
    row = (_CELL, orjson.dumps(_catalog(link) | tables).decode())
    link.insert("cell", ("name", "value"), [row], "ON CONFLICT (name) DO UPDATE SET value = excluded.value")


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
    rescues = [_rescue(table, *key) for table, keys in tables.items() for key in keys if key[1] in tables]
    while sum(link.run(rescue, transactions, transactions) for rescue in rescues):
        pass
    return sum(link.run(f'DELETE FROM "{table}" WHERE transaction_uuid {{in}}', transactions) for table in tables)


def hand_over(link: Link, transaction: str, successor: str) -> None:
    for table in entity_tables(link):
        sql = f'UPDATE "{table}" SET transaction_uuid = ?, row_version = row_version + 1 WHERE transaction_uuid = ?'
        link.run(sql, successor, transaction)


def _rescue(table: str, column: str, target: str, key: str) -> str:
    return f"""
        UPDATE "{target}" AS kept SET transaction_uuid = NULL, row_version = row_version + 1
        WHERE transaction_uuid {{in}} AND EXISTS (
            SELECT 1 FROM "{table}" other
            WHERE other."{column}" = kept."{key}" AND (other.transaction_uuid {{in}}) IS NOT TRUE
        )"""


def _catalog(link: Link) -> Catalog:
    return data_of(link.value("SELECT value FROM {cell} WHERE name = ?", _CELL))
