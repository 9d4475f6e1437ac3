"""The rows that an action is for. A selection is read at one moment, so that the action can't change what it covers.

The functions that take a `Changes` run inside the action's commit, and lock the families of the tokens that they load.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from odf.app.queries.lookup import find, find_each
from odf.app.queries.selection import RECORDS, narrowed, of_errors
from odf.app.queries.sql import Where, select, select_count
from odf.engine import STILL_OPEN, Changes, Engine, Token, Txn
from odf.store.database import Row


def selected_transactions(engine: Engine, selection: Mapping[str, Any]) -> list[int]:
    return _selected(engine, selection, "1 = 1", "x.id")


def unfinished_records(engine: Engine, selection: Mapping[str, Any]) -> list[int]:
    """The selected records that are live, or whose transaction is stranded."""
    return _selected(engine, selection, "(r.outcome IS NULL OR x.stranded = 1)", "r.id")


def open_errors(
    engine: Engine, selection: Mapping[str, Any], up_to: object, among: Sequence[object] | None, only_doubts: bool
) -> list[int]:
    where = of_errors(engine, Where("resolution IS NULL"), selection)
    where.add("id <= ?", None if up_to is None else find(engine, up_to, "error").number)
    where.add("id {in}", None if among is None else [one.number for one in find_each(engine, among, "error")])
    sql, *parameters = where.add("in_doubt = ?", int(only_doubts) or None).ordered("id")
    return [row[0] for row in select(engine, f"SELECT id FROM {{error}} e WHERE {sql}", *parameters)]


def transactions_of(engine: Engine, records: list[int]) -> list[int]:
    return sorted({row[0] for row in select(engine, "SELECT txn_id FROM {record} WHERE id {in}", records)})


def open_transactions(engine: Engine, among: list[int]) -> set[int]:
    sql = "SELECT id FROM {txn} WHERE id {in} AND ended IS NULL AND standing = 0"
    return {row[0] for row in select(engine, sql, among)}


def count_family_doubts(engine: Engine, roots: list[int]) -> int:
    sql = f"SELECT count(*) FROM {{error}} WHERE root_id {{in}} AND {STILL_OPEN} AND in_doubt = 1"
    return select_count(engine, sql, roots)


def tokens_by_id(changes: Changes, tokens: list[int]) -> list[Token]:
    return changes.tokens("t.id {in}", tokens)


def tokens_of_records(changes: Changes, records: list[int]) -> list[Token]:
    return changes.tokens("t.record_id {in}", records)


def tokens_of_transactions(changes: Changes, txns: list[int]) -> list[Token]:
    return changes.tokens("t.record_id IN (SELECT id FROM {record} WHERE txn_id {in})", txns)


def tokens_of_errors(changes: Changes, errors: list[int]) -> list[Token]:
    return changes.tokens("t.id IN (SELECT token_id FROM {error} WHERE id {in})", errors)


def transactions_by_record(changes: Changes, records: list[int]) -> dict[int, Txn]:
    numbers = dict[int, int](changes.link.all("SELECT id, txn_id FROM {record} WHERE id {in}", records))
    changes.txns(list(set(numbers.values())))
    return {record: changes.txn(txn) for record, txn in numbers.items()}


def ended_records(changes: Changes, records: list[int]) -> list[Row]:
    """The id, the transaction's id and the process of each."""
    return changes.query("SELECT id, txn_id, process FROM {record} WHERE id {in}", records) if records else []


def error_states(changes: Changes, errors: list[int]) -> dict[int, Row]:
    """For each the id of its token, then how it was closed and by whom, if it was."""
    sql = "SELECT id, token_id, resolution, resolved_by FROM {error} WHERE id {in}"
    return {row[0]: row[1:] for row in changes.query(sql, errors)} if errors else {}


def _selected(engine: Engine, selection: Mapping[str, Any], always: str, columns: str) -> list[int]:
    sql, *parameters = narrowed(engine, Where(always, "x.standing = 0"), selection).clause()
    return sorted({row[0] for row in select(engine, f"SELECT {columns} FROM {RECORDS} WHERE {sql}", *parameters)})
