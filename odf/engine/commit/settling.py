"""Puts an attempt's outcome into a commit, and sees that the effect's state follows it."""

from dataclasses import dataclass
from typing import TypeGuard

from odf.engine.attempt.attempt import Outcome
from odf.engine.commit.changes import Changes
from odf.engine.commit.moves import Postpone, Proceed, Skip
from odf.engine.commit.rows import Routed, Token, data_text
from odf.engine.commit.state import Lifetime, Piece
from odf.engine.definition.graph import Node
from odf.engine.family import doubts, errors, keeping, kin, lifecycle, restart, stopping, undo_log
from odf.engine.family.effects import UNDO, Claim, Doubt, Effect
from odf.engine.family.stopping import Stopped
from odf.engine.family.undo import start_undoing
from odf.engine.seams import Course, Gate, Move, Result


@dataclass(slots=True)
class Mishaps(Piece):
    """A piece that counts what has gone wrong at this step through no failure of its task."""

    stored_as = "mishaps"
    lifetime = Lifetime.FAILURE
    lost: int = 0
    """Workers that died with it since it last ran to its end. `deaths` counts those for which it is to blame."""
    deaths: int = 0
    crowd: int = 0
    """Once it was lost twice: how many such records of its process may run at once."""
    conflicts: int = 0
    not_done: int = 0
    """Attempts that `reconcile` found not to have happened."""


class Reconciled(Move):
    """A move of the asking of `reconcile`, when that gives no result."""

    event = None
    course = Course.ASKS


def gates_of(changes: Changes, token: Token) -> list[Gate]:
    if token.node == UNDO:
        return [gate for gate in changes.acting(token).gates if gate.limits]
    return changes.node(token).gates


def settle(changes: Changes, token: Token, outcome: Outcome) -> None:
    move, failure, data = outcome.move, outcome.failure, token.data
    token.owner, kind, detail, number = None, move.event, None, token.attempt + 1
    if outcome.output:
        outcome.output.apply(changes, token)
    if not (is_plain := not data and not failure):
        routed = data.pop(Routed)
        if outcome.ran and Mishaps in data:
            data[Mishaps].lost = data[Mishaps].crowd = 0
        if outcome.doubt:
            doubts.note(changes, token, outcome.doubt, outcome.given)
        elif outcome.returned:
            keeping.keep_unsaved(changes, token)
        if failure:
            counts = routed.counts if routed else True
            token.attempt += counts and move.uses_attempt
            kind = "step.failed" if counts else None
            cause = {"type": failure.type.value, "code": failure.code, "message": failure.message[:1000]}
            detail = data_text(cause | ({"undone": changes.acting(token).id} if token.node == UNDO else {}))
        elif not outcome.ran and isinstance(move, Result):
            kind = "effect.kept"
    if kind:
        line = (changes.now, kind, token.process, token.node, token.record_id, number, outcome.seconds, None, detail)
        changes.history.append((*line, int(bool(failure) or kind == "effect.kept")))
    for gate in changes.node(token).gates if is_plain else gates_of(changes, token):
        gate.settled(changes, token, outcome)
    if is_plain:
        for write in outcome.writes:
            write.apply(changes, token)
        move.apply(changes, token, outcome)
    elif failure or isinstance(move, Postpone | Reconciled):
        _take_no_result(changes, token, outcome)
    else:
        _take_result(changes, token, outcome)


def _take_result(changes: Changes, token: Token, outcome: Outcome) -> None:
    move, doubt = outcome.move, token.data.get(Doubt)
    if doubt and isinstance(move, Skip) and outcome.ran and doubt.holds_up:
        token.data.pop(Claim)
        doubt.quiet = False
        doubts.ask(changes, token)  # that it should not run now says nothing of whether it ran before
        return
    if doubt and doubt.reconciling:
        changes.log("effect.reconciled", token, happened=True)
        token.data.put(Claim(doubt.repeatable, doubt.undoes, None))  # on the terms of the code that ran it
    given = outcome.given or (keeping.input_of(changes, token) if doubt else None)
    doubts.dispel(changes, token)
    node, status = changes.node(token), token.record.txn.own_status
    is_stopped = Stopped in token.data and token.node != UNDO
    first = changes.number() if is_stopped else 0
    for write in outcome.writes:
        write.apply(changes, token)
    if (
        _has_effect(move)
        and (Claim in token.data or Effect in token.data)
        and (node.undoes or not node.read_only or doubt)
    ):
        keeping.keep(changes, token, move, given or node.variables(token), status, passed=not is_stopped)
    elif isinstance(move, Result) and not is_stopped:
        keeping.pass_over(changes, token)
    token.data.pop(Claim)
    if is_stopped and move.is_part:
        move.apply(changes, token, outcome)
    if is_stopped:
        _take_back(changes, token, move, first)
    elif doubt and undo_log.Rewind in token.data:
        restart.rewind(changes, token)
    else:
        move.apply(changes, token, outcome)


def _has_effect(move: Move) -> TypeGuard[Result]:
    return isinstance(move, Result) and not isinstance(move, Skip)


def _take_back(changes: Changes, token: Token, move: Move, first: int) -> None:
    """A step has finished after it was stopped. An abort undoes it with the rest, and an interrupt does so here.

    One that was done before its record started over stands, since later steps may have built on it.
    """
    node, effect = changes.node(token), token.data.get(Effect)
    if _has_effect(move):
        node.completed_late(changes, token, move.patch if isinstance(move, Proceed) else {})
    if _has_effect(move) and kin.Ending not in token.record.txn.data and not (effect and effect.is_done):
        if scope := undo_log.set_apart(changes, token, first):
            start_undoing(changes, token, scope)
            return
        if not node.read_only:
            stopping.alert_standing(changes, token)
    stopping.review(changes, token)


def _take_no_result(changes: Changes, token: Token, outcome: Outcome) -> None:
    move, doubt = outcome.move, token.data.get(Doubt)
    token.data.pop(Claim)
    if doubt and outcome.waives and move.course is not Course.ASKS and not doubts.allows(doubt, move):
        doubts.waive(changes, token)
        if move.course is not Course.GIVES_UP:
            doubts.leave(changes, token)
            doubt = None
    if Stopped in token.data and token.node != UNDO and not isinstance(move, Reconciled):
        if doubt and doubt.holds_up and outcome.failure:
            doubt.quiet = False
            doubts.ask(changes, token, outcome.failure)
        elif doubt and doubt.holds_up:
            move.apply(changes, token, outcome)
        else:
            stopping.review(changes, token)
    elif doubt and not doubts.allows(doubt, move):
        doubts.ask(changes, token, outcome.failure)
        lifecycle.arrive(changes, token.record.txn.root)
    elif outcome.failure and move.passes and not may_pass(changes.node(token), token):
        errors.open_error(changes, token, outcome.failure)
    elif isinstance(move, Postpone) and undo_log.Rewind in token.data:
        restart.rewind(changes, token, due=changes.now + move.delay)
    else:
        for write in outcome.writes:
            write.apply(changes, token)
        effect = token.data.get(Effect)
        if move.passes or (move.is_final and effect and effect.is_done):
            keeping.pass_over(changes, token)  # a loop may go on without a child that is given up
        move.apply(changes, token, outcome)


def may_pass(node: Node, token: Token) -> bool:
    """Whether an output from the chain may stand for the step. None decides a branch, or makes up for undone work."""
    return not (node.unskippable or undo_log.Rewind in token.data)


def happened(changes: Changes, token: Token, result: Result) -> None:
    """A person says that the step in doubt did happen."""
    doubt = token.data[Doubt]
    if token.node == UNDO:
        doubts.dispel(changes, token)
        changes.node(token).proceed(changes, token)
    elif isinstance(result, Proceed) and changes.node(token).takes_up(changes, token, result.patch):
        doubts.dispel(changes, token)
        go_on(changes, token)
    else:
        doubt.reconciling = False
        token.data.put(Claim(doubt.repeatable, doubt.undoes, None))
        _take_result(changes, token, Outcome(result, [], ran=False))


def go_on(changes: Changes, token: Token) -> None:
    """The doubt is gone, so the step runs again, unless it was stopped meanwhile."""
    if Stopped in token.data and token.node != UNDO:
        stopping.review(changes, token)
    else:
        restart.rewind(changes, token)
