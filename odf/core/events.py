"""What was committed, as plugins and operators see it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class Event:
    """One line of history. `kind` reads like `step.completed` or `alert.breaker_opened`."""

    kind: str
    time: datetime
    process: str | None
    step: str | None
    record: str | None
    attempt: int | None
    seconds: float | None
    by: str | None
    detail: dict[str, Any]
    id: int | None = None
    reference: str | None = None
    """The record's reference, in a line that is read back. The audit trail keeps it after a purge."""

    @property
    def is_alert(self) -> bool:
        """Whether it says that something needs a person."""
        return self.kind.startswith("alert.")

    @property
    def message(self) -> str:
        """Its text for people, or an empty one."""
        return str(self.detail.get("message", ""))
