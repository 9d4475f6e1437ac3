"""Conditions and input models, as users write them."""

from datetime import time
from enum import Enum

from pydantic import BaseModel

from odf.core import BotTask, Process, When


class Approve(BotTask):
    def run(self):
        return {"approved": True}


def test_a_condition_may_be_async(start):
    async def is_small(record):
        return record["amount"] < 10

    odf = start(Process("p", [When(is_small, [Approve])]))
    odf.submit("p", [{"amount": 5}, {"amount": 50}])
    odf.run_until_idle()
    assert [record.variables for record in odf.records()] == [{"amount": 5, "approved": True}, {"amount": 50}]


def test_an_input_model_may_have_types_that_a_record_has_not(start):
    class Size(Enum):
        SMALL = "S"

    class Order(BaseModel):
        size: Size
        at: time
        tags: set[str]

    odf = start(Process("p", [Approve], input=Order))
    odf.submit("p", [{"size": "S", "at": "08:30", "tags": ["new", "new"]}])
    assert odf.records()[0].variables == {"size": "S", "at": "08:30:00", "tags": ["new"]}
