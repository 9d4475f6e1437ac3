"""Operators. They are careless in all that they may do without looking, and truthful when they answer a doubt."""

import re

from odf.core import TaskError, UsageError

ACTIONS = [
    "abort",
    "bulk",
    "correct",
    "recover",
    "pause",
    "skip",
    "move",
    "requeue",
    "force breaker",
    "purge",
    "replay",
    "hand on",
]


class Operator:
    def __init__(self, game):
        self.game, self.world, self.messages = game, game.world, 0

    @property
    def odf(self):
        return self.game.odf

    def do(self, said, action, *arguments, **options):
        """Whether odf took it."""
        try:
            action(*arguments, **options)
        except (UsageError, TaskError) as refusal:
            self.game.tell(f"operator: {said} is refused: {refusal}")
            return False
        self.game.tell(f"operator: {said}")
        return True

    def act(self, dice):
        odf, features, errors, tasks = self.odf, self.game.features, self.odf.errors(), self.odf.tasks()
        choices = [lambda: self.do("resume", odf.resume)]
        choices += [lambda: self.mend(dice.choice(errors), dice)] * 4 * bool(errors)
        choices += [lambda: self.answer(dice.choice(tasks), dice)] * 4 * bool(tasks)
        if "bpmn" in features and "message" in features:
            choices.append(lambda: self.do("message", odf.send_message, "stop"))
        choices += [lambda: self.send(f"o{dice.randint(1, self.game.orders)}")] * 2 * self.game.usecase.listens
        rash = {
            "abort": lambda: self.on_any_record("abort", dice),
            "recover": lambda: self.recover(dice),
            "bulk": lambda: self.in_bulk(dice.choice(["retry", "skip", "abort"]), errors),
            "pause": lambda: self.do("pause", odf.pause, dice.choice(odf.processes())),
            "force breaker": lambda: self.do("breaker", dice.choice([odf.open_breaker, odf.close_breaker]), "service"),
            "purge": lambda: self.purge(),
            "migrate": lambda: self.migrate(dice.choice(odf.processes())),
            "rerun": lambda: self.rerun(dice),
            "give again": lambda: self.cancel_batch(dice),
            "replay": lambda: self.replay(dice),
            "hand on": lambda: tasks and self.hand_on(dice.choice(tasks), dice),
        }
        dice.choice(choices + [action for name, action in rash.items() if name in features])()

    def hand_on(self, task, dice):
        who, way = dice.choice(["ann", "bob"]), dice.choice(["claim", "release", "assign"])
        if self.do(
            f"{way} {task.name}: {who}", getattr(self.odf, way), task.id, **{"user" if way == "assign" else "by": who}
        ):
            now = next(one for one in self.odf.tasks() if one.id == task.id)
            if now.assignee != (None if way == "release" else who) or (
                way != "assign" and task.assignee not in (None, who)
            ):
                self.world.fail("a task has one holder", f"{way} by {who}, of {task.assignee}'s, gave {now.assignee}")

    def send(self, reference):
        """Twice, as a sender does who has heard no answer."""
        self.messages += 1
        message = ("go", {"got": self.messages})
        for _ in range(2):
            self.do(f"message {self.messages}", self.odf.send_message, *message, reference=reference, key=str(message))

    def on_any_record(self, action, dice):
        if records := self.odf.records():
            record = dice.choice(records)
            self.do(f"{action} {record.variables.get('path')}", getattr(self.odf, action), record.id)

    def recover(self, dice):
        aborted = self.odf.transactions(status="ABORTED")
        if aborted and self.do(f"recover {(one := dice.choice(aborted)).reference}", self.odf.recover, one.uuid):
            if one.parent_uuid:
                self.game.laws.rows_recovered.add(one.reference)
            else:
                self.game.laws.began.discard(one.reference)

    def migrate(self, process):
        def migrate():
            would, did = (self.odf.migrate(process, dry_run=dry_run, patience=0) for dry_run in (True, False))
            if (would.count, would.passed, would.left) != (did.count, did.passed, did.left):
                self.world.fail("a preview equals its action", f"{would} and {did}")

        if len(self.game.versions) > 1:
            self.do(f"migrate {process}", migrate)

    def rerun(self, dice):
        if ended := [one for one in self.odf.transactions() if one.end_time and not one.parent_uuid]:
            self.game.laws.check_settled()
            self.do(f"rerun {(one := dice.choice(ended)).reference}", self.odf.rerun, one.uuid)

    def cancel_batch(self, dice):
        """Or give its row again, which is taken only if nothing of it stands."""
        for batch in self.odf.batches()[: dice.randint(1, 3)][-1:]:
            if batch.open:
                self.do(f"abort the batch {batch.id[:8]}", self.odf.abort, batch=batch.id)
            elif self.game.seed % 3 == 0 and not self.world.mishaps and not self.world.unheard:
                [first, *_] = self.odf.transactions(batch=batch.id)
                row = {"path": first.reference, "items": [1, 2], "account": 1}
                terms = {"order_by": "account"} if "order" in self.game.features else {}
                self.do(f"give {first.reference} again", self.odf.submit, "first", [row], key="path", **terms)

    def replay(self, dice):
        """A step that only reads, or one that is not repeatable, which must be refused."""
        errors = self.odf.errors(include_closed=True)
        safe = [one for one in errors if one.step.startswith("Reader") or one.code == "IN_DOUBT"]
        if safe and len(self.game.versions) == 1:
            self.do("replay", self.odf.replay, dice.choice(safe).id, on_error=dice.choice([None, str]))

    def purge(self):
        self.game.laws.check_settled()
        self.do("purge", self.odf.purge, 0)
        self.game.laws.forget_purged()

    def in_bulk(self, action, errors):
        """To skip an undo is to say that it was made by hand, and to skip a loop's counter would repeat its turn."""
        if action != "skip" or all(error.step.startswith("Effect") for error in errors):
            self.do(f"{action} all", getattr(self.odf, action), all=True)

    def subject(self, error):
        """The task and the piece of business that an error is about."""
        name = error.task.removesuffix(".compensate").rpartition(".")[2].rpartition(">")[2].removeprefix("Undo")
        spec = self.game.specs.get(re.sub(r"v\d$", "", name))
        if error.step.startswith("Undo"):
            return spec, spec.handled(error.input)
        return (spec, spec.business(error.input)) if spec and spec.kind == "effect" else (None, None)

    def mend(self, error, dice=None):
        """Without dice, in the way that lets the record go on."""
        odf, features, (spec, business) = self.odf, self.game.features if dice else (), self.subject(error)
        where, is_undo = f"{error.code} of {business or error.step}", _is_undo(error)
        if "correct" in features and dice.random() < 0.3 and not is_undo:
            self.do(f"correct {where}", odf.retry, error.id, set={"corrected": dice.random()})
        elif "abort" in features and dice.random() < 0.2:
            self.do(f"abort {where}", odf.abort, error.id)
        elif "move" in features and dice.random() < 0.2:
            start = dice.choice([odf.shape(error.process).start, error.step, "nowhere"])
            self.game.laws.loosely |= self.do(f"move {where} to {start}", odf.retry, error.id, at=start)
        elif "bulk" in features and dice.random() < 0.1:
            self.do(f"settle {where} with nonsense", odf.settle, error.id, happened=False, result={"odd": 1})
        elif error.code == "BRANCH_CONFLICT":
            self.do(f"correct {where}", odf.retry, error.id, set={"got": 0})
        elif error.in_doubt:
            self.settle(error, spec, business, where, dice)
        elif error.code == "MISSING_STEP" or ("skip" in features and spec and dice.random() < 0.3):
            if self.do(f"skip {where}", odf.skip, error.id):
                self.undo_by_hand(business if is_undo else None)
            elif not dice:
                self.do(f"abort {where}", odf.abort, error.id)
        else:
            self.do(f"retry {where}", odf.retry, error.id)

    def undo_by_hand(self, business):
        for entry in self.world.standing(business)[-1:]:
            entry.undone = True

    def truth(self, error, spec, business):
        """Whether it happened, or `None` while that can still change."""
        if spec and self.game.cannot_tell(business):
            return None
        self.game.laws.answered.add(business)
        if spec and _is_undo(error) and spec.step.waives and len(self.world.entries[business]) > 1:
            return self.world.was_undone[business]  # one that was waived may stand beside it
        return bool(spec) and bool(self.world.standing(business)) != _is_undo(error)

    def settle(self, error, spec, business, where, dice):
        happened, odf = self.truth(error, spec, business), self.odf
        if happened is None:
            return
        if dice and dice.random() < 0.3 and not (spec and spec.is_command):
            self.do(f"{'skip' if happened else 'retry'} {where}", odf.skip if happened else odf.retry, error.id)
            return
        result = spec.result(self.world, business) if happened and not _is_undo(error) else None
        result = {"lastServiceResult": result} if result and spec.is_command else result
        self.do(f"settle {where}, happened={happened}", odf.settle, error.id, happened=happened, result=result)

    def answer(self, task, dice=None):
        answer = {"approved": "no" if task.reference == "o2" else "yes"} if task.name.startswith("Look") else {}
        if task.name == "decide":
            statuses = ["ABORTED", "COMPLETED", *["INTAKE_COMPLETED"] * self.may_requeue()]
            answer = {"_sys_new_transaction_status": dice.choice(statuses) if dice else "ABORTED"}
            self.game.laws.loosely |= answer["_sys_new_transaction_status"] != "ABORTED"
        elif task.error:
            error = self.odf.error(task.error)
            happened = self.truth(error, *self.subject(error)) if error.in_doubt else False
            if happened is None:
                return
            cancels = dice and "abort" in self.game.features and dice.random() < 0.3
            answer = {"decision": "CANCEL" if cancels else "SKIP" if happened else "RETRY"}
        by = dice.choice(["ann", "bob"]) if dice else f"clerk of {task.name}"
        if task.assignee and not dice:
            self.do(f"release {task.name}", self.odf.release, task.id, by=task.assignee)
        if self.do(f"{by} answers {task.name}: {list(answer.values())}", self.odf.complete, task.id, answer, by=by):
            self.game.laws.was_answered(task, by)
            if dice and task.assignee not in (None, by):
                self.world.fail("a task has one holder", f"{by} answered {task.assignee}'s")

    def may_requeue(self):
        return "requeue" in self.game.features and "second" in self.odf.processes()

    def clear_up(self):
        """All that it takes for every record to go on."""
        if any(breaker.state == "OPEN" and not breaker.next_probe for breaker in self.odf.status().breakers.values()):
            self.do("close the breaker", self.odf.close_breaker, "service")
        for error in self.odf.errors():
            self.mend(error)
        for task in self.odf.tasks():
            self.answer(task)
        for wait in self.odf.waits():
            for _ in range(wait.count * (wait.waits_for == "message" and wait.step.startswith("Wait"))):
                self.send(None)
        self.do("resume", self.odf.resume)
        for process in self.odf.status().unrunnable:
            self.do(f"migrate {process}", self.odf.migrate, process, patience=0)
        for record in self.odf.records("first") if self.game.usecase.is_crippled else ():
            if not record.ended:
                self.do(f"abort {record.reference}", self.odf.abort, record.id)
        for stranded in self.odf.transactions(stranded=True):
            self.do(f"abort the stranded {stranded.reference}", self.odf.abort, stranded.uuid)


def _is_undo(error):
    return error.step == "(undo)" or error.step.startswith("Undo")
