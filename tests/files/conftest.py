import pytest
from openpyxl import Workbook


@pytest.fixture
def csv_file(tmp_path):
    def csv_file(text, encoding="utf-8", name="orders.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return csv_file


@pytest.fixture
def xlsx_file(tmp_path):
    """Each keyword is a sheet's name and its rows. `edit` may change the workbook before it is saved."""

    def xlsx_file(edit=None, **sheets):
        book = Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        if edit:
            edit(book)
        book.save(tmp_path / "orders.xlsx")
        return tmp_path / "orders.xlsx"

    return xlsx_file
