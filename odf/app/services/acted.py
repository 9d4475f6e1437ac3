"""What came of an action on errors."""

from collections.abc import Iterator, Mapping
from typing import Any


class Acted(int):
    """How many records an action took, with what a bare count would hide.

    `answered` are doubts that a retry or skip answered by naming them. `left_in_doubt` are doubts that still ask,
    and `refused` other errors that were left, the first of them for `reason`. `unfinished` aborts have only begun,
    and `completed` transactions of an aborted batch were past that. An abort ends whole families, and `ending` counts
    all the records in those. A dry run's `previewed` is a filter for the transactions that it would take.
    `processes` counts a selection by process.
    """

    answered = left_in_doubt = refused = unfinished = completed = ending = 0
    reason = previewed = ""
    processes: Mapping[str, int] = {}

    def counts(self) -> dict[str, Any]:
        """`count`, and the others where they are not 0."""
        names: tuple[str, ...] = ("answered", "left_in_doubt", "refused", "unfinished", "completed")
        names += ("ending",) * (self.ending > self) + ("processes",) * (len(self.processes) > 1)
        return {"count": int(self), **{name: getattr(self, name) for name in names if getattr(self, name)}}

    def remarks(self) -> Iterator[str]:
        """Sentences on what it covers, and on what is not over."""
        if len(self.processes) > 1:
            yield f"By process: {', '.join(f'{count:,} in {name}' for name, count in self.processes.items())}."
        if self.ending > self:
            yield f"An abort takes whole families: {self.ending:,} records in all, for the {self:,} chosen."
        if begun := max(self.ending, self.unfinished) if self.unfinished == self else self.unfinished:
            yield f"Began to abort {_count(begun, 'record')}: running steps, doubts and undos come first."
        if self.left_in_doubt:
            yield f"Left {_count(self.left_in_doubt, 'error')} in doubt: a person must say whether the step happened."
        if self.completed:
            yield f"Left {_count(self.completed, 'transaction')} that had completed."
        if self.refused:
            yield f"Left {_count(self.refused, 'error')}: {self.reason}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
