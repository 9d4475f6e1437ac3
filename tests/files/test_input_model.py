import re
from datetime import date, datetime
from decimal import Decimal
from typing import Literal

import pytest
from odf_files import SheetSplitTask, read_rows
from pydantic import AliasChoices, BaseModel, Field

from odf.core import BotTask, Process, TaskInput, UsageError
from odf.transaction import JoinTask


class Order(BaseModel):
    order_id: str
    quantity: int = Field(gt=0)
    price: Decimal = Decimal("1.00")
    due: date | None = None
    note: str | None


class Nothing(BotTask):
    def run(self):
        pass


@pytest.fixture
def submit(start):
    def submit(path, model=Order, **options):
        submit.odf = odf = start(Process("orders", [Nothing], input=model))
        odf.submit("orders", read_rows(path, **options))
        return [record.variables for record in odf.records()]

    return submit


TYPED = [
    {"order_id": "007", "quantity": 2, "price": Decimal("1234.5"), "due": date(2030, 1, 2), "note": "x", "Extra": "y"},
    {"order_id": "12", "quantity": 1500, "price": Decimal("1.00"), "due": None, "note": None, "Extra": ""},
]
HEADER = ["Order ID", "QUANTITY", "price", "due", "note", "Extra"]


def test_csv_cells_are_typed_and_empty_ones_take_their_defaults(submit, csv_file):
    assert submit(csv_file(",".join(HEADER) + "\n007,2,1234.5,2030-01-02,x,y\n12,1500,,,,\n")) == TYPED


def test_xlsx_gives_the_same_records(submit, xlsx_file):
    assert submit(xlsx_file(Orders=[HEADER, ["007", 2, 1234.5, date(2030, 1, 2), "x", "y"], [12, "1500"]])) == TYPED


def test_another_notation_is_read_once_it_is_named(submit, csv_file):
    path = csv_file(";".join(HEADER) + "\n007;2;1.234,5;02.01.2030;x;y\n12;1.500;;;;\n")
    with pytest.raises(UsageError) as refusal:
        submit(path)
    assert "row 2: column 'due': '02.01.2030' may have its day or its month first" in str(refusal.value)
    assert submit(path, date_format="%d.%m.%Y") == TYPED
    assert submit(path, decimal=",", date_format="%d.%m.%Y")[-2:] == TYPED


@pytest.mark.parametrize(
    ("cell", "decimal"), [("1.5", ","), ("1,5", "."), ("1.23.456", ","), ("#N/A", None), ("1.23457E+15", None)]
)
def test_a_figure_that_breaks_the_named_notation_is_refused(submit, csv_file, cell, decimal):
    with pytest.raises(UsageError, match=f"row 2: column 'price': '{re.escape(cell)}'"):
        submit(csv_file(f"order_id;quantity;price;note\nx;1;{cell};\n"), decimal=decimal)


@pytest.mark.parametrize("cell", ["1.23457E+15", "1,23457E+15"])
def test_an_id_that_a_spreadsheet_has_shortened_is_refused(submit, csv_file, cell):
    with pytest.raises(UsageError, match=r"column 'order_id': .* may have lost digits"):
        submit(csv_file(f"order_id;quantity;note\n{cell};1;\n"))


@pytest.mark.parametrize("date_format", ["%d.%M.%Y", "%d.%m", "%d.%d.%Y", "dd.mm.yyyy"])
def test_a_slip_in_the_date_format_is_refused(submit, csv_file, date_format):
    with pytest.raises(UsageError, match="a date format has a day, a month and a year"):
        submit(csv_file("order_id,quantity,note\na,1,\n"), date_format=date_format)


def test_alias_choices_literals_and_times_follow_the_notation(submit, csv_file, xlsx_file):
    class Payment(BaseModel):
        amount: Decimal = Field(validation_alias=AliasChoices("amount", "Betrag"))
        kind: Literal[1, 2]
        code: Literal["7", "8"]
        at: datetime

    files = (
        csv_file("Betrag;kind;code;at\n1.234;2;7;02.01.2030 08:30\n"),
        xlsx_file(Payments=[["Betrag", "kind", "code", "at"], [1234, 2, 7, datetime(2030, 1, 2, 8, 30)]]),
    )
    for path in files:
        read = submit(path, Payment, decimal=",", date_format="%d.%m.%Y")[-1]
        assert read == {"amount": 1234, "kind": 2, "code": "7", "at": datetime(2030, 1, 2, 8, 30)}


def test_a_lone_column_does_not_say_what_its_points_mean(submit, csv_file):
    class Stock(BaseModel):
        count: int

    with pytest.raises(UsageError, match=r"'1\.000' depends on the decimal mark"):
        submit(csv_file("count\n1.000\n"), Stock)


def test_a_serial_number_is_not_taken_for_a_time_in_1970(submit, csv_file, xlsx_file):
    class Visit(BaseModel):
        at: datetime

    for path in (csv_file("at\n47485\n"), xlsx_file(Visits=[["at"], [47485]])):
        with pytest.raises(UsageError, match="'47485' is not a date"):
            submit(path, Visit)


def test_rows_that_do_not_fit_are_named_by_row_and_column_and_nothing_is_taken(submit, csv_file):
    with pytest.raises(UsageError) as refusal:
        submit(csv_file("order_id,quantity,note\na,1,\nb,many,\n\nc,0,\n,1,\nd,1,\n"))
    problems = str(refusal.value).splitlines()[1:]
    places = ["row 3: column 'quantity'", "row 5: column 'quantity'", "row 6: column 'order_id'"]
    assert len(problems) == 3
    assert all(f"orders.csv, {place}" in problem for place, problem in zip(places, problems, strict=True))
    assert submit.odf.records() == []


def test_a_fault_late_in_the_file_takes_nothing(submit, csv_file):
    with pytest.raises(UsageError, match="row 2002 has 4 cells"):
        submit(csv_file("order_id,quantity,note\n" + "a,1,\n" * 2000 + "b,1,x,y\n"))
    assert submit.odf.records() == []


def test_two_columns_for_one_field_are_refused(submit, csv_file):
    with pytest.raises(UsageError, match="'Order ID' and 'ORDER_ID' both stand for 'order_id'"):
        submit(csv_file("Order ID,ORDER_ID,quantity,note\na,b,1,\n"))


class Rows(SheetSplitTask):
    independent = True
    model = Order


class Report(JoinTask):
    def join(self, children):
        good = [[child["_sys_row"], child["quantity"]] for child in children if not child.error]
        return {"good": good, "bad": [child.error.message for child in children if child.error]}


def test_a_split_fails_a_bad_row_by_itself(start, csv_file):
    odf = start(Process("sheet", [Rows, Nothing, Report]), errorHandlingModule="persisting")
    [parent] = odf.submit("sheet", [{"path": str(csv_file("order_id,quantity,note\na,1,\nb,0,\nc,3,\n"))}])
    odf.run_until_idle()
    report = odf.show(parent).record.variables
    assert report["good"] == [[2, 1], [4, 3]]
    assert report["bad"] == ["orders.csv, row 3: column 'quantity': Input should be greater than 0"]
    assert [(error.type, error.code) for error in odf.errors()] == [("BUSINESS", "INVALID_ROW")]


@pytest.mark.parametrize("module", ["persisting", "multi-process"])
def test_a_bad_row_goes_on_only_once_it_is_corrected_and_is_then_typed(start, csv_file, module):
    entered = []

    class Enter(BotTask):
        def __init__(self, row: TaskInput):
            self.row = row

        def run(self):
            entered.append((self.row["quantity"], self.row["price"]))

    odf = start(Process("sheet", [Rows, Enter, Report]), errorHandlingModule=module)
    odf.submit("sheet", [{"path": str(csv_file("order_id,Quantity,price,note\na,-5,2.50,\nb,x,1,\n"))}])
    odf.run_until_idle()
    odf.retry(all=True)
    odf.run_until_idle()
    assert (entered, [error.code for error in odf.errors()]) == ([], ["INVALID_ROW"] * 2)
    odf.skip(odf.errors()[1].id)
    odf.retry(all=True, set={"Quantity": "5"})
    odf.run_until_idle()
    assert (entered, odf.errors()) == ([(5, Decimal("2.50"))], [])


def test_a_split_of_a_wrong_file_is_a_business_error_with_no_children(start, csv_file):
    odf = start(Process("sheet", [Rows, Nothing, Report]), errorHandlingModule="persisting")
    odf.submit("sheet", [{"path": str(csv_file("order_id,quantity,note\na,1,\nTotal,1,\n"))}])
    odf.run_until_idle()
    assert [(error.type, error.code) for error in odf.errors()] == [("BUSINESS", "INVALID_FILE")]
    assert len(odf.records()) == 1
