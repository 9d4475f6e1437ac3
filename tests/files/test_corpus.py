"""Workbooks from calamine's own tests, which are kept outside the repository. Each sheet is read by two readers."""

from datetime import date, datetime, time, timedelta

import pytest
from bpmn_models import SHARED, needs_shared
from odf_files import InvalidFile, read_rows
from python_calamine import CalamineWorkbook, SheetTypeEnum

FILES = sorted((SHARED / "corpus/workbooks").glob("*"))
pytestmark = needs_shared


def comparable(cell):
    if isinstance(cell, date):
        return datetime.fromisoformat(cell.isoformat())
    if isinstance(cell, float):
        return float(f"{cell:.15g}")
    return str(cell) if isinstance(cell, time | timedelta) else cell


def lines(rows):
    return [[comparable(cell) for cell in row] for row in rows if any(cell != "" for cell in row)]


def sheet_of(path, title):
    try:
        return lines(row.values() for row in read_rows(path, sheet=title, header=False, footer=0))
    except InvalidFile as refusal:
        assert str(refusal).endswith("is empty")
        return []


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_sheet_reads_as_another_reader_has_it(path):
    """odf reads XLSB with calamine, so that is held against the same workbook saved as XLSX."""
    book = CalamineWorkbook.from_path(path.with_suffix(".xlsx") if path.suffix == ".xlsb" else path)
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    theirs = [book.get_sheet_by_name(title, load_merged_cells=False).to_python(False) for title in titles]
    assert any(theirs)
    assert [sheet_of(path, title) for title in titles] == list(map(lines, theirs))
