from datetime import date
from decimal import Decimal

from laws.outside import ends
from pydantic import BaseModel, ConfigDict, Field

from odf.core import BotTask, Input, ManualTask
from odf.recovery import Retry


class Line(BaseModel):
    price: Decimal


class Invoice(BaseModel):
    model_config = ConfigDict(extra="forbid")
    pay_by: date = Field(alias="payBy")
    lines: list[Line]


class Posted(BaseModel):
    total: Decimal
    first: Line


def posting(undone):
    class Post(BotTask):
        recovery = (Retry(),)

        def __init__(self, invoice: Input[Invoice]):
            self.invoice = invoice

        def run(self) -> Posted:
            assert self.invoice.pay_by == date(2030, 1, 31)
            return Posted(total=sum(line.price for line in self.invoice.lines), first=self.invoice.lines[0])

        def compensate(self, result: Posted):
            undone.append(result)

    return Post


def test_a_task_gets_a_model_returns_one_and_gets_that_back_to_undo(begin):
    undone, row = [], {"payBy": "2030-01-31", "lines": [{"price": "0.10"}, {"price": "0.20"}], "other": 1}
    odf = begin(posting(undone), ManualTask("Look"), rows=[row])
    [record] = odf.records()
    assert record.variables == row | {"total": Decimal("0.30"), "first": {"price": Decimal("0.10")}}
    odf.abort(record.id)
    odf.run_until_idle()
    assert undone == [Posted(total=Decimal("0.30"), first=Line(price=Decimal("0.10")))]


def test_a_record_that_does_not_fit_fails_once_with_the_fields_name_and_can_be_corrected(begin):
    odf = begin(posting([]), rows=[{"payBy": "2030-01-31", "lines": [{"price": "1"}, {"price": "lots"}]}])
    [error] = odf.errors()
    assert (error.code, error.attempts) == ("INVALID_DATA", 1)
    assert error.message.startswith("Invoice: field 'lines.1.price': ")
    odf.retry(error.id, set={"lines": [{"price": "1"}]})
    odf.run_until_idle()
    assert ends(odf) == ["COMPLETED"]
