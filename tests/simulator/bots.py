"""The tasks of a drawn use case. What each does, and what goes wrong with it, is decided by its `Spec` and the dice."""

from dataclasses import dataclass, field

from odf.core import (
    BotTask,
    BusinessError,
    MultipleResults,
    OutcomeUnknown,
    SingleResult,
    StepTimeout,
    TaskError,
    TaskInput,
)
from odf.engine import Calls, current_attempt
from odf.store import Outage
from odf.transaction import (
    CurrentTransaction,
    Input,
    InputMonitorTask,
    JoinTask,
    LogAndForgetBehavior,
    RetryTransactionBehavior,
    SplitTask,
)
from simulator.traps import Refusal
from simulator.world import Entry

TIMEOUT = 20


class Session:
    """A resource."""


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
    guard: tuple = ()
    """The end of a path, and whether its `When` leads here for those that have it."""
    needs_approval: bool = False
    fans: tuple = ()
    """At the end of a called process: the steps of it that fan out."""
    waives: bool = False
    """Its author lets a doubt be passed in a way that can do it twice."""
    caught: bool = False
    """Its author lets a doubt be passed, so that it may be left standing."""
    interruptible: bool = False
    is_command: bool = False
    may_end: bool = False
    """No join waits for its token, so it may end its record."""
    poison: int = 0
    """How many more workers it kills."""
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

    def handled(self, variables):
        """The business of a compensation handler, which sees its activity's result and today's other variables."""
        return variables["lastServiceResult"][f"did_{self.name}"]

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
        if not game.simulation.scheduler.host:  # a replay
            act()
            self.suffer(game.chance.choice([None, "refused"]), act=lambda: None)
            return
        luck = "killed" if self.is_poisonous() else game.luck()
        game.tell(f"{what} {self.business}" + (f": {luck}" if luck else ""))
        world.calls.append(call := (self.business, self.spec, game.simulation.scheduler.host))
        game.laws.started(self.spec)
        try:
            self.suffer(luck, act)
        finally:
            world.calls.remove(call)

    def is_poisonous(self):
        if is_poisonous := self.spec.poison > 0:
            self.spec.poison -= 1
        return is_poisonous

    def suffer(self, luck, act):
        game, sleep = self.game, self.game.simulation.scheduler.sleep
        sleep(game.chance.choice([0, 0, 0, 0.01, 1]))
        if luck == "refused":
            raise ConnectionError("the service is down")
        if luck == "declined":
            raise BusinessError("DECLINED", "the service declined")
        if luck == "no database":
            raise Outage("the database is out of reach")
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
    def should_run(self):
        """Some authors look first whether it is done already."""
        return not ("look first" in self.game.features and self.spec.varies and self.world.standing(self.business))

    def run(self):
        record, spec = self.record, self.spec
        key = Calls.of(current_attempt()).next_key("service") if spec.varies else record.idempotency_key
        entry = Entry(self.business, spec, key, self.current.get().uuid, seen_done(record), self.repeatable)
        self.game.laws.about_to_act(entry)
        self.game.laws.was_chosen(spec, record)
        self.call("run", lambda: self.world.act(entry))
        return self.finish(spec.result(self.world, self.business))

    def finish(self, result):
        """The service has answered. There is still much that the task can do to itself."""
        luck_is, pick = self.game.luck_is, self.game.chance.choice
        if luck_is("unstorable") and not self.spec.is_command:
            rows = [MultipleResults(rows) for rows in (result, [7])] if self.spec.may_end else []
            return pick([result | {"odd": object()}, 7, *rows])
        if luck_is("refused write"):
            current_attempt().writes.append(Refusal(is_stale=pick([True, False])))
        if luck_is("self-abort") and not self.spec.is_command:
            self.current.get().status = "ABORTED"
        if luck_is("early end") and self.spec.may_end:
            return pick([SingleResult(), MultipleResults([])])
        return SingleResult({**self.record, **result}) if luck_is("early end") and self.spec.may_end else result


class Equipped(Bot):
    def __init__(self, record: TaskInput, current: CurrentTransaction, session: Session, tries: int = 3):
        super().__init__(record, current)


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
        handler, log = self.spec.handler, current_attempt().engine.log
        if self.is_poisonous():
            self.game.kill(self.game.simulation.scheduler.host)
        if handler == "reword" and isinstance(error, ConnectionError):
            error = OutcomeUnknown("NO_ANSWER", "who knows")
        if handler == "break" and self.game.stormy:
            raise error if self.game.chance.random() < 0.5 else TaskError("TRAP", "the handler broke")
        if handler in ("reword", "break") or not isinstance(error, BusinessError):
            return logic.handle_exception(error, self)
        if handler == "forget":
            return LogAndForgetBehavior(log, self.current).abort_transaction()
        if handler == "send back":
            return RetryTransactionBehavior(log, self.current).retry_transaction(limit=2)
        return self.cancel_and_retry_after(5) if handler == "wait" else {}


class Reader(Bot):
    """It changes nothing outside, and counts the turns of the loop that it is named for."""

    read_only = True

    def run(self):
        self.call("read", lambda: None)
        return {self.spec.name: self.record.get(self.spec.name, 0) + 1}

    def rows(self, letter):
        """The same rows each time, but not in the same order."""
        self.call("read", lambda: None)
        path, items = f"{self.record['path']}/{self.spec.name}{letter}", [1, 2]
        rows = [{"path": f"{path}1", "items": items}, {"path": f"{path}2", "items": items * (self.game.seed % 5 > 0)}]
        rows = [row | {name: self.record.get(name, 0) for name in self.spec.counters} for row in rows]
        if "shuffle" in self.game.features and "restore" not in self.game.features:
            self.game.chance.shuffle(rows)
        return rows


class Hearer(Reader):
    """It comes right after a `WaitFor`."""

    def run(self):
        self.call("read", lambda: self.game.laws.heard(self.business, self.record.get("got")))


class Fan(Reader):
    def run(self):
        return MultipleResults([{**self.record, **row} for row in self.rows("f")])


class Homeward(Reader):
    """Ends a called process that may have fanned out. Its caller goes on with the path that it had."""

    def run(self):
        parts = [part for part in self.record["path"].split("/") if part[:-2] not in self.spec.fans]
        return {"path": "/".join(parts), "items": [1, 2]}


class Inbox(InputMonitorTask):
    """It finds the orders that the game has left for it."""

    game: object
    interval = 3000

    def poll(self):
        if self.game.luck_is("refused"):
            raise ConnectionError("the inbox is down")
        return [Input(row["path"], row) for row in self.game.inbox]


class Split(SplitTask, Reader):
    def split(self):
        return self.rows("i" if self.independent else "d") if self.record["items"] else []


class Join(JoinTask, Reader):
    def join(self, children):
        self.call("read", lambda: None)


KINDS = {
    "effect": Effect,
    "reader": Reader,
    "hearer": Hearer,
    "fan": Fan,
    "homeward": Homeward,
    "split": Split,
    "join": Join,
}


def task_of(game, spec, **options):
    extras = [Undoing] * spec.undoes + [Reconciling] * spec.reconciles + [Handling] * bool(spec.handler)
    extras += [Equipped] * ("resource" in game.features)
    members = {"spec": spec, "game": game, "__module__": "bots", **spec.options, **options}
    return type(spec.name, (*extras, KINDS[spec.kind]), members)
