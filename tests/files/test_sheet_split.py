"""A task that reads each month's file, as an operator meets it."""

from datetime import date

import pytest
from bots import join
from odf_files import SheetSplitTask
from pydantic import BaseModel

from odf.core import Process

ROWS = "Deal;Rep;Closed;Amount\nD-1;Müller;2030-01-02;5\nD-2;Ng;2030-01-03;7\n"


class Deal(BaseModel):
    deal: str
    closed: date


@pytest.fixture
def read(start, csv_file):
    def read(text, saved_as="utf-8", record=(), **members):
        task = type("Read", (SheetSplitTask,), {"model": Deal, "reference_column": "deal"} | members)
        odf = start(Process("p", [task, join([])]), errorHandlingModule="persisting")
        odf.submit("p", [{"path": str(csv_file(text, saved_as)), **dict(record)}])
        odf.run_until_idle()
        return odf

    return read


def deals(odf):
    assert not odf.errors()
    return [record.variables["deal"] for record in odf.records()[1:]]


def retried(odf, **corrections):
    odf.retry(odf.errors()[0].id, set=corrections)
    odf.run_until_idle()
    return odf


@pytest.mark.parametrize("last", ["Total;;;12", ";;;12", "Total;2;2030-01-31;12", "Saldo;;;12", "\nChecked by Ann;;;"])
def test_the_tasks_footer_leaves_out_totals_and_notes(read, last):
    assert deals(read(f"{ROWS}{last}\n", footer=1)) == ["D-1", "D-2"]


@pytest.mark.parametrize(("given", "taken"), [(0, ["D-1", "D-2"]), (1, ["D-1"])])
def test_the_tasks_footer_drops_no_record_of_a_file_without_totals_until_a_person_says_so(read, given, taken):
    odf = read(ROWS, footer=1)
    assert len(odf.records()) == 1
    assert odf.errors()[0].message == (
        "orders.csv, row 3 looks like a record, but the task's `footer` would leave it out; "
        "take it with read_footer=0, or leave it out with read_footer=1 (odf retry ID --set NAME=VALUE)"
    )
    assert deals(retried(odf, read_footer=given)) == taken


def test_a_footer_that_is_shorter_than_usual_is_noticed(read):
    assert "row 3 looks like a record" in (message := read(f"{ROWS}Total;;;12\n", footer=2).errors()[0].message)
    assert "take it with read_footer=1," in message


def test_a_files_only_record_is_no_footer(read):
    assert "row 2 looks like a record" in read(ROWS.partition("D-2")[0], footer=1).errors()[0].message


def test_a_retry_gives_one_file_its_encoding(read):
    odf = read(ROWS, saved_as="cp1252")
    assert "name its encoding with read_encoding (" in odf.errors()[0].message
    assert retried(odf, read_encoding="cp1252").records()[1].variables["Rep"] == "Müller"


def test_a_retry_gives_a_row_its_date_format(read):
    odf = read("Deal;Closed\nD-1;02.01.2030\n")
    assert "say which with read_date_format=%d.%m.%Y or" in odf.errors()[0].message
    [row] = retried(odf, read_date_format="%d.%m.%Y").records(reference="D-1")
    assert row.variables["closed"] == date(2030, 1, 2) and "read_date_format" not in row.variables


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"record": {"read_footer": "last"}}, "variable 'read_footer'"),
        ({"record": {"read_footer": -1}}, "the footer's rows from 0"),
        ({"record": {"path": ""}}, "submit a record that names the file"),
        ({"reference_column": "invoice"}, "row 2 has no column 'invoice'"),
    ],
)
def test_what_is_wrong_is_named(read, members, message):
    assert message in read(ROWS, **members).errors()[0].message


def test_a_row_is_found_by_its_reference_column(read):
    [row] = read(ROWS).records(reference="D-2")
    assert row.variables["Rep"] == "Ng"
