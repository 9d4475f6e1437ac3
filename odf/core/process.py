"""How a user declares a process."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Union

from odf.core.clock import Duration
from odf.core.flow import FlowStep, Function, Time
from odf.core.rung import Rung
from odf.core.tasks import BotTask

if TYPE_CHECKING:
    from pydantic import BaseModel

StepLike = Union[type[BotTask], "Step", "ManualTask", FlowStep]


@dataclass(frozen=True)
class Rate:
    """At most `calls` starts in any `per` seconds, over all workers."""

    calls: int
    per: Duration = 1


@dataclass(frozen=True)
class Step:
    """A task with options for this one place. What is left out comes from the task's class."""

    task: type[BotTask]
    _: KW_ONLY
    name: str | None = None
    recovery: Sequence[Rung] | None = None
    timeout: Duration | None = None
    isolated: bool | None = None
    repeatable: bool | None = None
    read_only: bool | None = None
    concurrency: int | None = None
    rate: Rate | None = None
    queue: str | None = None

    def option(self, name: str) -> Any:
        """The value of an option here: the step's own, or else its task's."""
        own = getattr(self, name)
        return getattr(self.task, name) if own is None else own


@dataclass(frozen=True)
class ManualTask:
    """Wait for a person. The answer is checked by `form` and merged into the record by field alias.

    `description`, `teams`, `assignee`, `priority`, `due` and `show` may be functions of the record's variables.
    `not_by` names the manual tasks whose people may not answer this one, and `show` the attached files to put beside
    its form. Its people are reminded once it has been open for `remind_after`. When it is overdue, it goes to the teams
    in `hand_over_to`.
    """

    name: str
    form: "type[BaseModel] | None" = None
    _: KW_ONLY
    description: str | Function = ""
    teams: Sequence[str] | Function = ()
    assignee: str | Function | None = None
    priority: str | Function = "NORMAL"
    due: Time | None = None
    not_by: Sequence[str] = ()
    show: Sequence[str] | Function = ()
    remind_after: Duration | None = None
    hand_over_to: Sequence[str] = ()


@dataclass(frozen=True)
class Process:
    """A name, and the steps that each record passes in order.

    `concurrency` is how many steps run at once over all workers. `recovery` serves the steps that have none. `schedule`
    starts records by the clock, and `input` checks submitted rows. `pause_after` pauses the process after that many
    system errors in a row at one step. A record that is near or past its `due` is flagged, and goes on.
    """

    name: str
    steps: Sequence[StepLike]
    _: KW_ONLY
    concurrency: int | None = None
    recovery: Sequence[Rung] | None = None
    schedule: Any = None
    input: "type[BaseModel] | None" = None
    pause_after: int | None = None
    due: Time | None = None
    saves: Duration | None = None
