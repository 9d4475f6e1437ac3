"""What a manual task shows. No file is served as something that a browser would run as a page of the console."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from fastapi import Response

from odf.app import AttachedFile, ManualTaskInfo, NotFound
from odf.manual.documents import is_named
from odf_console.forms import MAX_ROWS
from odf_console.visit import Visit

_MAX_COLUMNS = 12
_PDF, _TEXT = "application/pdf", "text/plain"
_TYPES = {
    ".pdf": _PDF, ".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif",
    ".webp": "image/webp",
    **dict.fromkeys((".txt", ".csv", ".tsv", ".eml", ".json", ".xml", ".html", ".htm", ".svg", ".md", ".log"), _TEXT),
}  # fmt: skip
_POLICY = "sandbox; default-src 'none'; frame-ancestors 'self'"
"""`sandbox` gives the file an origin of its own and no scripts, even where it is opened by itself."""


@dataclass(frozen=True)
class ShownFile:
    """A file as it is shown beside a task's form.

    `kind` is `pdf`, `picture`, `text`, or `other` for one that can only be downloaded.
    """

    file: AttachedFile
    kind: str
    is_shown: bool


def documents_of(task: ManualTaskInfo, files: list[AttachedFile]) -> list[ShownFile]:
    """Of several files with a name that `show` has, the first, which is the newest, is shown."""
    documents, seen = [], set[str]()
    for file in files:
        is_shown = file.name not in seen and any(is_named(file.name, pattern) for pattern in task.show)
        kind = {_PDF: "pdf", _TEXT: "text", None: "other"}.get(_type_of(file), "picture")
        documents.append(ShownFile(file, kind, is_shown))
        seen.add(file.name)
    return documents


def tables_in(data: Mapping[str, Any]) -> dict[str, list[str]]:
    """The variables that read best as a table, each with its columns."""
    lists = {name: rows for name, rows in data.items() if isinstance(rows, list) and 0 < len(rows) <= MAX_ROWS}
    tables = {name: rows for name, rows in lists.items() if all(isinstance(row, dict) for row in rows)}
    columns = {name: list(dict.fromkeys(key for row in rows for key in row)) for name, rows in tables.items()}
    return {name: own for name, own in columns.items() if 0 < len(own) <= _MAX_COLUMNS}


def serve(visit: Visit, task: ManualTaskInfo, id: str, download: bool) -> Response:
    if id not in [file.id for file in visit.odf.task_files(task.id)]:
        raise NotFound("this manual task has no file with this id")
    file, content = visit.odf.file(id)
    with suppress(UnicodeDecodeError):
        content = visit.masked(content.decode()).encode()
    kind = None if download else _type_of(file)
    disposition = f"{'inline' if kind else 'attachment'}; filename*=UTF-8''{quote(visit.masked(file.name))}"
    headers = {"Content-Disposition": disposition, "Content-Security-Policy": _POLICY}
    return Response(content, headers=headers, media_type=kind or "application/octet-stream")


def _type_of(file: AttachedFile) -> str | None:
    return _TYPES.get(PurePath(file.name).suffix.lower())
