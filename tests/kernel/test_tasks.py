"""What a task is given, and what its output does to the record."""

import random
import threading
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest
from bots import Trail, places, rows, story, task, throw
from injector import inject, provider, singleton

from odf.core import (
    BotTask,
    Logger,
    ManualTask,
    MultipleResults,
    OdfModule,
    Process,
    SingleResult,
    Step,
    TaskInput,
    UsageError,
    When,
)


@pytest.mark.parametrize(
    ("output", "passed_on"),
    [
        (None, [{"a": 1, "b": 1}]),
        ({"b": 2, "c": 3}, [{"a": 1, "b": 2, "c": 3}]),
        (SingleResult({"c": 3}), [{"c": 3}]),
        (SingleResult({}), [{}]),
        (SingleResult(), []),
        (MultipleResults([{"c": 1}, {"c": 2}]), [{"c": 1}, {"c": 2}]),
        (MultipleResults([]), []),
    ],
)
def test_an_output_decides_what_the_next_step_gets(start, output, passed_on):
    seen = []
    odf = start(Process("p", [task("A", lambda self: output), task("B", lambda self: seen.append(dict(self.data)))]))
    odf.submit("p", [{"a": 1, "b": 1}])
    odf.run_until_idle()
    assert seen == passed_on
    assert odf.status().transactions == {"COMPLETED": 1}


def test_a_task_may_be_async(start):
    async def run(self):
        return {"double": self.data["n"] * 2}

    odf = start(Process("p", [task("A", run)]))
    odf.submit("p", rows(2))
    odf.run_until_idle()
    assert odf.records()[0].variables == {"n": 2, "double": 4}


def some_value(dice, depth=3):
    plain = [
        None, True, 0, -(2**63), 2**64 + 1, 0.1, 1e300, "", "Größe 😀\n\0", Decimal("12345678901234567.890"),
        date(2030, 2, 3), datetime(2030, 2, 3, 4, 5, 6, 7), datetime(2030, 2, 3, tzinfo=UTC), UUID(int=7),
        datetime(2030, 2, 3, tzinfo=timezone(timedelta(hours=5, minutes=30))), {"$odf": ["date", "2030-01-01"]},
    ]  # fmt: skip
    kind = dice.choice(["plain", "list", "dict"]) if depth else "plain"
    if kind == "plain":
        return dice.choice(plain)
    items = [some_value(dice, depth - 1) for _ in range(dice.randint(0, 3))]
    return items if kind == "list" else dict(zip(["$odf_", "é", "a.b"], items, strict=False))


@pytest.mark.parametrize("restart", [False, True])
def test_a_step_gets_the_same_values_with_or_without_a_restart(start, restart):
    dice, seen = random.Random(1), []
    values = [some_value(dice) for _ in range(150)]
    give = task("Give", lambda self: {"value": values[self.data["n"]]})
    process = Process("p", [give, *[ManualTask("wait")] * restart, task("Take", lambda self: seen.append(self.data))])
    odf = start(process)
    odf.submit("p", rows(*range(len(values))))
    odf.run_until_idle()
    odf = start(process)
    for waiting in odf.tasks():
        odf.complete(waiting.id)
    odf.run_until_idle()
    assert {data["n"]: repr(data["value"]) for data in seen} == dict(enumerate(map(repr, values)))


def circle():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    "value",
    [threading.Lock(), float("nan"), {1: "x"}, b"x", "\ud800", circle()],
    ids=lambda value: type(value).__name__,
)
def test_an_output_that_cannot_be_stored_fails_at_once_naming_step_and_field(start, value):
    runs = []

    def run(self):
        runs.append(1)
        self.current.get().reference = "half"
        return {"fine": 1, "odd": value}

    odf = start(Process("p", [task("Make", run)]), errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle(wait=3600)
    [error], [record] = odf.errors(), odf.records()
    assert "step 'Make'" in error.message and "field 'odd" in error.message
    assert (runs, record.variables, record.reference) == ([1], {}, None)


@pytest.mark.parametrize("output", ["text", [{}], SingleResult([1]), MultipleResults({"a": 1}), MultipleResults([1])])
def test_an_output_of_the_wrong_kind_takes_the_chain(start, output):
    odf = start(Process("p", [task("Make", lambda self: output)]), errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert "the output of step 'Make' can't be stored" in odf.errors()[0].message


def test_changing_the_input_changes_no_record(start):
    def run(self):
        self.data["items"].append(2)
        with pytest.raises(TypeError):
            self.data["new"] = 1

    odf = start(Process("p", [task("A", run), task("B", lambda self: {"seen": self.data["items"]})]))
    odf.submit("p", [{"items": [1]}])
    odf.run_until_idle()
    assert odf.records()[0].variables == {"items": [1], "seen": [1]}


def test_should_run_skips_a_task(start):
    trail = Trail()
    odf = start(Process("p", [trail.step("A", should_run=lambda self: self.data["n"] == 2), trail.step("B")]))
    [skipped, _] = odf.submit("p", rows(1, 2))
    odf.run_until_idle()
    assert sorted(trail) == ["A 2", "B 1", "B 2"]
    assert "step.skipped" in story(odf, skipped)


def test_when_takes_one_branch_and_then_goes_on(start):
    trail = Trail()
    choice = When(lambda data: data["n"] > 1, [trail.step("Big")], otherwise=[trail.step("Small")])
    odf = start(Process("p", [choice, When(lambda data: False, [trail.step("Never")]), trail.step("Last")]))
    odf.submit("p", rows(1, 2))
    odf.run_until_idle()
    assert sorted(trail) == ["Big 2", "Last 1", "Last 2", "Small 1"]


def test_a_predicate_that_raises_takes_the_chain(start):
    odf = start(Process("p", [When(lambda data: data["absent"], [task("A")])]), errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert [error.code for error in odf.errors()] == ["KeyError"]


def test_each_attempt_has_a_new_task_a_higher_number_and_the_same_key(start):
    seen = []
    process = Process("p", [task("A", lambda self: seen.append(self) or throw(OSError()))])
    odf = start(process, errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle()
    odf = start(process, errorHandlingModule="persisting")
    odf.retry(all=True)
    odf.run_until_idle()
    first, second = seen
    assert first is not second
    assert (first.data.attempt, second.data.attempt, odf.errors()[0].attempts) == (1, 2, 2)
    assert first.data.idempotency_key == second.data.idempotency_key


def test_each_step_row_and_correction_has_its_own_key(start):
    trail = Trail("A 2")
    step, fan = trail.step("A"), task("Fan", lambda self: MultipleResults(rows(1, 2)))
    odf = start(Process("p", [step, step, fan, step]), errorHandlingModule="persisting")
    odf.submit("p", rows(0, 0))
    odf.run_until_idle()
    odf.retry(all=True, set={"n": 3})
    odf.run_until_idle()
    assert len(trail.keys) == len(set(trail.keys)) == 10


class Prices:
    def __init__(self, price=1):
        self.price = price


class PricesModule(OdfModule):
    @singleton
    @provider
    def prices(self) -> Prices:
        return Prices(5)


class Plain(BotTask):
    def __init__(self, prices: Prices):
        self.prices = prices

    def run(self):
        return {type(self).__name__: self.prices.price}


class Marked(Plain):
    @inject
    def __init__(self, prices: Prices):
        self.prices = prices


@pytest.mark.parametrize(("bindings", "price"), [({}, 5), ({Prices: Prices(9)}, 9)])
def test_constructors_are_injected_from_modules_or_bindings(start, bindings, price):
    odf = start(Process("p", [Plain, Marked]), modules=[PricesModule], bindings=bindings)
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert odf.records()[0].variables == {"Plain": price, "Marked": price}


def test_the_logger_knows_process_step_and_transaction(start, logged):
    class Talk(BotTask):
        def __init__(self, log: Logger):
            self.run = lambda: log.info("hello")

        def run(self): ...

    odf = start(Process("p", [Talk]))
    [uuid] = odf.submit("p", rows(1), reference="n")
    odf.run_until_idle()
    [line] = [line.record for line in logged if line.record["message"] == "hello"]
    assert line["extra"] == {"process": "p", "step": "Talk", "transaction": uuid, "reference": "1"}


class WantsText(Plain):
    def __init__(self, name: str): ...


@singleton
class Cache:
    def __init__(self, data: TaskInput): ...


class WantsCache(Plain):
    def __init__(self, cache: Cache): ...


@pytest.mark.parametrize(
    ("process", "message"),
    [
        (Process("p", []), "no steps"),
        (Process("p", [print]), "is not a step"),
        (Process("p", Plain), "given as a list"),
        (Process("p", [BotTask]), "has no run method"),
        (Process("p", [Plain], concurrency=0), "concurrency is a whole number"),
        (Process("p", [WantsText]), "WantsText asks for str, which no module provides"),
        (Process("p", [WantsCache]), "Cache is kept between steps, so it can't hold TaskInput"),
    ],
)
def test_a_wrong_declaration_is_refused_at_the_start(start, process, message):
    with pytest.raises(UsageError, match=f"process 'p'.*{message}"):
        start(process)


def test_a_step_can_be_named(start):
    odf = start(Process("p", [Step(Trail("A 1").step("A"), name="Check")]), errorHandlingModule="persisting")
    odf.submit("p", rows(1))
    odf.run_until_idle()
    assert places(odf) == [("failed", "Check")]
