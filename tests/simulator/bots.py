"""The tasks of a drawn use case. What each does, and what goes wrong with it, is decided by its `Spec` and the dice."""

from dataclasses import dataclass, field

from odf.core import BotTask, BusinessError, MultipleResults, OutcomeUnknown, StepTimeout, TaskError, TaskInput
from odf.transaction import (
    CurrentTransaction,
    JoinTask,
    LogAndForgetBehavior,
    RetryTransactionBehavior,
    SplitTask,
)
from simulator.world import Entry

TIMEOUT = 20


@dataclass(eq=False)
class Spec:
    """One task. `origin` is the step that it is a fallback of, and `counters` are those of the loops around it."""

    name: str
    kind: str = "effect"
    options: dict = field(default_factory=dict)
    undoes: bool = False
    reconciles: bool = False
    varies: bool = False
    """Its result differs each time that it is done anew, which changes the input of later steps."""
    handler: str | None = None
    origin: "Spec | None" = None
    counters: tuple = ()
    instanced: bool = False
    waives: bool = False
    """Its author lets a doubt be passed in a way that can do it twice."""
    caught: bool = False
    """Its author lets a doubt be passed, so that it may be left standing."""
    last_words: bool = False
    """It runs after its transaction was undone."""

    def __str__(self):
        rungs = [type(rung).__name__ for rung in self.options.get("recovery", ())]
        options = {name: value for name, value in self.options.items() if name != "recovery"}
        traits = [name for name, value in vars(self).items() if value is True]
        return f"  {self.name}: {options} {[*traits, *rungs, *filter(None, [self.handler])]}"

    @property
    def step(self):
        return self.origin or self

    def business(self, variables):
        turns = [variables.get(name, 0) for name in (*self.counters, *["item"] * self.instanced)]
        return f"{variables['path']}:{self.step.name}" + "".join(f"#{turn}" for turn in turns)

    def result(self, world, business):
        receipt = {f"receipt_{self.step.name}": len(world.entries[business])} if self.varies else {}
        return {f"did_{self.step.name}": business, **receipt}


def seen_done(variables):
    return {value for name, value in variables.items() if name.startswith("did_")}


class Bot(BotTask):
    spec: Spec
    game: object

    def __init__(self, record: TaskInput, current: CurrentTransaction):
        self.record, self.current, self.world = record, current, self.game.world
        self.business = self.spec.business(record)

    def call(self, what, act):
        """One call to a service, with the luck that it has."""
        game, world = self.game, self.world
        luck = game.luck(self.spec)
        game.tell(f"{what} {self.business}" + (f": {luck}" if luck else ""))
        world.calls.append(call := (self.business, self.spec, game.simulation.scheduler.host))
        game.laws.started(self.spec)
        try:
            self.suffer(luck, act)
        finally:
            world.calls.remove(call)

    def suffer(self, luck, act):
        game, sleep = self.game, self.game.simulation.scheduler.sleep
        sleep(game.chance.choice([0, 0, 0, 0.01, 1]))
        if luck == "refused":
            raise ConnectionError("the service is down")
        if luck == "declined":
            raise BusinessError("DECLINED", "the service declined")
        if luck == "later":
            self.cancel_and_retry_after(5)
        if luck in ("request lost", "reply lost", "arrives late", "killed"):
            self.world.unheard.add(self.business)
        if luck == "arrives late":
            sleep(TIMEOUT)
            game.post(self.business, act)
            raise StepTimeout("it took too long")
        if luck == "slow":
            sleep(game.chance.choice([15, 100]))
        if luck != "request lost":
            act()
        if luck in ("request lost", "reply lost"):
            raise OutcomeUnknown("NO_ANSWER", "the service did not answer")
        if luck == "killed":
            game.kill(game.simulation.scheduler.host)


class Effect(Bot):
    def run(self):
        record, spec = self.record, self.spec
        key, builds_on = record.idempotency_key, seen_done(record)
        entry = Entry(self.business, spec, key, self.current.get().uuid, builds_on, self.repeatable)
        self.game.laws.about_to_act(entry)
        self.call("run", lambda: self.world.act(entry))
        return spec.result(self.world, self.business) | ({"bad": object()} if self.game.luck_is("unstorable") else {})


class Undoing(Bot):
    def compensate(self, result):
        key = self.record.idempotency_key
        self.call("undo", lambda: self.game.laws.undone(self.world.undo(self.business, key, self.repeatable)))


class Reconciling(Bot):
    def reconcile(self):
        self.game.tell(f"reconcile {self.business}")
        if self.game.luck_is("refused") or self.game.cannot_tell(self.business):
            raise TaskError("UNAVAILABLE", "the service can't say")
        return self.spec.result(self.world, self.business) if self.world.standing(self.business) else None


class Handling(Bot):
    def handle_exception(self, logic, error):
        if not isinstance(error, BusinessError):
            return logic.handle_exception(error, self)
        if self.spec.handler == "forget":
            return LogAndForgetBehavior(self.game.log, self.current).abort_transaction()
        return RetryTransactionBehavior(self.game.log, self.current).retry_transaction(limit=2)


class Reader(Bot):
    """It changes nothing outside, and counts the turns of the loop that it is named for."""

    read_only = True

    def run(self):
        self.call("read", lambda: None)
        return {self.spec.name: self.record.get(self.spec.name, 0) + 1}

    def rows(self, letter):
        """The same rows each time, but not in the same order."""
        self.call("read", lambda: None)
        rows = [{"path": f"{self.record['path']}/{self.spec.name}{letter}{row}", "items": [1, 2]} for row in (1, 2)]
        if "shuffle" in self.game.features and "restore" not in self.game.features:
            self.game.chance.shuffle(rows)
        return rows


class Fan(Reader):
    def run(self):
        return MultipleResults([{**self.record, **row} for row in self.rows("f")])


class Split(SplitTask, Reader):
    def split(self):
        return self.rows("i" if self.independent else "d")


class Join(JoinTask, Reader):
    def join(self, children):
        self.call("read", lambda: None)


KINDS = {"effect": Effect, "reader": Reader, "fan": Fan, "split": Split, "join": Join}


def task_of(game, spec, **options):
    extras = [Undoing] * spec.undoes + [Reconciling] * spec.reconciles + [Handling] * bool(spec.handler)
    members = {"spec": spec, "game": game, "__module__": "bots", **spec.options, **options}
    return type(spec.name, (*extras, KINDS[spec.kind]), members)
