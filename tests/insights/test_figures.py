"""Each figure beside a diary, which the test writes as it acts. The diary uses nothing that odf has stored."""

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import bpmn_models as b
import pytest
from bots import join, split, task

from odf.core import BusinessError, ManualTask, Process, Sleep, Step, When
from odf.recovery import Retry
from odf.testing import VirtualClock

HOUR = 3600
# Berlin's clocks go forward on 31 March 2030, Lord Howe's go back half an hour on 7 April, and Chatham's an hour.
ZONES = ["UTC", "Europe/Berlin", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Chatham"]
SAVES = {"invoices": 720, "bundles": 60, "claims": 1800}
RECORD_DUE, TASK_DUE = 1500, 1000
CLAIMS = b.process(
    b.properties(Saves="PT30M"),
    b.service("Assess", "assess"),
    b.element("userTask", "Sign", name="Sign it off"),
    b.element("intermediateCatchEvent", "cool", b.timer("PT10M")),
    b.flows("start Assess Sign cool end"),
    id="claims",
)


@pytest.fixture
def clock():
    return VirtualClock(datetime(2030, 3, 29, tzinfo=UTC))


@dataclass
class Entry:
    """One transaction. `steps` has durations by step and part."""

    process: str
    started: float
    ended: float = 0
    outcome: str = "unattended"
    parts: Counter = field(default_factory=Counter)
    steps: defaultdict = field(default_factory=lambda: defaultdict(list))
    counts: Counter = field(default_factory=Counter)


class Office:
    """One piece of business at a time, so that each second belongs to one known part of it."""

    def __init__(self, rig, seed):
        self.rig, self.clock, self.random = rig, rig.clock, random.Random(seed)
        self.diary, self.errors, self.faults = [], [], []
        post = Step(self.bot("Post"), recovery=[Retry(retries=1, delay=40, on=TimeoutError)])
        approval = When(lambda row: row.get("large"), [ManualTask("Approve", due=TASK_DUE)], name="Large")
        rig.processes += [
            Process("invoices", [self.bot("Read"), approval, post], saves=SAVES["invoices"], due=RECORD_DUE),
            Process("letters", [self.bot("Write"), self.bot("Send")]),
            Process("bundles", [split([{}, {}]), ManualTask("Look"), join([]), Sleep(300)], saves=timedelta(minutes=1)),
        ]
        rig.commands["assess"] = lambda *given: self.work("Assess")
        self.odf = rig.load(CLAIMS).odf

    def bot(self, name):
        return task(name, lambda _: self.work(name))

    def spend(self, part, step, longest):
        seconds = self.random.uniform(1, longest)
        self.clock.advance(seconds)
        self.entry.parts[part] += seconds
        self.entry.steps[step, part].append(seconds)
        return seconds

    def work(self, step):
        self.spend("work", step, 30)
        if step == "Post" and self.faults:
            self.entry.counts["failed"] += 1
            raise self.faults.pop()

    def begin(self, process, first_step):
        self.entry = Entry(process, self.clock.time())
        self.spend("queueing", first_step, 600)
        self.odf.run_until_idle(100)

    def submit(self, process, first_step, **row):
        [id] = self.odf.submit(process, [row])
        self.begin(process, first_step)
        return id

    def end(self, outcome):
        entry = self.entry
        entry.ended, entry.outcome = self.clock.time(), outcome
        entry.counts["served"] = outcome != "aborted"
        if entry.process == "invoices":
            is_late = entry.ended - entry.started > RECORD_DUE
            entry.counts["records_missed" if is_late else "records_met"] += is_late or outcome != "aborted"
        self.diary.append(entry)

    def answer(self, step):
        waited = self.spend("people", step, 2000)
        self.odf.complete(self.odf.tasks()[0].id)
        return waited

    def fail(self):
        code = self.random.choice(["NO_SUPPLIER", "NO_SUPPLIER", "CLOSED_PERIOD"])
        self.faults.append(BusinessError(code, "it can't be posted"))
        id = self.submit("invoices", "Read")
        self.errors.append((self.clock.time(), code))
        self.spend("people", "Post", 2500)
        return id

    # What may happen

    def letter(self):
        id = self.submit("letters", "Write")
        self.end("unattended")
        return id

    def rerun_letter(self):
        self.odf.rerun(self.letter())
        self.begin("letters", "Write")
        self.end("attended")

    def invoice_that_is_retried_by_itself(self):
        self.faults.append(TimeoutError())
        self.submit("invoices", "Read")
        self.end("unattended")
        self.entry.parts["other"] = self.entry.ended - self.entry.started - self.entry.parts.total()
        assert 40 <= self.entry.parts["other"] <= 41

    def large_invoice(self):
        self.submit("invoices", "Read", large=True)
        self.entry.counts["tasks_met" if self.answer("Approve") <= TASK_DUE else "tasks_missed"] += 1
        self.spend("queueing", "Post", 100)
        self.odf.run_until_idle()
        self.end("attended")

    def invoice_that_an_operator_retries(self):
        self.odf.retry(self.fail())
        self.spend("queueing", "Post", 100)
        self.odf.run_until_idle()
        self.end("attended")

    def invoice_that_is_skipped(self):
        self.odf.skip(self.fail())
        self.end("attended")

    def invoice_that_is_aborted_and_recovered(self):
        self.odf.abort(id := self.fail())
        self.end("aborted")
        self.odf.recover(id)
        self.begin("invoices", "Read")
        self.end("attended")

    def bundle(self):
        """Both children end at the join. The parent waits for people as long as either does."""
        self.submit("bundles", "Split")
        parent, born, waits = self.entry, self.clock.time(), []
        for _ in range(2):
            self.answer("Look")
            waits.append(self.clock.time() - born)
        queued = self.spend("queueing", "Join", 100)
        self.odf.run_until_idle()
        for waited in waits:
            child = Entry("bundles", born, self.clock.time(), "attended")
            child.parts.update(people=waited, other=waits[-1] - waited + queued)
            child.steps["Look", "people"].append(waited)
            self.diary.append(child)
        self.odf.run_until_idle(301)
        self.end("attended")
        del parent.steps["Look", "people"]
        parent.parts["other"], parent.counts["served"] = 300, 2

    def claim(self):
        self.submit("claims", "Assess")
        self.answer("Sign")
        self.odf.run_until_idle(601)
        self.entry.parts["other"] = 600
        self.end("attended")

    def live(self, days):
        """Work gathers around the quarters of an hour at which the zones' days change."""
        kinds = [self.letter, self.rerun_letter, self.bundle, self.claim, self.large_invoice]
        kinds += [getattr(self, name) for name in dir(self) if name.startswith("invoice_")]
        end = self.clock.time() + days * 24 * HOUR
        while self.clock.time() < end:
            for kind in self.random.sample(kinds, len(kinds)):
                now = self.clock.now()
                days = [(now.astimezone(ZoneInfo(zone)) + timedelta(1), ZoneInfo(zone)) for zone in ZONES]
                midnight = min(datetime(*day.timetuple()[:3], tzinfo=zone).timestamp() for day, zone in days)
                self.clock.skip_to(midnight - self.random.uniform(0, 1500))
                kind()


def assert_times(times, durations):
    """Steps also take some real time, which the diary lacks."""
    ordered = sorted(durations)
    assert times.count == len(ordered)
    for figure, share in (times.median, 0.5), (times.p95, 0.95):
        exact = ordered and pytest.approx(ordered[math.ceil(len(ordered) * share) - 1], rel=0.011, abs=0.25)
        assert figure == (exact if ordered else None)
    assert times.total == pytest.approx(sum(ordered), rel=0.011, abs=2)


def assert_report(office, first, last, zone, process=None):
    report = office.odf.report(first, last, tz=zone, process=process)
    day_of = lambda time: datetime.fromtimestamp(time, ZoneInfo(zone)).date()  # noqa: E731
    own = [one for one in office.diary if process in (None, one.process)]
    errors = [(day_of(time), code) for time, code in office.errors if process in (None, "invoices")]
    counted = Counter((day_of(one.ended), one.outcome) for one in own) + Counter((day, "errors") for day, _ in errors)
    days = [first + timedelta(n) for n in range((last - first).days + 1)]
    earlier = [day - timedelta(len(days)) for day in days]
    assert [one.day for one in report.days] == days
    for kind in "unattended", "attended", "aborted", "errors":
        assert [getattr(one, kind) for one in report.days] == [counted[day, kind] for day in days]
        assert getattr(report.totals, kind) == sum(counted[day, kind] for day in days)
        assert getattr(report.before, kind) == sum(counted[day, kind] for day in earlier)

    ended = [one for one in own if day_of(one.ended) in days]
    alone = sum(one.outcome == "unattended" for one in ended)
    assert report.totals.unattended_share == (alone / len(ended) if ended else None)
    assert_times(report.elapsed.overall, [one.ended - one.started for one in ended])
    for part in "work", "queueing":
        assert_times(getattr(report.elapsed, part), [one.parts[part] for one in ended])
    for part in "people", "other":
        assert_times(getattr(report.elapsed, part), [one.parts[part] for one in ended if one.parts[part]])

    counts = sum((one.counts for one in ended), Counter())
    for kind in "records_met", "records_missed", "tasks_met", "tasks_missed":
        assert getattr(report.deadlines, kind) == counts[kind]
    saved = sum(one.counts["served"] * SAVES.get(one.process, 0) for one in ended) / HOUR
    assert report.hours_saved == (None if process == "letters" else pytest.approx(saved))
    assert {one.process: one.transactions for one in report.processes if one.transactions} == Counter(
        one.process for one in ended
    )

    steps = {one.step: one for one in report.steps}
    assert {step for one in ended for step, _ in one.steps} <= steps.keys()
    assert sum(one.failed_attempts for one in report.steps) == counts["failed"]
    for step, figures in steps.items():
        noted = {
            part: [n for one in ended for n in one.steps.get((step, part), ())]
            for part in ("work", "queueing", "people")
        }
        assert_times(figures.people, noted["people"])
        if noted["work"]:
            assert_times(figures.work, noted["work"])
        assert_times(figures.queueing, noted["queueing"] + [0] * (figures.queueing.count - len(noted["queueing"])))

    causes = Counter(code for day, code in errors if day in days)
    assert [(one.code, one.count) for one in report.causes] == sorted(causes.items(), key=lambda one: (-one[1], one[0]))
    for one in report.causes:
        assert (one.process, one.step, one.type) == ("invoices", "Post", "BUSINESS")
        assert one.days == [errors.count((day, one.code)) for day in days]
        assert one.before == sum(errors.count((day, one.code)) for day in earlier)
    return report


def assert_all(office):
    for zone in ZONES:
        whole = assert_report(office, date(2029, 1, 1), date(2030, 12, 31), zone)
        assert whole.totals.transactions == len(office.diary)
        for first, length in (date(2030, 3, 31), 1), (date(2030, 4, 7), 1), (date(2030, 4, 3), 5):
            assert_report(office, first, first + timedelta(length - 1), zone)
    for process in "invoices", "letters", "bundles", "claims":
        assert_report(office, date(2030, 3, 30), date(2030, 4, 8), "Asia/Kathmandu", process)
    return whole


@pytest.mark.slow
def test_each_figure_matches_the_diary_across_clock_changes_and_purges(start, clock, tmp_path, steps_take_virtual_time):
    office = Office(b.Rig(tmp_path / "office", start, clock), seed=1)
    office.live(days=4)
    assert office.odf.purge("2d").transactions > 10  # before any of it was summed
    office.live(days=6)
    whole = assert_all(office)
    assert min(whole.deadlines.model_dump(exclude={"late_now"}).values()) > 0
    assert {one.step: one.name for one in whole.steps}["Sign"] == "Sign it off"

    office.odf.purge(0)
    assert office.odf.transactions() == []
    assert assert_all(office) == whole
