"""What an operator can do about a token's open error. Only an action that names a doubt answers it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from odf.core import UsageError, values
from odf.engine.commit import settling
from odf.engine.commit.changes import Changes
from odf.engine.commit.moves import SKIP, Proceed
from odf.engine.commit.rows import NORMAL, PASSING, STANDING, Token
from odf.engine.commit.state import Lifetime
from odf.engine.definition.catalog import unknown
from odf.engine.definition.graph import Graph
from odf.engine.family import doubts, effects, errors, keeping, kin, lifecycle, restart, stopping
from odf.engine.family.children import Entry
from odf.engine.family.effects import UNDO, Doubt
from odf.engine.family.errors import Halt, OpenError
from odf.engine.family.undo_log import Rewind, Undoing
from odf.engine.seams import Refused, Sequel

_SETTLE_FIRST = "it is not known whether the step happened; say so first, with `odf settle`"


def retry(
    changes: Changes, token: Token, corrected: values.Variables | None = None, at: str | None = None, named: bool = True
) -> None:
    """Run the failed step again: from the first undone step if any were undone, or from the step `at`.

    If it is in doubt and not repeatable, then to name it is to say that it did not happen.
    """
    doubt = token.data.get(Doubt)
    if doubt and (corrected or at):
        raise Refused(_SETTLE_FIRST)
    if doubt and not doubt.repeatable and named:
        settle(changes, token, happened=False)
        return
    reconciles = doubt and doubts.can_reconcile(changes, token, doubt)
    if doubt and not doubt.repeatable and not reconciles:
        raise Refused(_SETTLE_FIRST)
    target = None if at is None else _target(changes, token, at)
    _reopen(changes, token, "retried")
    changes.log("operator.retry", token, set=corrected or None, **_old_values(token, corrected), at=at)
    if corrected and not changes.acting(token).read_only and token.node != UNDO:
        _renew_unless_done(changes, token)
    if doubt and reconciles:
        doubts.reconcile_next(changes, token, doubt, None if doubt.repeatable else doubt.cause)
    elif target:
        restart.go_back(changes, token, restart.Return(at=target, corrected=corrected or {}))
    elif doubt and doubt.holds_up:
        changes.ready(token)
    else:
        restart.rewind(changes, token, corrected)
    _let_pass(token)


def _old_values(token: Token, corrected: values.Variables | None) -> dict[str, Any]:
    """For the audit trail, which must show what a correction replaced."""
    if not corrected:
        return {}
    before = values.decode(token.variables)
    return {"was": values.pack({name: before.get(name) for name in corrected})}


def skip(changes: Changes, token: Token, named: bool = True) -> None:
    """Go on after the failed step. For a doubt or a failed undo, this says that it happened."""
    if Doubt in token.data:
        if not named:
            raise Refused(_SETTLE_FIRST)
        settle(changes, token, happened=True)
        return
    node = changes.node(token)
    if stopping.has_nothing_to_run(token) and (stopping.Stopped in token.data or node.kind != "missing"):
        retry(changes, token)
        return
    if Rewind in token.data:
        raise Refused(f"steps before '{token.node}' were undone, so it can't be skipped; retry or abort instead")
    undoer = next((one for one in kin.ancestors(changes, token) if one.node == UNDO), None)
    if node.unskippable and not (undoer and node.kind == "missing"):
        raise Refused(node.unskippable)
    _reopen(changes, token, "skipped")
    changes.log("operator.skip", token)
    if node.unskippable and undoer:  # a handler that can't be loaded has no next step
        stopping.stop_below(changes, undoer, _UndoneByHand(), "skipped")
        return
    if node.repeatable or effects.identify(changes, token).is_done:
        keeping.pass_over(changes, token)
    else:  # it may have been done by hand, so it is skipped after a start over too
        keeping.keep_skip(changes, token, SKIP)
    node.proceed(changes, token)


@dataclass(slots=True)
class _UndoneByHand(Sequel):
    stored_as = "undone by hand"

    def follow(self, changes: Changes, token: Token) -> None:
        changes.node(token).proceed(changes, token)


def settle(changes: Changes, token: Token, happened: bool, result: values.Variables | None = None) -> None:
    """Say whether a step that is in doubt happened, and with what `result`. Work then goes on as it would have."""
    if not (doubt := token.data.get(Doubt)):
        raise Refused(f"the step '{token.node}' is not in doubt; retry, skip or abort it")
    if result and (not happened or token.node == UNDO):
        raise Refused("only a step that happened has a result, and an undo has none")
    _reopen(changes, token, "skipped" if happened else "retried")
    changes.log("operator.settle", token, happened=happened, result=result or None)
    if happened:
        stored = keeping.read_stored(changes.link, token) if doubt.done_before and not result else None
        settling.happened(changes, token, stored.result if stored else Proceed(result or {}))
        return
    doubts.dispel(changes, token)
    if doubt.done_before:
        effects.renew(changes, token)
    settling.go_on(changes, token)
    _let_pass(token)


def abort(changes: Changes, token: Token) -> None:
    """End the token's family. A doubt in it stays open until it is settled."""
    if token.role == STANDING:
        skip(changes, token)
        return
    root = token.record.txn.root
    ending = root.data.get(kin.Ending)
    if OpenError in token.data and ending and ending.status == lifecycle.ABORTED and root.id not in _fresh(changes):
        waits_for = "an undo that failed: retry that, or skip it once undone by hand"
        raise Refused(
            f"it is aborted already, and {_SETTLE_FIRST if Doubt in token.data else 'waits for ' + waits_for}"
        )
    changes.log("operator.abort", token)
    _fresh(changes).add(root.id)
    changes.abort(root)


def _fresh(changes: Changes) -> set[int]:
    """The families that this very action has aborted."""
    aborted: set[int] = changes.notes.setdefault(kin.Ending, set())
    return aborted


def pause(changes: Changes, process: str, reason: str | None = None) -> None:
    if not errors.halt_of(changes, process):
        errors.set_halt(changes, process, Halt("paused", reason or f"paused by {changes.by}"))
        changes.log("operator.pause", None, process=process)


def resume(changes: Changes, process: str) -> None:
    """Let the process go on, and try the steps that stopped it again, but for those that only a person may repeat."""
    if not errors.halt_of(changes, process):
        return
    errors.set_halt(changes, process, None)
    changes.timed = True
    changes.log("operator.resume", None, process=process)
    stoppers = "SELECT token_id FROM {error} WHERE process = ? AND stops = 1 AND resolution IS NULL"
    for token in changes.tokens(f"t.id IN ({stoppers})", process):
        if OpenError in token.data:
            with suppress(Refused):
                retry(changes, token, named=False)


def _reopen(changes: Changes, token: Token, resolution: str) -> None:
    changes.release(token, resolution)
    lifecycle.await_again(changes, token.record.txn)
    token.data = token.data.without(Lifetime.FAILURE)
    if undoing := token.data.get(Undoing):
        undoing.tries = 0


def _let_pass(token: Token) -> None:
    if token.record.txn.root.hold and token.role == NORMAL:
        token.role = PASSING


def _renew_unless_done(changes: Changes, token: Token) -> None:
    is_done = effects.identify(changes, token).done_by or effects.was_done_by_forerunner(changes, token)
    if not is_done and not effects.was_begun(changes, token):
        effects.renew(changes, token)


def _target(changes: Changes, token: Token, at: str) -> tuple[str, str]:
    catalog = changes.engine.catalog
    process, _, step = (
        at.partition(":") if at.partition(":")[0] in catalog.graphs and ":" in at else (token.process, "", at)
    )
    graph = catalog.get(process)
    is_fixed = token.node == UNDO or token.role == STANDING or stopping.Stopped in token.data
    if {graph.format, changes.graph(token).format} != {"python"} or is_fixed:
        raise UsageError("only a record at a step of a Python process can be moved, and only to such a step")
    steps = [node for node in graph.nodes if node != UNDO and node not in graph.standing]
    if step not in steps:
        raise unknown(f"step of '{process}'", step, steps)
    if (fan_out := _made_by(changes, token, graph)) and fan_out in graph.after(step):
        raise Refused(f"this record is one row of '{fan_out}', and from '{step}' it would do the work of all again")
    if (scope := graph.nodes[step].inside) != changes.node(kin.main_of(changes, token)).inside:
        raise Refused(f"'{step}' is inside '{scope}', so a record can only be moved to that, or past it")
    records = restart.records_in_reach(changes, token)
    if restart.would_loop_again(changes, token.record.txn, records, graph, step):
        raise Refused(
            f"from '{step}' it would come to a loop again, and its turns could be mixed up; retry or skip instead"
        )
    return graph.hash, step


def _made_by(changes: Changes, token: Token, graph: Graph) -> str | None:
    """The step of which the record is a row or a child, if the graph has it."""
    txn, row = token.record.txn, token.data.get(kin.Row)
    if row:
        return row.step
    entry = txn.data[Entry].step if kin.SplitFrom in txn.data and token.record_id == txn.id else None
    splits = (id for id, node in graph.nodes.items() if node.kind == "split")
    return next((id for id in splits if entry and (entry == graph.next[id][1] or entry.startswith(f"{id}>"))), None)
