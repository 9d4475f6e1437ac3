import re
import zipfile
from datetime import date, datetime, time

import pytest
from odf_files import InvalidFile, read_rows
from workbook_files import write_zip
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


def sums(path, *results, mode="auto", style="General"):
    with Workbook(path) as book:
        book.set_calc_mode(mode)
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "amount"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, "x")
            sheet.write_formula(row, 1, "=1+1", book.add_format({"num_format": style}), value=result)
    return path


@pytest.mark.parametrize("options", [{}, {"mode": "manual"}, {"style": "yyyy-mm-dd"}, {"style": "000"}])
def test_the_zero_that_stands_for_an_uncalculated_formula_is_refused(tmp_path, options):
    with pytest.raises(InvalidFile, match="the formula in B2 has no saved result"):
        list(read_rows(sums(tmp_path / "sums.xlsx", 0, 0, **options)))


def test_a_zero_that_was_calculated_is_read(tmp_path):
    assert [row["amount"] for row in read_rows(sums(tmp_path / "sums.xlsx", 0, 2))] == [0, 2]
    rewrite(path := sums(tmp_path / "sums.xlsx", 0), "xl/workbook.xml", lambda xml: xml.replace(b"fullCalc", b"x"))
    assert [row["amount"] for row in read_rows(path)] == [0]


def test_a_formula_for_text_may_give_an_empty_one_but_not_none(tmp_path):
    def saved(result):
        path = sums(tmp_path / "sums.xlsx", "A", "B")
        rewrite(path, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"<v>B</v>", result))
        return [row["amount"] for row in read_rows(path)]

    assert saved(b"<v></v>") == ["A", ""]
    with pytest.raises(InvalidFile, match="the formula in B3 has no saved result"):
        saved(b"")


def test_an_uncalculated_formula_in_a_footer_or_another_sheet_does_no_harm(xlsx_file):
    assert list(read_rows(xlsx_file(Orders=[*TABLE, ["Total", "=SUM(B:B)"]], Notes=[["=1"]]), footer=1)) == ROWS


def test_a_format_tells_dates_from_amounts(tmp_path):
    day = date(2030, 1, 31)
    formats = {27: day, 31: day, 58: day, 81: day, "[$-F800]dddd\\, mmmm": day, 22: datetime(2030, 1, 31)}
    formats |= dict.fromkeys(['0 "days"', "[Red]#,##0", "#,##0 USD", "General\\ \\m", "0.00E+00", "[$$-409]0"], 47514)
    with Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, shown in enumerate(formats):
            sheet.write(row, 0, 47514, book.add_format({"num_format": shown}))
    assert [row["A"] for row in read_rows(tmp_path / "a.xlsx", header=False)] == list(formats.values())


def test_shared_text_is_unescaped_once(tmp_path):
    texts = ["banner_x1080_v2", "_x000D_", "_x005F_", "a\x01b"]
    with Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, texts)
    assert [row["A"] for row in read_rows(tmp_path / "a.xlsx", header=False)] == texts


def strict(text):
    text = text.replace("schemas.openxmlformats.org/", "purl.oclc.org/ooxml/").replace("/2006/", "/")
    return text.replace("><v>47514<", ' t="d"><v>2030-01-31<')


def prefixed(text):
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", text).replace("xmlns=", "xmlns:x=")


ODD = {
    "strict": (str, strict),
    "prefixed names": (str, prefixed),
    "backslashes": (lambda name: name.replace("/", "\\"), str),
    "capitals": (str.upper, str),
    "another folder": (lambda name: name.replace("xl/", "a b/"), lambda text: text.replace('"xl/', '"/a%20b/')),
    "no list of content types": (lambda name: name.replace("[Content_Types]", "x"), str),
    "odd styles": (str, lambda text: text.replace("<fill>", '<fill/><fill a="b">').replace('val="11"', 'val="big"')),
    "a style that is not there": (str, lambda text: text.replace('<c r="B2"', '<c r="B2" s="99"')),
    "no addresses": (str, lambda text: re.sub(r' r="\w+"', "", text)),
    "indented": (str, lambda text: text.replace("><", ">\n <")),
    "runs and a reading aid": (
        str,
        lambda text: text.replace("<t>007</t>", "<r><t>0</t></r><r><t>07</t></r><rPh><t>zero</t></rPh>"),
    ),
    "a sheet of macros": (str, lambda text: text.replace("</sheets>", '<sheet name="M" r:id=""/></sheets>')),
}


@pytest.mark.parametrize(("rename", "change"), ODD.values(), ids=ODD)
def test_a_workbook_opens_however_its_program_wrote_it(tmp_path, rename, change):
    with Workbook(path := tmp_path / "a.xlsx", {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "quantity", "due"])
        sheet.write_row(1, 0, ["007", 2, date(2030, 1, 31)])
    with zipfile.ZipFile(path) as source:
        parts = {name: source.read(name).decode() for name in source.namelist()}
    changed = {rename(name): change(text) for name, text in parts.items()}
    assert changed != parts
    assert list(read_rows(write_zip(path, changed))) == [{"id": "007", "quantity": 2, "due": date(2030, 1, 31)}]


def test_a_sheet_whose_table_starts_far_down_is_not_taken_for_empty(xlsx_file):
    with pytest.raises(InvalidFile, match="choose one with --sheet"):
        list(read_rows(xlsx_file(Orders=TABLE, More=[[]] * 60 + TABLE)))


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
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged or cut short"),
        (b"PK\x03\x04 cut off", "damaged or cut short"),
        (b"<html>Sign in</html>", "a web page with no table"),
        (b"", "is empty"),
    ],
)
def test_what_is_no_workbook_is_named(tmp_path, content, message):
    (tmp_path / "orders.xlsx").write_bytes(content)
    with pytest.raises(InvalidFile, match=message):
        list(read_rows(tmp_path / "orders.xlsx"))
