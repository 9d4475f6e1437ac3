"""The laws, checked against the world's ledger through odf's public API."""

from collections import Counter
from datetime import date

from simulator.bots import seen_done

FINAL = ("COMPLETED", "ABORTED")
EXPECTED_CODES = {
    "ConnectionError", "DECLINED", "NO_ANSWER", "TIMEOUT", "IN_DOUBT", "WorkerLost", "ALREADY_DONE", "UNAVAILABLE",
    "CIRCUIT_BREAKER_OPEN", "MISSING_STEP", "UnstorableValue", "NOT_DONE", "TRAP", "NOT_APPLICABLE",
    "Outage", "StaleWrite", "STOPPED", "UNKNOWN_COMMAND", "TIME_LIMIT", "LOOP_LIMIT", "BRANCH_CONFLICT",
}  # fmt: skip


class Laws:
    def __init__(self, game):
        self.rows_recovered = set()
        """References of which a row goes on by itself, with no parent or caller."""
        self.game, self.world = game, game.world
        self.transactions = {}
        self.finals = {}
        """The status of each transaction that has ended, purged or not."""
        self.began = set()
        """The orders of which a step has run."""
        self.answered = set()
        """Business that a person has looked at. It may stand without a result."""
        self.hearers, self.approvers = {}, {}
        self.loosely = False
        """A person has sent a record on with variables from before an undo, or has overruled its errors."""

    def is_calm(self, *features):
        return self.game.features.isdisjoint(features)

    # As things happen

    def started(self, spec):
        world, now = self.world, self.game.simulation.scheduler.now
        if not self.is_calm("freeze", "redeploy", "restore", "clock", "outage"):
            return
        running = [call for call in world.calls if call[2] in self.game.simulation.working]
        if sum(call[1] is spec for call in running) > spec.options.get("concurrency", len(running)):
            world.fail("a step's concurrency holds", spec.name)
        if len(running) > self.game.usecase.concurrency * len(self.game.odf.processes()):
            world.fail("a process's concurrency holds", spec.name)
        if "rate" in spec.options and any(now - then < 1.9 for then in world.starts[spec][-1:]):
            world.fail("a rate holds", spec.name)
        world.starts[spec].append(now)

    def was_answered(self, task, by):
        name = task.name.partition("v")[0]
        if self.approvers.get((task.record, name.removeprefix("Check"))) == by and name.startswith("Check"):
            self.world.fail("one person can't give two approvals", f"{by} at {task.name}")
        if self.is_calm("restore"):
            self.approvers[task.record, name] = by

    def about_to_act(self, entry):
        path, known = entry.business.partition(":")[0], self.world.by_key.get(entry.key)
        if known and known.transaction != entry.transaction:
            line = self.statuses(known)  # which a purge may have cut off
            known.final |= (line[-1] or self.finals.get(known.transaction)) == "COMPLETED"
        is_awaited = entry.spec.undoes or not entry.honours_key
        if is_awaited and "/" not in path:
            self.began.add(path)
        if is_awaited and self.keeps_order() and not entry.spec.last_words and self.is_calm("freeze"):
            for business in sorted(entry.builds_on):
                if not self.world.standing(business):
                    self.world.fail("no step builds on one that is undone", f"{entry.business} on {business}")

    def undone(self, entry):
        if entry is None or not self.keeps_order():
            return
        for later in self.all_standing():
            if entry.business in later.builds_on and self.must_be_undone(later) and not later.spec.last_words:
                self.world.fail("undos go newest first", f"{entry.business} before {later.business}")

    def was_chosen(self, spec, record):
        is_astray = spec.guard and record["path"].endswith(spec.guard[0]) != spec.guard[1]
        if (is_astray or (spec.needs_approval and record.get("approved") is not True)) and not self.loosely:
            self.world.fail("a redeploy never changes a decision", spec.name)

    def heard(self, business, message):
        if message and self.hearers.setdefault(message, business) != business and self.keeps_order():
            self.world.fail("a message is seen by its own branch alone", f"{self.hearers[message]} and {business}")

    def keeps_order(self):
        return not (self.loosely or self.game.usecase.compensates or self.world.forgetful)

    # After each move

    def check(self):
        if self.world.broken:
            raise self.world.broken
        now = {one.uuid: one for one in self.game.odf.transactions()}
        for uuid, before in self.transactions.items():
            if uuid not in now or (before.status in FINAL and now[uuid].status != before.status):
                self.world.fail("a transaction is never lost, and a final status stays", before.reference)
        ended = [one for one in now.values() if one.status in FINAL and one != self.transactions.get(one.uuid)]
        self.transactions = now
        self.finals |= {one.uuid: one.status for one in now.values() if one.status in FINAL}
        if ended:
            self.check_settled()
        if "due" in self.game.features:
            self.check_dues()
        if self.game.usecase.calls:
            self.check_calls()
        if "order" in self.game.features and not self.world.forgetful:
            self.check_order()
        if self.world.broken:
            raise self.world.broken

    def check_limits_work(self):
        """Long after the last fault, nothing still waits for a turn."""
        for _ in range(2):  # a monitor may have brought work just now
            if not (waits := [wait for wait in self.game.odf.waits() if wait.waits_for in ("rate", "slot")]):
                return
            self.game.run(1000, 20_000)
        self.world.fail("a limit lets its waiters through", waits)

    def forget_purged(self):
        self.transactions = {one.uuid: one for one in self.game.odf.transactions()}

    def check_calls(self):
        live = [record for record in self.game.odf.records() if not record.ended and record.variables.get("path")]
        callers = {record.reference for record in live if record.process in ("first", "second")}
        for record in live:
            is_own = not self.transactions[record.transaction].parent_uuid
            is_called = record.process.startswith("called") and record.step != "(undo)"
            if is_called and is_own and record.reference not in callers | self.rows_recovered:
                self.world.fail("a call waits for all that it called", record.variables["path"])

    def check_dues(self):
        status = self.game.odf.status()
        for timing, count in (("late", status.late), ("at risk", status.at_risk)):
            if count != len(self.game.odf.records(timing=timing)):
                self.world.fail("a count equals its list", timing)

    def check_order(self):
        roots = {uuid: one.reference for uuid, one in self.transactions.items() if not one.parent_uuid}
        live = {roots.get(record.transaction) for record in self.game.odf.records() if not record.ended}
        self.began &= (
            live - self.rows_recovered
        )  # one that was stranded has given up its turn, whatever its abort has to undo
        if len(self.began) > 1:
            self.world.fail("ordered rows run one after another", sorted(self.began))

    def check_settled(self):
        """What has ended: an abort leaves nothing standing, and a completed transaction has lost nothing."""
        self.transactions |= {one.uuid: one for one in self.game.odf.transactions()}
        if self.world.forgetful or self.loosely:
            return
        for entry in self.all_standing():
            if self.must_be_undone(entry) and "ABORTED" in self.statuses(entry):
                self.world.fail("an abort leaves nothing standing", entry.business)
        records = self.game.odf.records(status="COMPLETED") if self.keeps_order() else ()
        began = {(one.transaction, one.process) for one in records if one.id == one.transaction}
        for place, record in {(one.transaction, one.process): one for one in records}.items():  # the last pass
            if place in began and record.state == "completed" and "path" in record.variables:
                self.check_all_stands(record)

    def check_all_stands(self, record):
        began_again = any(one.code == "TIME_LIMIT" for one in self.game.odf.errors(include_closed=True))
        if "d" in {part.rstrip("0123456789")[-1:] for part in record.variables["path"].split("/")[1:]}:
            return  # a dependent child shares its parent's fate
        for entry in (
            self.all_standing() if self.is_calm("send back", "recover", "look first", "own rung", "rerun") else ()
        ):
            step, was_heard = (
                entry.spec.step,
                entry.business in self.answered or f"did_{entry.spec.step.name}" in record.variables,
            )
            is_plain = entry.spec.undoes and step.interruptible and not (step.caught or step.waives or step.is_command)
            is_plain &= not step.may_end or self.is_calm("early end")
            if is_plain and not began_again and entry.transaction == record.transaction and not was_heard:
                self.world.fail("a result that comes after an interrupt is undone", entry.business)
        for business in sorted(seen_done(record.variables)):
            if not self.world.standing(business):
                self.world.fail("nothing is lost", business)

    def all_standing(self):
        return [entry for entries in self.world.entries.values() for entry in entries if not entry.undone]

    def must_be_undone(self, entry):
        step = entry.spec.step
        was_waived = (step.caught or step.waives) and self.world.may_be_unheard(entry.business)
        return entry.spec.undoes and not was_waived and self.statuses(entry)[-1] not in ("COMPLETED", None)

    def statuses(self, entry):
        """Of its transaction, and of each above it as far as the first that depends on none."""
        transactions = {one.uuid: one for one in self.game.odf.transactions()}
        kinds = [part.rstrip("0123456789")[-1] for part in entry.business.partition(":")[0].split("/")[1:]]
        line, kinds = [transactions.get(entry.transaction)], [kind for kind in kinds if kind != "f"]
        while line[-1] and kinds and kinds.pop() == "d":
            line.append(transactions.get(line[-1].parent_uuid))
        return [one and one.status for one in line]

    # At the end

    def check_end(self):
        odf, fail = self.game.odf, self.world.fail
        records, status = odf.records(), odf.status()
        for error in odf.errors(include_closed=True):
            if error.code not in EXPECTED_CODES:
                fail("the kernel raises nothing by itself", f"{error.code}: {error.message}\n{error.trace}")
        if left := [f"{one.variables.get('path')} {one.positions}" for one in records if not one.ended]:
            fail("once faults stop, every record ends", f"{left} {[error.message for error in odf.errors()]}")
        if left := [one for one in odf.transactions() if one.status not in FINAL]:
            fail("once faults stop, every transaction ends", [(one.reference, one.status) for one in left])
        counted = {(name, state): n for name, one in status.processes.items() for state, n in one.records.items() if n}
        if counted != Counter((one.process, one.state) for one in records) or status.open_errors or status.open_tasks:
            fail("a count equals its list", counted)
        self.check_settled()
        self.check()
        if self.is_calm("restore", "clock"):
            self.check_report()

    def check_report(self):
        totals = self.game.odf.report(date(2029, 12, 30), days=30, tz="UTC").totals
        reported = Counter(COMPLETED=totals.unattended + totals.attended, ABORTED=totals.aborted)
        if reported != Counter(self.finals.values()):
            self.world.fail("a report counts each transaction once", f"{reported} for {Counter(self.finals.values())}")
