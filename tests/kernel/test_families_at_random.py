"""Random processes, failures and operator actions. ODF_SEEDS=200 runs more of them than the default."""

import math
import os
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress

import pytest

from odf.core import (
    BotTask,
    BusinessError,
    ManualTask,
    MultipleResults,
    OdfFrameworkException,
    Process,
    SingleResult,
    TaskInput,
    UsageError,
    When,
)
from odf.multiprocess import (
    ErrorMonitorTask,
    FinalizeErrorHandlingTask,
    FinalizeIntakeTask,
    FinalizeSubmissionTask,
    ProcessingMonitorTask,
)
from odf.transaction import ErrorHandlingTask, JoinTask, LogAndForgetBehavior, RetryTransactionBehavior, SplitTask

STATES = ("ready", "running", "waiting", "failed", "completed", "aborted")
FINAL = ("COMPLETED", "ABORTED")
MOVES = 60


class World:
    """What the tasks meet: luck, an outside system that keeps bookings, and an operator who acts mid-step."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.stormy, self.fuel, self.stop = True, 0, threading.Event()
        self.meddle = None
        self.booked, self.undone, self.stuck = defaultdict(set), defaultdict(set), set()
        self.wrong = []

    def chance(self, odds):
        return self.stormy and self.random.random() < odds

    def step(self):
        self.fuel -= 1
        if self.fuel <= 0:
            self.stop.set()
        if self.chance(0.1):
            time.sleep(0.006)  # outlasts a batch, so that other steps overtake this one
        if self.chance(0.05):
            self.meddle()
        if self.chance(0.2):
            raise self.random.choice([ValueError, BusinessError])(
                self.random.choice(["plain"] * 8 + ["forget", "send back", "send back", "break the handler"])
            )


class Work(BotTask):
    def __init__(self, world: World, data: TaskInput, forget: LogAndForgetBehavior, again: RetryTransactionBehavior):
        self.world, self.data, self.forget, self.again = world, data, forget, again

    def run(self):
        self.world.step()
        if self.world.chance(0.05):
            self.cancel_and_retry_after(10)
        return SingleResult() if self.world.chance(0.05) else None

    def handle_exception(self, logic, error):
        if str(error) == "forget":
            return self.forget.abort_transaction()
        if str(error) == "send back":
            return self.again.retry_transaction(limit=2)
        if str(error) == "break the handler":
            raise RuntimeError("the handler broke")
        return logic.handle_exception(error, self)


class Book(Work):
    def run(self):
        self.world.step()
        self.world.booked[self.data.idempotency_key].add(self.data["_sys_transaction_id"])
        if self.world.chance(0.15):
            self.world.stuck.add(self.data.idempotency_key)
        return {"booking": self.data.idempotency_key}

    def compensate(self, result):
        if self.world.stormy and result["booking"] in self.world.stuck:
            raise OSError("can't cancel")
        self.world.undone[result["booking"]].add(self.data.idempotency_key)


class Fan(Work):
    def run(self):
        self.world.step()
        return MultipleResults([dict(self.data)] * self.world.random.randint(1, 3))


class Split(SplitTask, Work):
    def split(self):
        self.world.step()
        return [{"row": row} for row in range(self.world.random.choice([0, 1, 2, 2, 3]))]


class SplitApart(Split):
    independent = True


class Join(JoinTask, Work):
    def join(self, children):
        if [child["row"] for child in children] != list(range(len(children))):
            self.world.wrong.append(children)
        self.world.step()


class Triage(ErrorHandlingTask):
    def __init__(self, world: World):
        self.world = world

    def should_run(self):
        self.world.step()
        return True


def some_steps(dice, depth):
    steps = []
    for _ in range(dice.randint(1, 3)):
        kind = dice.choice([Work, Book, Book, Fan, ManualTask, When] + [Split, Split, SplitApart, SplitApart] * depth)
        if kind in (Split, SplitApart):
            steps += [kind, *some_steps(dice, depth - 1), Join]
        elif kind is When:
            steps.append(When(lambda data: data.get("row"), [Book], otherwise=[Work]))
        else:
            steps.append(ManualTask("look") if kind is ManualTask else kind)
    return steps


def some_processes(dice):
    handling = Process("errors", [ErrorMonitorTask, Triage, ManualTask("decide"), FinalizeErrorHandlingTask])
    if dice.random() < 0.5:
        return [Process("first", some_steps(dice, 2)), handling]
    unjoined = [dice.choice([Split, SplitApart])] if dice.random() < 0.3 else []
    return [
        Process("first", [*unjoined, *some_steps(dice, 1), FinalizeIntakeTask]),
        Process("second", [ProcessingMonitorTask, *some_steps(dice, 1), FinalizeProcessing]),
        handling,
    ]


class FinalizeProcessing(FinalizeSubmissionTask):
    finishes = ProcessingMonitorTask.sets


class Game:
    def __init__(self, start, seed, module, threads):
        self.world, self.threads = World(f"{module} {seed}"), threads
        self.dice, self.world.meddle = self.world.random, self.operate
        processes = some_processes(self.dice)
        self.open = lambda: start(
            *processes, bindings={World: self.world}, errorHandlingModule=module, concurrency=threads
        )
        self.odf = self.open()
        self.states, self.statuses = {}, {}

    def move(self):
        self.dice.choice([self.work] * 6 + [self.operate] * 7 + [self.submit, self.restart])()

    def submit(self):
        self.states |= dict.fromkeys(self.odf.submit("first", [{}]), "ready")

    def restart(self):
        self.odf.close()
        self.odf = self.open()

    def work(self, fuel=None):
        self.world.fuel, self.world.stop = fuel or self.dice.randint(1, 12), threading.Event()
        try:
            self.odf.run_until_idle(wait=self.dice.choice([0, 1000]), slots=self.threads, stop=self.world.stop)
        except OdfFrameworkException as error:
            assert "is stopped until `odf resume`" in str(error)

    def operate(self):
        odf, pick = self.odf, self.dice.choice
        errors, tasks, records = odf.errors(), odf.tasks(), odf.records()
        choices = [odf.resume, odf.resume, lambda: odf.pause(pick(records).process)]
        choices += [lambda: pick([odf.retry, odf.skip, odf.abort, odf.recover])(pick(records).id)] * 2
        if errors:
            choices += [lambda: pick([odf.retry, odf.retry, odf.skip, odf.abort])(pick(errors).id)] * 6
            choices += [lambda: pick([odf.retry, odf.skip])(pick(errors).transaction)] * 2
            choices += [lambda: pick([odf.retry, odf.skip, odf.abort])(all=True)]
        if tasks:
            choices += [lambda: odf.complete(pick(tasks).id, {"_sys_new_transaction_status": pick(FINAL)})] * 5
        try:
            pick(choices)()
        except UsageError:
            pass
        except Exception as error:  # mid-step, the chain would swallow it
            self.world.wrong.append(error)
            raise

    def drain(self):
        self.world.stormy = False
        for _ in range(100):
            self.odf.resume()
            with suppress(UsageError):
                self.odf.retry(all=True)
            for task in self.odf.tasks():
                self.odf.complete(task.id)
            self.work(fuel=math.inf)
            self.check()
            if all(state in ("completed", "aborted") for state in self.states.values()):
                return
        pytest.fail(f"it never drained: {self.odf.waits()} {self.odf.errors()}")

    def check(self):
        records, transactions = self.odf.records(), self.odf.transactions()
        assert not self.world.wrong
        self.check_nothing_vanished_or_reopened(records, transactions)
        self.check_counts(records, transactions)
        self.check_records(records, transactions)
        self.check_transactions(records, transactions)

    def check_nothing_vanished_or_reopened(self, records, transactions):
        states, statuses = {one.id: one.state for one in records}, {one.uuid: one.status for one in transactions}
        for before, now in ((self.states, states), (self.statuses, statuses)):
            assert before.keys() <= now.keys()
            assert all(now[key] == was for key, was in before.items() if was.upper() in FINAL)
        self.states, self.statuses = states, statuses

    def check_counts(self, records, transactions):
        odf, status = self.odf, self.odf.status()
        listed = [(one.id, state) for state in STATES for one in odf.records(state=state)]
        assert sorted(listed) == sorted(self.states.items())
        counted = {(name, state): n for name, one in status.processes.items() for state, n in one.records.items() if n}
        assert counted == Counter((one.process, one.state) for one in records)
        assert status.transactions == Counter(one.status for one in transactions)
        assert (status.open_errors, status.open_tasks) == (len(odf.errors()), len(odf.tasks()))
        assert status.stranded == len(odf.transactions(stranded=True))

    def check_records(self, records, transactions):
        """Each live record is in one place, and what it waits for exists."""
        live = [one for one in records if one.ended is None]
        assert all(len(one.positions) == (one.ended is None) and one.state != "running" for one in records)
        waiting = defaultdict(list)
        for one in live:
            waiting[one.positions[0].waits_for or one.state].append(one)
        assert sorted(one.id for one in waiting["failed"]) == sorted(error.record for error in self.odf.errors())
        assert sorted(one.id for one in waiting["person"]) == sorted(task.record for task in self.odf.tasks())
        decisions = Counter(one.transaction for one in waiting["person"] if one.process == "errors")
        assert set(decisions.values()) <= {1}
        parents = {one.uuid: one.parent_uuid for one in transactions}
        busy_parents = {parents[one.transaction] for one in live}
        if not any(one.process == "errors" or one.step == "(undo)" for one in live):
            assert all(one.transaction in busy_parents for one in waiting["children"])

    def check_transactions(self, records, transactions):
        """Each open transaction has a live record, waits for its parent's join, or is reported as stranded."""
        live = {one.transaction for one in records if one.ended is None}
        stranded = {one.uuid for one in self.odf.transactions(stranded=True)}
        parents = {one.uuid: one.parent_uuid for one in transactions}
        assert not live & stranded
        for one in transactions:
            assert (one.end_time is not None) == (one.status in FINAL)
            assert one.status in FINAL or one.uuid in stranded or live & set(line_of(one.uuid, parents))

    def check_bookings(self):
        parents = {one.uuid: one.parent_uuid for one in self.odf.transactions()}
        for booking, uuids in self.world.booked.items():  # a row that is split again repeats it, under its key
            undos, line = len(self.world.undone[booking]), [one for uuid in uuids for one in line_of(uuid, parents)]
            assert undos <= 1
            if "ABORTED" not in [self.statuses[one] for one in line]:
                assert undos == 0
            elif {self.statuses[uuid] for uuid in uuids} == {"ABORTED"} and not self.overruled(line):
                assert undos == 1

    def overruled(self, line):
        """Whether a person said that an undo was made by hand."""
        history = [event for uuid in line for event in self.odf.show(uuid).history]
        return any((event.kind, event.step) == ("operator.skip", "(undo)") for event in history)


def line_of(uuid, parents):
    return [uuid, *line_of(parents[uuid], parents)] if uuid else []


@pytest.mark.parametrize("module", ["fail-fast", "persisting", "multi-process"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ODF_SEEDS", 6))))
def test_every_record_is_always_in_exactly_one_place(start, seed, module):
    game = Game(start, seed, module, threads=4 if seed % 3 == 2 else 1)
    game.submit()
    game.submit()
    for _ in range(MOVES):
        game.move()
        game.check()
    game.drain()
    assert not game.odf.errors() and not game.odf.tasks() and not game.odf.waits()
    stranded = {one.uuid for one in game.odf.transactions(stranded=True)}
    assert all(status in FINAL or uuid in stranded for uuid, status in game.statuses.items())
    assert not {"FAILED", "ERROR_IN_PROGRESS"} & set(game.statuses.values())
    game.check_bookings()
