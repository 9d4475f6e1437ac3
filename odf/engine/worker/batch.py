"""What one concurrency slot runs between two commits."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from odf.engine.attempt.attempt import Outcome
from odf.engine.commit.rows import Token
from odf.engine.definition.graph import Node

BUDGET = 0.004
"""Seconds for which a thread acts on what was seen in the last commit."""
MAX_STEPS = 128
"""In one batch."""


@dataclass(slots=True, eq=False)
class Held:
    """A token that is claimed at `node`. Its `version` and `owner` fence the claim."""

    token: Token
    node: Node
    version: int
    owner: int


@dataclass(slots=True, eq=False)
class Batch:
    """Either one step, or several that are quick and can be repeated. `owner` names its slot in the database."""

    owner: int
    awaits: bool
    """Whether its step is `async`, and runs on the shared event loop."""
    quick: bool
    crowd: float = math.inf
    """For a suspect of killing workers: how many suspects may run at once."""
    queue: list[Held] = field(default_factory=list)
    """Claimed and not started, the next one last."""
    running: Held | None = None
    done: list[tuple[Held, Outcome]] = field(default_factory=list)
    deadline: float = 0.0
    """It starts no further step after this."""
    abandoned: Held | None = None
    """Its running step, if nobody waits for that any more."""

    @property
    def keeps_others_waiting(self) -> bool:
        return self.quick or bool(self.done or self.queue)


@dataclass(slots=True)
class Returns:
    """What the next commit has to save. The slots of the batches that have `ended` are free."""

    done: list[tuple[Held, Outcome]] = field(default_factory=list)
    unstarted: list[Held] = field(default_factory=list)
    ended: list[Batch] = field(default_factory=list)

    @property
    def claims(self) -> list[Held]:
        return [held for held, _ in self.done] + self.unstarted

    def part(self, roots: set[int]) -> tuple["Returns", "Returns"]:
        """The claims outside these families, and those inside."""
        parts = Returns(), Returns()
        for one in self.done:
            parts[one[0].token.root_id in roots].done.append(one)
        for held in self.unstarted:
            parts[held.token.root_id in roots].unstarted.append(held)
        return parts

    def take_from(self, batch: Batch) -> None:
        self.done += batch.done
        self.unstarted += batch.queue
        batch.done, batch.queue = [], []


class Paces(dict[Node, float]):
    """How long each step is expected to take. One that is unknown, or was slow, has to prove quick a few times."""

    def __missing__(self, node: Node) -> float:
        return BUDGET

    def learn_from(self, done: list[tuple[Held, Outcome]]) -> None:
        times = defaultdict[Node, list[float]](list)
        for held, outcome in done:
            times[held.node].append(outcome.seconds)
        for node, seconds in times.items():
            self.learn(node, sorted(seconds)[len(seconds) // 2])

    def learn(self, node: Node, seconds: float) -> None:
        self[node] = min(BUDGET, max(1.25 * seconds, self[node] / 4, BUDGET / MAX_STEPS))
