"""Checks at the start for mistakes that would otherwise pass silently, such as a misspelled `repeatable`."""

import sys
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from odf.core import BotTask, Process, TaskRunner, UsageError
from odf.core.transaction import Transaction
from odf.engine import Engine, TaskNode

_SHORTEST = 7  # `rates` is no typo for `rate`
_ODF = "odf.app.api.Odf"  # by name, since it is in a layer above this one


def refuse_lookalikes(processes: Sequence[Process], wanted: object) -> None:
    """Refuse to inject a type that the container would build anew, when the task means an existing object."""
    if not isinstance(wanted, type):
        return
    if any(f"{kind.__module__}.{kind.__name__}" == _ODF for kind in wanted.__mro__):
        raise UsageError(
            "Odf can't be injected, since what it does is no part of a step's commit;"
            " to start other records, use MultipleResults, a SplitTask or a status monitor"
        )
    if wanted is Transaction:
        raise UsageError("a Transaction can't be injected; ask for CurrentTransaction, and call its get()")
    if any(wanted is getattr(process, "input", None) for process in processes):
        name = wanted.__name__
        raise UsageError(f"{name} would be filled from the settings; ask for Input[{name}]")


def refuse_stray_bindings(engine: Engine) -> None:
    """Refuse a binding whose key is not the type that tasks ask for. The test would talk to the real system."""
    needed = {kind for node in _task_nodes(engine) for kind in node.plan.needs}
    for given in engine.given.keys() - needed:
        if isinstance(given, str):
            raise UsageError(f"bindings are keyed by the type that a task asks for, not by a text such as {given!r}")
        for twin in (kind for kind in needed if (place := _definition(kind)) and place == _definition(given)):
            raise UsageError(
                f"{twin.__name__} was imported twice, and the binding is for the one from '{given.__module__}';"
                f" import it from '{twin.__module__}'"
            )


def warn_of_typos(engine: Engine) -> None:
    for task in dict.fromkeys(node.step.task for node in _task_nodes(engine)):
        for typo in _typos(task):
            engine.log.warning("task {}: {}", task.__name__, typo)


def _task_nodes(engine: Engine) -> list[TaskNode]:
    graphs = engine.catalog.graphs.values()
    return [node for graph in graphs for node in graph.nodes.values() if isinstance(node, TaskNode)]


def _definition(kind: object) -> tuple[str, str] | None:
    """The file and the name of a class that stands at the top of its module."""
    if not isinstance(kind, type) or "<locals>" in kind.__qualname__:
        return None
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return (file, kind.__qualname__) if file else None


def _typos(task: type[BotTask]) -> Iterator[str]:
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
