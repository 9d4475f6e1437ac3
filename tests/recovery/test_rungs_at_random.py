"""Random rungs, splits, failures, restarts and operators. In the end each effect stands once, or is undone."""

import random
import threading
from contextlib import suppress

import pytest
from bots import ERROR_HANDLING, MODULES, join, rows, split, task

from odf.core import BusinessError, OdfFrameworkException, Process, SingleResult, UsageError
from odf.recovery import CircuitBreaker, Compensate, Escalate, Fallback, Handle, Retry


class World:
    def __init__(self, seed):
        self.dice, self.trouble, self.stop = random.Random(seed), 0.3, threading.Event()
        self.independent = self.dice.random() < 0.4
        self.effects, self.steps = {}, {False: [], True: []}
        """By idempotency key, the transaction and the step; and the steps of parents and of children."""

    def process(self):
        steps = [self.step(name, False) for name in "AB"]
        if self.dice.random() < 0.7:
            steps += [split(rows(1, 2), independent=self.independent)]
            steps += [self.step("C", True), self.step("D", True), join([])]
        return Process("p", [*steps, self.step("E", False)])

    def step(self, name, in_child):
        self.steps[in_child].append(name)
        return self.task(name, name, nested=False)

    def task(self, name, effect, nested):
        def run(bot):
            self.maybe_fail()
            self.effects[bot.data.idempotency_key] = (bot.current.get().uuid, effect)
            return {"key": bot.data.idempotency_key}

        def compensate(bot, result):
            self.maybe_fail()
            del self.effects[result["key"]]

        def tell(bot):
            self.maybe_fail()
            return self.dice.choice([None, SingleResult()])

        rungs = [Retry(1), CircuitBreaker("service", 2, 10, 1, 60), Compensate(), Escalate()]
        rungs += [Handle(task("Tell", tell), on="NO")]
        rungs += [] if nested else [Fallback(*(self.task(f"{name}{n}", effect, nested=True) for n in (1, 2)))]
        return task(name, run, compensate=compensate, recovery=self.dice.sample(rungs, self.dice.randint(0, 3)))

    def maybe_fail(self):
        if self.dice.random() < self.trouble:
            self.stop.set()
        if self.dice.random() < self.trouble:
            raise self.dice.choice([OSError(), OSError(), BusinessError("NO")])

    def run(self, odf, wait):
        self.stop.clear()
        with suppress(OdfFrameworkException):
            odf.run_until_idle(wait, stop=self.stop)

    def meddle(self, odf):
        errors, tasks, records, pick = odf.errors(), odf.tasks(), odf.records(), self.dice.choice
        actions = [odf.resume] * 4 + [lambda: odf.abort(pick(records).id)]
        actions += [lambda: odf.retry(pick(errors).id)] * 5 * bool(errors)
        for asked in tasks:
            answer = {} if asked.name == "decide" else {"decision": pick(["RETRY", "RETRY", "CANCEL"])}
            actions += [lambda asked=asked, answer=answer: odf.complete(asked.id, answer)]
        with suppress(UsageError):
            pick(actions)()


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize("seed", range(12))
def test_each_effect_stands_once_or_is_undone(start, clock, module, seed):
    world = World(seed)
    process = world.process()
    odf = start(process, ERROR_HANDLING, errorHandlingModule=module)
    odf.submit("p", rows(1, 2, 3, 4))
    for _ in range(25):
        world.run(odf, world.dice.choice([0, 5, 100]))
        world.meddle(odf)
        if world.dice.random() < 0.1:
            odf.close()
            odf = start(process, ERROR_HANDLING, errorHandlingModule=module)

    world.trouble = 0
    for _ in range(4):
        clock.advance(60)  # an open breaker may probe again
        with suppress(UsageError):
            odf.retry(all=True)
        odf.resume()
        world.run(odf, 86_400)

    assert (odf.errors(), odf.tasks()) == ([], [])
    assert {record.state for record in odf.records()} <= {"completed", "aborted"}
    transactions = odf.transactions()
    assert {one.status for one in transactions} <= {"COMPLETED", "ABORTED"}
    for parent in (one for one in transactions if not one.parent_uuid):
        children = [one for one in transactions if one.parent_uuid == parent.uuid]
        assert standing(world, [parent]) == world.steps[False] * (parent.status == "COMPLETED")
        # A row that is split again is the same business. A parent's undo takes it along, unless it is independent.
        for row in (children[0::2], children[1::2]):
            stands = any(one.status == "COMPLETED" for one in (row if world.independent else row[-1:]))
            stands &= world.independent or parent.status == "COMPLETED"
            assert standing(world, row) == world.steps[True] * stands


def standing(world, transactions):
    return sorted(step for uuid, step in world.effects.values() if uuid in [one.uuid for one in transactions])
