"""Numbers and dates are read where their column can be read only one way."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from odf_files import FolderMonitorTask, InvalidFile, SheetSplitTask, read_rows
from pydantic import BaseModel, PositiveInt, create_model

from odf.core import Process


@pytest.fixture
def column(csv_file):
    def column(kind, *cells, between=";", **options):
        path = csv_file(f"id{between}value\n" + "".join(f'x{between}"{cell}"\n' for cell in cells))
        return [str(row.value) for row in read_rows(path, model=create_model("M", value=(kind, ...)), **options)]

    return column


AMOUNTS = {
    "0,75": "0.75", "0,750": "0.750", "1234,567": "1234.567", ",5": "0.5", "1.234,50": "1234.50",
    "1,234.50": "1234.50", "1,234,567": "1234567", "1 234": "1234", "1\u202f234,5": "1234.5",
    "1,23,456.00": "123456.00", "(41.00)": "-41.00", "41.00-": "-41.00", "\u221241.00": "-41.00", "$41.00": "41.00",
    "($1,041.00)": "-1041.00", "-€41,00": "-41.00", "41,00- EUR": "-41.00", "CHF 41.-": "41.00", "41,- €": "41.00",
    "\uff14\uff11\uff0e5": "41.5", "1,5E-03": "0.0015", "1\u2019234.50": "1234.50",
}  # fmt: skip


@pytest.mark.parametrize(("cell", "amount"), AMOUNTS.items())
def test_an_amount_that_has_one_reading_needs_no_option(column, cell, amount):
    assert column(Decimal, cell) == [amount]


@pytest.mark.parametrize("cell", ["(41.00", "(-41.00)", "-41-", "41.00 CR", "12%", "5 MIO", "1.23.456", "1 2", "$5 €"])
def test_what_is_no_plain_amount_is_refused(column, cell):
    with pytest.raises(InvalidFile, match="row 2: column 'value'"):
        column(Decimal, cell)


def test_a_ledgers_amounts_follow_the_decimal_option(column):
    assert column(Decimal, "(1.000)", "1.000-", "$1.000", decimal=",") == ["-1000", "-1000", "1000"]


@pytest.mark.parametrize(
    "cell",
    [
        *("31.12.2030", "31/12/2030", "12/31/2030", "31-12-2030", "2030/12/31", "2030.12.31", "20301231"),
        *("31 Dec 2030", "31-DEC-2030", "Tue, December 31st, 2030", "31. Dezember 2030", "2030年12月31日"),
        "31.12.2030 00:00",
    ],
)
def test_a_date_that_has_one_reading_needs_no_option(column, cell):
    assert column(date, cell) == ["2030-12-31"]


def test_a_time_may_follow_the_date(column):
    cells = "1/31/2030 12:05 AM", "1/2/2030 1:05:09 pm", "2030-01-02 8:30", "2 Jan 2030 08:30 +0100"
    read = ["2030-01-31 00:05:00", "2030-01-02 13:05:09", "2030-01-02 08:30:00", "2030-01-02 08:30:00+01:00"]
    assert column(datetime, *cells) == read


@pytest.mark.parametrize(
    ("kind", "early", "late", "read"),
    [
        (date, "01/02/2030", "13/02/2030", "2030-02-01"),
        (date, "01/02/2030", "02/13/2030", "2030-01-02"),
        (Decimal, "1.234", "0,75", "1234"),
        (Decimal, "1,234", "0,75", "1.234"),
        (Decimal, "1,234", "0.75", "1234"),
    ],
)
@pytest.mark.parametrize("between", ",;")
def test_the_last_cell_of_a_column_settles_the_first(column, kind, early, late, read, between):
    assert column(kind, *[early] * 200, late, between=between)[0] == read


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        (date, ["01/02/2030", "03/04/2030"], "day or its month first; .* --date-format %d/%m/%Y or %m/%d/%Y"),
        (date, ["01/02/2030", "31.12.2030"], "day or its month first"),
        (date, ["01/02/2030", "13/01/2030", "01/13/2030"], r"two orders .* '13/01/2030' \(row 3\) and '01/13/2030'"),
        (date, ["31/12/30"], "--date-format"),
        (date, ["31.02.2030"], "is not a date"),
        (Decimal, ["1,234", "12"], "depends on the decimal mark"),
        (int, ["1.500"], "depends on the decimal mark"),
        (Decimal, ["1,23", "1,234.50"], "two decimal marks"),
        (Decimal, ["$5.00", "€5.00"], "several currencies"),
    ],
)
def test_what_is_truly_ambiguous_is_refused_by_name(column, kind, cells, message):
    with pytest.raises(InvalidFile, match=f"orders.csv, row 2: column 'value': .*{message}"):
        column(kind, *cells)


def test_another_column_settles_only_a_whole_number(csv_file):
    path = csv_file("count;price\n1.500;0,75\n")
    assert next(read_rows(path, model=create_model("M", count=(int, ...), price=(float, ...)))).count == 1500
    with pytest.raises(InvalidFile, match="depends on the decimal mark"):
        next(read_rows(path, model=create_model("M", count=(float, ...), price=(float, ...))))


def test_a_file_that_has_changed_since_proves_nothing(csv_file):
    [row] = read_rows(csv_file("id;due\nx;01/02/2030\n"))
    csv_file("id;due\ny;01/31/2030\nz;\n")
    with pytest.raises(Exception, match="day or its month first"):
        row.for_model(create_model("M", due=(date, ...)))


def test_any_column_is_read_as_it_was_meant_or_refused(column):
    chance, refused = random.Random(5), 0
    for _ in range(300):
        if chance.random() < 0.5:
            kind, form = date, chance.choice(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y", "%d %b %Y", "%Y/%m/%d"])
            meant = [date(2030, 1, 1) + timedelta(chance.randrange(900)) for _ in range(chance.randint(1, 4))]
            cells = [day.strftime(form) for day in meant]
        else:
            kind, marks = Decimal, str.maketrans(",.", chance.choice([",.", ".,", " ,", "'."]))
            places, minus = chance.choice([0, 2, 3]), chance.choice(["-{}", "({})", "{}-"])
            sizes = [10 ** chance.randint(1, 8) for _ in range(chance.randint(1, 4))]
            meant = [Decimal(chance.randrange(-size, size)).scaleb(-places) for size in sizes]
            cells = [(minus if one < 0 else "{}").format(f"{abs(one):,f}".translate(marks)) for one in meant]
        try:
            assert column(kind, *cells) == list(map(str, meant))
        except InvalidFile as doubt:
            assert "--decimal" in str(doubt) or "--date-format" in str(doubt)
            refused += 1
    assert 0 < refused < 45


class Line(BaseModel):
    quantity: PositiveInt
    price: Decimal


class Order(BaseModel):
    order: str
    due: date
    lines: list[Line]


class Flat(Line):
    due: date


@pytest.mark.parametrize("options", [{"model": Flat}, {"model": Order, "group_by": "order"}], ids=["rows", "groups"])
def test_a_watched_folder_needs_no_option_nor_does_a_row_that_is_corrected_later(start, tmp_path, options):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "orders.xls").write_text("Order;Due;Quantity;Price\na;01.02.2030;0;1.234\nb;31.12.2030;1;(0,75)\n")
    rows = type("Rows", (SheetSplitTask,), {"independent": True, **options})
    steps = [type("Inbox", (FolderMonitorTask,), {"folder": inbox}), rows]
    odf = start(Process("orders", steps), errorHandlingModule="persisting")
    odf.run_until_idle(60)
    [error] = odf.errors()
    assert "greater than 0" in error.message
    next(inbox.rglob("orders.xls")).unlink()
    odf.retry(error.id, set={"lines": [{"quantity": "2", "price": "1.234"}]} if rows.group_by else {"Quantity": "2"})
    odf.run_until_idle(60)
    children = [record.variables for record in odf.records()[1:]]
    prices = [child.get("lines", [child])[0]["price"] for child in children]
    assert [child["due"] for child in children] == [date(2030, 2, 1), date(2030, 12, 31)]
    assert (prices, odf.errors(), "_sys_notation" in children[0]) == ([1234, Decimal("-0.75")], [], False)
