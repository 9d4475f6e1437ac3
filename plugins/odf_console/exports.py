"""Any list as a CSV file, with every row that its query finds."""

import tempfile
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import IO, Annotated, Any, TextIO, cast

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from odf_files import write_csv

from odf_console import searches
from odf_console.inbox import TaskSearch
from odf_console.visit import Visiting

_EVENT = "time kind process step record reference by attempt detail"
_ERROR = "id reference record process step type code message attempts time group input in_doubt"
_TASK = "id name reference record process teams priority created due description data assignee"
_LISTS: dict[str, tuple[type[searches.Search], str]] = {
    "records": (searches.RecordSearch, "id reference process state step status started ended variables due timing"),
    "transactions": (searches.TransactionSearch, "uuid reference parent_uuid status error_status start_time end_time"),
    "errors": (searches.ErrorSearch, _ERROR),
    "error-groups": (searches.GroupSearch, "group count process step type code message first_seen last_seen in_doubt"),
    "tasks": (TaskSearch, _TASK),
    "batches": (searches.BatchSearch, "id name process submitted by open completed aborted errors"),
    "events": (searches.EventSearch, _EVENT),
    "audit": (searches.AuditSearch, _EVENT),
}

router = APIRouter()


def _add(name: str, kind: Any, columns: list[str]) -> None:
    @router.get(f"/export/{name}.csv")
    def export(visit: Visiting, search: Annotated[kind, Query()]) -> Response:
        file = tempfile.TemporaryFile("w+", encoding="utf-8-sig", newline="")  # noqa: SIM115 - the response closes it
        write_csv(file, columns, map(attrgetter(*columns), search.everything(visit)))
        headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
        return StreamingResponse(_chunks(file), headers=headers, media_type="text/csv")


def _chunks(file: IO[str]) -> Iterator[bytes]:
    with file:
        file.flush()
        buffer = cast(TextIO, file).buffer  # on Windows the file is a wrapper
        buffer.seek(0)
        yield from iter(partial(buffer.read, 2**18), b"")


for _name, (_kind, _columns) in _LISTS.items():
    _add(_name, _kind, _columns.split())
