"""The one way to stop work: for an abort, a time limit, a BPMN interrupt, or a record that starts over.

What is at rest, or runs a step that may simply be dropped, goes at once. A step that can't be repeated or has an undo
is waited for, and so is a doubt. Their tokens stay, with those above them, until it is known what happened.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import is_
from typing import TYPE_CHECKING

from odf.core import Failure, InDoubt, OutcomeUnknown, StepTimeout
from odf.engine.commit import views
from odf.engine.commit.rows import FAILED, GONE, Delayed, Routed, Token
from odf.engine.commit.state import Boxed, Lifetime, Piece
from odf.engine.family import doubts, effects, kin
from odf.engine.family.effects import Claim, Doubt
from odf.engine.family.errors import OpenError
from odf.engine.family.undo_log import Undoing
from odf.engine.seams import Sequel

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes

GRACE = 60.0
"""Seconds to wait for a running step that has no timeout."""
WAIT_KEY = "stopping"


@dataclass(slots=True)
class Stopped(Piece):
    """The token goes no further. When it has come to rest it is removed, or else `then` follows."""

    stored_as = "stopped"
    lifetime = Lifetime.TOKEN
    outcome: str
    then: Boxed | None = None


@dataclass(slots=True)
class Stopping(Piece):
    """The token waits until `left` more of its children have been stopped."""

    stored_as = "stopping"
    then: Boxed
    left: int


def stop_below(
    changes: "Changes", token: Token, then: Sequel, reason: str, spare: Callable[[Token], bool] | None = None
) -> None:
    """Stop all that is below the token, and close its error for `reason`. `then` follows now, or when that is over."""
    token.data.pop(Stopping)
    children = [one for one in changes.children(token) if Stopped in one.data or not (spare and spare(one))]
    left = sum(not stop(changes, child) for child in children)
    changes.release(token, reason)
    if left:
        token.data.put(Stopping(Boxed.of(then), left))
        changes.wait(token, WAIT_KEY)
    else:
        then.follow(changes, token)


def stop_beside(changes: "Changes", token: Token) -> bool:
    """Stop the record's other branches, and what watches over this one. Says whether there were any."""
    line = [token, *kin.around(changes, token)]
    crowded = [(below, above) for below, above in pairwise(line) if above.pending > 1]
    for below, above in crowded:
        stop_below(changes, above, _Alone(), "aborted", spare=partial(is_, below))
        changes.node(above).cut_short(changes, above)
        changes.save(above)
    return bool(crowded)


def waits_for_beside(changes: "Changes", token: Token) -> bool:
    """Put the token off while those are still being stopped."""
    if waits := any(Stopping in one.data for one in kin.around(changes, token)):
        changes.delay(token, None, _beside_key(token))
    return waits


def _beside_key(token: Token) -> str:
    return f"{WAIT_KEY}:beside {token.record_id}"


@dataclass(slots=True)
class _Alone(Sequel):
    stored_as = "alone"
    needs_node = False

    def follow(self, changes: "Changes", token: Token) -> None:
        changes.wait(token)
        changes.signal(_beside_key(token), 1_000_000)


def end_record(changes: "Changes", token: Token) -> None:
    """End the token's record, wherever in it the token is."""
    stop_below(changes, kin.main_of(changes, token), _End(), "cancelled")


@dataclass(slots=True)
class _End(Sequel):
    stored_as = "end"
    needs_node = False

    def follow(self, changes: "Changes", token: Token) -> None:
        views.merge(changes, token)
        changes.move(token, None)


def stop(changes: "Changes", token: Token, outcome: str = "aborted", whole: bool = False) -> bool:
    """Stop the token and all below it, and say whether it is gone already."""
    if token.state != GONE and halt(changes, token, outcome, whole):
        changes.remove(token, outcome)
    return token.state == GONE


def halt(changes: "Changes", token: Token, outcome: str, whole: bool) -> bool:
    """The same, but a token that is at rest is left to the caller. With `whole`, so are its split children."""
    was_stopped = Stopped in token.data
    token.data.put(Stopped(outcome))
    changes.save(token)
    if (undoing := token.data.get(Undoing)) and undoing.effect:
        _see_through(changes, token, undoing)
        return False
    if was_stopped and not whole:
        return False
    token.data.pop(Stopping)
    if kin.Children in token.data:
        _stop_children(changes, token, whole)
    for child in changes.children(token):
        stop(changes, child, outcome, whole)
    return _is_at_rest(changes, token)


def _see_through(changes: "Changes", token: Token, undoing: Undoing) -> None:
    """An undo that has begun is finished first. One that has failed is given another chance."""
    if OpenError in token.data and Doubt not in token.data:
        changes.release(token, "retried")
        undoing.tries = 0
        changes.ready(token)


def _stop_children(changes: "Changes", token: Token, whole: bool) -> None:
    children = [] if whole else [child for child in kin.children_of(changes, token) if kin.is_open(child)]
    token.pending = len(children)
    for child in children:
        child.data[kin.SplitFrom].arrived = False
        changes.save(child)
        changes.abort(child)
    if not children:
        token.data.pop(kin.Children)


def review(changes: "Changes", token: Token) -> None:
    """Something that a stopped token waited for is over."""
    if not _is_at_rest(changes, token):
        return
    stopped = token.data[Stopped]
    if stopped.then:
        stopped.then.open().follow(changes, token)
    elif (parent := changes.remove(token, stopped.outcome)) and Stopped in parent.data:
        review(changes, parent)
    elif parent and (stopping := parent.data.get(Stopping)):
        stopping.left -= 1
        if not stopping.left:
            go_on(changes, parent)


def go_on(changes: "Changes", token: Token) -> None:
    """All below the token has been stopped."""
    stopping = token.data[Stopping]
    token.data.pop(Stopping)
    if not changes.node(token).follow(changes, token, stopping.then.open()):
        token.data.put(stopping)


def review_soon(changes: "Changes", token: Token) -> None:
    """The same as a timer, so that a failure in what follows harms only this record."""
    token.data.pop(Delayed)
    changes.wait(token, WAIT_KEY, changes.now)


def has_nothing_to_run(token: Token) -> bool:
    """A stopped token runs only to settle a doubt, to finish an undo, or to take a failure to the chain."""
    is_stopping = Stopped in token.data or Stopping in token.data
    return is_stopping and not any(piece in token.data for piece in (Doubt, Undoing, Routed))


def _is_at_rest(changes: "Changes", token: Token) -> bool:
    """If not, this sees to it that the token gets there."""
    doubt = token.data.get(Doubt)
    ending = token.record.txn.data.get(kin.Ending)
    goes_on = ending is not None and ending.status != "ABORTED"  # and would only come to the same question again
    doubt = doubt if doubt and (doubt.holds_up or (doubt.done_before and goes_on)) else None
    if token.owner and (doubt or Claim in token.data):
        claim = token.data.get(Claim)
        token.due, changes.timed = token.due or changes.now + ((claim and claim.timeout) or GRACE), True
        return False
    node = changes.node(token)
    if token.owner:
        if not node.read_only and Doubt not in token.data and effects.is_to_act(token):
            cause = Failure.of(OutcomeUnknown("STOPPED", "its record went on while it ran; its outcome is unknown"))
            doubts.note(changes, token, Doubt(cause, token.node, token.version, changes.now, True, False, quiet=True))
        abandon(changes, token)
    token.data.pop(Delayed)
    if doubt:
        _pursue(changes, token, doubt)
        return False
    changes.release(token, token.data[Stopped].outcome)
    token.data.pop(Routed)
    if token.pending:
        changes.wait(token, WAIT_KEY)
        return False
    views.merge(changes, token)
    if node.undoes and node.is_half_done(token):
        alert_standing(changes, token, "was stopped half way, so no handler undoes it")
    return True


def alert_standing(changes: "Changes", token: Token, what: str = "finished after its record had gone on") -> None:
    changes.alert("effect_stands", f"The step '{token.node}' {what}, and its effect stands", token)


def _pursue(changes: "Changes", token: Token, doubt: Doubt) -> None:
    changes.withdraw(token)
    if OpenError in token.data:
        changes.place(token, FAILED)
    elif doubts.can_reconcile(changes, token, doubt):
        doubts.reconcile_next(changes, token, doubt, None if doubt.quiet else doubt.cause)
    elif doubt.quiet:
        token.data.pop(Routed)
        changes.ready(token)
    else:
        doubts.ask(changes, token)


def abandon(changes: "Changes", token: Token) -> None:
    """Nobody waits for the token's running step any more. It keeps its slot until it returns."""
    changes.add("abandoned", token_id=token.id, owner=token.owner, process=token.process)
    token.owner, changes.abandons = None, True


def expire(changes: "Changes", token: Token) -> None:
    """A stopped step has not returned in time. Its result still settles the doubt, if it comes."""
    if claim := token.data.get(Claim):
        message = "the step was to be stopped, and is still running"
        cause = Failure.of(StepTimeout(message) if claim.repeatable else InDoubt(message))
        doubts.note(changes, token, doubts.doubt_of(token, changes.acting(token), cause, changes.now))
    abandon(changes, token)
    token.data.pop(Claim)
    changes.ready(token)
    review(changes, token)
