"""The templates, and the filters that they use."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from odf.app.questions import question_of, task_name
from odf.engine import UNDO
from odf_console import wording


def _partition(variables: Collection[tuple[str, Any]]) -> dict[str, list[tuple[str, Any]]]:
    return {
        "own": [pair for pair in variables if not pair[0].startswith("_sys_")],
        "system": [pair for pair in variables if pair[0].startswith("_sys_")],
    }


STATIC = Path(__file__).with_name("static")
TEMPLATES = Environment(
    loader=PackageLoader("odf_console"), autoescape=True, undefined=StrictUndefined, trim_blocks=True,
    lstrip_blocks=True, auto_reload=False,
)  # fmt: skip
TEMPLATES.tests["of_undo"] = lambda error: error.step == UNDO
TEMPLATES.filters |= {
    "ago": wording.ago,
    "amount": "{:,}".format,
    "as_text": wording.as_text,
    "choice": wording.choice,
    "command": wording.command,
    "counted": wording.counted,
    "duration": wording.duration,
    "outcome": wording.outcome,
    "partition": _partition,
    "question": question_of,
    "segment": partial(quote, safe=""),
    "sentence": wording.sentence,
    "task_name": task_name,
    "told": wording.told,
    "waiting_for": wording.waiting_for,
    "zipped": lambda left, right: list(zip(left, right, strict=False)),
}
