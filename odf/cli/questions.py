"""An error in doubt as a question, with the command for each answer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from odf.cli.text import brief, styled

if TYPE_CHECKING:
    from odf.app import ErrorGroup, ManualTaskInfo
    from odf.core import ErrorEntity


def question(error: "ErrorEntity | ErrorGroup", which: str) -> Iterator[str]:
    """`which` is how `odf settle` names the error or its group."""
    from odf.app.questions import question_of

    asked = question_of(error)
    yield styled(f"  In doubt: {brief(asked.asks, 200)} Check the outside system, then answer:", "yellow")
    for flag, answer in (("--happened", asked.happened), ("--not-happened", asked.not_happened)):
        yield f"    {answer.says}: odf settle {which} {flag}"
        yield f"      {answer.does}"


def review_note(task: "ManualTaskInfo") -> list[str]:
    """A review's decisions answer its error's question too."""
    if task.in_doubt and task.is_review:
        return ["Its step is in doubt: SKIP says that it happened, and RETRY that it did not or is safe to repeat."]
    return []
