"""Tables with no header or a repeated name, and what may stand above a header."""

import random
from decimal import Decimal

import pytest
from loguru import logger
from odf_files import InvalidFile, SheetSplitTask, read_rows
from pydantic import BaseModel, Field

from odf.core import Process

LEDGER = "4711;supplier A;12,50\n4712;supplier B;8,00\n"


class Posting(BaseModel):
    id: str
    supplier: str
    amount: Decimal


@pytest.mark.parametrize("first", ["4711", "$41.00", "(41.00)", "31 Dec 2030", "a@example.com"])
def test_a_first_row_of_data_is_not_taken_for_names(csv_file, first):
    path = csv_file(f"A;{first}\nB;{first}\n")
    with pytest.raises(InvalidFile, match=r"looks like data.*--no-header"):
        list(read_rows(path))
    assert list(read_rows(path, header=False)) == [{"A": "A", "B": first}, {"A": "B", "B": first}]


def test_without_a_header_a_model_takes_the_columns_in_order_or_by_letter(csv_file):
    class Amount(BaseModel):
        amount: Decimal = Field(alias="C")

    first, _ = read_rows(csv_file(LEDGER), header=False, model=Posting)
    assert first == Posting(id="4711", supplier="supplier A", amount=Decimal("12.50"))
    assert [row.amount for row in read_rows(csv_file(LEDGER), header=False, model=Amount)] == [12.5, 8]


def test_a_split_reads_a_file_without_a_header_and_checks_a_corrected_row_alike(start, csv_file):
    rows = type("Rows", (SheetSplitTask,), {"header": False, "model": Posting, "independent": True})
    odf = start(Process("sheet", [rows]), errorHandlingModule="persisting")
    odf.submit("sheet", [{"path": str(csv_file(LEDGER + "4713;supplier C;?\n"))}])
    odf.run_until_idle()
    odf.retry(all=True, set={"C": "9,00"})
    odf.run_until_idle()
    assert [record.variables["amount"] for record in odf.records()[1:]] == [12.5, 8, 9]


@pytest.mark.parametrize("header", [None, 1])
def test_repeated_names_are_numbered(csv_file, header):
    [row] = read_rows(csv_file("Order,Street,City,Street,City\nA-1,Mill Rd,Leeds,Dock St,Hull\n"), header=header)
    assert row == {"Order": "A-1", "Street": "Mill Rd", "City": "Leeds", "Street (2)": "Dock St", "City (2)": "Hull"}
    assert list(next(read_rows(csv_file("a,b,a,a (2),a\nv,w,x,y,z\n")))) == ["a", "b", "a (3)", "a (2)", "a (4)"]


def test_a_model_is_not_given_one_of_two_columns_by_chance(csv_file):
    class Both(Posting):
        amount_2: Decimal

    path = csv_file("id,supplier,Amount,Amount\nx,A,5,5\ny,B,5,6\n")
    with pytest.raises(InvalidFile, match="row 3: two columns are named 'Amount', and they differ"):
        list(read_rows(path, model=Posting))
    assert [row.amount_2 for row in read_rows(path, model=Both)] == [5, 6]


RECORDS_ABOVE = {
    "a remark further down": "Name,Email,\nA,a@example.com,\nB,b@example.com,\n,,\nC,c@example.com,new\nD,,new\n",
    "the header alone": "Name,City,\n,,\nAnn,Leeds,new\nBob,Hull,new\n",
    "one column": "Name,\nAnn,\nBob,\n,\nCy,new\nDi,new\n",
    "a second table with more columns": "id,amount\nA,1\n\nid,amount,note\nC,3,x\n",
    "a second table with other names": "id,amount\nA,1\nB,2\n\nkey,sum,note\nC,3,x\n",
    "groups of names": "Bill,Bill,Ship,Ship\nstreet,city,road,town\na,b,c,d\n",
}


@pytest.mark.parametrize("text", RECORDS_ABOVE.values(), ids=RECORDS_ABOVE)
def test_rows_that_may_be_a_header_and_records_are_not_dropped_as_a_title(csv_file, text):
    with pytest.raises(InvalidFile, match="--header"):
        list(read_rows(csv_file(text)))


@pytest.mark.parametrize(
    "title",
    ["Customers", "Acme\nMade on 1 May", "Report:,Customers\nBy:,Ann", "Account,4711\nFrom,01.01.2030\nOwner,Ann"],
)
def test_a_title_is_passed_over_and_that_is_logged(csv_file, title):
    said = []
    sink = logger.add(said.append, format="{message}")
    [row] = read_rows(csv_file(f"{title}\n\nname,city,note\nAnn,Leeds,new\n"))
    logger.remove(sink)
    assert said == [f"orders.csv: passed over the title above row {row.number - 1}\n"]


def test_no_record_is_lost_wherever_gaps_and_remarks_fall(csv_file):
    chance, read = random.Random(11), 0
    for _ in range(600):
        width, values = chance.randint(1, 3), chance.choice([["Leeds", "Hull"], ["12", "7.50"], ["Leeds", "12", ""]])
        ids, lines = [f"K{number}" for number in range(chance.randint(1, 6))], [[*["id", "b", "c"][:width], ""]]
        for one in ids:
            lines += [[""] * (width + 1)] * (chance.random() < 0.3)
            lines.append([one, *chance.choices(values, k=width - 1), chance.choice(["", "", "new"])])
        text = "".join(",".join(line) + "\n" for line in lines)
        try:
            assert [row.get("id") for row in read_rows(csv_file(text), footer=0)] == ids, text
            read += 1
        except InvalidFile:
            assert [row["id"] for row in read_rows(csv_file(text), header=1, footer=0)] == ids
    assert read > 100
