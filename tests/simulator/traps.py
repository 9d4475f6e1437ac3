"""Plugins: one that makes steps `async`, and one that goes wrong inside commits, where it could harm every record."""

from dataclasses import dataclass
from zlib import crc32

from odf.core import TaskError, hookimpl
from odf.engine import Gate, Listener, StaleWrite, Write


@dataclass
class Refusal(Write):
    """What a step saves with its result, and the database won't take."""

    is_stale: bool

    def apply(self, changes, token):
        raise StaleWrite("it has changed") if self.is_stale else TaskError("TRAP", "the database refuses it")


class Awaiting:
    """Has most steps scheduled as `async` ones are. They stay plain functions, which can wait in simulated time."""

    @hookimpl
    def odf_setup(self, engine):
        engine.decorators.append(self.mark)

    def mark(self, builder, node):
        if crc32(node.id.encode()) % 3 and not node.plan.needs & builder.engine.container.resources:
            node.awaits = frozenset({"run", "compensate", "reconcile"})


class Traps(Listener, Gate):
    def __init__(self, game):
        self.game = game

    @hookimpl
    def odf_setup(self, engine):
        engine.listeners.append(self)
        engine.decorators.append(lambda builder, node: node.gates.insert(0, self))
        engine.alarms["trap"] = self.spring
        engine.reviews.append(self.spring)
        engine.checks.append(self.spring)

    @hookimpl
    def odf_event(self, event):
        self.spring()

    def spring(self, *_):
        if self.game.luck_is("traps"):
            raise TaskError("TRAP", "the plugin has failed")

    def admit(self, changes, token):
        self.spring()
        return True

    def released(self, changes, token):
        """One order's boundary timers fail as they fire."""
        if token.node.startswith("boundaryEvent") and token.record.txn.reference == "o1" and self.game.stormy:
            self.game.world.mishaps += 1
            raise TaskError("TRAP", "the listener has failed")

    def finished(self, changes, txn):
        """One order's end fails for as long as the storm lasts, by whatever way it comes."""
        if txn.reference == "o2" and self.game.stormy:
            self.game.world.mishaps += 1
            raise TaskError("TRAP", "the listener has failed")
        changes.afterwards.append(self.spring)
        changes.cell(self.game.chance.choice(["trap:1", "removed plugin:1"])).due = changes.now + 1
