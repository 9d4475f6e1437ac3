"""The one fan-out. A split, `MultipleResults` and a multi-instance activity differ only in what each row becomes.

A row's seed comes from its number. When the step runs again, `row_numbers` gives a row the number that it had before.
In a loop each turn remembers its own rows, and a new turn begins with the numbers of the one before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import orjson

from odf.core import Failure
from odf.engine.commit import seeds, vouched
from odf.engine.commit.rows import Token, Txn
from odf.engine.commit.state import Piece
from odf.engine.family import effects, keeping, kin, lifecycle, names, row_numbers
from odf.engine.family.effects import Kind, Revisits, Stage
from odf.engine.family.row_numbers import Likeness

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes

WAIT_KEY = "children"
_OF_STEP = "FROM {effect} WHERE top_id = ? AND step = ? AND passed = 0"


@dataclass(slots=True)
class Entry(Piece):
    """On a transaction that starts over at this step, and not at its first process's first."""

    stored_as = "entry"
    steps = ("step",)
    step: str | None


class Birth(NamedTuple):
    """One row: its `place` in the list, its seed, the transactions that it was before, and its fan-out's mark."""

    place: int
    seed: str
    earlier: list[int]
    mark: int


class _Known(NamedTuple):
    txns: list[int]
    likeness: Likeness


def fan_out(
    changes: "Changes", token: Token, rows: list[str], kind: Kind | None, start: Callable[[Birth], int | None],
    outlive: bool = False,
) -> None:  # fmt: skip
    """Call `start` for each row, which returns the transaction that it made, if any.

    With a `kind`, the token's step is where its record starts again once the rows' steps are undone.
    Rows that may `outlive` a loop's turn get other seeds in the next, so that the two can't mix their steps' turns up.
    """
    (mark, known), turn = _earlier(changes, token), _turn(changes, token)
    if Revisits in token.record.txn.data or effects.is_looped(changes, token):
        keeping.pass_over(changes, token)
        changes.query(f"DELETE {_OF_STEP} AND turn = ?", kin.top_of(token.record.txn), _name(changes, token), turn)
    mark, base = mark or changes.number(), changes.seed_below(token)
    identities = row_numbers.identify(rows, {number: row.likeness for number, row in known.items()})
    step = (
        token.process,
        names.first_name(token, effects.origin(changes.node(token)).id),
        *[f"turn {turn}"] * bool(outlive and turn),
    )
    columns = {"step": _name(changes, token), "undoable": int(bool(kind)), "input": kind and token.record.variables}
    effects.add(changes, token, mark, kind or Kind.ROWS, Stage.DONE, **columns)
    for place, (number, likeness) in enumerate(identities):
        earlier = known[number].txns if number in known else []
        made = start(Birth(place, seeds.derive(base, *step, number), earlier, mark))
        known[number] = _Known([*earlier, made][-20:] if made else earlier, likeness)
    stored = [(number, row.txns, *row.likeness) for number, row in known.items()]
    changes.update("effect", mark, result=orjson.dumps(stored).decode())


def _name(changes: "Changes", token: Token) -> str:
    return f"{effects.step_name(changes, token)} (rows)"


def _turn(changes: "Changes", token: Token) -> int:
    return effects.identify(changes, token).turn if effects.is_looped(changes, token) else 0


def _earlier(changes: "Changes", token: Token) -> tuple[int, dict[int, _Known]]:
    """The mark of this step's earlier run, if it still has its place among the undos, and its rows by number."""
    txn = token.record.txn
    if Revisits in txn.data or effects.is_looped(changes, token):
        sql = f"SELECT id, undoable, result, turn {_OF_STEP} AND turn <= ? ORDER BY turn DESC LIMIT 1"
        turn = _turn(changes, token)
        for mark, undoable, rows, made_in in changes.query(sql, kin.top_of(txn), _name(changes, token), turn):
            stored = orjson.loads(rows or "[]")
            known = {number: _Known(txns * (made_in == turn), Likeness(*like)) for number, txns, *like in stored}
            return mark if undoable and not effects.is_looped(changes, token) else 0, known
    return 0, {}


def start_rows(changes: "Changes", token: Token, rows: list[str]) -> None:
    """`MultipleResults`: the record goes on as the first row, and a new one as each other. A caller waits for all."""
    record, earlier, caller = token.record, token.data.get(kin.Row), changes.parent(token)
    first_seed, many = earlier.seed if earlier else token.seed, len(rows) > 1 or bool(earlier and earlier.has_siblings)
    started: list[tuple[Token, Birth]] = []
    given = _with_answerers(token, rows)

    def start(birth: Birth) -> None:
        terms = (token.node, token.role, token.priority, caller, birth.seed)
        twin = birth.place and changes.start_record(record.txn, changes.graph(token), given[birth.place], *terms)
        started.append((twin or token, birth))

    fan_out(changes, token, rows, Kind.ROWS, start)
    record.variables = given[0]
    changes.save(record)
    for row, birth in started[1:] + started[:1]:
        row.seed = birth.seed
        row.data.put(kin.Row(effects.origin(changes.node(row)).id, birth.mark, first_seed, many))
        changes.node(row).proceed(changes, row)


def start_split(
    changes: "Changes",
    token: Token,
    rows: list[str],
    independent: bool,
    failures: dict[int, Failure],
    recheck: str | None,
    references: dict[int, str],
) -> None:
    """Each row becomes a child transaction, and the token waits at the join. One in `failures` starts at `recheck`."""
    txn, graph, children = token.record.txn, changes.graph(token), list[Token]()
    join, first_step = graph.next[token.node]
    assert join
    joined, given = graph.nodes[join].works, _with_answerers(token, rows)

    def start(birth: Birth) -> int:
        entry = recheck if recheck and birth.place in failures else first_step
        reference = references.get(birth.place, txn.reference)
        child = changes.start_transaction(txn.own_status, reference, txn, independent, seed=birth.seed)
        child.origin = token.record_id
        child.data.put(kin.SplitFrom(token.id, kin.top_of(txn), birth.mark, joined, record=token.record_id))
        child.data.put(lifecycle.Inherits(child.status))
        child.data.put(Entry(entry))
        last = changes.txns(birth.earlier[-1:])
        names.inherit(child, [txn, *last])
        if again := txn.data.get(effects.Again):
            child.data.put(again)
        if birth.earlier:
            child.data.put(Revisits.after(last, birth.earlier))
        children.append(changes.start_record(child, graph, given[birth.place], entry, token.role, token.priority))
        return child.id

    fan_out(changes, token, rows, Kind.SPLIT, start, outlive=independent)
    changes.move(token, join)
    if children:
        txn.data.put(kin.HasChildren())
        changes.save(txn)
        token.data.put(kin.Children(children[0].id, children[-1].id))
        wait_for(changes, token, len(children))
    for place, failure in failures.items():
        changes.fail(children[place], failure, "logic")


def _with_answerers(token: Token, rows: list[str]) -> list[str]:
    before = vouched.alone(token.record.variables)
    return [vouched.carried(row, before) for row in rows]


def wait_for(changes: "Changes", parent: Token, children: int) -> None:
    parent.pending = children
    changes.delay(parent, None, WAIT_KEY)


def waits_for_earlier(changes: "Changes", token: Token) -> bool:
    """Before a split runs again, its earlier children that are still open are aborted. Else two would do one row."""
    if Revisits not in token.record.txn.data:
        return False
    earlier = changes.txns([number for row in _earlier(changes, token)[1].values() for number in row.txns])
    family = [member for child in earlier for member in kin.members(changes, child)]
    successors = [one for member in family for one in _successors(changes, member)]
    family += [member for one in successors for member in kin.members(changes, one)]
    if lifecycle.abort_and_wait(changes, token, [one for one in family if one.root is one and kin.is_open(one)]):
        return True
    if successors:
        sql = "UPDATE {effect} SET top_id = ?, passed = 0 WHERE top_id {in}"
        changes.query(sql, kin.top_of(token.record.txn), [one.id for one in successors])
    return False


def _successors(changes: "Changes", txn: Txn) -> list[Txn]:
    """Those that took a child's row over by `recover`. Their effects are the row's."""
    found = changes.txns([txn.data[kin.Recovered].successor]) if kin.Recovered in txn.data else []
    return found + [later for one in found for later in _successors(changes, one)]
