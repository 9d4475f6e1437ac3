"""What BPMN's elements keep on tokens."""

from dataclasses import dataclass, field
from typing import Any

from odf.core import values
from odf.engine import Lifetime, Piece


@dataclass(slots=True)
class Fired(Piece):
    """How often each event has started a branch in this scope. Each time is other business, with other keys."""

    stored_as = "bpmn.fired"
    steps = ("counts",)
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class Detoured(Piece):
    """On a guard that stays open while the path of this non-interrupting error boundary runs."""

    stored_as = "bpmn.detoured"
    steps = ("boundary",)
    boundary: str


@dataclass(slots=True)
class Run(Piece):
    """One run of a scope. Its undos are kept under `path`, and `first_undo` is the oldest of them."""

    stored_as = "bpmn.run"
    path: int
    first_undo: int | None = None
    interrupted: bool = False
    cancelled: bool = False


@dataclass(slots=True)
class StartedBy(Piece):
    """On an event sub-process, which can't catch what it throws itself."""

    stored_as = "bpmn.started"
    steps = ("starter",)
    starter: str


@dataclass(slots=True)
class Handled(Piece):
    """For a compensation handler: its activity's own variables, and the path of the undos inside that."""

    stored_as = "bpmn.handled"
    locals: values.Variables
    inner: int | None


@dataclass(frozen=True, slots=True)
class Given(Piece):
    """The variables that a message or a person gave to this branch. They stay its own when another is given them."""

    stored_as = "bpmn.given"
    lifetime = Lifetime.BRANCH
    names: list[str]


@dataclass(slots=True)
class Arrived(Piece):
    """At a join, by the flow with this number."""

    stored_as = "bpmn.arrived"
    via: int


@dataclass(slots=True)
class Joining(Piece):
    """On a scope: the inclusive joins at which tokens have come to wait."""

    stored_as = "bpmn.joining"
    steps = ("joins",)
    joins: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Instances(Piece):
    """An instance is `settled` once it has completed and the completion condition has been asked."""

    stored_as = "bpmn.instances"
    total: int
    completed: int = 0
    settled: int = 0


@dataclass(slots=True)
class Collected(Piece):
    """One instance's output, on a token that only holds it."""

    stored_as = "bpmn.collected"
    index: int
    value: Any


@dataclass(slots=True)
class Enough(Piece):
    """The completion condition holds."""

    stored_as = "bpmn.enough"


@dataclass(slots=True)
class Timing(Piece):
    stored_as = "bpmn.timing"
    text: str
    since: float


@dataclass(slots=True)
class LastValue(Piece):
    """Whether a conditional event's condition held when it was last evaluated."""

    stored_as = "bpmn.condition"
    holds: bool = False


@dataclass(slots=True)
class Journal(Piece):
    """The commands that a script has run, and the time and random seed that it runs with."""

    stored_as = "bpmn.journal"
    began: int
    seed: list[int]
    calls: list[dict[str, Any]]


@dataclass(slots=True)
class Phase(Piece):
    """How many scripts a user task has finished with. The commands of the next are no repeats of theirs."""

    stored_as = "bpmn.phase"
    number: int = 0


@dataclass(slots=True)
class PendingAnswer(Piece):
    """For the ServerScript, from the manual `task` with this number."""

    stored_as = "bpmn.answer"
    form: values.Variables
    task: int | None = None


@dataclass(slots=True)
class Prepared(Piece):
    """What a user task's PreScript has for the person, while its expressions are still to be evaluated."""

    stored_as = "bpmn.prepared"
    lifetime = Lifetime.FAILURE
    shown: values.Variables
