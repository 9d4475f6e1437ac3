"""What came of an action on errors."""

from collections.abc import Iterator


class Acted(int):
    """How many records an action took, with what a bare count would hide.

    `answered` are doubts that a retry or skip answered by naming them. `left_in_doubt` are doubts that still ask,
    and `refused` other errors that were left, the first of them for `reason`. `unfinished` aborts have only begun,
    and `completed` transactions of an aborted batch were past that.
    """

    answered = left_in_doubt = refused = unfinished = completed = 0
    reason = ""

    def counts(self) -> dict[str, int]:
        """`count`, and the others where they are not 0."""
        names = ("answered", "left_in_doubt", "refused", "unfinished", "completed")
        return {"count": int(self), **{name: getattr(self, name) for name in names if getattr(self, name)}}

    def remarks(self) -> Iterator[str]:
        """Sentences on what is not over."""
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
