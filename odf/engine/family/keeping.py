"""What an effect's row keeps of its step's input and result, and reading that back when the step comes again."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING

import orjson

from odf.engine.commit.rows import Token
from odf.engine.commit.state import Boxed
from odf.engine.family.effects import (
    Claim,
    Doubt,
    Effect,
    Kind,
    Revisits,
    Stage,
    identify,
    is_looped,
    origin,
    step_name,
    write,
)
from odf.engine.family.kin import top_of
from odf.engine.seams import Result
from odf.store import Link

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes

# A start over finds the turns to make again by their record, so it must not be that of an earlier transaction.
_PASS = """
    UPDATE {effect} SET passed = 1, passed_at = ?,
        record_id = CASE WHEN txn_id = ? OR undoable = 1 OR stage = 'undone' THEN record_id ELSE ? END
    WHERE top_id = ? AND step = ? AND passed = 0 AND turn = ?"""


def keep(changes: "Changes", token: Token, result: Result, given: str, found_status: str, passed: bool) -> None:
    """The step is done. `given` was its input, and `found_status` the transaction's status before it."""
    node, effect, claim = changes.node(token), identify(changes, token), token.data.get(Claim)
    once = effect.stands or not (claim or node).repeatable
    undoable = node.compensates or bool(claim and claim.undoes and node.kind == "missing")
    if effect.row and effect.done_by and _stage_of(changes, effect.row) == Stage.FINAL:
        changes.update("effect", effect.row, passed=int(passed), passed_at=changes.number(), record_id=token.record_id)
    elif once or node.undoes or undoable or effect.row or node.stands_in_for or is_looped(changes, token):
        status, number = token.record.txn.own_status, effect.row if effect.done_by else None
        write(
            changes, token, Stage.DONE, passed=int(passed), undoable=int(undoable), status=found_status,
            input=given if undoable else None, digest=digest(given) if once else None,
            result=Boxed.text(result) if once or undoable else None,
            note=status if status != found_status else None,
            scope=node.undo_scope(changes, token, number or changes.number()) if undoable else "",
        )  # fmt: skip
    else:
        return
    _mark_passed(changes, token, effect, passed)


def keep_unsaved(changes: "Changes", token: Token) -> None:
    """A step without an undo has returned, and its result could not be saved. It is done, and runs again for that."""
    effect = identify(changes, token)
    if not (effect.is_done or Doubt in token.data or changes.node(token).read_only):
        write(changes, token, Stage.DONE)
        effect.done_by, effect.guessed = token.node, False


def keep_skip(changes: "Changes", token: Token, skip: Result) -> None:
    """A person has skipped a step that must not repeat."""
    given, stored = changes.node(token).variables(token), Boxed.text(skip)
    write(changes, token, Stage.DONE, passed=1, digest=digest(given), result=stored)
    pass_over(changes, token)


def keep_given(changes: "Changes", token: Token, given: Result) -> None:
    stored = Boxed.text(given)
    write(changes, token, Stage.DONE, Kind.GIVEN, passed=1, undoable=1, input="", result=stored)
    _mark_passed(changes, token, token.data[Effect], True)


def given_before(changes: "Changes", token: Token) -> Result | None:
    """What the token's step was given before its record started over, if that still stands."""
    if Revisits in token.record.txn.data and identify(changes, token).done_by:
        changes.flush("{effect}")
        return stored.result if (stored := read_stored(changes.link, token)) else None
    return None


def pass_over(changes: "Changes", token: Token) -> None:
    """The token goes on without the step's result, as after a skip. In a loop, that uses up the turn."""
    if (Effect in token.data or not origin(changes.node(token)).read_only) and is_looped(changes, token):
        effect = identify(changes, token)
        if not effect.row:
            write(changes, token, Stage.OPEN)
        _mark_passed(changes, token, effect, True, force=True)


def _mark_passed(changes: "Changes", token: Token, effect: Effect, passed: bool, force: bool = False) -> None:
    if passed and (force or effect.times or effect.done_by) and is_looped(changes, token):
        txn, name = token.record.txn, step_name(changes, token)
        changes.query(_PASS, changes.number(), txn.id, token.record_id, top_of(txn), name, effect.turn)


def _stage_of(changes: "Changes", row: int) -> str | None:
    return next((found[0] for found in changes.query("SELECT stage FROM {effect} WHERE id = ?", row)), None)


def input_of(changes: "Changes", token: Token) -> str | None:
    changes.flush("{effect}")
    return read_input(changes.link, token)


def read_input(link: Link, token: Token) -> str | None:
    """What the attempt that is in doubt was given. Parallel branches may have changed the record since."""
    effect = token.data.get(Effect)
    sql = f"SELECT input FROM {{effect}} WHERE id = ? AND stage IN ('{Stage.DOUBT}', '{Stage.LEFT}')"
    given: str | None = link.value(sql, effect.row) if effect and effect.row else None
    return given


@dataclass(frozen=True, slots=True)
class Stored:
    """A step that is done: its result, the digest of its input, and the status that it set, if any."""

    result: Result
    digest: str | None
    status: str | None


def read_stored(link: Link, token: Token) -> Stored | None:
    rows = link.all("SELECT result, digest, note FROM {effect} WHERE id = ?", token.data[Effect].row or 0)
    return next((Stored(Boxed.read(row[0]), *row[1:]) for row in rows if row[0]), None)


def digest(variables: str, like: str | None = None) -> str:
    """Of the user's variables, with their names. With `like`, of those that this digest was made from.

    So what a step, a later one or a parallel one has added since doesn't count as a change.
    """
    given = orjson.loads(variables)
    names = orjson.loads(like)[1:] if like else sorted(name for name in given if not name.startswith("_"))
    text = orjson.dumps([given.get(name) for name in names], option=orjson.OPT_SORT_KEYS)
    return orjson.dumps([blake2b(text, digest_size=12).hexdigest(), *names]).decode()
