"""Warns of what a task's class declares to no effect, such as a misspelled `repeatable`."""

from collections.abc import Iterator
from difflib import get_close_matches

from odf.core import BotTask, TaskRunner
from odf.engine import Engine, TaskNode

_SHORTEST = 7  # `rates` is no slip for `rate`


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
