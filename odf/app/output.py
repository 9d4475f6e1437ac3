"""What steps log and print: setting up its capture, and reading it."""

from datetime import datetime

import orjson
from injector import InstanceProvider
from pydantic import BaseModel, Field

from odf.app.settings import FrameworkSettings
from odf.core import hookimpl
from odf.core.clock import moment
from odf.core.view import View
from odf.engine import Engine
from odf.output import Capture


class OutputSettings(BaseModel):
    output_limit: int = Field(16_000, ge=0, le=1_000_000)
    """The characters of each attempt's log lines and printed output that are kept. With 0, none are."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    container = engine.container
    capture = Capture(engine, container.get(FrameworkSettings).log_level, container.get(OutputSettings).output_limit)
    container.binder.bind(Capture, InstanceProvider(capture))
    engine.on_close.append(capture.stop)


class OutputLine(View):
    """`source` is a log level, `stdout`, `stderr`, or `cut` where lines were left out."""

    time: datetime
    source: str
    text: str


class StepOutput(View):
    """One attempt's lines. `time` is when it was saved, which its line of history has too, if it has one."""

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
