"""Carries the framework's tables from SQLite to PostgreSQL, and checks that they arrived."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b

from odf.core import UsageError
from odf.store import marks, migrations
from odf.store.database import Link, Row, storable
from odf.store.postgres_home import home_of

_OF_THE_PLACE = ("meta", "worker", "lease", "abandoned")
_IN_USE = "SELECT 1 FROM {txn} UNION ALL SELECT 1 FROM {history} UNION ALL SELECT 1 FROM {worker} LIMIT 1"
_CHUNK_ROWS, _CHUNK_BYTES = 2000, 4_000_000


def transfer(source: Link, target: Link) -> dict[str, int]:
    """Copy a use case into an unused schema, inside both links' transactions. Returns each table's count of rows."""
    target.lock_name("schema")
    target.run("SET LOCAL idle_in_transaction_session_timeout = 0")  # reading a large table keeps the target waiting
    if target.value(_IN_USE):
        raise UsageError(f"{target.database} is in use by '{target.database.code}' already; copy into an empty one")
    counts = dict(_carry(table, source, target) for table in migrations.tables() if table not in _OF_THE_PLACE)
    target.run("UPDATE {meta} SET salt = ?", source.value("SELECT salt FROM {meta}"))  # so ids and keys stay the same
    target.skip_numbers(source.highest_number())
    if home := home_of(target):
        marks.write(target, marks.HOME, home)
    return counts


def compare(table: str, original: Iterable[Row], copy: Iterable[Row]) -> None:
    """Raise unless both have the same rows, down to their `repr`, in any order."""
    if _digest(original) != _digest(copy):
        raise UsageError(f"nothing was copied: the new database does not give back the rows of {table} as they were")


@contextmanager
def explaining_refusal(table: str, target: Link) -> Iterator[None]:
    try:
        yield
    except target.raw.Error as error:
        if target.database.explain(error):
            raise
        reason = str(error).partition("\n")[0]
        raise UsageError(f"nothing was copied: the new database refuses a row of {table}: {reason}") from None


def _carry(table: str, source: Link, target: Link) -> tuple[str, int]:
    columns = tuple(column[0] for column in source.execute(f"SELECT * FROM {{{table}}} LIMIT 0").description)
    select, name = f"SELECT {', '.join(columns)} FROM {{{table}}}", source.database.render(f"{{{table}}}")
    target.run(f"DELETE FROM {{{table}}}")  # what opening it has put there
    count = 0
    with explaining_refusal(name, target):
        for chunk in _chunks(source.stream(select)):
            target.insert(table, columns, chunk)
            count += len(chunk)
    compare(name, (tuple(map(storable, row)) for row in source.stream(select)), target.stream(select))
    return name, count


def _chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    yield chunk


def _digest(rows: Iterable[Row]) -> int:
    plain = ([bytes(value) if isinstance(value, memoryview) else value for value in row] for row in rows)
    return sum(int.from_bytes(blake2b(repr(row).encode(), digest_size=16).digest()) for row in plain)
