"""The faults of a sweep, and what strikes a step with them."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from odf.app import Odf
from odf.core import BusinessError, OutcomeUnknown, UsageError
from odf.engine import UNDO, Attempt, Node, Outcome, Runner, effects
from odf.recovery.breaker import Probing
from odf.testing.simulator import Simulation
from odf.testing.tally import Tally

Kind = Literal["exception", "business error", "crash", "lost reply", "abort"]
MAX_RUNS = 200
"""A step that runs this often for one transaction is looping."""


@dataclass(frozen=True)
class Fault:
    """An exception or a business error strikes every attempt. The others strike once a transaction."""

    step: str
    kind: Kind

    def __str__(self) -> str:
        return f"{self.kind} in {self.step}"


def kinds_for(step: str, node: Node) -> list[Kind]:
    """Only a step that changes something can lose its reply, and an undo's transaction needs no abort."""
    is_undo = step.endswith(".compensate")
    kinds: list[Kind] = ["exception", "business error", "crash"]
    kinds += ["lost reply"] if is_undo or not node.read_only else []
    return kinds if is_undo else [*kinds, "abort"]


class Striker:
    """An interceptor. `reached` has the steps that ran, and `problems` what made the run end early."""

    def __init__(self, faults: tuple[Fault, ...], simulation: Simulation, odf: Odf, tally: Tally) -> None:
        self._kinds, self._simulation, self._odf, self._tally = (
            {one.step: one.kind for one in faults},
            simulation,
            odf,
            tally,
        )
        self._runs = Counter[tuple[str, int]]()
        self.reached: dict[str, Node] = {}
        self.problems: list[str] = []

    def __call__(self, inner: Runner, attempt: Attempt) -> Outcome:
        node, token = attempt.acting, attempt.token
        if not node.works or token.record.txn.standing:
            return inner(attempt)
        if not effects.is_to_act(token):
            return self._tally.heard(attempt, inner(attempt))
        step = f"{token.process}/{node.id}" + (".compensate" if token.node == UNDO else "")
        self.reached[step], place = node, (step, token.record.txn_id)
        self._runs[place] += not (Probing in token.data and token.data[Probing].breakers)  # `max_wait` ends probes
        kind = self._kinds.get(step)
        if self._runs[place] == MAX_RUNS:
            self.problems.append(f"looping: {step} ran {MAX_RUNS} times for one transaction")
        if kind == "exception":
            attempt.refusal = RuntimeError("a fault from the sweep")
        elif kind == "business error":
            attempt.refusal = BusinessError("SWEEP", "a business error from the sweep")
        return self._act(inner, attempt, step, kind if self._runs[place] == 1 else None)

    def _act(self, inner: Runner, attempt: Attempt, step: str, kind: Kind | None) -> Outcome:
        if kind == "abort":
            with suppress(UsageError):
                self._odf.abort(attempt.transaction_uuid, by="sweep")
        outcome = inner(attempt)
        is_quiet = attempt.acting.repeatable and not attempt.acting.undoes  # nothing waits for it after a crash
        acted = self._tally.ran(attempt, step, outcome, kind != "lost reply" and (kind != "crash" or is_quiet))
        if kind == "crash":
            assert self._simulation.scheduler.host
            self._simulation.kill(self._simulation.scheduler.host)
        if kind == "lost reply" and acted:
            again = Attempt(attempt.engine, attempt.token, attempt.slot)
            again.refusal = OutcomeUnknown("REPLY_LOST", "the step acted, and the sweep lost its reply")
            return inner(again)
        return outcome
