"""One commit's view of the database: rows are loaded once, changed as objects and written in bulk.

Whoever loads a row first locks its family's root, so nothing here changes under a commit's feet.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from operator import itemgetter
from typing import Any

import orjson

from odf.engine.commit import differences
from odf.engine.commit.rows import CHANGING, COLUMNS, GONE, HISTORY, Cell, Record, Token, Txn, data_of, data_text
from odf.engine.commit.state import State
from odf.store import Link
from odf.store.database import Row

MAX_BYTES = 4_000_000
"""Of variables. A commit that can choose how many records it takes stops at about this."""
_SIZE = "(SELECT {size} FROM {record} r WHERE r.id = t.record_id)"
_TXNS = f"SELECT {', '.join(COLUMNS['txn'])} FROM {{txn}} WHERE id {{in}}"
_JOINED = [
    f"{alias}.{name}" for alias, table in {"t": "token", "r": "record", "x": "txn"}.items() for name in COLUMNS[table]
]
# A record's variables come with its main token only, since it may have thousands of others.
_TOKENS = f"""
    SELECT {", ".join(_JOINED).replace("r.variables", "CASE WHEN t.id = r.id THEN r.variables END")}
    FROM {{token}} t JOIN {{record}} r ON r.id = t.record_id JOIN {{txn}} x ON x.id = r.txn_id WHERE t.id {{in}}"""
_RECORD_AT = len(COLUMNS["token"])
_TXN_AT = _RECORD_AT + len(COLUMNS["record"])
_TOKEN_DATA, _TXN_DATA = COLUMNS["token"].index("data"), COLUMNS["txn"].index("data")
_RECORD_CHANGING = len(CHANGING["record"])
_ADD_UP = "ON CONFLICT (minute, kind, name, shard) DO UPDATE SET amount = old.amount + excluded.amount"
_QUEUED = 1000
_REPLACE = "ON CONFLICT (name) DO UPDATE SET value = excluded.value, due = excluded.due"


class Ledger:
    def __init__(self, link: Link, now: float) -> None:
        self.link, self.now = link, now
        self.changed_tokens: dict[int, Token] = {}
        self.changed_records: dict[int, Record] = {}
        self.changed_txns: dict[int, Txn] = {}
        self.history: list[Row] = []
        self.tally: defaultdict[tuple[int, str, str], int] = defaultdict(int)
        self.ended: dict[int, Txn] = {}
        self.opened_errors: list[int] = []
        """These two are queued for `odf.insights`: a transaction once it is final and has no record left."""
        self._tokens: dict[int, Token] = {}
        self._records: dict[int, Record] = {}
        self._txns: dict[int, Txn] = {}
        self._cells: dict[str, Cell] = {}
        self._peeked: dict[str, dict[str, Any]] = {}
        self._locked: set[int] = set()
        self._above: set[int] = set()
        """The parents of adopted tokens, in families that are locked. When one is wanted, all are read."""
        self._added: defaultdict[tuple[str, tuple[str, ...]], list[Row]] = defaultdict(list)
        self._updated: defaultdict[tuple[str, tuple[str, ...]], dict[int, Row]] = defaultdict(dict)
        self._numbers: Iterator[int] = iter(())
        self._reserve = 2

    def number(self) -> int:
        """A new id."""
        number = next(self._numbers, None)
        if number is None:
            self._numbers = iter(self.link.numbers(self._reserve))
            self._reserve = min(self._reserve * 4, 512)
            return next(self._numbers)
        return number

    def adopt(self, tokens: list[Token]) -> None:
        """Take up tokens that an earlier commit left in memory, reading again those whose family has changed since.

        Only reading a family raises its version. If it has ours, every other copy is out of date already.
        """
        wanted = sorted({token.root_id for token in tokens} - self._locked)
        versions, stale = self.link.family_versions(wanted) if wanted else {}, dict[int, int]()
        for token in tokens:
            record = token.record
            txn = record.txn
            root = txn.root
            if self._txns.get(root.id) is not root:
                if root.version != versions.get(root.id):
                    stale[token.id] = root.id
                    continue
                self._txns[root.id] = root
                self._locked.add(root.id)
            self._tokens[token.id], self._records[record.id], self._txns[txn.id] = token, record, txn
        if missing := [token_id for token_id in stale if token_id not in self._tokens]:
            self._lock(stale.values())
            self._load(_TOKENS, missing)
        self._above.update(token.parent_id for token in tokens if token.parent_id and token.root_id in self._locked)

    def loaded(self, token_id: int) -> Token | None:
        """A token that this commit holds already."""
        token = self._tokens.get(token_id)
        return token if token and token.state != GONE else None

    def token(self, token_id: int) -> Token | None:
        if token_id not in self._tokens:
            if token_id in self._above:
                self._load(_TOKENS, [one for one in self._above if one not in self._tokens])
                self._above.clear()
            else:
                self._select("t.id = ?", (token_id,), "")
        return self.loaded(token_id)

    def tokens(self, where: str, *parameters: Any, tail: str = "ORDER BY t.id") -> list[Token]:
        """The tokens, called `t`, that meet an SQL condition as things stand in this commit."""
        self.flush("{token}" + where)
        return self._select(where, parameters, tail)

    def some_tokens(self, where: str, *parameters: Any, tail: str) -> list[Token]:
        """The first of those, as far as their records are not too large together."""
        self.flush()
        found, total = dict[int, int](), 0
        rows = self.link.execute(f"SELECT t.id, t.root_id, {_SIZE} FROM {{token}} t WHERE {where} {tail}", parameters)
        with closing(rows):
            for token_id, root_id, size in rows:
                found[token_id] = root_id
                if (total := total + size) > MAX_BYTES:
                    break
        return self._take_up(found, where, parameters)

    def txn(self, txn_id: int) -> Txn:
        return self._txns.get(txn_id) or self.txns([txn_id])[0]

    def txns(self, ids: list[int]) -> list[Txn]:
        if missing := [one for one in ids if one not in self._txns]:
            self._lock(self.link.column("SELECT root_id FROM {txn} WHERE id {in}", missing))
            self._link_roots([self._txn_from(row) for row in self.link.all(_TXNS, missing)])
        return [self._txns[one] for one in ids if one in self._txns]

    def cell(self, name: str) -> Cell:
        """A cell, locked until the commit."""
        cell = self._cells.get(name)
        if cell is None:
            self.link.lock_name(name)
            rows = self.link.all("SELECT value, due FROM {cell} WHERE name = ?", name)
            value, due = rows[0] if rows else (None, None)
            cell = self._cells[name] = Cell(name, data_of(value), due)
            cell.saved = (data_text(cell.value), due)
        return cell

    def peek(self, name: str) -> dict[str, Any]:
        """A cell's value without a lock on it."""
        if cell := self._cells.get(name):
            return cell.value
        if name not in self._peeked:
            self._peeked[name] = data_of(self.link.value("SELECT value FROM {cell} WHERE name = ?", name))
        return self._peeked[name]

    def query(self, sql: str, *parameters: Any) -> list[Row]:
        """Any statement, after this commit's changes so far to the tables that it names."""
        self.flush(sql)
        cursor = self.link.execute(sql, parameters)
        rows: list[Row] = cursor.fetchall() if cursor.description else []
        return rows

    def add(self, table: str, **row: Any) -> None:
        """Insert a row into any other table."""
        self._added[table, tuple(row)].append(tuple(row.values()))

    def update(self, table: str, id: int, **columns: Any) -> None:
        """Change columns that `save` does not write, in any table."""
        self._updated[table, ("id", *columns)][id] = (id, *columns.values())

    def save(self, row: Token | Record | Txn) -> None:
        """Have a new or changed row written."""
        if isinstance(row, Token):
            self._tokens[row.id] = self.changed_tokens[row.id] = row
        elif isinstance(row, Record):
            self._records[row.id] = self.changed_records[row.id] = row
        else:
            self._txns[row.id] = self.changed_txns[row.id] = row
            self._locked.add(row.root_id)

    def count(self, kind: str, name: str) -> None:
        """Add one to a total, and to this minute's share of it."""
        self.tally[0, kind, name] += 1
        self.tally[int(self.now // 60), kind, name] += 1

    def flush(self, sql: str | None = None) -> None:
        """Write what has changed: in every table, or in those that a statement names."""
        if self.changed_txns and (sql is None or "{txn}" in sql):
            self._write("txn", self.changed_txns.values())
            self.changed_txns.clear()
        if self.changed_records and (sql is None or "{record}" in sql):
            self._write("record", self.changed_records.values())
            self.changed_records.clear()
        if (tokens := self.changed_tokens.values()) and (sql is None or "{token}" in sql):
            if gone := [token.id for token in tokens if token.state == GONE and token.stored]:
                self.link.run("DELETE FROM {token} WHERE id {in}", gone)
            self._write("token", [token for token in tokens if token.state != GONE])
            self.changed_tokens.clear()
        for table, columns in _named(self._added, sql) if self._added else ():
            self.link.insert(table, columns, self._added.pop((table, columns)))
        for table, columns in _named(self._updated, sql) if self._updated else ():
            self.link.update(table, columns, list(self._updated.pop((table, columns)).values()))

    def write_all(self) -> None:
        """Flush, and write what no query of a commit reads: cells, history and counts."""
        self.flush()
        for cell in self._cells.values():
            value = data_text(cell.value)
            if (value, cell.due) == cell.saved:
                continue
            if value or cell.due is not None:
                self.link.insert("cell", ("name", "value", "due"), [(cell.name, value or "{}", cell.due)], _REPLACE)
            else:
                self.link.run("DELETE FROM {cell} WHERE name = ?", cell.name)
        if self.history:
            self.link.insert("history", HISTORY, self.history)
        if counts := sorted((*key, amount) for key, amount in self.tally.items() if amount):
            self.link.insert("tally", ("minute", "kind", "name", "amount"), counts, _ADD_UP)
        if self.ended or self.opened_errors:
            self._queue_for_figures()

    def loaded_rows(self) -> dict[str, list[Token] | list[Record] | list[Txn]]:
        """All that this commit has read or made, by table."""
        return {"token": [*self._tokens.values()], "record": [*self._records.values()], "txn": [*self._txns.values()]}

    def _queue_for_figures(self) -> None:
        txns = [txn.id for txn in self.ended.values() if not (txn.live or txn.standing)]
        rows = [
            (kind, len(part := ids[start : start + _QUEUED]), orjson.dumps(part).decode())
            for kind, ids in (("txn", txns), ("error", self.opened_errors))
            for start in range(0, len(ids), _QUEUED)
        ]
        if rows:
            self.link.insert("unsummed", ("kind", "size", "ids"), rows)

    def _write(self, table: str, rows: Iterable[Token | Record | Txn]) -> None:
        new, before, after = [], [], []
        for row in rows:
            stored, row.stored = row.stored, row.changing()
            if not stored:
                new.append(row.stored + row.fixed())
            elif stored != row.stored:
                before.append(stored)
                after.append(row.stored)
        if new:
            self.link.insert(table, COLUMNS[table], new)
        for places, group in differences.grouped(before, after) if after else ():
            pick = itemgetter(0, *places)
            self.link.update(table, pick(CHANGING[table]), list(map(pick, group)))

    def _lock(self, roots: Iterable[int]) -> None:
        if wanted := sorted(set(roots) - self._locked):
            self._locked.update(wanted)
            self.link.lock_families(wanted)

    def _select(self, where: str, parameters: tuple[Any, ...], tail: str) -> list[Token]:
        found = self.link.all(f"SELECT t.id, t.root_id FROM {{token}} t WHERE {where} {tail}", *parameters)
        return self._take_up(dict[int, int](found), where, parameters)

    def _take_up(self, found: dict[int, int], where: str, parameters: tuple[Any, ...]) -> list[Token]:
        """`found` has each token's root."""
        if missing := [token_id for token_id in found if token_id not in self._tokens]:
            self._lock(found.values())
            # Another commit may have moved a token on before the lock was ours. IS TRUE keeps the lookup by id.
            self._load(f"{_TOKENS} AND ({where}) IS TRUE", missing, *parameters)
        return [self._tokens[token_id] for token_id in found if token_id in self._tokens]

    def _load(self, sql: str, *parameters: Any) -> None:
        txns, bare = list[Txn](), list[int]()
        for row in self.link.all(sql, *parameters):
            record = self._records.get(row[_RECORD_AT])
            if record is None:
                txns.append(txn := self._txn_from(row[_TXN_AT:]))
                own = row[_RECORD_AT:_TXN_AT]
                record = self._records[own[0]] = Record(*own, txn, own[:_RECORD_CHANGING])  # type: ignore[call-arg]
                bare += [record.id] if record.variables is None else []
            token = self._tokens[row[0]] = Token(*row[:_RECORD_AT], record, row[: _TOKEN_DATA + 1])  # type: ignore[call-arg]
            token.data = State(row[_TOKEN_DATA])
        for number, variables in (
            self.link.all("SELECT id, variables FROM {record} WHERE id {in}", bare) if bare else ()
        ):
            self._records[number].variables = variables
        self._link_roots(txns)

    def _txn_from(self, row: Row) -> Txn:
        txn = self._txns.get(row[0])
        if txn is None:
            txn = self._txns[row[0]] = Txn(*row, row[: _TXN_DATA + 1])  # type: ignore[call-arg]
            txn.data = State(row[_TXN_DATA])
        return txn

    def _link_roots(self, txns: list[Txn]) -> None:
        if missing := list({txn.root_id for txn in txns if txn.root_id not in self._txns}):
            txns = txns + [self._txn_from(row) for row in self.link.all(_TXNS, missing)]
        for txn in txns:
            txn.root = self._txns[txn.root_id]


def _named(pending: Iterable[tuple[str, tuple[str, ...]]], sql: str | None) -> list[tuple[str, tuple[str, ...]]]:
    """The latest first."""
    return [key for key in pending if sql is None or f"{{{key[0]}}}" in sql][::-1]
