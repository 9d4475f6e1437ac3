"""The one node that undoes effects, newest first. An undo is an effect too, with its task's options and limits."""

import math
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from odf.core import Failure, TaskOutput
from odf.engine.attempt.attempt import Attempt, Outcome
from odf.engine.commit import seeds
from odf.engine.commit.changes import Changes
from odf.engine.commit.rows import EXEMPT, Token, Txn
from odf.engine.definition.graph import Node
from odf.engine.family import doubts, errors, kin, lifecycle, stopping, undo_log
from odf.engine.family.effects import UNDO, Claim, Doubt, HasUndos, Kind
from odf.engine.family.undo_log import Rewind, Undo, Undoing
from odf.engine.seams import Course, Move

if TYPE_CHECKING:
    from odf.engine.engine import Engine

RETRIES = 5


def start_undoing(changes: Changes, token: Token, scope: str | None = None) -> None:
    """Undo the transaction's finished steps, or those whose scope starts with `scope`, while `token` waits.

    Without a scope, the token then has a `Rewind` if anything was undone.
    """
    if scope is None and any(one.node == UNDO for one in kin.ancestors(changes, token)):
        return  # it is a part of an undo itself
    if scope is None and _may_undo(changes, token) and stopping.stop_beside(changes, token):
        token.data.need(Rewind).cut = True
    changes.wait(token)
    changes.spawn(token, UNDO, Undoing(scope)).role = EXEMPT


def _may_undo(changes: Changes, token: Token) -> bool:
    """Whether a record with several tokens has anything to undo, or will when its running steps have ended."""
    if token.id == token.record_id:
        return False
    if HasUndos in token.record.txn.root.data or kin.HasChildren in token.record.txn.data:
        return True
    others = changes.tokens("t.root_id = ?", token.root_id)
    return any((terms := one.data.get(Claim) or one.data.get(Doubt)) and terms.undoes for one in others)


class UndoNode(Node):
    """Every graph has it. Its token takes one undo at a time, and ends when none is left."""

    kind = "undo"

    def __init__(self) -> None:
        super().__init__(UNDO)
        self.recoveries.append(_retry_then_ask)

    def enter(self, changes: Changes, token: Token) -> None:
        undoing = token.data[Undoing]
        if undoing.effect or _waits_for_branches(changes, token) or _waits_for_children(changes, token):
            return
        while undo := undo_log.newest(changes, token):
            if undo.is_mark:
                self._drop(changes, token, undo)
            elif undo_log.has_doubts(changes, token):
                changes.delay(token, None, doubts.wait_key(token))
                return
            else:
                self._take(changes, token, undo)
                return
        changes.end(token, "aborted")
        if undoing.aborts:
            lifecycle.conclude(changes, token.record.txn)

    def _take(self, changes: Changes, token: Token, undo: Undo) -> None:
        changes.update("effect", undo.id, holder=token.id)
        token.data[Undoing].effect = undo
        node = self.acting(changes.engine, token)
        token.seed, token.queue = seeds.derive(undo.seed, undo.node, undo.turn, undo.times, UNDO), node.queue
        node.start_undo(changes, token, undo)

    def _drop(self, changes: Changes, token: Token, undo: Undo) -> None:
        undo_log.drop(changes, token, undo)
        if token.data[Undoing].scope is None and (asker := changes.parent(token)):
            _rewind_to(changes, asker, undo)

    def proceed(self, changes: Changes, token: Token) -> None:
        """This undo is done, or an operator says so."""
        undoing = token.data[Undoing]
        assert undoing.effect
        record = undoing.effect.record_id
        of: dict[str, Any] = {} if record == token.record_id else {"of": changes.engine.ids.public(record)}
        changes.log("step.undone", token, undone=undoing.effect.node, **of)
        self._drop(changes, token, undoing.effect)
        changes.move(token, UNDO, Undoing(undoing.scope, undoing.aborts))
        if stopping.Stopped in token.data:
            stopping.review(changes, token)

    def acting(self, engine: "Engine", token: Token) -> Node:
        undo = token.data[Undoing].effect if Undoing in token.data else None
        return engine.catalog.by_hash[undo.definition].nodes[undo.node] if undo else self

    def variables(self, token: Token) -> str:
        undo = token.data[Undoing].effect if Undoing in token.data else None
        return undo.input if undo else super().variables(token)

    def execute(self, attempt: Attempt) -> TaskOutput | Awaitable[TaskOutput]:
        if not (undo := attempt.token.data[Undoing].effect):
            return super().execute(attempt)
        attempt.resolve(attempt.acting.undo(attempt, undo))
        return Undone()


def _waits_for_branches(changes: Changes, token: Token) -> bool:
    asker = changes.parent(token)
    return bool(asker and Rewind in asker.data and stopping.waits_for_beside(changes, token))


def _waits_for_children(changes: Changes, token: Token) -> bool:
    """A parent that takes its steps back first aborts the independent children that are still open."""
    txn, asker = token.record.txn, changes.parent(token)
    if not asker or token.data[Undoing].scope is not None or kin.HasChildren not in txn.data:
        return False
    below = kin.below(changes, asker) if kin.is_apart(changes, asker) else kin.members(changes, txn)
    children = [one for one in below if one.root is one and one is not txn and one is not txn.root and kin.is_open(one)]
    for child in children:
        _rewind_below(changes, asker, child)
    return lifecycle.abort_and_wait(changes, token, children)


def _rewind_below(changes: Changes, asker: Token, member: Txn) -> None:
    while member.parent_id and member.parent_id != asker.record.txn_id:
        member = changes.txn(member.parent_id)
    rewind = asker.data.need(Rewind)
    if split := member.data.get(kin.SplitFrom):
        rewind.mark = min(rewind.mark or split.mark, split.mark)
    changes.save(asker)


def _rewind_to(changes: Changes, asker: Token, undo: Undo) -> None:
    rewind = asker.data.get(Rewind)
    if undo.txn_id != asker.record.txn_id:
        if not undo.is_mark:
            _rewind_below(changes, asker, changes.txn(undo.txn_id))
    elif not undo.is_mark or (rewind and _led_to(changes, asker, undo, rewind)):
        asker.data.need(Rewind).start = undo
        changes.save(asker)


def _led_to(changes: Changes, asker: Token, mark: Undo, rewind: Rewind) -> bool:
    """Whether what has been undone so far came of the fan-out or the scope that this row marks."""
    if mark.kind == Kind.SCOPE:
        return rewind.start is not None and undo_log.is_enclosed(changes, rewind.start, asker)
    return mark.kind == Kind.ROWS or (mark.kind == Kind.SPLIT and mark.id >= (rewind.mark or math.inf))


@dataclass(slots=True)
class Undone(Move):
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        changes.node(token).proceed(changes, token)


class UndoFailed(Move):
    """Tried again with a growing wait, if it may be repeated; then an open error, whatever the module."""

    course = Course.ASKS

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        undoing, doubt = token.data[Undoing], token.data.get(Doubt)
        assert outcome.failure
        undoing.tries += 1
        if undoing.tries <= RETRIES and (not doubt or doubt.repeatable) and outcome.failure.code != "MISSING_STEP":
            changes.delay(token, changes.now + 2**undoing.tries)
            return
        node = changes.acting(token)
        errors.open_error(changes, token, outcome.failure)
        message = f"Undoing '{node.id}' failed: {outcome.failure.message}"
        changes.alert("undo_failed", message, token, once_per=outcome.failure.group(node.name))


def _retry_then_ask(attempt: Attempt, failure: Failure) -> Move:
    attempt.engine.log.warning(
        "Undoing '{}' failed with {}: {}", attempt.acting.id, failure.code, failure.message[:300]
    )
    return UndoFailed()
