"""Conditions, names and input models, as users write them."""

from datetime import datetime, time
from enum import Enum

import pytest
from loguru import logger
from pydantic import BaseModel

from odf.core import BotTask, ManualTask, Process, Step, UsageError, When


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


def test_two_tasks_with_one_name_are_refused(start):
    other = type("Approve", (Approve,), {"__module__": "billing"})
    with pytest.raises(UsageError, match="also a step named 'Approve'"):
        start(Process("p", [Approve, other]))
    start(Process("p", [Approve, Approve, Step(other, name="Bill")]))


def test_a_record_does_not_take_another_condition_for_one_that_was_removed(start):
    small, large = When(lambda record: record["amount"] < 10, [Approve]), When(lambda record: True, [Approve])
    start(Process("p", [small, ManualTask("Check"), large])).submit("p", [{"amount": 50}])
    odf = start(Process("p", [ManualTask("Check"), large]), errorHandlingModule="persisting")
    odf.run_until_idle()
    assert ([error.step for error in odf.errors()], odf.records()[0].variables) == (["Approve?"], {"amount": 50})


def test_a_worker_says_when_no_step_is_on_its_queue(start):
    odf, lines = start(Process("p", [Step(Approve, queue="desktop")])), []
    sink = logger.add(lines.append, level="WARNING")
    odf.run_until_idle(queues=["default", "desktop", "dekstop"])
    logger.remove(sink)
    assert len(lines) == 1 and "'dekstop'; did you mean 'desktop'?" in lines[0]


def test_a_record_that_is_due_at_the_end_of_time_can_be_listed(start):
    odf = start(Process("p", [Approve]))
    odf.submit("p", [{}], not_before=datetime.fromisoformat("9999-12-31T23:59:59-05:00"))
    assert odf.records()[0].positions[0].due.year == odf.waits()[0].due.year == 9999
