import random
import time

import pytest
from fleet import die, eventually, note, notes
from travel_booking.service import FlakyService

from odf.core import BotTask, BusinessError, Process, TaskInput
from odf.recovery import Compensate, Escalate, Fallback, Handle, Retry


class Noting(BotTask):
    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        note("ran", [type(self).__name__, self.record["n"]])


class Poisoned(Noting):
    def run(self):
        super().run()
        if self.record["n"] == 13:
            die()


def poisoned():
    return [Process("p", [Noting, Poisoned], concurrency=3)]


def run_until_it_survives(workers, processes):
    deaths = 0
    while workers.run(processes, errorHandlingModule="persisting").wait():
        deaths += 1
        assert deaths < 10
    return deaths


@pytest.mark.slow
def test_a_record_that_kills_its_worker_three_times_alone_is_blamed_and_no_other(start, workers):
    odf = start(*poisoned(), clock=None)
    odf.submit("p", [{"n": n} for n in range(60)])
    assert 3 <= run_until_it_survives(workers, poisoned) <= 5

    [error] = odf.errors()
    assert (error.code, error.input, error.step) == ("WorkerLost", {"n": 13}, "Poisoned")
    assert "unknown" in error.message
    assert odf.status().transactions == {"COMPLETED": 59, "FAILED": 1}


class Charge(Poisoned):
    repeatable = False
    recovery = (Retry(delay=0, on=Exception), Fallback(Noting, on=Exception), Compensate(), Escalate())


def charging():
    return [Process("p", [Charge])]


def test_a_step_that_is_not_repeatable_is_not_run_again_after_a_death_and_a_person_is_asked(start, workers):
    odf = start(*charging(), clock=None)
    odf.submit("p", [{"n": n} for n in range(30)])
    assert run_until_it_survives(workers, charging) == 1

    assert notes("ran") == [["Charge", n] for n in range(30)]
    assert [(error.code, error.input) for error in odf.errors()] == [("IN_DOUBT", {"n": 13})]
    odf.complete(odf.tasks()[0].id, {"decision": "SKIP"})
    assert odf.status().transactions == {"COMPLETED": 30}


class Hotel(Noting):
    def compensate(self, result):
        note("undone", "Hotel")


class Flight(Noting):
    def compensate(self, result):
        if not notes("died"):
            note("died")
            die()
        note("undone", "Flight")


class Pay(Noting):
    recovery = (Compensate(), Handle())

    def run(self):
        raise BusinessError("DECLINED")

    def compensate(self, result):
        note("undone", "Pay")


def booking():
    return [Process("p", [Flight, Hotel, Pay])]


def test_undoing_resumes_after_a_death_between_two_undos(start, workers):
    odf = start(*booking(), clock=None)
    odf.submit("p", [{"n": 1}])
    assert run_until_it_survives(workers, booking) == 1
    assert (notes("undone"), odf.status().transactions) == (["Hotel", "Flight"], {"ABORTED": 1})


@pytest.mark.slow
def test_random_kills_leave_no_reservation_of_a_declined_booking_and_undo_in_order(start, workers):
    service, chance = FlakyService(), random.Random(3)
    odf = start("travel_booking", clock=None, serviceUrl=service.url)

    def declined():
        return [record for record in odf.records() if record.variables["card"] == "declined"]

    def progress():
        return sum(kind == "cancel" for kind, _ in service.ledger)

    for kill in range(8):
        odf.submit(
            "booking",
            [{"booking": f"b{kill}x{n}", "currency": "EUR", "price": 1, "card": "declined"} for n in range(8)],
        )
        before, worker = progress(), workers.serve("travel_booking", serviceUrl=service.url, concurrency=3)
        eventually(lambda before=before: progress() > before)
        time.sleep(chance.uniform(0, 0.05))
        worker.kill()
        worker.wait()
    odf.run_until_idle(10, rolling=True)
    for task in odf.tasks():  # a kill during a payment leaves it in doubt
        odf.complete(task.id, {"decision": "CANCEL"})
    odf.run_until_idle(10, rolling=True)
    service.shutdown()

    assert any(event.kind == "step.lost" for event in odf.events(limit=10_000))
    assert {record.state for record in declined()} == {"aborted"}
    for record in declined():
        own = [
            (kind, name.split("-")[0])
            for kind, name in service.ledger
            if name.endswith(f"-{record.variables['booking']}")
        ]
        assert own == [("reserve", "flight"), ("reserve", "hotel"), ("cancel", "hotel"), ("cancel", "flight")]
