"""What the steps share while they are compiled: their names, and lists of steps inside them."""

from collections.abc import Sequence
from typing import Any

from odf.core import Call, Parallel, Sleep, Step, Switch, UsageError, WaitFor, When, While, Within
from odf.engine import Builder, as_step


def name_of(step: Any) -> str:
    """Without a name it is called after what it holds, so that it keeps its name when others are added before it."""
    step = as_step(step)
    if (name := getattr(step, "name", None)) is not None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"a step's name is text, not {name!r}")
        return name
    match step:
        case Step(task=task):
            return task.__name__
        case When():
            return f"{first}?" if (first := _first(step.steps) or _first(step.otherwise)) else "When"
        case Switch(on=on, cases=cases):
            firsts = map(_first, cases.values() if isinstance(cases, dict) else ())
            return f"{on if isinstance(on, str) else _function_name(on) or next(filter(None, firsts), 'Switch')}?"
        case While():
            return f"While {_function_name(step.condition) or _first(step.steps)}".strip()
        case Within():
            return f"Time limit of {_first(step.steps)}"
        case WaitFor():
            return f"Wait for {step.message}"
        case Call():
            return f"Call {step.process}"
        case Sleep() | Parallel():
            return type(step).__name__
    return str(step)


def _first(steps: Any) -> str:
    return name_of(steps[0]) if isinstance(steps, Sequence) and steps and not isinstance(steps, str) else ""


def _function_name(function: object) -> str:
    name: str = getattr(function, "__name__", "")
    return name if name.isidentifier() else ""


def enclose(builder: Builder, scope: str, exit: int, steps: Sequence[Any]) -> list[str]:
    """Add steps that run on a token of their own, which ends after them. Returns their nodes."""
    known = len(builder.nodes)
    builder.sequence(steps, [(scope, exit)])
    if not steps:
        raise UsageError("it has an empty list of steps")
    added = list(builder.nodes.values())[known:]
    for node in added:
        node.inside = node.inside or scope
    return [node.id for node in added]
