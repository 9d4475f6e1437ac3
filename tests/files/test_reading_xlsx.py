import zipfile
from datetime import date, datetime, time

import pytest
from odf_files import InvalidFile, read_rows
from xlsxwriter import Workbook

TABLE = [["id", "quantity"], ["007", 2], ["008", 15]]
ROWS = [{"id": "007", "quantity": 2}, {"id": "008", "quantity": 15}]
NOTES = [["Fill in the other sheet"], ["Ask Ann"]]


def rewrite(path, part, change):
    with zipfile.ZipFile(path) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    changed = change(parts.get(part, b""))
    assert changed != parts.get(part)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in (parts | {part: changed}).items():
            target.writestr(name, content)


def test_cells_keep_their_types_and_ids_their_zeros(xlsx_file):
    cells = {
        "text": ("007", "007"),
        "padded": (7, "007"),
        "postcode": (21345678, "02134-5678"),
        "invoice": (7, "INV-0007"),
        "zip": (1234, "01234"),
        "whole": (2.0, 2),
        "sum": (0.1 + 0.2, 0.3),
        "day": (date(2030, 1, 2), date(2030, 1, 2)),
        "midnight": (datetime(2030, 1, 2), datetime(2030, 1, 2)),
        "time": (time(9, 30), "09:30:00"),
        "no": (False, False),
        "zero": (0, 0),
        "empty": (None, ""),
        "lines": ("a_x000D_\nb", "a\r\nb"),
    }

    def show_zeros(book):
        for column, shown in zip("BCDE", ("000", r"00000\-0000", '"INV-"0000', "[$-409]00000;@"), strict=True):
            book.active[f"{column}2"].number_format = shown

    [row] = read_rows(xlsx_file(show_zeros, Orders=[list(cells), [saved for saved, _ in cells.values()]]))
    assert {name: (value, type(value)) for name, value in row.items()} == {
        name: (read, type(read)) for name, (_, read) in cells.items()
    }


def test_a_title_and_margins_are_passed_over(xlsx_file):
    rows = list(read_rows(xlsx_file(Orders=[["Orders"], [], *([None, *row] for row in TABLE)])))
    assert rows == ROWS
    assert rows[0].origin == "orders.xlsx, row 4"


def test_notes_and_empty_or_hidden_sheets_need_no_choice(xlsx_file):
    def hide(book):
        book["Lookup"].sheet_state = "hidden"

    assert list(read_rows(xlsx_file(hide, Blank=[], Orders=TABLE, Notes=NOTES, Lookup=TABLE))) == ROWS


@pytest.mark.parametrize("other", [NOTES, [["a", "b"], [1, 2]]])
def test_sheets_that_may_each_be_meant_need_a_choice(xlsx_file, other):
    path = xlsx_file(Other=other, Orders=TABLE)
    with pytest.raises(InvalidFile, match="'Other', 'Orders'; choose one with --sheet"):
        list(read_rows(path))
    with pytest.raises(InvalidFile, match="no sheet 'Odres'; it has: Other, Orders"):
        list(read_rows(path, sheet="Odres"))
    assert list(read_rows(path, sheet="orders")) == ROWS


def test_a_formula_gives_its_saved_result(tmp_path):
    with Workbook(tmp_path / "sums.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["n", "twice"])
        for row in (1, 3):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=A{row + 1}*2", value=row * 2)
    assert list(read_rows(tmp_path / "sums.xlsx")) == [{"n": 1, "twice": 2}, {"n": 3, "twice": 6}]


def test_a_formula_without_a_result_is_not_read_as_empty(xlsx_file):
    with pytest.raises(InvalidFile, match="the formula in B2 has no saved result"):
        list(read_rows(xlsx_file(Orders=[["n", "twice"], [1, "=A2*2"]])))


def test_a_wrongly_declared_size_loses_no_row(xlsx_file):
    path = xlsx_file(Orders=TABLE)
    rewrite(path, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b'ref="A1:B3"', b'ref="A1:A1"'))
    assert list(read_rows(path)) == ROWS


def test_a_zip_bomb_is_refused(xlsx_file):
    path = xlsx_file(Orders=TABLE)
    rewrite(path, "xl/worksheets/sheet1.xml", lambda xml: xml + b" " * 20_000_000)
    with pytest.raises(InvalidFile, match="more than 200 times its size"):
        list(read_rows(path))


def test_xml_entities_are_refused(xlsx_file):
    path = xlsx_file(Orders=TABLE)
    rewrite(path, "xl/worksheets/sheet1.xml", lambda xml: b'<!DOCTYPE x [<!ENTITY a "b">]>' + xml)
    with pytest.raises(InvalidFile, match="damaged"):
        list(read_rows(path))


def test_a_row_far_past_the_limit_is_refused(xlsx_file):
    path = xlsx_file(Orders=TABLE)
    rewrite(path, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b'<row r="3"', b'<row r="9000000000"'))
    with pytest.raises(InvalidFile, match="more than 1,048,576 rows"):
        list(read_rows(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xd0\xcf\x11\xe0" + bytes(600), "has a password, or a format other than XLSX"),
        (b"PK\x03\x04 cut off", "damaged, or is not an XLSX workbook"),
        (b"<html>Sign in</html>", "damaged, or is not an XLSX workbook"),
        (b"", "is empty"),
    ],
)
def test_what_is_no_workbook_is_named(tmp_path, content, message):
    (tmp_path / "orders.xlsx").write_bytes(content)
    with pytest.raises(InvalidFile, match=message):
        list(read_rows(tmp_path / "orders.xlsx"))
