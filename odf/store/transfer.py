"""Carries tables from one database to another, and checks that they arrived."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Protocol

from odf.core import UsageError
from odf.store import migrations
from odf.store.database import Link, Row

_OF_THE_PLACE = ("meta", "worker", "lease")
_CHUNK_ROWS, _CHUNK_BYTES = 2000, 4_000_000


class Cargo(Protocol):
    """A table. Its rows read the same in every dialect, down to their `repr`."""

    @property
    def name(self) -> str: ...
    def read(self, link: Link) -> Iterable[Row]: ...
    def write(self, link: Link, rows: Sequence[Row]) -> None: ...


@dataclass(frozen=True)
class _Table:
    table: str
    name: str
    columns: tuple[str, ...]

    def read(self, link: Link) -> Iterable[Row]:
        return link.stream(f"SELECT {', '.join(self.columns)} FROM {{{self.table}}}")

    def write(self, link: Link, rows: Sequence[Row]) -> None:
        link.insert(self.table, self.columns, rows)


def transfer(source: Link, target: Link, entities: Sequence[Cargo]) -> dict[str, int]:
    """Copy a use case into an unused schema, inside both links' transactions. Returns each table's count of rows."""
    target.lock_name("schema")
    tables = [_table(source, name) for name in migrations.tables() if name not in _OF_THE_PLACE]
    if target.value("SELECT 1 FROM {txn} UNION ALL SELECT 1 FROM {history} UNION ALL SELECT 1 FROM {worker} LIMIT 1"):
        raise UsageError(f"{target.database} is in use by '{target.database.code}' already; copy into an empty one")
    for table in tables:
        target.run(f"DELETE FROM {{{table.table}}}")  # what opening it has put there
    counts = {cargo.name: _carry(cargo, source, target) for cargo in [*tables, *entities]}
    target.run("UPDATE {meta} SET salt = ?", source.value("SELECT salt FROM {meta}"))  # so ids and keys stay the same
    target.skip_numbers(source.highest_number())
    return counts


def _table(link: Link, table: str) -> _Table:
    columns = tuple(column[0] for column in link.execute(f"SELECT * FROM {{{table}}} LIMIT 0").description)
    return _Table(table, link.database.render(f"{{{table}}}"), columns)


def _carry(cargo: Cargo, source: Link, target: Link) -> int:
    count = digest = 0
    for chunk in _chunks(cargo.read(source)):
        cargo.write(target, chunk)
        count, digest = count + len(chunk), digest + _digest(chunk)
    if _digest(cargo.read(target)) != digest:
        raise UsageError(
            f"nothing was copied: {cargo.name} reads differently from {target.database} than it was written"
        )
    return count


def _chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _digest(rows: Iterable[Row]) -> int:
    """A sum, so that the order of the rows has no part in it."""
    return sum(int.from_bytes(blake2b(repr(row).encode(), digest_size=16).digest()) for row in rows)
