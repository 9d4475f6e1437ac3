"""Finds, at the start, what a task declares or asks for in vain, such as a misspelled `repeatable`."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from odf.app.facet import Facet
from odf.core import BotTask, Process, TaskRunner, UsageError
from odf.core.transaction import Transaction
from odf.engine import Engine, TaskNode

_SHORTEST = 7  # `rates` is no slip for `rate`


def refuse_lookalikes(processes: Sequence[Process], wanted: object) -> None:
    """The container would build a new one of these, which is not the one that was meant."""
    if not isinstance(wanted, type):
        return
    if issubclass(wanted, Facet):
        raise UsageError(
            "Odf can't be injected, since what it does is no part of a step's commit;"
            " to start other records, use MultipleResults, a SplitTask or a status monitor"
        )
    if wanted is Transaction:
        raise UsageError("a Transaction can't be injected; ask for CurrentTransaction, and call its get()")
    if any(wanted is getattr(process, "input", None) for process in processes):
        name = wanted.__name__
        raise UsageError(f"{name} would be filled from the settings; ask for TaskInput, and call {name}(**that)")


def warn_of_slips(engine: Engine) -> None:
    nodes = (node for graph in engine.catalog.graphs.values() for node in graph.nodes.values())
    for task in dict.fromkeys(node.step.task for node in nodes if isinstance(node, TaskNode)):
        for slip in _slips(task):
            engine.log.warning("task {}: {}", task.__name__, slip)


def _slips(task: type[BotTask]) -> Iterator[str]:
    own = [name for kind in task.__mro__ if not _is_ours(kind) for name in vars(kind) if not name.startswith("_")]
    ours = {name for kind in task.__mro__ if _is_ours(kind) for name in vars(kind) if len(name) >= _SHORTEST}
    for name in dict.fromkeys(own):
        unset = [one for one in ours.difference(own) if one[:2] == name[:2].lower()]  # `currency` is a word of its own
        if name not in ours and (meant := get_close_matches(name.lower(), unset, 1, cutoff=0.8)):
            yield f"odf doesn't read '{name}'; did you mean '{meant[0]}'?"
    if "run" in own and _is_ours(task.runner) and task.runner is not TaskRunner:
        base = next(kind for kind in task.__mro__ if _is_ours(kind))
        yield f"'run' is never called, since it extends {base.__name__}"


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("odf.")
