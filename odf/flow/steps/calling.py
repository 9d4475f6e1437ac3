"""`Call`."""

from collections.abc import Iterator
from typing import Any

from odf.core import Call, UsageError
from odf.engine import Builder, Engine, Exit, naming
from odf.flow.calls import Caller, check_call
from odf.flow.steps.building import name_of


def add_call(builder: Builder, step: Call, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    if not isinstance(step.process, str):
        raise UsageError(f"it takes a process's name, not a {type(step.process).__name__}")
    node = Caller(builder.unique(name_of(step)))
    node.process, node.traits = step.process, {"mark": step.process}
    return builder.fallible(node), [(node.id, 0)]


def check_calls(engine: Engine) -> None:
    """Once every process is known."""
    graphs = engine.catalog.graphs
    for graph, node in ((one, node) for one in graphs.values() for node in one.nodes.values()):
        if type(node) is Caller:
            with naming(f"process '{graph.name}': Call '{node.id}'"):
                check_call(node.process, graphs)
