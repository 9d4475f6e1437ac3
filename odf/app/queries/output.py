"""What steps logged and printed."""

from datetime import datetime

import orjson

from odf.core.clock import moment
from odf.core.view import View
from odf.engine import Engine


class OutputLine(View):
    """One line that a step logged or printed.

    `source` is a log level, `stdout` or `stderr`. It is `cut` for a note that lines were left out.
    """

    time: datetime
    source: str
    text: str


class StepOutput(View):
    """What one attempt of a step logged and printed. `time` is when the attempt was saved."""

    record: str
    step: str
    attempt: int
    time: datetime
    lines: list[OutputLine]


def read_output(engine: Engine, records: list[int]) -> list[StepOutput]:
    """Masked again, for secrets that the worker did not know."""
    mask = engine.mask
    sql = "SELECT record_id, step, attempt, time, lines FROM {output} WHERE record_id {in} ORDER BY time, id"
    with engine.database.read() as link:
        rows = link.all(sql, records)
    return [
        StepOutput(
            record=engine.ids.public(record), step=step, attempt=attempt, time=moment(time),
            lines=[OutputLine(time=moment(at), source=by, text=mask(text)) for at, by, text in orjson.loads(lines)],
        )
        for record, step, attempt, time, lines in rows
    ]  # fmt: skip
