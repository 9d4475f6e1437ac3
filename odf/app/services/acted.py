"""What came of an action on errors."""

from collections.abc import Iterator, Mapping
from typing import Any


class Acted(int):
    """How many records a retry, skip, abort or settle took. It is an `int`, with details as attributes.

    - `answered` counts the doubts that a retry or skip answered, because their own ids were given.
    - `left_in_doubt` counts the errors that still ask whether their step happened.
    - `refused` counts the other errors that were left, and `reason` says why the first was.
    - `ending` counts all the records that an abort ends, since it takes whole families.
    - `unfinished` counts the aborts that still wait for a running step or an undo.
    - `completed` counts the transactions of an aborted batch that had finished already.
    - `processes` counts the records by process, if they were chosen by filters.

    After a dry run, give `previewed` to the real action as a filter, to keep it to the same transactions.
    """

    answered = left_in_doubt = refused = unfinished = completed = ending = 0
    reason = previewed = ""
    processes: Mapping[str, int] = {}

    def counts(self) -> dict[str, Any]:
        """The figures as a dict: `count`, and each other one that is not 0."""
        names: tuple[str, ...] = ("answered", "left_in_doubt", "refused", "unfinished", "completed")
        names += ("ending",) * (self.ending > self) + ("processes",) * (len(self.processes) > 1)
        return {"count": int(self), **{name: getattr(self, name) for name in names if getattr(self, name)}}

    def remarks(self) -> Iterator[str]:
        """Sentences that tell an operator what else the action covered, and what it left."""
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
