"""A process as a picture, with its counts or with one record's path."""

from collections.abc import Callable
from functools import cache, lru_cache

from odf.app import Odf, Record, Shape, Story
from odf.core import UsageError
from odf.insights import StepFigures
from odf_console.diagram import bpmn, python
from odf_console.diagram.drawing import Drawing
from odf_console.diagram.marks import counts_on, path_on
from odf_console.diagram.picture import Picture
from odf_console.diagram.timed import TimedPicture

__all__ = ["DOWNLOAD", "Picture", "drawings_in", "of_process", "of_record", "step_names", "with_times"]

DOWNLOAD = {"Content-Disposition": 'attachment; filename="diagram.svg"'}


def of_process(odf: Odf, process: str) -> Picture:
    drawing = _draw(odf.shape(process).model_dump_json())
    return Picture(process, drawing, counts_on(drawing, odf.steps(process)))


def with_times(odf: Odf, process: str, steps: list[StepFigures]) -> Picture:
    return TimedPicture.of(process, _draw(odf.shape(process).model_dump_json()), steps)


def of_record(odf: Odf, story: Story) -> Picture:
    """On the definition that the record runs on, which may be an earlier one."""
    record = story.record
    drawing = _draw(odf.shape(record.process, record.definition).model_dump_json())
    return Picture(record.process, drawing, path_on(drawing, story))


def step_names(odf: Odf) -> Callable[[str, str], str]:
    """Gives a process's step the name that its diagram shows, since a modeller's ids read like `Activity_0x8kq2c`."""

    @cache
    def drawing(process: str) -> Drawing:
        try:
            return _draw(odf.shape(process).model_dump_json())
        except UsageError:
            return Drawing({}, [])

    return lambda process, step: drawing(process).name_of(step) if process and step else step


def drawings_in(odf: Odf, story: Story) -> Callable[[str, str | None], Drawing]:
    """By a record's id, the drawing of the definition that it runs on. That knows its steps' names.

    A relative in one of the story's own processes gets that drawing, which spares a look-up for each.
    """
    records = {record.id: record for record in story.records}
    by_process: dict[str | None, Record] = {record.process: record for record in story.records}

    @cache
    def drawing(process: str, definition: str) -> Drawing:
        return _draw(odf.shape(process, definition).model_dump_json())

    def of(id: str, process: str | None = None) -> Drawing:
        if id not in records:
            records[id] = by_process.get(process) or odf.record(id)
        return drawing(records[id].process, records[id].definition)

    return of


@lru_cache(64)
def _draw(described: str) -> Drawing:
    shape = Shape.model_validate_json(described)
    return bpmn.draw(shape) if shape.format == "bpmn" else python.draw(shape)
