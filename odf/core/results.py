"""What a task, or a handler on its behalf, gives back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True)
class SingleResult:
    """A task's output that replaces the record's variables. Without any, the record ends here."""

    variables: Mapping[str, Any] | BaseModel | None = None


@dataclass(frozen=True)
class MultipleResults:
    """A task's output that goes on as one record for each row, all in this transaction."""

    rows: Iterable[Mapping[str, Any] | BaseModel]


class Decision:
    """What error handling wants done with the record. It is carried out in the step's commit."""

    __slots__ = ()


TaskOutput = Mapping[str, Any] | BaseModel | SingleResult | MultipleResults | Decision | None
"""What a task may return. A mapping or a model is merged into the record, and `None` changes nothing."""
