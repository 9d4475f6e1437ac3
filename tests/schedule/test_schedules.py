import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from fleet import eventually, notes

from odf.core import BotTask, ManualTask, Process, UsageError
from odf.schedule import SCHEDULED_FOR, Cron, Every
from odf.testing import VirtualClock
from odf.transaction import InputMonitorTask

MINUTE, HOUR, DAY = 60, 3600, 86_400
BERLIN = ZoneInfo("Europe/Berlin")


class Work(BotTask):
    def run(self):
        pass


class Fail(BotTask):
    def run(self):
        raise ValueError("the portal is down")


def job(schedule, *steps):
    return Process("job", steps or [Work], schedule=schedule)


def slots(odf, form="%H:%M", zone=UTC):
    return [f"{record.variables[SCHEDULED_FOR].astimezone(zone):{form}}" for record in odf.records("job")]


@pytest.mark.parametrize("schedule", [300, timedelta(minutes=5), "*/5 * * * *", Every(300), Cron("*/5 * * * *")])
def test_a_process_runs_once_at_each_slot(start, clock, schedule):
    clock.advance(70)
    odf = start(job(schedule))
    odf.run_until_idle(15 * MINUTE)
    assert slots(odf) == ["00:05", "00:10", "00:15"]
    assert [f"{record.started:%H:%M}" for record in odf.records()] == slots(odf)
    assert odf.status().transactions == {"COMPLETED": 3}


@pytest.mark.parametrize(
    ("first_day", "runs"),
    [
        (datetime(2030, 3, 30), ["30 02:30 CET", "31 03:00 CEST", "01 02:30 CEST"]),
        (datetime(2030, 10, 26), ["26 02:30 CEST", "27 02:30 CEST", "28 02:30 CET"]),
    ],
)
@pytest.mark.parametrize("restarts", [False, True])
def test_a_daily_job_runs_once_a_day_over_both_clock_changes(start, first_day, runs, restarts):
    clock = VirtualClock(first_day.replace(tzinfo=BERLIN))
    for wait in [DAY + 2.25 * HOUR, *[HOUR / 4] * 8, DAY + 12 * HOUR] if restarts else [3 * DAY - HOUR]:
        end = clock.time() + wait
        odf = start(job(Cron("30 2 * * *", tz="Europe/Berlin")), clock=clock)
        odf.run_until_idle(wait)
        clock.skip_to(end)
    assert slots(odf, "%d %H:%M %Z", BERLIN) == runs


@pytest.mark.parametrize(
    ("catch_up", "caught"),
    [("one", ["00:35"]), ("none", []), ("all", ["00:10", "00:15", "00:20", "00:25", "00:30", "00:35"])],
)
def test_missed_slots_are_caught_up_as_asked(start, clock, catch_up, caught):
    start(job(Every(300, catch_up=catch_up))).run_until_idle(5 * MINUTE)
    clock.advance(32 * MINUTE)
    odf = start(job(Every(300, catch_up=catch_up)))
    odf.run_until_idle(3 * MINUTE)
    assert slots(odf) == ["00:05", *caught, "00:40"]


def test_three_workers_that_restart_make_one_catch_up_run_and_one_for_the_slot(start, clock):
    def restart_three():
        workers = [start(job(300)) for _ in range(3)]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda odf: odf.run_until_idle(), workers))
        return slots(workers[0])

    assert restart_three() == []
    clock.advance(32 * MINUTE)
    assert restart_three() == ["00:30"]
    clock.advance(3 * MINUTE)
    for _ in range(3):
        assert restart_three() == ["00:30", "00:35"]
        clock.advance(15)


def ticking():
    return [job(Every(0.125, catch_up="all"))]


@pytest.mark.slow
def test_worker_processes_that_come_and_die_run_each_slot_once(start, workers):
    odf, fleet = start(*ticking()), [workers.serve(ticking) for _ in range(3)]
    eventually(lambda: len(notes("worker")) == 3)
    for worker in fleet:
        enough = len(odf.records()) + 3
        eventually(lambda enough=enough: len(odf.records()) >= enough)
        worker.kill()
    times = [record.variables[SCHEDULED_FOR].timestamp() for record in odf.records()]
    assert {later - earlier for earlier, later in pairwise(times)} == {0.125}


def test_a_year_of_missed_minutes_makes_one_run(start, clock):
    odf = start(job("* * * * *"))
    odf.run_until_idle()
    clock.advance(365 * DAY + 90)
    odf.run_until_idle()
    assert slots(odf, "%Y %H:%M") == ["2031 00:01"]
    assert [event.kind for event in odf.events()] == ["schedule.missed"]


def test_a_run_waits_for_the_one_before_and_people_are_told(start, clock):
    odf = start(job(300, ManualTask("approve")))
    odf.run_until_idle(21 * MINUTE)
    assert slots(odf) == ["00:05"]
    assert [event.kind for event in odf.events()].count("alert.schedule_overrun") == 1
    clock.advance(MINUTE)
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert slots(odf) == ["00:05", "00:20"]


def test_runs_overlap_on_request(start):
    odf = start(job(Every(300, overlap=True), ManualTask("approve")))
    odf.run_until_idle(15 * MINUTE)
    assert len(odf.tasks()) == 3


def test_a_failed_run_does_not_cost_the_next_its_turn(start):
    odf = start(job(300, Fail), errorHandlingModule="persisting")
    odf.run_until_idle(15 * MINUTE)
    assert [record.state for record in odf.records()] == ["failed"] * 3


def test_a_paused_process_piles_up_no_runs(start, clock):
    odf = start(job(Every(300, overlap=True)))
    odf.pause("job")
    odf.run_until_idle(HOUR)
    clock.advance(27 * MINUTE)
    odf.run_until_idle()
    assert (slots(odf), odf.status().processes["job"].records["ready"]) == ([], 0)
    odf.resume("job")
    odf.run_until_idle(5 * MINUTE)
    assert slots(odf) == ["00:30", "00:35"]


def test_a_changed_schedule_counts_from_the_redeploy(start, clock):
    start(job("0 18 * * *")).run_until_idle()
    clock.advance(12 * HOUR)
    odf = start(job("0 9 * * *"))
    odf.run_until_idle(DAY)
    assert slots(odf, "%d %H:%M") == ["02 09:00"]


def test_a_run_that_the_old_schedule_owes_is_still_made(start, clock):
    start(job("0 6 * * *")).run_until_idle()
    clock.advance(7 * HOUR)
    odf = start(job("0 9 * * *"))
    odf.run_until_idle(3 * HOUR)
    assert slots(odf) == ["06:00", "09:00"]


def test_a_removed_schedule_stops_and_owes_nothing_when_it_is_back(start, clock):
    start(job(300)).run_until_idle(5 * MINUTE)
    clock.advance(HOUR + MINUTE)
    start(job(None)).run_until_idle(HOUR)
    odf = start(job(300))
    odf.run_until_idle()
    assert slots(odf) == ["00:05"]
    assert odf.errors() == []


def test_start_now_adds_one_run_at_the_first_start_only(start, clock):
    clock.advance(MINUTE)
    for _ in range(2):
        odf = start(job(Cron("@daily", start_now=True)))
        odf.run_until_idle()
    assert slots(odf) == ["00:01"]


def test_an_operator_starts_a_run_now_but_never_a_second_beside_it(start, clock):
    odf = start(job("@hourly"), Process("plain", [Work]))
    clock.advance(MINUTE)
    run = odf.trigger("job", by="ann")
    with pytest.raises(UsageError, match=f"may not overlap, and {run} has not finished"):
        odf.trigger("job")
    with pytest.raises(UsageError, match="no scheduled process is named 'plain'"):
        odf.trigger("plain")
    [listed] = odf.schedules()
    assert (listed.schedule, f"{listed.next_run:%H:%M}", listed.running) == ("0 * * * * UTC", "01:00", run)
    odf.run_until_idle(HOUR)
    assert slots(odf) == ["00:01", "01:00"]
    assert [(event.kind, event.by) for event in odf.events(audit=True)] == [("operator.trigger", "ann")]


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (lambda: "300", "five fields"),
        (lambda: "61 * * * *", "Bad minute"),
        (lambda: "0 0 31 2 *", "Bad day-of-month"),
        (lambda: 0, "interval is from"),
        (lambda: -5, "not negative"),
        (lambda: True, "interval is from"),
        (lambda: [300], "a schedule is seconds"),
        (lambda: Cron("@daily", tz="Berlin"), "'Berlin' is not a time zone"),
        (lambda: Every(5, catch_up=True), "catch_up is"),
    ],
)
def test_a_wrong_schedule_is_refused_at_the_start(start, schedule, message):
    with pytest.raises(UsageError, match=message):
        start(job(schedule()))


def test_a_monitor_takes_no_schedule(start):
    class Watch(InputMonitorTask):
        def poll(self):
            return []

    with pytest.raises(UsageError, match="can't have a schedule too"):
        start(job(300, Watch))


def test_the_slot_that_is_caught_up_is_always_the_latest():
    chance = random.Random(3)
    for _ in range(150):
        text = chance.choice(["30 2 * * *", "*/20 * * * *", "0,30 1-3 * * *", "0 9 * * 1-5"])
        schedule = chance.choice([Cron(text, chance.choice([BERLIN, "Australia/Lord_Howe"])), Every(999.9)])
        change = datetime(2030, *chance.choice([(3, 31), (4, 7), (10, 6), (10, 27)]), tzinfo=UTC).timestamp()
        now = change + chance.uniform(-DAY / 2, DAY / 4)
        passed = [schedule.after(now - 4 * DAY)]
        while (slot := schedule.after(passed[-1])) <= now:
            passed.append(slot)
        assert schedule.slot_to_run(chance.choice(passed), now) == passed[-1]
