"""Running a finished transaction's business again, as a new transaction that knows what is done."""

from collections.abc import Sequence

from odf.engine import Changes, Graph, Refused, Txn, children, effects, kin, lifecycle, lookups, restart, succession
from odf.transaction.restart import InputKey, own_records, take_over, watched


def rerun(changes: Changes, old: Txn, step: str | None, again: Sequence[str]) -> int:
    """From its first step with its first input, or from a later `step` with its last variables. Raises `Refused`."""
    _require_rerunnable(changes, old)
    origin = next(iter(changes.txns([old.data[effects.Again].first] if effects.Again in old.data else [])), old)
    today, records = changes.engine.catalog.graphs, own_records(changes, origin)
    process = next((one.name for _, one in records if one.name in today and step in today[one.name].nodes), None)
    if step and not process:
        raise Refused(f"it has passed no process with a step '{step}'")
    first, began_on = next(one for one in records if one[1].name == (process or records[0][1].name))
    if not (graph := today.get(began_on.name)):
        raise Refused(f"the process '{began_on.name}' no longer exists")
    entry, variables = restart.beginning(changes, origin, first, began_on)
    start = restart.entry_today(began_on, entry, graph)
    if step and step != start:
        _require_way(changes, old, graph, start, step)
        start, variables = step, lookups.records.latest_variables_in(changes, [origin.id, old.id], graph.name)
    new = restart.succeed(changes, old, graph.name, watched(graph, start) or "IN_PROGRESS")
    new.data.put(children.Entry(start))
    new.data.put(effects.Again(list(again), changes.number(), origin.id))
    if first == origin.id and (key := origin.data.get(InputKey)):
        new.data.put(key)
    token = take_over(changes, old, new, graph, variables, start)
    changes.log("operator.rerun", token, of=changes.engine.ids.public(old.id), again=list(again) or None)
    changes.log("record.rerun", None, process=graph.name, record=old.id, by=changes.engine.ids.public(new.id))
    return new.id


def _require_rerunnable(changes: Changes, txn: Txn) -> None:
    if any(map(kin.is_open, kin.members(changes, txn))) or kin.is_open(txn.root):
        raise Refused("it has not finished")
    if kin.Recovered in txn.data or restart.is_superseded(changes, txn):
        raise Refused("another transaction has taken over from it; run that one again")
    if succession.shares_keys_with_turns(txn.id, txn.root_id, txn.seed):
        raise Refused("it is a row of a split in a loop, whose turns share their keys; run its parent again")
    if lifecycle.Forgotten in txn.data:
        raise Refused("it was forgotten, and its entities are deleted; submit its input again")


def _require_way(changes: Changes, txn: Txn, graph: Graph, start: str | None, step: str) -> None:
    if graph.format != "python":
        raise Refused("a BPMN process can only be run again from its start")
    if scope := graph.scope_of(step):
        raise Refused(f"'{step}' is inside '{scope}', so it can only be run again from that")
    own = graph.after(start or step)
    for split in (id for id in sorted(own) if graph.nodes[id].kind == "split"):
        own -= graph.after(graph.next[split][1] or split)
    if step not in own or graph.nodes[step].kind == "join":
        raise Refused(f"'{step}' is a step of its parent or of its children, or their join")
    if restart.first_undone(changes, txn):
        raise Refused("steps of it were undone, so it can only be run again from its start")
    if restart.has_fanned_out(changes, txn, graph.name):
        raise Refused("it has several rows, so it can only be run again from its start")
    if restart.would_loop_again(changes, txn, kin.records_of(changes, [txn]), graph, step):
        raise Refused(f"from '{step}' it would come to a loop again, so it can only be run from its start")
