"""Finding records, and one record's story."""

from contextlib import suppress
from pathlib import PurePath
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Query, Response

from odf.core import UsageError
from odf_console import diagram
from odf_console.searches import RecordSearch, TransactionSearch
from odf_console.visit import Visiting

MAX_HISTORY = 500
_PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
router = APIRouter()


@router.get("/search")
def search_anything(visit: Visiting, q: str = "") -> Response:
    """Straight to the story, if only one transaction has this reference."""
    text = q.strip()
    found = visit.odf.records(reference=text, limit=50, newest_first=True)
    if len({record.transaction for record in found}) == 1:
        return visit.redirect(f"/records/{found[0].id}")
    return visit.redirect(f"/records?{urlencode({'reference': text})}")


@router.get("/records")
def records(visit: Visiting, search: Annotated[RecordSearch, Query()]) -> Response:
    found, following = search.page(visit)
    if search.reference and not found:
        with suppress(UsageError):
            return visit.redirect(f"/records/{visit.odf.show(search.reference).record.id}")
    return visit.page(
        "records.html", records=found, following=following, search=search, processes=visit.odf.processes(),
        statuses=sorted(visit.odf.count_transactions()),
    )  # fmt: skip


@router.get("/transactions")
def transactions(visit: Visiting, search: Annotated[TransactionSearch, Query()]) -> Response:
    found, following = search.page(visit)
    return visit.page("transactions.html", transactions=found, following=following, search=search)


@router.get("/records/{id}")
def record(visit: Visiting, id: str, everything: bool = False) -> Response:
    story = visit.odf.show(id)
    picture = diagram.of_record(visit.odf, story)
    shown = story if everything else story.model_copy(update={"history": story.history[-MAX_HISTORY:]})
    earlier = len(story.history) - len(shown.history)
    return visit.page("record.html", story=shown, svg=picture.as_markup(), drawing=picture.drawing, earlier=earlier)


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
