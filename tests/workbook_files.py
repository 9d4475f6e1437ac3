"""Writes rows in each format that odf reads. A cell is text, a number, a `bool`, a `date`, a `datetime` or `None`."""

import struct
from datetime import date, datetime
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import xlwt
from odf_files import write_xlsx

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
ODS_NAMES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)


def write_zip(path, parts):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def xlsx(path, rows):
    rows = iter(rows)
    write_xlsx(path, next(rows), rows)
    return path


def xls(path, rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Orders")
    styles = {date: xlwt.easyxf(num_format_str="dd.mm.yyyy"), datetime: xlwt.easyxf(num_format_str="m/d/yy h:mm")}
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            if cell is not None:
                sheet.write(number, column, cell, styles.get(type(cell), xlwt.Style.default_style))
    book.save(path)
    return path


def ods(path, rows):
    return ods_of(path, "".join(f"<table:table-row>{''.join(map(_ods_cell, row))}</table:table-row>" for row in rows))


def ods_of(path, rows, manifest=""):
    table = f'<office:spreadsheet><table:table table:name="Orders">{rows}</table:table></office:spreadsheet>'
    body = f"<office:body>{table}</office:body>"
    return write_zip(path, {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": f"<manifest>{manifest}</manifest>",
        "content.xml": f"<office:document-content {ODS_NAMES}>{body}</office:document-content>",
    })  # fmt: skip


def _ods_cell(cell):
    if cell is None:
        return "<table:table-cell/>"
    if isinstance(cell, bool):
        kind = f'"boolean" office:boolean-value="{str(cell).lower()}"'
    elif isinstance(cell, date):
        kind = f'"date" office:date-value="{cell.isoformat()}"'
    else:
        kind = '"string"' if isinstance(cell, str) else f'"float" office:value="{cell}"'
    shown = "".join(f"<text:p>{escape(line)}</text:p>" for line in str(cell).split("\n"))
    return f"<table:table-cell office:value-type={kind}>{shown}</table:table-cell>"


def xlsb(path, rows):
    return xlsb_of(path, ((number, enumerate(row)) for number, row in enumerate(rows)))


def xlsb_of(path, rows):
    """Each row, and each of its cells, comes with its place. The numbers of records are from [MS-XLSB]."""
    sheet = [_record(129), _record(148, bytes(16)), _record(145)]
    for number, cells in rows:
        sheet.append(_record(0, struct.pack("<I", number) + bytes(13)))
        sheet += [_xlsb_cell(column, cell) for column, cell in cells if cell is not None]
    listed = _record(156, struct.pack("<II", 0, 1) + _wide("r1") + _wide("Orders"))
    styles = b"".join(_record(47, struct.pack("<HH", 0, shown) + bytes(12)) for shown in (0, 14, 22))
    return write_zip(path, {
        "_rels/.rels": _relation("officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": _relation("worksheet", "worksheets/sheet1.bin"),
        "xl/workbook.bin": _record(131) + _record(143) + listed + _record(144) + _record(157, bytes(26)) + _record(132),
        "xl/styles.bin": _record(278) + _record(617, struct.pack("<I", 3)) + styles + _record(618) + _record(279),
        "xl/worksheets/sheet1.bin": b"".join([*sheet, _record(146), _record(130)]),
    })  # fmt: skip


def _xlsb_cell(column, cell):
    place = struct.pack("<II", column, {date: 1, datetime: 2}.get(type(cell), 0))
    if isinstance(cell, str):
        return _record(6, place + _wide(cell))
    if isinstance(cell, bool):
        return _record(4, place + bytes([cell]))
    if isinstance(cell, date):
        cell = (datetime.fromisoformat(cell.isoformat()) - datetime(1899, 12, 30)).total_seconds() / 86_400
    return _record(5, place + struct.pack("<d", cell))


def _record(kind, content=b""):
    return _varint(kind) + _varint(len(content)) + content


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _wide(text):
    data = text.encode("utf-16-le")
    return struct.pack("<I", len(data) // 2) + data


def _relation(kind, target):
    return f'<Relationships><Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/></Relationships>'


WRITERS = {"xlsx": xlsx, "xls": xls, "xlsb": xlsb, "ods": ods}
