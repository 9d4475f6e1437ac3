import random
from datetime import date, datetime, timedelta

import pytest
import xlwt
from odf_files import InvalidFile, read_rows
from workbook_files import WRITERS, ods_of, write_zip, xlsb_of

every_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
TEXTS = ["007", "Zoë", "a<b & c", "two\nlines", "槽恩 👩", "banner_x1080_v2", "_x000D_", "=1+1", "1,5", "TRUE"]


def any_cell(chance):
    moment = datetime(1950, 1, 1, 0, 0, 1) + timedelta(chance.randrange(40_000), chance.randrange(86_399))
    amount = chance.randrange(-(10**9), 10**9)
    return chance.choice([None, chance.choice(TEXTS), amount, amount + 0.37, moment, moment.date(), amount > 0])


def typed(rows):
    """`True` is not 1."""
    return [[(cell, type(cell)) for cell in row] for row in rows]


@every_format
def test_any_table_comes_back_as_it_was_written_under_any_name(tmp_path, write):
    chance = random.Random(1)
    for _ in range(25):
        names = [f"c{number}" for number in range(chance.randint(1, 5))]
        rows = [[any_cell(chance) for _ in names] for _ in range(chance.choice([0, 3, 49, 50, 70]))]
        read = list(read_rows(write(tmp_path / "orders.csv", [names, *rows]), header=1, footer=0))
        kept = {number: row for number, row in enumerate(rows, 2) if row.count(None) < len(row)}
        wanted = [[round(c, 2) if type(c) is float else "" if c is None else c for c in row] for row in kept.values()]
        assert typed(row.values() for row in read) == typed(wanted)
        assert [row.number for row in read] == list(kept)


@every_format
def test_a_file_that_is_cut_short_is_refused_or_read_whole(tmp_path, write):
    path = write(tmp_path / "orders", [["id", "n"], *([f"A-{number}", number] for number in range(300))])
    content, rows, refused = path.read_bytes(), list(read_rows(path)), 0
    for size in random.Random(2).sample(range(8, len(content)), 40):
        path.write_bytes(content[:size])
        try:
            assert list(read_rows(path)) == rows
        except InvalidFile as refusal:
            refused += "damaged or cut short" in str(refusal)
    assert refused > 25


@every_format
def test_changed_bytes_raise_nothing_but_a_refusal(tmp_path, write):
    path, chance, refused = write(tmp_path / "orders", [["id", "n"], ["A", 1]]), random.Random(3), 0
    content = path.read_bytes()
    for _ in range(150):
        place = chance.randrange(len(content))
        path.write_bytes(content[:place] + chance.randbytes(2) + content[place + 2 :])
        try:
            list(read_rows(path))
        except InvalidFile:
            refused += 1
    assert refused


@every_format
def test_margins_keep_their_columns_and_rows(tmp_path, write):
    [row] = read_rows(write(tmp_path / "orders", [[], [], [None, None, "x", 1]]), header=False)
    assert (row, row.number) == ({"A": "", "B": "", "C": "x", "D": 1}, 3)


def test_xls_tells_padded_ids_errors_and_hidden_sheets(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("Lookup").visibility = 1
    book.get_sheet(0).write(0, 0, "hidden")
    sheet = book.add_sheet("Orders")
    for column, name in enumerate(["id", "price"]):
        sheet.write(0, column, name)
    sheet.write(1, 0, 7, xlwt.easyxf(num_format_str="000"))
    sheet.row(1).set_cell_error(1, "#DIV/0!")
    book.save(tmp_path / "orders.xls")
    assert list(read_rows(tmp_path / "orders.xls")) == [{"id": "007", "price": "#DIV/0!"}]


def test_xls_opens_with_an_odd_style(tmp_path):
    book = xlwt.Workbook()
    book.set_colour_RGB(9, 1, 2, 3)
    book.add_sheet("Orders").write(0, 0, date(2030, 1, 31), xlwt.easyxf(num_format_str="d/m/yy"))
    book.save(path := tmp_path / "orders.xls")
    palette, content = b"\x92\x00\xe2\x00\x38\x00", path.read_bytes()
    assert content.count(palette) == 1
    path.write_bytes(content.replace(palette, palette[:4] + b"\xff\x00"))
    assert list(read_rows(path, header=False)) == [{"A": date(2030, 1, 31)}]


@pytest.mark.parametrize(
    ("stream", "cause"), [("EncryptedPackage", "has a password"), ("WordDocument", "another kind")]
)
def test_other_files_in_the_container_of_xls_are_named(tmp_path, stream, cause):
    def entry(name):
        return f"{name}\0".encode("utf-16-le").ljust(64, b"\0") + bytes([2 * len(name) + 2])

    path = WRITERS["xls"](tmp_path / "orders.xlsx", [["id"]])
    path.write_bytes(path.read_bytes().replace(entry("Workbook"), entry(stream)))
    with pytest.raises(InvalidFile, match=cause):
        list(read_rows(path))


def cell(content="", more=""):
    return f"<table:table-cell {more}>{content}</table:table-cell>"


def row(*cells, count=1):
    return f'<table:table-row table:number-rows-repeated="{count}">{"".join(cells)}</table:table-row>'


def test_ods_repeats_rows_and_cells_and_leaves_out_comments(tmp_path):
    text = cell('<office:annotation><text:p>no</text:p></office:annotation><text:p>a<text:s text:c="2"/>b</text:p>')
    seven = cell("<text:p>007</text:p>", 'office:value-type="float" office:value="7" table:number-columns-repeated="2"')
    rest = cell(more='table:number-columns-repeated="16381"')
    path = ods_of(tmp_path / "a.ods", row(text, seven, rest, count=60) + row(rest, count=1_048_000))
    assert list(read_rows(path, header=False)) == [{"A": "a  b", "B": "007", "C": "007"}] * 60


def test_an_ods_formula_without_a_result_is_refused(tmp_path):
    path = ods_of(tmp_path / "a.ods", row(cell("<text:p>sum</text:p>")) + row(cell(more='table:formula="of:=1+1"')))
    with pytest.raises(InvalidFile, match="the formula in A2 has no saved result"):
        list(read_rows(path))


def test_a_small_file_that_stands_for_a_huge_sheet_is_refused(tmp_path):
    wide = cell("<text:p>x</text:p>", 'table:number-columns-repeated="1000"')
    with pytest.raises(InvalidFile, match="repeats more than 20,000,000 cells"):
        next(read_rows(ods_of(tmp_path / "a.ods", row(wide, count=1_000_000))))
    with pytest.raises(InvalidFile, match="60,000 rows and 250 columns, nearly all empty"):
        next(read_rows(xlsb_of(tmp_path / "a.xlsb", [(0, [(0, "id")]), (59_999, [(249, "x")])])))


EXPORTS = {
    "tabs": b"id\tname\nA-1\tZo\xc3\xab & Co\n",
    "UTF-16": "id\tname\r\nA-1\tZoë & Co\r\n".encode("utf-16"),
    "a bare table": b"<table><tr><th>id<th>name<tr><td>A-1<td>Zo\xc3\xab\n &amp;&nbsp;<b>Co</b></table>",
    "a web page": b'<html><meta charset="windows-1252"><table><tr><td colspan=2>Orders</td></tr><tr></tr><tr><td>id'
    b"</td><td>name</td></tr><tr><td>A-1</td><td>Zo\xeb &amp; Co<br></td></tr></table></html>",
    "Excel 2003": '<?xml version="1.0"?><Workbook xmlns="{0}" xmlns:ss="{0}"><Worksheet ss:Name="S"><Table><Row>'
    '<Cell ss:MergeAcross="1"><Data>id</Data></Cell><Cell><Data>name</Data></Cell></Row><Row><Cell><Data>A-1</Data>'
    '</Cell><Cell ss:Index="3"><Data>Zoë &amp; Co</Data></Cell></Row></Table></Worksheet></Workbook>'.format(
        "urn:schemas-microsoft-com:office:spreadsheet"
    ).encode(),
}


@pytest.mark.parametrize("content", EXPORTS.values(), ids=EXPORTS)
def test_text_that_is_named_xls_is_read(tmp_path, content):
    (tmp_path / "export.xls").write_bytes(content)
    assert list(read_rows(tmp_path / "export.xls")) == [{"id": "A-1", "name": "Zoë & Co"}]


def test_a_cell_that_spans_rows_of_a_web_page_shifts_no_other(csv_file):
    path = csv_file("<table><tr><th>order<th>sku<tr><td rowspan=2>x<td>A<tr><td>B</table>")
    assert list(read_rows(path)) == [{"order": "x", "sku": "A"}, {"order": "", "sku": "B"}]


NO_TABLES = {
    "is a PDF": lambda path: path.write_bytes(b"%PDF-1.7\n"),
    "neither text nor a workbook": lambda path: path.write_bytes(b"\1\2\3\4" + bytes(100)),
    "damaged or cut short: its table has no end": lambda path: path.write_text("<table><tr><td>id<tr><td>A"),
    "a zip archive or a document": lambda path: write_zip(path, {"orders.csv": "id\nA\n"}),
    "Apple's Numbers": lambda path: write_zip(path, {"Index/Document.iwa": ""}),
    "a document of another kind": lambda path: write_zip(path, {"content.xml": "", "mimetype": "opendocument.text"}),
    "has a password": lambda path: ods_of(path, "", "<encryption-data/>"),
}


@pytest.mark.parametrize(("cause", "write"), NO_TABLES.items(), ids=NO_TABLES)
def test_what_holds_no_table_is_refused_with_its_true_cause(tmp_path, cause, write):
    write(tmp_path / "orders.xls")
    with pytest.raises(InvalidFile, match=cause):
        list(read_rows(tmp_path / "orders.xls"))
