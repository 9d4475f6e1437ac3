"""One run: a plan drawn from a seed, played move by move."""

import random
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from odf.core import TaskError, UsageError
from odf.engine import Engine, Shift
from odf.loading.wiring import Recipe
from odf.store import Outage
from odf.testing.simulator import Host, Simulation
from simulator import flows, models, people, slips, usecases
from simulator.audit import Audit
from simulator.laws import Laws
from simulator.traps import Awaiting, Traps
from simulator.world import Broken, World

LUCK = ["refused", "declined", "later", "slow", "request lost", "reply lost", "arrives late", "killed", "no database"]
BLUNDERS = ["unstorable", "refused write", "self-abort", "early end", "poison", "traps"]
FAULTS = ["crash", "freeze", "outage", "clock", "restore", "redeploy", "shift change", "slip"]
ODDS = (
    dict.fromkeys([*LUCK, *FAULTS, *usecases.RUNGS, *usecases.OPTIONS, *usecases.STEPS, *people.ACTIONS], 0.5)
    | dict.fromkeys([*models.BLOCKS, *flows.STEPS, *usecases.HANDLERS, "input"], 0.5)
    | dict.fromkeys(
        [*BLUNDERS, "monitor", "schedule", "slip", "look first", "no join", "due", "rerun", "give again"], 0.2
    )
    | {"lost binding": 0.3, "migrate": 0.7, "edit": 0.8}
    | {
        "redeploy": 0.4,
        "undo": 0.8,
        "bpmn": 0.4,
        "two processes": 0.25,
        "restore": 0.05,
        "purge": 0.1,
        "waive": 0.2,
        "audit": 0.4,
    }
    | dict.fromkeys(["freeze", "outage", "clock", "order", "move", "force breaker", "pause after"], 0.2)
    | {"async": 0.4, "wide": 0.15, "four eyes": 0.4}
)
"""The share of runs in which each feature is on."""
MOVES = 20
YEAR = 365 * 86_400
QUEUES = ("default", "other")


@dataclass(frozen=True)
class Plan:
    """Each move has dice of its own, so that leaving one out changes the others little."""

    seed: int
    features: frozenset
    moves: tuple

    @classmethod
    def of(cls, seed):
        dice = random.Random(f"plan {seed}")
        return cls(seed, frozenset(name for name, odds in ODDS.items() if dice.random() < odds), tuple(range(MOVES)))

    def smaller(self):
        yield from (replace(self, features=self.features - {name}) for name in sorted(self.features))
        yield from (replace(self, moves=tuple(one for one in self.moves if one != move)) for move in self.moves[::-1])
        pairs = combinations(sorted(self.features), 2) if len(self.features) <= 12 else ()
        yield from (replace(self, features=self.features - set(pair)) for pair in pairs)


class Game:
    def __init__(self, plan):
        self.plan, self.seed, self.features = plan, plan.seed, plan.features
        self.story, self.stormy, self.orders = [], True, 0
        self.chance = random.Random(f"luck {plan.seed}")
        self.bad_luck = self.chance.choice([0.1, 0.25, 0.4])
        self.simulation, self.staff = Simulation(plan.seed), []
        self.world = World(self.simulation, self.tell)
        self.laws, self.operator = Laws(self), people.Operator(self)
        self.versions, self.specs, self.backup, self.inbox = [], {}, None, []

    def play(self):
        """The law that was broken, if any."""
        with tempfile.TemporaryDirectory() as self.folder, self.simulation:
            try:
                self.deploy()
                self.submit()
                for move in self.plan.moves:
                    self.move(random.Random(f"move {self.seed} {move}"))
                    self.laws.check()
                self.calm_down()
                self.laws.check_end()
            except Broken as broken:
                return broken
            except Exception as error:
                broken = Broken("no worker or action dies", repr(error))
                broken.__cause__ = error
                return broken
        return None

    def tell(self, line):
        host = self.simulation.scheduler.host
        self.story.append(f"{self.simulation.scheduler.now:9.3f}  {f'{host.name}: ' if host else ''}{line}")

    # For tasks

    def luck(self):
        luck = self.chance.choice(LUCK)
        return luck if self.stormy and self.chance.random() < self.bad_luck * 1.5 and luck in self.features else None

    def luck_is(self, luck):
        is_so = self.stormy and self.chance.random() < self.bad_luck / 6 and luck in self.features
        self.world.mishaps += is_so and luck in ("unstorable", "refused write", "traps")
        return is_so

    def post(self, business, act):
        """A request that arrives after its sender has given up."""

        def arrive():
            self.simulation.scheduler.sleep(self.chance.choice([1, 100]))
            act()
            self.world.in_the_post[business] -= 1

        self.world.in_the_post[business] += 1
        self.simulation.scheduler.start(arrive, "post", Host("the post"))

    def cannot_tell(self, business):
        """Nobody can know what a frozen worker or a request on its way will still do."""
        now = self.simulation.scheduler.now
        is_thawing = any(host.frozen_until and host.frozen_until + 1 > now for host in self.simulation.working)
        asks_in_time = self.simulation.scheduler.host and self.laws.is_calm("clock", "freeze", "restore")
        return bool(is_thawing or self.world.is_busy(business)) and not asks_in_time

    def kill(self, host):
        self.tell(f"{host.name} is killed")
        self.world.mishaps += 1
        self.simulation.kill(host)

    # Moves

    def move(self, dice):
        self.hire(dice)
        faults = [getattr(self, name.replace(" ", "_")) for name in FAULTS if name in self.features]
        roll = dice.random()
        if roll < 0.08 and self.orders < 3:
            self.submit()
        elif roll < 0.25 and faults:
            dice.choice(faults)(dice)
        elif roll < 0.75:
            self.operator.act(dice)
        elif roll < 0.85 and "redeploy" in self.features and len(self.versions) == 1:
            self.redeploy(dice)
        self.run(dice.choice([0, 0.5, 3, 12, 70, 400]), dice.choice([3, 10, 30, 200]))

    def run(self, seconds, turns):
        return self.simulation.run(seconds, turns, until=lambda: self.world.broken)

    def deploy(self):
        usecase, folder = usecases.UseCase(self, len(self.versions)), Path(self.folder, f"v{len(self.versions)}")
        folder.mkdir()
        (folder / "usecase.properties").write_text(f"code=simulated\nerrorHandlingModule={usecase.module}")
        if usecase.model:
            (folder / "first.bpmn").write_text(usecase.model)
        self.usecase, self.specs = usecase, usecase.specs | self.specs
        plugins = [usecase, *[Traps(self)] * ("traps" in self.features), *[Awaiting()] * ("async" in self.features)]
        settings = {"plugins": plugins, "modules": [slips.Sessions], "concurrency": usecase.concurrency}
        self.odf = self.simulation.open(Recipe(folder, settings))
        self.versions.append(self.odf)
        if "audit" in self.features:
            self.odf.get(Engine).listeners.append(Audit(self.world))

    def hire(self, dice):
        self.staff = [host for host in self.staff if host.alive]
        while len(self.staff) < 1 + self.seed % 2:
            self.staff.append(self.simulation.start_worker(dice.choice(self.versions), Shift(queues=QUEUES)))

    def submit(self):
        self.orders += 1
        self.tell(f"o{self.orders} is submitted")
        row = {"path": f"o{self.orders}", "items": [1, 2], "account": 1}
        if "monitor" in self.features and self.features.isdisjoint(["bpmn", "order"]):
            self.inbox.append(row)
            self.simulation.start_worker(self.odf, Shift(wait=0, queues=["polls"]))
            return
        terms = {"order_by": "account"} if "order" in self.features else {"priority": self.orders % 2}
        terms |= {"key": "path", "not_before": 2} if self.seed % 3 == 0 else {}
        with suppress(TaskError):  # a plugin's failure in this commit goes to the caller, and nothing is submitted
            self.odf.submit("first", [row] * (1 + ("key" in terms)), reference="path", **terms)

    def at_a_commit(self, dice, strike):
        """Strike whichever worker is just before or after one of the next few commits."""
        left, storage = dice.randint(1, 8), self.simulation.storage

        def count_down(committed):
            nonlocal left
            if self.stormy and not (left := left - 1):
                self.tell("has committed" if committed else "is about to commit")
                strike(self.simulation.scheduler.host)

        storage.around_commit = count_down

    def crash(self, dice):
        if dice.random() < 0.7:
            self.at_a_commit(dice, self.kill)
        else:
            self.kill(dice.choice(self.simulation.working))

    def freeze(self, dice):
        def freeze(host):
            self.tell(f"{host.name} freezes")
            self.world.mishaps += 1
            self.simulation.freeze(host, seconds)

        seconds = dice.choice([5, 30, 150])
        if dice.random() < 0.5:
            self.at_a_commit(dice, freeze)
        else:
            freeze(dice.choice(self.simulation.working))

    def outage(self, dice):
        def cut_off(host):
            raise Outage("the connection broke")

        self.at_a_commit(dice, cut_off)

    def clock(self, dice):
        """The clock is a year ahead for a while."""
        self.tell("the clock is a year ahead")
        self.simulation.jump_clock(YEAR)
        self.run(dice.choice([0.5, 3]), 30)
        self.tell("the clock is corrected")
        self.simulation.jump_clock(-YEAR)

    def restore(self, dice):
        """Every other time a backup is taken."""
        raw = self.simulation.storage.raw
        if self.backup is None:
            self.tell("a backup is taken")
            raw.backup(backup := sqlite3.connect(":memory:"))
            self.backup = backup
            return
        for host in self.simulation.working:
            self.kill(host)
        self.tell("the backup is restored")
        with closing(self.backup):
            self.backup.backup(raw)
        self.backup, self.world.forgetful = None, True
        self.laws.forget_purged()
        for odf in self.versions:
            odf.get(Engine).catalog.register()

    def redeploy(self, dice):
        if len(self.versions) < 2 + self.seed % 2:
            self.tell("new code is deployed")
            self.deploy()
        self.crash(dice)

    def shift_change(self, dice):
        """A worker that has few slots or one queue, and that leaves by itself."""
        shift = Shift(dice.choice([0, 30]), dice.random() < 0.5, 60, dice.choice([QUEUES, QUEUES[:1]]), slots=1)
        self.simulation.start_worker(dice.choice(self.versions), shift)

    def slip(self, dice):
        before = self.odf.status()
        try:
            if dice.random() < 0.7:
                self.simulation.open(Recipe(None, {"dataDir": self.folder}, {}, dice.choice(slips.PROCESSES)))
            else:
                rows, terms = dice.choice([*slips.SUBMISSIONS, ([{}], {"key": "path"})])
                self.odf.submit("first", rows, **terms)
        except UsageError:
            if self.odf.status() == before:
                return
        self.world.fail("a mistake is refused, and changes nothing", "")

    def calm_down(self):
        """Faults stop, and an operator does all that is asked."""
        self.stormy = False
        self.tell("faults stop")
        for host in self.simulation.working if len(self.versions) > 1 else ():
            self.kill(host)
        self.versions = self.versions[-1:]
        for _ in range(100):
            self.hire(self.chance)
            self.operator.clear_up()
            if not self.run(3000, 20_000):
                raise Broken("workers come to rest", "they were still busy after 20,000 turns")
            self.laws.check()
            if all(host.alive for host in self.staff):
                self.laws.check_limits_work()
            if all(record.ended for record in self.odf.records()) and not self.odf.status().stranded:
                return
            if "clock" in self.features and any(wait.due for wait in self.odf.waits()):
                self.simulation.jump_clock(YEAR)  # to the timers that were set by the wrong clock


def shrink(plan, law):
    """Leave out a move, or one or two features, for as long as the plan still breaks this law."""
    tried = set()
    while smaller := next((one for one in plan.smaller() if _breaks(one, law, tried)), None):
        plan = smaller
    return plan


def _breaks(plan, law, tried):
    if plan in tried:
        return False
    tried.add(plan)
    broken = Game(plan).play()
    return broken is not None and broken.law == law
