"""Statements on one PostgreSQL connection. Each bulk write is one statement, with an array for each column."""

import re
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import orjson
import psycopg

from odf.store.database import Link, Row, storable

if TYPE_CHECKING:
    from odf.store.postgres import Postgres

_MAX_NAMES = 256
_SMALL = 1000
_CONTROL_ESCAPE = re.compile(r"\\[bfnrtu]")
_LOCK_FAMILIES = """
    UPDATE {txn} SET version = version + 1
    WHERE id = ANY(ARRAY(SELECT id FROM {txn} WHERE id {in} ORDER BY id FOR NO KEY UPDATE))"""
_HELD_BY_OTHERS = """
    SELECT id FROM {txn} WHERE id {in} EXCEPT SELECT * FROM (
        SELECT id FROM {txn} WHERE id {in} FOR NO KEY UPDATE SKIP LOCKED
    ) free"""
_OUTGROWN = f"""
    SELECT 1 FROM pg_class WHERE oid = '{{0}}'::regclass AND reltuples < {_SMALL}
    AND EXISTS (SELECT FROM {{0}} OFFSET {_SMALL - 1})"""
_TYPES = "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = ?::regclass"


class PostgresLink(Link):
    database: "Postgres"

    def __init__(self, database: "Postgres", raw: psycopg.Connection[Row]) -> None:
        super().__init__(database, raw)
        self.names: set[str] = set()
        """The names that the open transaction has locked."""

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        bound = [_array(value) if type(value) is list else storable(value) for value in parameters]
        return self.send(self.database.render(sql), bound)

    def send(self, sql: str, parameters: Sequence[Any]) -> Any:
        return psycopg.RawCursor(self.raw).execute(sql.encode(), parameters)

    def insert(self, table: str, columns: tuple[str, ...], rows: Sequence[Row], conflict: str = "") -> None:
        source = self._unnest(table, columns)
        self._many(f"INSERT INTO {{{table}}} AS old ({', '.join(columns)}) SELECT * FROM {source} {conflict}", rows)
        self._keep_statistics_up(table, len(rows))

    def update(self, table: str, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        changes, key = ", ".join(f"{name} = new.{name}" for name in columns[1:]), columns[0]
        source = f"{self._unnest(table, columns)} new ({', '.join(columns)})"
        self._many(f"UPDATE {{{table}}} old SET {changes} FROM {source} WHERE old.{key} = new.{key}", rows)

    def numbers(self, count: int) -> Sequence[int]:
        return self.column("SELECT nextval('{meta_number_seq}') FROM generate_series(1, ?::integer)", count)

    def highest_number(self) -> int:
        return int(self.value("SELECT last_value FROM {meta_number_seq}"))

    def skip_numbers(self, highest: int) -> None:
        self.run("SELECT setval('{meta_number_seq}', greatest(?::bigint, 1))", highest)
        for table in ("history", "unsummed"):
            self.run(f"SELECT setval('{{{table}_id_seq}}', (SELECT coalesce(max(id), 1) FROM {{{table}}}))")

    def lock_families(self, roots: list[int]) -> None:
        self.run(_LOCK_FAMILIES, roots)

    def family_versions(self, roots: list[int]) -> dict[int, int]:
        return dict(self.all("SELECT id, version FROM {txn} WHERE id {in} ORDER BY id FOR NO KEY UPDATE", roots))

    def locked_families(self, roots: list[int]) -> set[int]:
        return set(self.column(_HELD_BY_OTHERS, roots, roots))

    def lock_name(self, name: str) -> None:
        """The server has room for few locks, so a commit that wants very many takes all names of their kind instead."""
        kind = name.partition(":")[0] + ":*"
        if name in self.names or kind in self.names:
            return
        if len(self.names) < _MAX_NAMES:
            sql = "SELECT pg_advisory_xact_lock_shared(?::bigint), pg_advisory_xact_lock(?::bigint)"
            self.run(sql, self._key(kind), self._key(name))
            self.names.add(name)
        else:
            self.run("SELECT pg_advisory_xact_lock(?::bigint)", self._key(kind))
            self.names.add(kind)

    def try_name(self, name: str) -> bool:
        return bool(self.value("SELECT pg_try_advisory_xact_lock(?::bigint)", self._key(name)))

    def announce(self) -> None:
        self.run("NOTIFY {news}")

    def stream(self, sql: str) -> Iterator[Row]:
        yield from psycopg.RawCursor(self.raw).stream(self.database.render(sql).encode())

    def is_open(self) -> bool:
        try:
            self.raw.pgconn.consume_input()  # a server that hangs up says why,
            self.raw.pgconn.consume_input()  # and only the next read finds the end
        except psycopg.OperationalError:
            return False
        return True

    def _keep_statistics_up(self, table: str, added: int) -> None:
        """After a quiet night the planner knows a table as empty, and reads all of it for each row that it looks up.

        Autovacuum would put that right, but only after a minute, and never inside one long submit.
        """
        unchecked, name = self.database.unchecked_rows, f"{{{table}}}"
        unchecked[table] += added
        if unchecked[table] >= _SMALL:
            unchecked[table] = 0
            if self.value(_OUTGROWN.format(name)):
                self.run(f"ANALYZE (SKIP_LOCKED) {name}")

    def _key(self, name: str) -> int:
        return int.from_bytes(blake2b(f"{self.database.code} {name}".encode(), digest_size=8).digest(), signed=True)

    def _unnest(self, table: str, columns: tuple[str, ...]) -> str:
        types = self.database.column_types
        if table not in types:
            types[table] = dict(self.all(_TYPES, self.database.render(f"{{{table}}}")))
        return f"unnest({', '.join(f'?::{types[table][name]}[]' for name in columns)})"

    def _many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.execute(sql, list(map(list, zip(*rows, strict=True))))


def _array(values: list[Any]) -> str | list[Any]:
    """JSON spells an array as PostgreSQL does, but for bytes and control characters, and far faster than the driver."""
    try:
        text = orjson.dumps(values).decode()
    except TypeError:
        return values
    if _CONTROL_ESCAPE.search(text) or text.startswith(("[true", "[false")):
        return [storable(value) for value in values]
    return f"{{{text[1:-1]}}}"
