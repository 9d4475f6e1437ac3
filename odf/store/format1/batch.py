"""Reads families from format 1's tables, and writes them back converted."""

from collections import Counter, defaultdict
from hashlib import blake2b
from typing import Any

import orjson

from odf.store.database import Link, Row
from odf.store.format1.rows import Data, Error, Family, Line, Record, Source, Token, Txn, Undo

_TXNS = "SELECT id, status, hold, live, stranded, ended, root_id, parent_id, data FROM {txn} x WHERE "
_TOPS = f"""{_TXNS} id > ? AND id <= ? AND seed = '' AND (data IS NOT NULL OR status <> 'COMPLETED' OR live > 0)
    ORDER BY id"""
_TOKENS = """
    SELECT id, process, node, state, due, wait_key, version, attempt, pending, role, parent_id, number_seed, data,
        record_id
    FROM {token} WHERE record_id {in}"""
_LINES = f"SELECT {', '.join(Line._fields)} FROM {{history}} WHERE record_id {{in}}"
_UNDOS = f"SELECT {', '.join(Undo._fields)} FROM {{undo}} WHERE record_id {{in}}"
_ERRORS = f"SELECT {', '.join(Error._fields)} FROM {{error}} WHERE root_id {{in}}"
_WITH_DETAIL = ("step.failed", "step.undone", "recovery.tried")
_FALLBACK = "Fallback: trying "
_TXN_COLUMNS = ("id", "status", "hold", "live", "stranded", "ended", "seed")
_TOKEN_COLUMNS = ("id", "state", "due", "wait_key", "pending", "role", "seed")
_ADD_UP = "ON CONFLICT (minute, kind, name, shard) DO UPDATE SET amount = old.amount + excluded.amount"


def read(source: Source, after: int, last: int) -> list[Family]:
    """The families whose oldest transaction is in this range, but for those with nothing to convert.

    A child is younger than its parent, so it has its seed by the time that its own range comes.
    """
    link, txns = source.link, dict[int, Txn]()
    rows = link.all(_TOPS, after, last)
    while rows:
        level = [Txn(*row[:-1], _data(row[-1]), seed=str(row[0])) for row in rows]  # type: ignore[call-arg, misc]
        txns |= {txn.id: txn for txn in level}
        below = _select(link, _TXNS + "parent_id {in}", [txn.id for txn in level if "split" in txn.old])
        rows = [row for row in below if row[0] not in txns]
    for txn in sorted(txns.values(), key=lambda txn: txn.id):
        if txn.parent_id in txns:
            txns[txn.parent_id].children.append(txn)
    tops = [txn for txn in txns.values() if txn.parent_id not in txns]
    families = [Family(top, {txn.id: txn for txn in top.members()}) for top in tops]
    _read_work(link, {number: family for family in families if not _has_completed(family) for number in family.txns})
    return families


def _has_completed(family: Family) -> bool:
    return all(txn.status == "COMPLETED" and not txn.live and "ending" not in txn.old for txn in family.txns.values())


def _read_work(link: Link, by_txn: dict[int, Family]) -> None:
    records: dict[int, Record] = {}
    sql = "SELECT id, process, definition, ended, txn_id FROM {record} WHERE txn_id {in}"
    for number, process, definition, ended, txn_id in _select(link, sql, list(by_txn)):
        family = by_txn[txn_id]
        record = Record(number, process, definition, ended, family.txns[txn_id], str(number))
        records[number] = family.records[number] = record
        record.txn.records.append(record)
    for row in _select(link, _UNDOS, list(records)):
        undo, record = Undo(*row)._replace(seed=str(row[2])), records[row[1]]
        by_txn[record.txn.id].undos[undo.id] = undo
    for *columns, seed, data, record_id in _select(link, _TOKENS, list(records)):
        token = Token(*columns, str(seed), _data(data), records[record_id])  # type: ignore[call-arg]
        by_txn[token.record.txn.id].tokens[token.id] = token
        token.record.tokens.append(token)
    for row in _select(link, _ERRORS, list(by_txn)):
        if record_of_error := records.get(row[1]):
            by_txn[record_of_error.txn.id].errors[row[0]] = Error(*row)
    numbers = list(records)
    for start in range(0, len(numbers), 200):  # first variables may be large, and only their digest is kept
        for row in _select(link, _LINES, numbers[start : start + 200]):
            _add_line(records[row[1]], Line(*row))
    for family in dict.fromkeys(by_txn.values()):
        _connect(family)


def _add_line(record: Record, line: Line) -> None:
    detail: Any = _data(line.detail) if line.kind in _WITH_DETAIL else None
    if line.kind == "record.started":
        text = orjson.dumps(orjson.loads(line.detail or "{}"), option=orjson.OPT_SORT_KEYS)
        detail = blake2b(text, digest_size=8).hexdigest()
    elif line.kind == "recovery.tried" and detail.get("message", "").startswith(_FALLBACK):
        record.fallbacks.add(detail["message"].removeprefix(_FALLBACK))
    record.lines.append(line._replace(detail=detail))


def _connect(family: Family) -> None:
    """Give tokens their children, and records and transactions their seeds."""
    for undo in family.undos.values():
        family.records[undo.record_id].seed = undo.seed
    for token in family.tokens.values():
        if token.parent_id in family.tokens:
            family.tokens[token.parent_id].children.append(token)
        if token.id == token.record.id and "aborts" not in token.old:
            token.record.seed = token.seed
    for txn in family.txns.values():
        txn.seed = txn.records[0].seed if txn.records else txn.seed


def write(link: Link, families: list[Family]) -> None:
    txns = [txn for family in families for txn in family.txns.values()]
    tokens = [token for family in families for token in family.tokens.values()]
    for table, columns, changed in (("txn", _TXN_COLUMNS, txns), ("token", _TOKEN_COLUMNS, tokens)):
        rows = [(*(getattr(one, name) for name in columns), _text(one.new)) for one in changed]
        link.update(table, (*columns, "data"), rows)
    origins = [(txn.id, txn.new["child"]["parent_token"]) for txn in txns if "child" in txn.new]
    link.update("txn", ("id", "origin"), origins)
    added, statuses = defaultdict[str, list[Data]](list), Counter[str]()
    for family in families:
        statuses.update(family.statuses)
        for table, new in family.added.items():
            added[table] += new
    for table, new in added.items():
        link.insert(table, tuple(new[0]), [tuple(row.values()) for row in new])
    counts = [(0, "status", status, amount) for status, amount in statuses.items()]
    link.insert("tally", ("minute", "kind", "name", "amount"), counts, _ADD_UP)
    if doubted := [token.old["error"] for token in tokens if "doubt" in token.new and "error" in token.old]:
        link.run("UPDATE {error} SET in_doubt = 1 WHERE id {in}", doubted)


def _select(link: Link, sql: str, ids: list[int]) -> list[Row]:
    """In the order of their ids. Sorted here, or the database may go through the whole table in that order."""
    return sorted(link.all(sql, ids), key=lambda row: row[0]) if ids else []


def _data(text: str | None) -> Data:
    return orjson.loads(text) if text else {}


def _text(data: Data) -> str | None:
    return orjson.dumps(data).decode() if data else None
