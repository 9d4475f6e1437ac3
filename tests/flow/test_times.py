"""A record's `due`, and times that keep their meaning."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from bots import split
from bpmn_models import element, flows, process, script, timer
from laws.outside import DAY, history

from odf.core import ManualTask, Process, UsageError

HOUR = 3600


def timings(odf):
    status = odf.status()
    listed = [[record.variables["n"] for record in odf.records(timing=one)] for one in ("at risk", "late")]
    assert [status.at_risk, status.late] == [len(records) for records in listed]
    return listed


def test_records_come_to_be_at_risk_and_late_with_one_alert_for_many(start, clock):
    odf = start(Process("p", [ManualTask("Look")], due=lambda record: timedelta(hours=record["hours"])))
    odf.submit("p", [{"n": n, "hours": 100 if n else 10} for n in range(4)])
    odf.run_until_idle()
    seen = []
    for hours in (7, 2, 2, 70, 20):
        clock.advance(hours * HOUR)
        odf.run_until_idle()
        seen.append((*timings(odf), len(history(odf, "alert.records_due"))))
    assert seen == [([], [], 0), ([0], [], 1), ([], [0], 2), ([1, 2, 3], [0], 3), ([], [0, 1, 2, 3], 4)]
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert timings(odf) == [[], [1, 2, 3]]


def test_a_due_follows_what_steps_set_and_each_child_has_its_own(begin, outside, clock):
    rows = [{"n": n, "pay_by": datetime(2030, 1, n, tzinfo=UTC)} for n in (1, 20)]
    extend = outside.task("Extend", lambda bot: {"pay_by": bot.data["pay_by"] + timedelta(days=1)})
    odf = begin(split(rows), extend, ManualTask("Look"), due=lambda record: record["pay_by"], rows=[{"n": 0}])
    assert [record.due and record.due.day for record in odf.records()] == [None, 2, 21]
    clock.advance(2 * DAY)
    assert timings(odf) == [[], [1]]


def test_a_due_that_fails_stops_nothing_and_a_wrong_one_is_refused(begin):
    assert begin(ManualTask("Look"), due=lambda record: 1 / 0).records()[0].state == "waiting"
    with pytest.raises(UsageError, match="process 'p': due: a time is"):
        begin(ManualTask("Look"), due="pay_by")


def test_a_datetime_keeps_its_named_zone_between_steps(begin, outside):
    berlin = ZoneInfo("Europe/Berlin")
    twice_there = datetime(2030, 10, 27, 2, 30, tzinfo=berlin, fold=1)
    plan = outside.task("Plan", {"visit": datetime(2030, 3, 30, 9, tzinfo=berlin), "night": twice_there})
    begin(plan, outside.task("Use"))
    got = outside.of("Use")[0].data
    assert f"{(got['visit'] + timedelta(days=1)).astimezone(UTC):%H:%M}" == "07:00"
    assert (got["night"].tzinfo, got["night"].timestamp()) == (berlin, twice_there.timestamp())


@pytest.mark.parametrize(
    ("cycle", "runs"),
    [
        ("R/2029-06-01T02:00:00Z/P1D", ["03-30T02:00", "03-31T02:00"]),
        ("R/2030-03-30T09:00:00+01:00[Europe/Berlin]/P1D", ["03-30T08:00", "03-31T07:00"]),
        ("R/2029-07-01T09:00:00[Europe/Berlin]/P1D", ["03-30T08:00", "03-31T07:00"]),
    ],
)
def test_a_cycle_keeps_its_local_time_and_does_not_fire_at_deployment(rig, clock, cycle, runs):
    clock.advance(datetime(2030, 3, 29, 14, tzinfo=UTC).timestamp() - clock.time())
    note = script("note", "context.at = new Date().toISOString()")
    rig.load(process(element("startEvent", "tick", timer(cycle, "timeCycle")), note, flows("tick note"))).work(2 * DAY)
    assert [record.variables["at"][5:16] for record in rig.odf.records()] == runs
