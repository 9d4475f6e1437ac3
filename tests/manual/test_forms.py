"""What a form's fields start with, and what an answer leaves of the record."""

import enum
from collections.abc import Callable
from decimal import Decimal
from typing import Literal

import pytest
from bots import task
from pydantic import BaseModel, Field, field_validator, model_validator

from odf.app import InvalidAnswer
from odf.core import ManualTask, MultipleResults, Parallel, Process, TaskInput, UsageError
from odf.transaction import Files, JoinTask, SplitTask


class Line(BaseModel):
    sku: str = Field(alias="SKU")
    price: Decimal = Decimal(0)


class Address(BaseModel):
    city: str
    zip: str = ""


class Review(BaseModel):
    supplier: str
    centre: str = Field("", alias="costCentre")
    urgent: bool = False
    tags: list[str] = Field(default_factory=lambda: ["new"])
    copies: int | None = 1
    address: Address | None = None
    lines: list[Line] = []


def waiting(start, *steps, given):
    odf = start(Process("p", steps))
    odf.submit("p", [given])
    odf.run_until_idle()
    return odf, odf.tasks()[0]


def variables(odf):
    return {name: value for name, value in odf.records()[0].variables.items() if not name.startswith("_sys_")}


def problems(odf, id, answer):
    with pytest.raises(InvalidAnswer) as refusal:
        odf.complete(id, answer)
    return refusal.value.places


def test_a_field_that_is_left_out_keeps_the_records_value_before_any_default(start):
    held = {
        "supplier": "suplier",
        "costCentre": "CC-42",
        "urgent": True,
        "copies": None,
        "lines": [{"SKU": "A", "x": 1}],
    }
    odf, one = waiting(start, ManualTask("Review", Review), given=held)
    form = odf.task_form(one.id)
    assert form.values == {
        "supplier": "suplier",
        "centre": "CC-42",
        "urgent": True,
        "copies": None,
        "lines": [{"sku": "A"}],
    }
    assert (form.defaults, problems(odf, one.id, {})) == ({"tags": ["new"]}, {"supplier": "Field required"})
    odf.complete(one.id, {"supplier": "supplier"})
    assert variables(odf) == held | {"supplier": "supplier", "tags": ["new"], "address": None}
    assert odf.task(one.id).answer == {"supplier": "supplier", "tags": ["new"]}


def test_nested_values_and_rows_keep_what_the_answer_leaves_out(start):
    lines = [{"SKU": "A", "price": Decimal(1), "page": 1}, {"SKU": "B", "price": Decimal(2), "page": 2}]
    held = {"address": {"city": "Bon", "zip": "53111", "floor": 3}, "lines": lines}
    odf, one = waiting(start, ManualTask("Review", Review), given=held)
    odf.complete(
        one.id, {"supplier": "S", "address": {"city": "Bonn"}, "lines": [{"_row": 1, "sku": "b"}, {"SKU": "C"}]}
    )
    assert variables(odf)["address"] == {"city": "Bonn", "zip": "53111", "floor": 3}
    assert variables(odf)["lines"] == [{"SKU": "b", "price": 2, "page": 2}, {"SKU": "C", "price": 0}]


def test_a_kept_value_is_checked_and_causes_no_conflict_between_branches(start):
    steps = Parallel([ManualTask("Review", Review)], [task("Move", lambda bot: {"costCentre": "new"})])
    odf, one = waiting(start, steps, given={"costCentre": "old", "copies": "many"})
    assert "the record's value doesn't fit" in problems(odf, one.id, {"supplier": "S"})["copies"]
    odf.complete(one.id, {"supplier": "S", "copies": 2})
    assert (odf.records()[0].state, variables(odf)["costCentre"]) == ("completed", "new")


class Signature(BaseModel):
    signed: bool = True


@pytest.mark.parametrize(
    ("kind", "yes", "empty"),
    [
        (bool, True, None),
        (bool | None, True, None),
        (Literal["yes", "no"], "yes", None),
        (enum.Enum("Verdict", {"YES": "yes"}), "yes", None),
        (Signature, {"signed": True}, {"signed": None}),
        (list[Signature], [{"signed": True}], [{"signed": None}]),
    ],
)
def test_nothing_is_approved_beforehand(start, kind, yes, empty):
    class Approval(BaseModel):
        approved: kind = None
        comment: str = ""

    odf, one = waiting(start, ManualTask("First", Approval), ManualTask("Second", Approval), given={})
    odf.complete(one.id, {"approved": yes, "comment": "fine"})
    [second] = odf.tasks()
    form = odf.task_form(second.id)
    assert (form.values, form.anew) == ({"approved": empty, "comment": "fine"}, ["approved"])
    assert "answered again" in problems(odf, second.id, {})["approved"]
    if empty:
        assert "answered again" in str(
            problems(odf, second.id, {"approved": {} if kind is Signature else [{"_row": 0}]})
        )
    odf.complete(second.id, {"approved": yes})


def test_a_required_decision_starts_empty_whatever_was_submitted(start):
    class Approval(BaseModel):
        approved: bool

    odf, one = waiting(start, ManualTask("Approve", Approval), given={"approved": True})
    assert (odf.task_form(one.id).values, list(problems(odf, one.id, {}))) == ({"approved": None}, ["approved"])


def test_all_problems_are_told_at_once_each_at_its_place_and_with_a_hint(start):
    odf, one = waiting(start, ManualTask("Review", Review), given={})
    found = problems(odf, one.id, {"copies": "two", "lines": [{"SKU": "A"}, {"SKU": "B", "price": "12,50"}], "x": 1})
    assert list(found) == ["supplier", "copies", "lines.1.price", "x"]
    assert "such as 1250.50" in found["lines.1.price"]


def test_a_validators_own_mistake_is_a_problem_at_its_field(start):
    class Faulty(BaseModel):
        amount: int
        copies: int

        @field_validator("amount")
        @classmethod
        def small(cls, amount):
            return amount if amount < 10 else amount + ""

        @model_validator(mode="after")
        def some(self):
            return 1 / self.copies and self

    odf, one = waiting(start, ManualTask("Review", Faulty), given={})
    found = problems(odf, one.id, {"amount": 10, "copies": "x"})
    assert "TypeError" in found["amount"] and "whole number" in found["copies"]
    assert "ZeroDivisionError" in problems(odf, one.id, {"amount": 1, "copies": 0})[""]


def test_a_form_without_a_json_schema_is_refused_before_any_record_meets_it(start):
    class Opaque(BaseModel):
        hook: Callable[[], None]

    with pytest.raises(UsageError, match="manual task 'Review': its form has no JSON Schema"):
        start(Process("p", [ManualTask("Review", Opaque)]))


def attach(name, names, output=None):
    def __init__(self, data: TaskInput, files: Files):
        self.data, self.files = data, files

    def run(self):
        for one in names:
            self.files.attach(one.format(**self.data), "text")
        return output

    return task(name, run, __init__=__init__)


def test_a_task_has_its_own_files_and_of_its_parents_only_those_that_it_names(start):
    parts = task("Split", base=SplitTask, split=lambda bot: [{"n": 1}, {"n": 2}])
    review = ManualTask("Review", show=lambda one: [f"{one['n']}.pdf", "*.pdf"])
    steps = [attach("Read", ["1.pdf", "2.pdf"]), parts, attach("Note", ["{n}.txt"]), review]
    odf, _ = waiting(start, *steps, task("Join", base=JoinTask, join=lambda bot, children: None), given={})
    names = [[file.name for file in odf.task_files(one.id)] for one in odf.tasks()]
    assert sorted(names) == [["1.pdf", "1.txt"], ["2.pdf", "2.txt"]]


def test_a_rows_task_has_no_other_rows_files(start):
    fan = attach("Fan", ["sheet.csv"], MultipleResults([{"n": 1}, {"n": 2}]))
    odf, _ = waiting(start, fan, attach("Note", ["{n}.txt"]), ManualTask("Review"), given={})
    names = [[file.name for file in odf.task_files(one.id)] for one in odf.tasks()]
    assert sorted(names) == [["1.txt", "sheet.csv"], ["2.txt", "sheet.csv"]]
