"""Steps that branch, loop, wait and call. Each nests in any other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from odf.core.process import StepLike

Function = Callable[..., Any]
"""Its first argument gets the record's variables, as a model if it is annotated with one. Later ones are injected."""
Time = float | timedelta | date | Function
"""Seconds or a `timedelta` from now, a `datetime` or `date`, or a function that returns one of these."""


@dataclass(frozen=True)
class When:
    """Take `steps` if the predicate holds for the record's variables, else `otherwise`."""

    predicate: Function
    steps: "Sequence[StepLike]"
    otherwise: "Sequence[StepLike]" = ()
    name: str | None = None


@dataclass(frozen=True)
class Switch:
    """Take the steps of the case that equals a variable, or a function's result. With no such case it fails."""

    on: str | Function
    cases: "Mapping[Any, Sequence[StepLike]]"
    otherwise: "Sequence[StepLike] | None" = None
    name: str | None = None


@dataclass(frozen=True, init=False)
class Parallel:
    """Run lists of steps side by side, each on its own view of the variables, and go on when all have ended."""

    branches: "Sequence[Sequence[StepLike]]"
    name: str | None = None

    def __init__(self, *branches: "Sequence[StepLike]", name: str | None = None) -> None:
        vars(self).update(branches=branches, name=name)


@dataclass(frozen=True)
class While:
    """Repeat `steps` for as long as the condition holds. After `limit` turns it fails with `LOOP_LIMIT`."""

    condition: Function
    steps: "Sequence[StepLike]"
    _: KW_ONLY
    limit: int = 1000
    name: str | None = None


@dataclass(frozen=True)
class Sleep:
    """Wait for a time, or until one."""

    time: Time
    _: KW_ONLY
    name: str | None = None


@dataclass(frozen=True)
class WaitFor:
    """Wait for a message, and merge its variables. After `timeout`, take `otherwise` or fail with `TIME_LIMIT`."""

    message: str
    _: KW_ONLY
    timeout: Time | None = None
    otherwise: "Sequence[StepLike] | None" = None
    name: str | None = None


@dataclass(frozen=True)
class Within:
    """Run `steps`. If they take longer than `limit`, stop them, and take `otherwise` or fail with `TIME_LIMIT`."""

    limit: Time
    steps: "Sequence[StepLike]"
    otherwise: "Sequence[StepLike] | None" = None
    name: str | None = None


@dataclass(frozen=True)
class Call:
    """Run another process, Python or BPMN, on a copy of the variables. Those that it changes come back."""

    process: str
    _: KW_ONLY
    name: str | None = None


FlowStep = When | Switch | Parallel | While | Sleep | WaitFor | Within | Call
