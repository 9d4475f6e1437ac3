"""Draws a use case: Python processes, and perhaps a BPMN one that calls them."""

import random
from dataclasses import dataclass, replace

from pydantic import BaseModel

from odf.core import BotTask, ManualTask, Process, Rate, When, hookimpl
from odf.multiprocess import (
    ErrorHandlingTask,
    ErrorMonitorTask,
    FinalizeErrorHandlingTask,
    FinalizeIntakeTask,
    FinalizeSubmissionTask,
    ProcessingMonitorTask,
)
from odf.recovery import CircuitBreaker, Compensate, Escalate, Fallback, Handle, Retry, Rung, TryAgain
from simulator import edits, flows, slips
from simulator.bots import TIMEOUT, Inbox, Spec, task_of
from simulator.models import Modeller

RUNGS = ["retry", "breaker", "fallback", "compensate", "escalate", "handle", "waive", "own rung"]
HANDLERS = ["send back", "forget", "reword", "break", "wait", "default"]
OPTIONS = ["undo", "once", "reconcile", "vary", "timeout", "concurrency", "rate", "queue", "look first", "resource"]
STEPS = [
    "reader",
    "manual",
    "when",
    "split",
    "independent",
    "fan",
    "shuffle",
    "two processes",
    "pause after",
    "schedule",
    "no join",
]


class Finalize(FinalizeSubmissionTask):
    finishes = ProcessingMonitorTask.sets


class Order(BaseModel):
    path: str


class Approval(BaseModel):
    approved: bool


class OnceMoreThenNothing(Rung):
    def decide(self, failure, used):
        return {} if used else TryAgain(1)


class Tick(BotTask):
    def run(self): ...


@dataclass(frozen=True)
class Place:
    """What a step is inside of."""

    depth: int = 2
    counters: tuple = ()
    instanced: bool = False
    caught: bool = False
    in_model: bool = False
    is_called: bool = False
    enclosed: bool = False
    """It is in a `Parallel`, a `While` or a `Within` of its own process."""
    timed: bool = False


class UseCase:
    """Every version is drawn alike. A later one then differs in some tasks' options and in a step or two."""

    def __init__(self, game, version):
        self.version = version
        self.game, self.dice = game, random.Random(f"use case {game.seed}")
        self.edits = random.Random(f"edits {game.seed} {version}") if version else None
        self.specs, self.commands, self.processes, self.model = {}, {}, [], None
        self.module = self.dice.choice(["fail-fast", "persisting", "persisting", "multi-process"])
        self.concurrency = self.dice.choice([1, 2, 3]) * (4 if "wide" in game.features else 1)
        self.is_crippled, self.calls, self.listens = False, 0, False
        self.compensates, self.eagerness = False, self.dice.choice([1, 1, 2])
        inbox = [type("Inbox", (Inbox,), {"game": game})] * ("monitor" in game.features)
        finish = [FinalizeIntakeTask] * ("two processes" in game.features)
        if "bpmn" in game.features:
            self.model = Modeller(self).draw(Place(in_model=True), finish)
        else:
            steps = self.steps(Place(2 - len(finish)))
            steps = steps if finish or not self.has("no join", 0.3) else [self.split(Place()), *steps]
            self.add("first", [*inbox, *steps, *finish])
        if finish:
            self.add("second", [ProcessingMonitorTask, *self.steps(Place(1)), Finalize])
        if self.model and self.edits and "lost binding" in game.features:
            self.lose_a_binding()
        if self.has("schedule", 0.3) and not self.is_edited(0.5):
            self.processes.append(Process("ticks", [Tick], schedule="0 * * * *"))
        if self.module == "multi-process":
            handling = [ErrorMonitorTask, ErrorHandlingTask, ManualTask("decide"), FinalizeErrorHandlingTask]
            self.processes.append(Process("errors", handling))

    def __str__(self):
        lines = [f"{self.module}, {self.concurrency} at once", self.model or ""]
        lines += [f"{process.name}: {flows.written(process.steps)}" for process in self.processes]
        return "\n".join([*filter(None, lines), *map(str, self.specs.values())])

    @hookimpl
    def odf_processes(self):
        return self.processes

    @hookimpl
    def odf_commands(self):
        return self.commands

    def has(self, feature, odds=0.5):
        return self.dice.random() < min(odds * self.eagerness, 0.8) and feature in self.game.features

    def is_edited(self, odds):
        return self.edits is not None and self.edits.random() < odds

    def add(self, name, steps):
        self.processes.append(
            Process(
                name,
                edits.edited(self, steps) if self.edits and "edit" in self.game.features else steps,
                input=Order if self.has("input") else None,
                pause_after=2 if self.has("pause after") else None,
                due=self.dice.choice([30, lambda record: 500 * len(record)]) if self.has("due") else None,
            )
        )

    def steps(self, place):
        return [step for _ in range(self.dice.randint(1, 1 + place.depth)) for step in self.block(place)] + [
            self.effect(place)
        ]

    @property
    def is_large(self):
        return len(self.specs) > 7

    def block(self, place):
        place = replace(place, depth=0) if self.is_large else place
        inner = replace(place, depth=place.depth - 1)
        if place.depth and (steps := flows.draw(self, inner)):
            return steps
        if place.depth and self.has("split", 0.35) and not place.instanced:
            return [
                self.split(place),
                *self.steps(inner),
                self.task(self.spec("join", place)),
            ]
        if place.depth and self.has("when", 0.2):
            yes, no, last = self.effect(place), self.effect(place), self.dice.choice("12")
            yes.spec.guard, no.spec.guard = (last, True), (last, False)
            return [When(lambda record: record["path"].endswith(last), [yes], [no])]
        if self.has("fan", 0.15) and not place.counters and not place.instanced and self.may_fan_out(place):
            return [self.task(self.spec("fan", place))]
        if self.has("manual", 0.2):
            look, approved = ManualTask(f"Look{len(self.specs)}", Approval), self.effect(place)
            approved.spec.needs_approval = True
            check = [ManualTask(f"Check{look.name}", not_by=[look.name])] * ("four eyes" in self.game.features)
            return [look, *check, When(lambda record: record.get("approved", False), [approved])]
        step = self.task(self.spec("reader", place)) if self.has("reader", 0.2) else self.effect(place)
        return [] if self.is_edited(0.1) else [step]

    def split(self, place):
        return self.task(self.spec("split", place), independent=self.has("independent"))

    def lose_a_binding(self):
        """The new model is another, and the tasks of the old one can no longer be built."""
        self.model, self.is_crippled = Modeller(self).wrap('<startEvent id="start"/>'), True
        self.commands = dict.fromkeys(self.commands, slips.needing(str))

    def may_fan_out(self, place):
        """A next process would take the path of whichever row came last."""
        return not place.enclosed and (place.is_called or "two processes" not in self.game.features)

    def called(self, place):
        """Adds a process to call, and gives its name."""
        self.calls += 1
        name, known = f"called{self.calls}", len(self.specs)
        steps = self.steps(replace(place, in_model=False, is_called=True, enclosed=False))
        fans = tuple(spec.name for spec in list(self.specs.values())[known:] if spec.kind == "fan")
        self.add(name, [*steps, self.task(self.spec("homeward", place, fans=fans))] if fans else steps)
        return name

    def spec(self, kind, place, **fields):
        name = f"{kind.title()}{len(self.specs)}"
        fields = {"counters": place.counters, "instanced": place.instanced, "caught": place.caught} | fields
        fields["interruptible"] = (place.in_model or place.timed) and not place.instanced
        return self.specs.setdefault(name, Spec(name, kind, **fields))

    def task(self, spec, **options):
        return task_of(self.game, spec, **options)

    def effect(self, place, **fields):
        has = self.has
        spec = self.spec("effect", place, undoes=has("undo", 0.6), reconciles=has("reconcile"), **fields)
        spec.varies, spec.may_end = has("vary", 0.3), not place.in_model and not place.is_called
        spec.poison = self.dice.choice([1, 3, 7]) * has("poison", 0.2)
        spec.options["repeatable"] = has("once") == self.is_edited(0.3)
        limits = {"timeout": TIMEOUT, "concurrency": 1, "rate": Rate(1, per=2), "queue": "other"}
        spec.options |= {name: limit for name, limit in limits.items() if has(name, 0.3) and not self.is_edited(0.5)}
        if not fields:
            spec.handler = next((name for name in HANDLERS if has(name, 0.1)), None)
            spec.caught |= spec.handler not in (None, "reword", "break")
            spec.options["recovery"] = self.rungs(spec, place)
        return self.task(spec)

    def rungs(self, spec, place):
        has, rungs = self.has, []
        if has("breaker", 0.3) and not self.is_edited(0.5):
            rungs.append(CircuitBreaker("service", failures=2, reset=30, successes=1, max_wait=600))
        if has("retry"):
            rungs.append(Retry(retries=2))
        if has("fallback", 0.4):
            spec.waives = not place.counters and has("waive", 0.3)
            on = (ConnectionError, "NO_ANSWER", "IN_DOUBT") if spec.waives else None
            rungs.append(Fallback(self.effect(place, origin=spec), on=on))
        if has("compensate", 0.4):
            self.compensates |= place.in_model and place.caught  # its author goes on after the undo
            rungs += [Compensate(), *[Retry(retries=2, on=Exception)] * has("retry", 0.7)]
        if has("handle", 0.2) and not place.in_model:
            rungs.append(Handle(self.effect(place, last_words=True)))
        if has("own rung", 0.2):
            rungs.append(OnceMoreThenNothing())
        if has("escalate", 0.3):
            rungs.append(Escalate())
        return rungs
