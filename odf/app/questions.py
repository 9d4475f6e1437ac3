"""What an error in doubt asks, and what each answer does, in the same words wherever it is shown."""

import re
from dataclasses import dataclass, field

from odf.app.models import ErrorGroup
from odf.core import ErrorEntity, Event
from odf.engine import UNDO


@dataclass(frozen=True)
class DoubtAnswer:
    """One answer to a doubt. `says` is what the person states, and `does` what follows from it."""

    says: str
    does: str


@dataclass(frozen=True)
class DoubtQuestion:
    """What a doubt asks, and its two answers.

    With `repeats`, a retry may run the step again under its key, which answers nothing.
    """

    asks: str
    happened: DoubtAnswer
    not_happened: DoubtAnswer
    repeats: bool = field(compare=False)


def task_name(error: ErrorEntity | ErrorGroup) -> str:
    """The task that failed, or whose undo did, without its module."""
    return re.sub(r"^(?:[\w<>]+\.)+(?=\w+$)", "", error.task.removesuffix(".compensate"))


def step_name(error: ErrorEntity | ErrorGroup) -> str:
    """All undos are at one step, which alone doesn't say whose failed."""
    return f"the undo of {task_name(error)}" if error.step == UNDO else error.step


def question_of(error: ErrorEntity | ErrorGroup) -> DoubtQuestion:
    task, repeats = task_name(error), error.code != "IN_DOUBT"
    if error.step == UNDO:
        return DoubtQuestion(
            f"Was {task} undone?",
            DoubtAnswer("It was undone", "The undo counts as done, and the next one follows."),
            DoubtAnswer("It was not undone", "The undo runs again."),
            repeats,
        )
    if error.code == "ALREADY_DONE":
        return DoubtQuestion(
            f"{task} was done before. Does that stand?",
            DoubtAnswer("It stands", "The step does not run again, and work goes on after it."),
            DoubtAnswer("Do it again", "The step runs a second time, with today's input and a new key."),
            repeats=False,
        )
    return DoubtQuestion(
        f"Did {task} happen?",
        DoubtAnswer(
            "It happened",
            "The step counts as done, and work goes on after it. An abort undoes it, if it can. "
            "Later steps and the undo get only the result that you give with this answer.",
        ),
        DoubtAnswer("It did not happen", "The step runs again, unless its work was aborted or stopped meanwhile."),
        repeats,
    )


def effect_note(event: Event) -> str:
    """What a line of history says of its step's effect, where its message doesn't."""
    if event.kind in ("operator.settle", "effect.reconciled"):
        return "it happened" if event.detail.get("happened") else "it did not happen"
    return "it was done before, so its result stands" if event.kind == "effect.kept" else ""
