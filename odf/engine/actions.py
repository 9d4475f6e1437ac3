"""What an operator can do about a token's open error."""

from odf.core import UsageError, values
from odf.engine import families
from odf.engine.catalog import unknown
from odf.engine.changes import Changes
from odf.engine.errors import state_cell
from odf.engine.families import UNDO
from odf.engine.rows import EXEMPT, STANDING, Data, Token

_FAILURE_STATE = ("recovery", "failure", "lost", "deaths", "conflicts", "delayed")


class Refused(UsageError):
    """The action does not apply to this token, and has not touched it."""


def retry(changes: Changes, token: Token, corrected: values.Variables | None = None, at: str | None = None) -> None:
    """Run the failed step again: from the first undone step if any were undone, or from the step `at`."""
    _reopen(changes, token, "retried")
    changes.log("operator.retry", token, set=corrected or None, at=at)
    if at is None:
        start_again(changes, token)
    else:
        _relocate(changes, token, at)
    if corrected:
        changes.set_variables(token.record, corrected)
        changes.renew(token)
        if "locals" in token.data:
            token.data["locals"] |= {key: value for key, value in corrected.items() if key in token.data["locals"]}
    if token.record.txn.root.hold:
        token.data["pass"] = True


def start_again(changes: Changes, token: Token) -> None:
    """Make the token ready: at its step, or at the first step that was undone, with the variables that this got."""
    undone = token.data.pop("undone", None)
    if undone:
        changes.renew(token)
    if undone and "node" in undone and token.id == token.record_id:
        graph = changes.engine.catalog.by_hash[undone["definition"]]
        if graph.name != token.process and undone.get("status"):  # else that process's finalizer would pass it over
            families.set_status(changes, token.record.txn, undone["status"])
        token.record.variables = undone["input"]
        changes.relocate(token, graph, undone["node"])
    else:
        changes.ready(token)


def skip(changes: Changes, token: Token) -> None:
    """Go on after the failed step. For a failed undo, this says that it was undone by hand."""
    if "undone" in token.data:
        raise Refused(f"steps before '{token.node}' were undone, so it can't be skipped; retry or abort instead")
    if reason := changes.node(token).unskippable:
        raise Refused(reason)
    _reopen(changes, token, "skipped")
    changes.log("operator.skip", token)
    changes.node(token).proceed(changes, token)


def abort(changes: Changes, token: Token) -> None:
    """End the token's family."""
    if token.role == STANDING:
        skip(changes, token)
        return
    root = token.record.txn.root
    if token.role == EXEMPT and "error" in token.data and root.data.get("undoing"):
        raise Refused(
            "it is aborted already, and waits for an undo that failed: retry that, or skip it once undone by hand"
        )
    changes.log("operator.abort", token)
    root.data["aborted_by"] = changes.by
    families.abort(changes, root)


def pause(changes: Changes, process: str) -> None:
    cell = changes.cell(state_cell(process))
    if not cell.value:
        cell.value = {"state": "paused", "reason": f"paused by {changes.by}"}
        changes.log("operator.pause", None, process=process)


def resume(changes: Changes, process: str) -> None:
    """Let the process go on, and try the steps that stopped it again."""
    cell = changes.cell(state_cell(process))
    if not cell.value:
        return
    cell.value, changes.timed = {}, True
    changes.log("operator.resume", None, process=process)
    stoppers = "SELECT token_id FROM {error} WHERE process = ? AND stops = 1 AND resolution IS NULL"
    for token in changes.tokens(f"t.id IN ({stoppers})", process):
        if "error" in token.data:
            retry(changes, token)


def _reopen(changes: Changes, token: Token, resolution: str) -> None:
    if token.record.txn.root.data.get("ending") and token.role != EXEMPT:
        raise Refused("its transaction is being aborted")
    changes.release(token, resolution)
    families.await_again(changes, token.record.txn)
    for key in _FAILURE_STATE:
        token.data.pop(key, None)


def _relocate(changes: Changes, token: Token, at: str) -> None:
    catalog = changes.engine.catalog
    process, _, step = (
        at.partition(":") if at.partition(":")[0] in catalog.graphs and ":" in at else (token.process, "", at)
    )
    graph = catalog.get(process)
    if {graph.format, changes.graph(token).format} != {"python"} or token.node == UNDO or token.role == STANDING:
        raise UsageError("only a record at a step of a Python process can be moved, and only to such a step")
    steps = [node for node in graph.nodes if node != UNDO and node not in graph.standing]
    if step not in steps:
        raise unknown(f"step of '{process}'", step, steps)
    if "undone" in token.data:
        changes.renew(token)
    children: Data = {key: token.data.pop(key) for key in ("first_child", "last_child", "joined") if key in token.data}
    changes.relocate(token, graph, step)
    token.data |= children  # a renamed join still has its children
