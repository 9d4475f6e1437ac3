"""Finding records, and one record's story."""

from contextlib import suppress
from pathlib import PurePath
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Query, Response

from odf.app import Story
from odf.core import UsageError
from odf_console import diagram
from odf_console.searches import RecordSearch, TransactionSearch
from odf_console.story import MAX_LINES, lines_of, passages
from odf_console.visit import Visit, Visiting

_SHORT_ID = 8
_PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
router = APIRouter()


@router.get("/search")
def search_anything(visit: Visiting, q: str = "") -> Response:
    """Straight to where the transaction stands, if only one has this reference."""
    text = q.strip()
    if visit.odf.records(reference=text, limit=1) and (story := _story(visit, text)):
        return visit.redirect(f"/records/{story.current}")
    return visit.redirect(f"/records?{urlencode({'reference': text})}")


@router.get("/records")
def records(visit: Visiting, search: Annotated[RecordSearch, Query()]) -> Response:
    found, following = search.page(visit)
    text, by_id = search.reference, None
    if text and not found and not visit.odf.records(reference=text, limit=1):
        by_id = _story(visit, text)
    # A number is more likely a reference that isn't there, so a record whose id it starts is only offered.
    if by_id and text and not text.isdigit() and [*search.selection(visit)] == ["reference"]:
        notice = f"No record has the reference {text}. It starts an id here." if len(text) < _SHORT_ID else None
        is_transaction = by_id.record.id == by_id.record.transaction
        return visit.redirect(f"/records/{by_id.current if is_transaction else by_id.record.id}", notice)
    return visit.page(
        "records.html", records=found, following=following, search=search, processes=visit.odf.processes(),
        statuses=sorted(visit.odf.count_transactions()), by_id=by_id, halts=visit.odf.halted(),
    )  # fmt: skip


def _story(visit: Visit, text: str) -> Story | None:
    with suppress(UsageError):
        return visit.odf.show(text)
    return None


@router.get("/transactions")
def transactions(visit: Visiting, search: Annotated[TransactionSearch, Query()]) -> Response:
    found, following = search.page(visit)
    return visit.page("transactions.html", transactions=found, following=following, search=search)


@router.get("/records/{id}")
def record(visit: Visiting, id: str, everything: bool = False) -> Response:
    story = visit.odf.show(id)
    drawing_of = diagram.drawings_in(visit.odf, story)
    shown, earlier = lines_of(story, drawing_of, None if everything else MAX_LINES)
    errors = [error for error in (*story.errors, *story.family_errors) if not error.resolution][:20]
    working = {record.process for record in story.records if not record.ended}
    return visit.page(
        "record.html", story=story, svg=diagram.of_record(visit.odf, story).as_markup(), errors=errors,
        name=lambda record, step: drawing_of(record, None).name_of(step),
        passages=passages(shown, visit.zone), earlier=earlier,
        references=visit.odf.references({line.relative for line in shown if line.relative}),
        refusals=visit.odf.refusals([error.id for error in errors]),
        halts={process: halt for process, halt in visit.odf.halted().items() if process in working},
    )  # fmt: skip


@router.get("/records/{id}/diagram.svg")
def download(visit: Visiting, id: str) -> Response:
    svg = diagram.of_record(visit.odf, visit.odf.show(id)).as_file()
    return Response(svg, headers=diagram.DOWNLOAD, media_type="image/svg+xml")


@router.post("/records/{id}/recover")
def recover(visit: Visiting, id: str) -> Response:
    return visit.redirect(f"/records/{visit.odf.recover(id, by=visit.by)}", "This is the new transaction.")


@router.get("/files/{id}")
def file(visit: Visiting, id: str) -> Response:
    """A picture is shown. Anything else is downloaded, so that a saved page can't run as the console."""
    about, content = visit.odf.file(id)
    with suppress(UnicodeDecodeError):
        content = visit.masked(content.decode()).encode()
    kind = _PICTURES.get(PurePath(about.name).suffix.lower())
    disposition = f"{'inline' if kind else 'attachment'}; filename*=UTF-8''{quote(visit.masked(about.name))}"
    return Response(
        content, headers={"Content-Disposition": disposition}, media_type=kind or "application/octet-stream"
    )
