"""The answer to "did this happen?". An effect is one step's work for one piece of business, under one key.

It is known by its step (seed, process and node), its `turn` in a loop, and the `times` that it was undone or replaced.
It has a row only if that can matter later: it can be undone, must not repeat, is in a loop or was in doubt. For any
other step that comes again, the history says whether it was done.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from odf.core import Failure
from odf.engine.commit.rows import Routed, Token, Txn
from odf.engine.commit.seeds import LOOPED
from odf.engine.commit.state import Boxed, Piece
from odf.engine.family.kin import ancestors, is_apart, top_of
from odf.engine.family.names import first_name, known_as

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes
    from odf.engine.definition.graph import Node

UNDO = "(undo)"
"""The node, in every graph, at which a token undoes effects."""


class Stage(StrEnum):
    OPEN = "open"
    """It has not happened."""
    DOUBT = "doubt"
    LEFT = "left"
    """In doubt, and passed by the author's waiver, or because it only lost its worker."""
    DONE = "done"
    FINAL = "final"
    """Done, in a transaction that has completed."""
    UNDONE = "undone"


class Kind(StrEnum):
    STEP = "step"
    HANDLER = "handler"
    """A BPMN activity that a handler undoes."""
    SPLIT = "split"
    ROWS = "rows"
    """Like a split's, a row of this kind undoes nothing. It names a fan-out's rows, and is a place to start again."""
    SCOPE = "scope"
    """Another such place: where a record began to run steps on tokens below its main one."""
    GIVEN = "given"
    """A message that a step has taken. It stands when the record starts over, unless an older step was undone."""


@dataclass(slots=True)
class Effect(Piece):
    """A piece that says which effect the token's step is. Without it, it is the first, and nothing is known of it."""

    stored_as = "effect"
    steps = ("done_by",)
    turn: int = 0
    times: int = 0
    row: int | None = None
    done_by: str | None = None
    """The node that did it before its record started over. No other may."""
    stands: bool = False
    """It is done and must not repeat, so the next attempt gives its stored result."""
    guessed: bool = False
    """`done_by` is from the history, which doesn't tell one row or instance from another."""

    @property
    def is_done(self) -> bool:
        return bool(self.done_by) and not self.guessed


@dataclass(slots=True)
class Doubt(Piece):
    """A piece that says that the attempt with the version `claim`, at `node`, may or may not have had its effect."""

    stored_as = "doubt"
    steps = ("node",)
    cause: Failure
    node: str
    claim: int
    since: float
    repeatable: bool
    undoes: bool
    quiet: bool = False
    """It is repeatable, and only lost its worker."""
    waived: bool = False
    done_before: bool = False
    """It did happen, but for other input. The question is whether that covers this."""
    reconciling: bool = False
    """The next attempt asks the task's `reconcile`."""
    failure: Failure | None = None
    """What goes down the chain if `reconcile` can't tell."""

    @property
    def holds_up(self) -> bool:
        """Whether an abort or an undo must wait for it."""
        return not (self.waived or self.done_before or (self.quiet and not self.undoes))


@dataclass(slots=True)
class Claim(Piece):
    """On a running step that can't simply be dropped or repeated: what the code that runs it says of it."""

    stored_as = "claim"
    repeatable: bool
    undoes: bool
    timeout: float | None


@dataclass(slots=True)
class Revisits(Piece):
    """On a transaction whose steps may have run before: in itself, or in the `earlier` ones that it follows."""

    stored_as = "revisits"
    earlier: list[int] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    """By process, the definition of a record that went back from it to an earlier one, and so no longer names it."""

    @classmethod
    def after(cls, last: list[Txn], earlier: list[int]) -> "Revisits":
        """For the successor of `last`, which is empty once that is purged."""
        return cls(earlier, {name: at for one in last if cls in one.data for name, at in one.data[cls].left.items()})


@dataclass(slots=True)
class Again(Piece):
    """On a rerun: the steps that are to be done anew, unless they have been since the number `since`."""

    stored_as = "again"
    steps = ("ids",)
    ids: list[str]
    since: int
    first: int
    """The transaction that had the first input."""


@dataclass(slots=True)
class HasUndos(Piece):
    """On a root whose family has kept something to undo."""

    stored_as = "undos"


@dataclass(slots=True)
class HasMarks(Piece):
    """On a root whose family has rows among its undos that undo nothing."""

    stored_as = "marks among undos"


class _Known(NamedTuple):
    id: int
    turn: int
    times: int
    stage: str
    kind: str
    node: str
    holder: int | None
    digest: str | None
    note: str | None


_KNOWN = f"SELECT {', '.join(_Known._fields)} FROM {{effect}} WHERE top_id = ? AND step = ?"
_LAST_TURN = "SELECT turn FROM {effect} WHERE top_id = ? AND step = ? AND passed = 1 ORDER BY turn DESC LIMIT 1"
_IN_HISTORY = """
    SELECT 1 FROM {record} r JOIN {history} h ON h.record_id = r.id
    WHERE (r.txn_id {in} OR r.id = ?) AND h.kind = 'step.completed' AND h.process = ? AND h.step {in} LIMIT 1"""
_FIRST_DONE = """
    SELECT min(h.id + 0) FROM {record} r JOIN {history} h ON h.record_id = r.id
    WHERE r.txn_id = ? AND h.kind = 'step.completed' AND h.process = ? AND h.step {in}"""
_BEGUN = """
    SELECT 1 FROM {record} r JOIN {history} h ON h.record_id = r.id
    WHERE r.txn_id {in} AND h.process = ? AND h.step {in}
    AND (h.kind = 'command.completed' OR h.kind = 'operator.settle' AND replace(h.detail, ':true', '') <> h.detail)"""


def key_name(token: Token) -> str:
    """What the idempotency key is made from. An undo's seed comes from its effect's, whichever process runs it."""
    step = first_name(token, token.node) if token.record.txn.data else token.node
    name = f"{token.seed} {UNDO}" if step == UNDO else f"{token.seed} {token.process} {step}"
    effect = token.data.get(Effect)
    return f"{name} #{effect.turn}.{effect.times}" if effect and (effect.turn or effect.times) else name


def is_to_act(token: Token) -> bool:
    """Whether the token's next attempt runs its task. It may also route a failure, reconcile or give a result."""
    doubt, effect = token.data.get(Doubt), token.data.get(Effect)
    return not (Routed in token.data or (doubt and doubt.reconciling) or (effect and effect.stands))


def step_name(changes: "Changes", token: Token) -> str:
    return f"{token.seed} {token.process} {first_name(token, origin(changes.node(token)).id)}"


def origin(node: "Node") -> "Node":
    return origin(node.stands_in_for) if node.stands_in_for else node


def is_looped(changes: "Changes", token: Token) -> bool:
    return token.seed.startswith(LOOPED) or origin(changes.node(token)).looped


def identify(changes: "Changes", token: Token) -> Effect:
    """The token's effect, looked up the first time if its step can have come before."""
    if effect := token.data.get(Effect):
        return effect
    effect = token.data.put(Effect())
    if is_looped(changes, token):
        _take_turn(changes, token, effect)
    elif Revisits in token.record.txn.data:
        if rows := _known(changes, token, ""):
            _recall(changes, token, effect, rows)
        elif _is_in_history(changes, token):
            effect.done_by, effect.guessed = token.node, token.parent_id is not None or is_apart(changes, token)
            effect.stands = not (effect.guessed or changes.node(token).repeatable)
    changes.save(token)
    again = token.record.txn.data.get(Again)
    if again and effect.done_by and (effect.row or 0) < again.since and origin(changes.node(token)).id in again.ids:
        renew(changes, token)
    return token.data[Effect]


def _known(changes: "Changes", token: Token, condition: str) -> list[_Known]:
    rows = changes.query(_KNOWN + condition, top_of(token.record.txn), step_name(changes, token))
    return sorted(_Known(*row) for row in rows)


def _take_turn(changes: "Changes", token: Token, effect: Effect) -> None:
    """The first turn that no token has got past or is at, else a new one. So a turn that failed keeps its key."""
    rows = _known(changes, token, " AND passed = 0")
    taken = {row.turn for row in rows if _is_held(changes, row)}
    if free := {row.turn for row in rows} - taken:
        effect.turn = min(free)
        _recall(changes, token, effect, [row for row in rows if row.turn == effect.turn])
    else:
        passed = changes.query(_LAST_TURN, top_of(token.record.txn), step_name(changes, token))
        effect.turn = max([-1, *taken, *(row[0] for row in passed)]) + 1
    if token.parent_id is None:
        return
    if effect.row:  # another token may come here meanwhile
        changes.update("effect", effect.row, holder=token.id)
    else:
        write(changes, token, Stage.OPEN)


def _is_held(changes: "Changes", row: _Known) -> bool:
    holder = changes.token(row.holder) if row.holder else None
    return bool(holder and Effect in holder.data and holder.data[Effect].row == row.id)


def _recall(changes: "Changes", token: Token, effect: Effect, rows: list[_Known]) -> None:
    effect.times = max(row.times for row in rows)
    rows = [row for row in rows if row.times == effect.times]
    if any(row.stage == Stage.UNDONE for row in rows):
        effect.times += 1
    elif row := next((row for row in rows if row.kind in (Kind.STEP, Kind.GIVEN)), None):
        effect.row = row.id
        if row.stage in (Stage.DONE, Stage.FINAL):
            doer = changes.graph(token).nodes.get(_doer(changes, token, row.node))  # a fallback may be gone
            effect.done_by = doer.id if doer else token.node
            effect.stands = row.digest is not None or not (doer and doer.repeatable)
        elif row.stage == Stage.LEFT and row.note and (doubt := Boxed.read(row.note)).repeatable:
            doubt.waived, doubt.reconciling, doubt.failure = False, False, None
            token.data.put(doubt)


def _doer(changes: "Changes", token: Token, was: str) -> str:
    """The step itself or one of its fallbacks, whatever the step was called then."""
    step = origin(changes.node(token)).id
    return step + "".join(was.partition(">")[1:]) if ">" not in step else was


def _is_in_history(changes: "Changes", token: Token) -> bool:
    txn = token.record.txn
    txns = txn.data[Revisits].earlier + [txn.id] * (not is_apart(changes, token))
    return bool(changes.query(_IN_HISTORY, txns, token.record_id, token.process, known_as(token, token.node)))


def was_done_by_forerunner(changes: "Changes", token: Token) -> bool:
    """Whether a row or a called record may have done its step as an earlier record, before a start over."""
    txn = token.record.txn
    if Revisits not in txn.data or not is_apart(changes, token) or is_looped(changes, token):
        return False
    firsts, step = changes.notes.setdefault(Revisits, {}), (txn.id, token.process, token.node)
    if step not in firsts:  # once for all the rows of a bulk action
        [(firsts[step],)] = changes.query(_FIRST_DONE, txn.id, token.process, known_as(token, token.node))
    began = changes.link.value("SELECT min(id) FROM {history} WHERE record_id = ?", token.record_id)
    return bool(firsts[step] and firsts[step] < began)


def was_begun(changes: "Changes", token: Token) -> bool:
    """Whether a part of the step, such as a script's command, was done in a transaction that this one follows."""
    earlier = token.record.txn.data[Revisits].earlier if Revisits in token.record.txn.data else []
    return bool(earlier and changes.query(_BEGUN, earlier, token.process, known_as(token, token.node)))


def write(changes: "Changes", token: Token, stage: Stage, kind: Kind = Kind.STEP, **columns: Any) -> int:
    """Store the token's effect in place of its earlier row. If it was done before, it keeps its id, which is its
    place among the undos; `passed_at` then has its place in this run.
    """
    effect = identify(changes, token)
    if effect.row:
        changes.query("DELETE FROM {effect} WHERE id = ?", effect.row)
    effect.row = effect.row if effect.row and effect.done_by else changes.number()
    add(changes, token, effect.row, kind, stage, **columns)
    return effect.row


def add(changes: "Changes", token: Token, number: int, kind: Kind, stage: Stage, **columns: Any) -> None:
    record, effect = token.record, token.data.get(Effect) or Effect()
    root = record.txn.root
    row = {
        "id": number, "kind": kind.value, "stage": stage.value, "step": step_name(changes, token), "turn": effect.turn,
        "times": effect.times, "passed": 0, "undoable": 0, "top_id": top_of(record.txn), "root_id": root.id,
        "txn_id": record.txn_id, "record_id": record.id, "definition": record.definition, "node": token.node,
        "seed": token.seed, "holder": token.id, "status": record.txn.own_status, "anchor": None, "scope": "",
        "input": None, "digest": None, "result": None, "note": None, "nested": int(token.id != token.record_id),
        "passed_at": changes.number() if effect.done_by else None,
    } | columns  # fmt: skip
    if row["undoable"]:
        row["holder"], row["anchor"] = None, next((one.id for one in list(ancestors(changes, token))[::-1]), None)
        if (flag := HasUndos if kind in (Kind.STEP, Kind.HANDLER) else HasMarks) not in root.data:
            root.data.put(flag())
            changes.save(root)
    changes.add("effect", **row)


def renew(changes: "Changes", token: Token) -> None:
    """From now on the step is another effect, with another key. The earlier one stays as it is."""
    earlier = identify(changes, token)
    token.data.put(Effect(earlier.turn, earlier.times + 1))
    write(changes, token, Stage.OPEN)


def any_doubt(changes: "Changes", token: Token) -> bool:
    """Whether a step that runs beside the token's, in its transaction, is in doubt."""
    if token.parent_id is None and token.record.txn.live == 1:
        return False
    sql = f"SELECT 1 FROM {{effect}} WHERE root_id = ? AND stage = '{Stage.DOUBT}' AND txn_id + 0 = ? LIMIT 1"
    return bool(changes.query(sql, token.root_id, token.record.txn_id))
