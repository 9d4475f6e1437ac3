"""One process: its diagram, its counts and its switch."""

from fastapi import APIRouter, Response

from odf.app import NotFound
from odf_console import diagram
from odf_console.charts import Span, chart
from odf_console.visit import Visiting
from odf_console.wording import counted

router = APIRouter(prefix="/processes/{name:path}")


@router.get("/diagram.svg")
def picture(visit: Visiting, name: str) -> Response:
    return Response(diagram.of_process(visit.odf, name).as_file(), headers=diagram.DOWNLOAD, media_type="image/svg+xml")


@router.post("/pause")
def pause(visit: Visiting, name: str) -> Response:
    visit.odf.pause(name, by=visit.by)
    return visit.redirect(str(visit.form.get("back")), f"Paused {name}. Steps that are running will finish.")


@router.post("/resume")
def resume(visit: Visiting, name: str) -> Response:
    visit.odf.resume(name, by=visit.by)
    doubts = visit.odf.count_doubts(name)
    left = f" Still in doubt: {counted(doubts, 'error')}, which this did not answer." if doubts else ""
    return visit.redirect(str(visit.form.get("back")), f"Resumed {name}.{left}")


@router.post("/trigger")
def trigger(visit: Visiting, name: str) -> Response:
    visit.odf.trigger(name, by=visit.by)
    told = f"A run of {name} waits until it is resumed." if name in visit.odf.halted() else f"Started a run of {name}."
    return visit.redirect(str(visit.form.get("back")), told)


@router.get("")
def process(visit: Visiting, name: str, span: Span | None = None) -> Response:
    if name not in visit.odf.processes():
        raise NotFound(f"no process is named '{name}'")
    found, waits = visit.odf.process_status(name), visit.odf.waits(name)
    svg = diagram.of_process(visit.odf, name).as_markup()
    schedules = [schedule for schedule in visit.odf.schedules() if schedule.process == name]
    return visit.page(
        "process.html", process=found, svg=svg, waits=waits, schedules=schedules, chart=chart(visit, span, name),
        halts={name: found} if found.state != "running" else {},
    )  # fmt: skip
