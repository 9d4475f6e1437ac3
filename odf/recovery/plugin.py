"""Puts each step's recovery and limits on its node."""

from functools import partial

from injector import singleton

from odf.core import ErrorEntity, UsageError, hookimpl
from odf.engine import Builder, Engine, Node, TaskNode
from odf.recovery import breaker, limits
from odf.recovery.checks import rungs_of
from odf.recovery.escalate import take_reviews
from odf.recovery.fallback import Fallback
from odf.recovery.handle import error_at_hand
from odf.recovery.ladder import BuiltInRung, Ladder, Polls


def _add_limits(builder: Builder, node: TaskNode) -> None:
    """A limit on a task's class holds wherever the task is used; one on a `Step` holds for that step."""
    step, here = node.step, f"{builder.process.name}/{node.id}"
    if node.timeout == 0:
        raise UsageError("timeout must be above 0; leave it out for none")
    if not isinstance(node.queue, str) or not node.queue or "," in node.queue:
        raise UsageError(f"queue is a name without commas, not {node.queue!r}")
    for option, gate in (("concurrency", limits.Concurrency), ("rate", limits.Pace)):
        if (limit := step.option(option)) is not None:
            node.gates.append(gate(node.name if getattr(step, option) is None else here, limit))
    if builder.process.pause_after is not None:
        served = next(one for one in [node, *reversed(builder.within)] if one.kind != "fallback")
        node.gates.append(limits.Streak(builder.process.name, served.id, builder.process.pause_after))


def _add_ladder(builder: Builder, node: TaskNode) -> None:
    step = node.step
    served = [one.step for one in builder.within if isinstance(one, TaskNode)]
    if step in served:
        raise UsageError(f"its recovery loops: {' > '.join(one.task.__name__ for one in [*served, step])}")
    inherited = None if builder.within else builder.process.recovery
    declared = {"step": step.recovery, "task": step.task.recovery, "process": inherited}
    source = next((source for source, recovery in declared.items() if recovery is not None), None)
    if source is None and not builder.within:
        return
    rungs = rungs_of(declared[source]) if source else ()
    if node.kind == "split" and source != "process" and any(isinstance(rung, Fallback) for rung in rungs):
        raise UsageError("a Fallback can't make a split's children; fetch the rows in a step before it")
    _install(builder, Ladder(node, rungs, source or "task"))


def _add_inherited(builder: Builder, node: Node) -> None:
    if builder.process.recovery is not None and not builder.within:
        _install(builder, Ladder(node, rungs_of(builder.process.recovery), "process"))


def _install(builder: Builder, ladder: Ladder) -> None:
    node = ladder.node
    node.parts[Ladder] = ladder
    node.recoveries.insert(0, ladder.decide)
    for place in ladder.places:
        if isinstance(place.rung, BuiltInRung):
            place.rung.install(builder, place)


def _isolate(engine: Engine) -> None:
    if any(node.timeout for graph in engine.catalog.graphs.values() for node in graph.nodes.values()):
        from odf.recovery.timed import isolate_timed_steps

        isolate_timed_steps(engine)


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.container.binder.bind(breaker.Breakers, scope=singleton)
    engine.container.binder.bind(ErrorEntity, error_at_hand)
    engine.decorators += [_add_limits, _add_ladder, take_reviews]
    engine.guards += [_add_inherited, take_reviews]
    engine.listeners.append(Polls())
    engine.alarms |= {"breaker": breaker.ring, "slot": limits.fill_slots, "rate": limits.next_in_pace}
    engine.reviews.append(limits.review_limits)
    engine.on_compiled.append(partial(_isolate, engine))
