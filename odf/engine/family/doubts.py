"""Doubt sticks until a result, the task's `reconcile` or a person settles it, and nothing goes past it meanwhile."""

from typing import TYPE_CHECKING

from odf.core import Failure, OdfFrameworkException
from odf.core.errors import AlreadyDone
from odf.engine.commit.rows import Routed, Token
from odf.engine.commit.state import Boxed
from odf.engine.family import effects, errors, keeping
from odf.engine.family.effects import UNDO, Claim, Doubt, Stage
from odf.engine.seams import Course, Move

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes
    from odf.engine.definition.graph import Node


def doubt_of(token: Token, node: "Node", cause: Failure, now: float, quiet: bool = False) -> Doubt:
    """For the token's present attempt. Its claim counts for more than this worker's code, which may be newer."""
    terms = token.data.get(Claim) or node
    return Doubt(cause, token.node, token.version, now, terms.repeatable, terms.undoes, quiet and terms.repeatable)


def note(changes: "Changes", token: Token, doubt: Doubt, given: str | None = None) -> None:
    """Put the step in doubt. A crash doesn't make an earlier doubt quiet."""
    effect = None if token.node == UNDO else effects.identify(changes, token)
    if (earlier := token.data.get(Doubt)) and not earlier.waived:
        doubt.repeatable &= earlier.repeatable
        doubt.undoes |= earlier.undoes
        if doubt.quiet and not earlier.quiet:
            doubt.cause, doubt.quiet = earlier.cause, False
    elif effect and effect.is_done:
        return  # it is known to have happened, under this very key
    token.data.put(doubt)
    changes.save(token)
    if effect:
        given = keeping.input_of(changes, token) or given or changes.node(token).variables(token)
        effects.write(changes, token, Stage.DOUBT, input=given, note=None if doubt.quiet else doubt.cause.code)


def allows(doubt: Doubt, move: Move) -> bool:
    """Whether the move may be made without the author's waiver."""
    if move.course is Course.AGAIN:
        return doubt.repeatable
    return move.course is Course.ASKS or (move.course is Course.GIVES_UP and not doubt.holds_up)


def waive(changes: "Changes", token: Token) -> None:
    """The author has said that the record may go on as if the step had not happened."""
    if (doubt := token.data.get(Doubt)) and not doubt.waived:
        doubt.waived = True
        message = f"going on, although it is not known whether the step happened: {doubt.cause.message[:500]}"
        changes.log("effect.waived", token, code=doubt.cause.code, message=message)
        _leave_row(changes, token, doubt)


def leave(changes: "Changes", token: Token) -> None:
    """The token is taken from its step. This is the last line of defence: no caller should come with an open doubt."""
    if doubt := token.data.pop(Doubt):
        if doubt.holds_up:
            raise OdfFrameworkException(f"the outcome of step '{doubt.node}' is unknown, so the record can't leave it")
        _leave_row(changes, token, doubt)


def _leave_row(changes: "Changes", token: Token, doubt: Doubt) -> None:
    if (effect := token.data.get(effects.Effect)) and effect.row and not doubt.done_before:
        changes.update("effect", effect.row, stage=Stage.LEFT.value, note=Boxed.text(doubt))
        _tell_undos(changes, token)


def dispel(changes: "Changes", token: Token) -> None:
    """It is known now whether the step happened. If it did, `keeping.keep` follows."""
    if doubt := token.data.pop(Doubt):
        token.node = doubt.node
        if (effect := token.data.get(effects.Effect)) and effect.row and not doubt.done_before:
            changes.update("effect", effect.row, stage=Stage.OPEN.value, note=None)
            _tell_undos(changes, token)


def wait_key(token: Token) -> str:
    """For undos that wait until their family's doubts are settled."""
    return f"doubt:{token.root_id}"


def _tell_undos(changes: "Changes", token: Token) -> None:
    def wake() -> None:
        changes.signal(wait_key(token), 1_000_000)

    if effects.HasUndos in token.record.txn.root.data:
        changes.later.append(wake)


def can_reconcile(changes: "Changes", token: Token, doubt: Doubt) -> bool:
    node = changes.graph(token).nodes[doubt.node]
    return node.reconcile_after is not None and not doubt.done_before


def reconcile_next(changes: "Changes", token: Token, doubt: Doubt, failure: Failure | None) -> None:
    doubt.reconciling, doubt.failure = True, failure
    token.data.pop(Routed)
    changes.ready(token)


def ask(changes: "Changes", token: Token, failure: Failure | None = None) -> None:
    """Leave the question to a person, as an open error, where the error-handling module has not done so."""
    doubt = token.data[Doubt]
    doubt.reconciling, failure = False, failure or doubt.cause
    token.data.pop(Routed)
    errors.open_error(changes, token, failure)
    message = f"It is not known whether '{token.node}' happened: {doubt.cause.message[:500]}"
    changes.alert("in_doubt", message, token, once_per=f"{token.process}/{token.node}")


def check_stored(changes: "Changes", token: Token) -> None:
    """A step that is done and must not repeat comes again. If its input has changed, a person decides."""
    changes.flush()
    stored, node = keeping.read_stored(changes.link, token), changes.node(token)
    if not stored or stored.digest != keeping.digest(node.variables(token), stored.digest):
        why = "with other input" if stored and stored.digest else "and its result was not kept"
        cause = Failure.of(AlreadyDone(f"step '{token.node}' is not repeatable, and was done before, {why}"))
        token.data.put(Doubt(cause, token.node, 0, changes.now, False, False, done_before=True))
        token.data.put(Routed(cause, "logic", counts=False))
