"""Several rows of a sheet as one child."""

from datetime import date
from decimal import Decimal

import pytest
from bots import join, task
from odf_files import SheetSplitTask
from pydantic import BaseModel

from odf.core import Process


class Line(BaseModel):
    item: str
    price: Decimal


class Invoice(BaseModel):
    number: str
    pay_by: date
    lines: list[Line]


@pytest.fixture
def read(start, tmp_path):
    def read(text, **members):
        (path := tmp_path / "invoices.csv").write_text("Number,Pay by,Item,Price\n" + text)
        got, members = {}, {"group_by": "number", "model": Invoice, "independent": True, "path": path} | members
        take = task("Take", lambda bot: got.update({bot.current.get().reference: dict(bot.data)}))
        odf = start(
            Process("p", [type("Read", (SheetSplitTask,), members), take, join([])]), errorHandlingModule="persisting"
        )
        odf.submit("p", [{}])
        odf.run_until_idle()
        return odf, got

    return read


def test_rows_join_their_group_wherever_they_stand_and_what_they_share_is_needed_once(read):
    _, got = read("007,2030-01-31,Tea,1.50\n8,2030-02-01,Milk,2\n007,,Cups,3.10\n")
    assert list(got) == ["007", "8"]
    assert (got["007"]["number"], got["007"]["pay_by"], got["007"]["_sys_row"]) == ("007", date(2030, 1, 31), 2)
    assert got["007"]["lines"] == [
        {"item": "Tea", "price": Decimal("1.50")},
        {"item": "Cups", "price": Decimal("3.10")},
    ]


def test_without_a_whole_model_a_group_has_its_rows(read):
    _, got = read(
        "1,2030-01-31,Tea,1.50\n1,2030-01-31,Tea,2\n1,2030-02-01,Tea,3\n", model=Line, group_by=["number", "Pay by"]
    )
    assert {name: [row["price"] for row in group["rows"]] for name, group in got.items()} == {
        "1 2030-01-31": [Decimal("1.50"), 2],
        "1 2030-02-01": [3],
    }


def test_a_bad_row_fails_its_whole_group_and_no_other(read):
    odf, got = read("1,2030-01-31,Tea,1.50\n2,2030-01-31,Milk,2\n1,2030-01-31,Cups,lots\n")
    [error] = odf.errors()
    assert (list(got), error.code, error.reference) == (["2"], "INVALID_ROW", "1")
    assert "in row 4, column 'price'" in error.message


def test_rows_that_disagree_fail_until_an_operator_says_which_holds(read):
    odf, got = read("1,2030-01-31,Tea,1.50\n1,2030-03-31,Cups,3\n")
    assert "disagree on 'pay_by': one has '2030-01-31', and another '2030-03-31'" in odf.errors()[0].message
    odf.retry(all=True, set={"pay_by": "2030-03-31"})
    odf.run_until_idle()
    assert (got["1"]["pay_by"], len(got["1"]["lines"]), odf.errors()) == (date(2030, 3, 31), 2, [])


@pytest.mark.parametrize(
    ("text", "members", "message"),
    [
        ("1,2030-01-31,Tea,1\n,2030-01-31,Cups,3\n1,2030-01-31,Milk,1\n", {}, "row 3: column 'Number' is empty"),
        ("1,2030-01-31,Tea,1\n", {"group_by": "invoice"}, "no column 'invoice' to group by"),
    ],
)
def test_a_row_in_no_group_fails_the_file_so_that_no_invoice_is_short(read, text, members, message):
    odf, got = read(text, **members)
    [error] = odf.errors()
    assert (got, error.code) == ({}, "INVALID_FILE") and message in error.message
