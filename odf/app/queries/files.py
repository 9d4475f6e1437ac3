"""Files that steps attached to their records."""

from typing import Any

from odf.app.models import AttachedFile
from odf.app.queries.lookup import find
from odf.app.queries.sql import select
from odf.core.clock import moment
from odf.engine import Engine


def files_where(engine: Engine, where: str, *parameters: Any) -> list[AttachedFile]:
    public = engine.ids.public
    rows = select(
        engine,
        f"SELECT id, record_id, step, attempt, name, length(content), time FROM {{file}} WHERE {where}",
        *parameters,
    )
    return [
        AttachedFile(
            id=public(number), record=public(record), step=step, attempt=attempt, name=name, size=size,
            time=moment(time),
        )
        for number, record, step, attempt, name, size, time in rows
    ]  # fmt: skip


def get_file(engine: Engine, id: object) -> tuple[AttachedFile, bytes]:
    number = find(engine, id, "file").number
    [(content,)] = select(engine, "SELECT content FROM {file} WHERE id = ?", number)
    return files_where(engine, "id = ?", number)[0], bytes(content)
