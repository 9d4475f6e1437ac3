"""What came of an action on errors."""

from collections.abc import Iterator


class Acted(int):
    """How many records an action took, with what a bare count would hide.

    `answered` are doubts that a retry or skip answered by naming them. `left_in_doubt` are doubts that still ask,
    and `refused` other errors that were left, the first of them for `reason`. `unfinished` aborts have only begun,
    and `completed` transactions of an aborted batch were past that. An abort ends whole families, and `ending` counts
    all the records in those. A dry run's `previewed` is a filter for the transactions that it would take.
    """

    answered = left_in_doubt = refused = unfinished = completed = ending = 0
    reason = previewed = ""

    def counts(self) -> dict[str, int]:
        """`count`, and the others where they are not 0."""
        names = ("answered", "left_in_doubt", "refused", "unfinished", "completed")
        ending = {"ending": self.ending} if self.ending > self else {}
        return {"count": int(self), **{name: getattr(self, name) for name in names if getattr(self, name)}, **ending}

    def remarks(self) -> Iterator[str]:
        """Sentences on what is not over."""
        if self.ending > self:
            yield f"An abort takes whole families: {self.ending:,} records in all, for the {self:,} chosen."
        if self.unfinished:
            yield f"Began to abort {_count(self.unfinished, 'record')}: running steps, doubts and undos come first."
        if self.left_in_doubt:
            yield f"Left {_count(self.left_in_doubt, 'error')} in doubt: a person must say whether the step happened."
        if self.completed:
            yield f"Left {_count(self.completed, 'transaction')} that had completed."
        if self.refused:
            yield f"Left {_count(self.refused, 'error')}: {self.reason}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
