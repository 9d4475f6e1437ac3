"""How the work went: the page, and its exports."""

import io
from typing import Annotated

from fastapi import APIRouter, Query, Response
from odf_files import write_csv
from odf_files.writing import write_workbook

from odf.app import NotFound
from odf.insights import Report, wording
from odf.insights.tables import TABLES
from odf_console import diagram
from odf_console.insights import Charts, ReportQuery
from odf_console.visit import Visiting

Asked = Annotated[ReportQuery, Query()]
_DIAGRAMS = 6
"""Further processes show theirs when they are chosen."""
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
router = APIRouter()


@router.get("/insights")
def insights(visit: Visiting, query: Asked) -> Response:
    report, processes = query.report(visit), visit.odf.processes()
    steps = {one.process: [step for step in report.steps if step.process == one.process] for one in report.processes}
    drawn = [name for name in steps if steps[name]][:_DIAGRAMS]
    return visit.page(
        "insights.html", report=report, query=query, charts=Charts(report), words=wording, processes=processes,
        steps=steps, diagrams={name: diagram.with_times(visit.odf, name, steps[name]) for name in drawn},
    )  # fmt: skip


@router.get("/export/report.xlsx")
def workbook(visit: Visiting, query: Asked) -> Response:
    report, file = query.report(visit), io.BytesIO()
    write_workbook(file, {name: make(report) for name, make in TABLES.items()})
    return Response(file.getvalue(), headers=_saved_as(report, "report", "xlsx"), media_type=_XLSX)


@router.get("/export/report/{table}.csv")
def table(visit: Visiting, table: str, query: Asked) -> Response:
    if table not in TABLES:
        raise NotFound(f"a report has no table '{table}'; there are: {', '.join(TABLES)}")
    report, file = query.report(visit), io.StringIO(newline="")
    write_csv(file, *TABLES[table](report))
    return Response(file.getvalue().encode("utf-8-sig"), headers=_saved_as(report, table, "csv"), media_type="text/csv")


def _saved_as(report: Report, name: str, suffix: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}-{report.first}-to-{report.last}.{suffix}"'}
