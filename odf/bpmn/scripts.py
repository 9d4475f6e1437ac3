"""Runs a script as a step.

A script can't call back into Python. It stops at each command; the command runs, its result is committed, and the
script runs again from its start with the results so far.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from struct import unpack
from typing import Any

import orjson

from odf.bpmn.commands import Commands
from odf.bpmn.jsvalues import Originals, plain, plain_text
from odf.bpmn.model import Element
from odf.bpmn.sandbox import Sandbox, Script
from odf.bpmn.state import Journal, Phase
from odf.bpmn.variables import Edit, assume, catch_up
from odf.core import Failure, OutcomeUnknown, RetryRequiredException, values
from odf.engine import Attempt, Changes, Move, Outcome, Participant, Token, Write, effects
from odf.store import Contention, Outage

MAX_COMMANDS = 1000
_Call = dict[str, Any]


@dataclass(slots=True)
class Called(Move):
    """A command has run. Its script goes on in the next attempt."""

    journal: Journal
    command: str
    event = None
    is_part = True

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        token.data.put(self.journal)
        changes.log("command.completed", token, message=self.command)
        changes.ready(token)


@dataclass(slots=True)
class _Keep(Write):
    journal: Journal

    def apply(self, changes: Changes, token: Token) -> None:
        token.data.put(self.journal)


@dataclass(slots=True)
class _Waived(Write):
    code: str

    def apply(self, changes: Changes, token: Token) -> None:
        changes.log("effect.waived", token, code=self.code, message="the script caught an unknown outcome, and went on")


def note_result(token: Token, result: values.Variables) -> None:
    """The command whose outcome was unknown did happen. Without one, the script repeats its last under its key."""
    calls = token.data[Journal].calls if Journal in token.data else []
    if call := next((call for call in calls if call.get("unknown")), None):
        del call["error"], call["unknown"]
        call["result"] = result or None


@dataclass(slots=True)
class Finished:
    """A script that has run to its end. `result` holds the returned value, if there is one."""

    result: list[Any]
    form: dict[str, Any] | None


class Lasting(Participant):
    """Writes that outlive a `BpmnError`, as a script's changes to `context` do."""

    survives_failure = True

    def __init__(self, attempt: Attempt) -> None:
        self.made: list[Write] = []

    def writes(self) -> list[Write]:
        return self.made


@dataclass
class Scripts:
    sandbox: Sandbox
    commands: Commands

    def evaluate(self, attempt: Attempt, script: Script) -> Any:
        """An expression's value."""
        run = _Run(self, attempt, script, {})
        answer = run.once()
        if "call" in answer or answer.get("changed") or answer.get("removed"):
            problem = "an expression can't run a command or change a variable; to compare, write =="
            raise script.error("TypeError", problem, "", attempt.engine.mask)
        run.raise_error(answer)
        return run.originals().restore(answer.get("result"))

    def holds(self, attempt: Attempt, condition: Script) -> bool:
        """Whether the value is true by JavaScript's rules, by which a "no" from a sheet or a form would be."""
        value = self.evaluate(attempt, condition)
        if isinstance(value, str) and value.lower() in ("false", "no"):
            problem = f"the condition gives the text '{value}', which would count as true; compare it, or make it false"
            raise condition.error("TypeError", problem, "", attempt.engine.mask)
        return value not in (None, False, "")

    def run(self, attempt: Attempt, script: Script, **given: Any) -> Finished | Called:
        """Run to the end, or to the first command that has no result yet."""
        run = _Run(self, attempt, script, given, may_assume=not script.runs_commands)
        answer = run.once()
        if run.assumed and ("error" in answer or "call" in answer):  # neither may rest on an assumption
            run = _Run(self, attempt, script, given)
            answer = run.once()
        while "call" in answer:
            if run.call(answer["call"]):
                return Called(Journal(run.began, run.seed, run.calls), answer["call"]["name"])
            answer = run.once()
        originals = run.originals()
        with run.minding_doubt():
            if (failed := answer.get("error", {}).get("command")) in run.errors:
                raise run.errors[failed]
            if answer.get("changed") or answer.get("removed") or run.assumed:
                attempt.part(Lasting).made.append(run.edit(answer, originals))
            run.raise_error(answer)
        result = [originals.restore(answer["result"])] if "result" in answer else []
        return Finished(result, originals.restore(answer.get("formContext")))


def _still_valid(calls: list[_Call], attempt: int) -> list[_Call]:
    """A retry runs a command again whose error the script caught. Later ones then stand only for the same arguments."""
    for place, call in enumerate(calls):
        if "error" in call and call["attempt"] != attempt:
            return [
                *calls[:place],
                {"key": None, "round": call["round"]},
                *[later | {"key": None} for later in calls[place + 1 :]],
            ]
    return list(calls)


@dataclass
class _Run:
    scripts: Scripts
    attempt: Attempt
    script: Script
    given: dict[str, Any]
    may_assume: bool = False
    errors: dict[int, Exception] = field(default_factory=dict)

    def __post_init__(self) -> None:
        attempt, names = self.attempt, None if self.script.reads_any else self.script.names
        self.assumed = assume(attempt, names) if self.may_assume else None
        if self.assumed is None:
            catch_up(attempt, names)
        chance = attempt.engine.machine.random
        journal = attempt.token.data.get(Journal) or Journal(self._now(), [*unpack("4I", chance.randbytes(16))], [])
        self.calls: list[_Call] = _still_valid(journal.calls, attempt.token.attempt)
        self.began, self.seed = journal.began, journal.seed
        self.variables, self.text = values.decode(attempt.variables), plain_text(attempt.variables)

    def _now(self) -> int:
        return int(self.attempt.engine.clock.time() * 1000)

    def once(self) -> dict[str, Any]:
        calls = [self._replay(call) for call in self.calls]
        if calls:
            calls[-1]["now"] = self.calls[-1]["now"] = self._now()
        request = {"now": self.began, "seed": self.seed, "calls": calls, "given": plain(self.given)}
        request["racing"] = isinstance(node := self.attempt.node, Element) and node.racing
        answer = self.scripts.sandbox.run(self.script, self.text, request)
        for level, line in answer["logs"]:
            self.attempt.engine.log.log(level, "{}", line)
        return answer

    def _replay(self, call: _Call) -> _Call:
        """After an operator corrects the data, a result stands only for a call with the very same arguments."""
        return call | {
            "result": plain(values.unpack(call.get("result"))),
            "exact": call["key"] != effects.key_name(self.attempt.token),
        }

    def originals(self) -> Originals:
        return Originals(self.variables, self.given, [values.unpack(call.get("result")) for call in self.calls])

    def call(self, wanted: _Call) -> bool:
        """Run a command and note its result or error. False if it failed."""
        attempt, name, place = self.attempt, wanted["name"], wanted["place"]
        if place >= MAX_COMMANDS:
            problem = f"a script runs {MAX_COMMANDS:,} commands at most; use a multi-instance activity"
            raise self.script.error("COMMAND_LIMIT", problem, wanted["stack"], attempt.engine.mask)
        token, phase = attempt.token, attempt.token.data.get(Phase)
        call = {"name": name, "args": wanted["args"], "key": effects.key_name(token), "attempt": token.attempt}
        # A call that takes the place of another that worked must not pass for a repeat of it.
        before = self.calls[place] if place < len(self.calls) else {}
        call["round"] = before.get("round", 0) + ("result" in before)
        attempt.within = f" command {place} {name} {call['round']}" + (f" {phase.number}" if phase else "")
        try:
            result = self.scripts.commands.call(attempt, name, self.originals().restore(orjson.loads(wanted["args"])))
            call |= values.pack({"result": result})
        except (RetryRequiredException, Outage, Contention):
            raise
        except Exception as error:
            attempt.drop_writes()
            error.add_note(
                f"The command '{name}' was run by {self.script.tag.where(self.script.line_in(wanted['stack']))}"
            )
            failure = Failure.of(error, attempt.engine.mask)
            call["error"], self.errors[place] = [failure.code, failure.message], error
            call["unknown"] = failure.outcome_unknown
        finally:
            attempt.within = ""
        self.calls[place : place + 1] = [call | {"now": self._now()}]
        return "error" not in call

    @contextmanager
    def minding_doubt(self) -> Iterator[None]:
        """A script that has caught an unknown outcome waives it only by coming to its end."""
        unknown = next((OutcomeUnknown(*call["error"]) for call in self.calls if call.get("unknown")), None)
        try:
            yield
        except Exception as error:
            if unknown:
                self.attempt.part(Lasting).made.append(_Keep(Journal(self.began, self.seed, self.calls)))
                error.__cause__ = error.__cause__ if isinstance(error, OutcomeUnknown) else unknown
            raise
        if unknown:
            self.attempt.writes.append(_Waived(unknown.code))

    def edit(self, answer: dict[str, Any], originals: Originals) -> Edit:
        before = self.variables
        changed = {name: originals.restore(new, before.get(name), name) for name, new in answer["changed"].items()}
        removed = list(values.pack(dict.fromkeys(answer["removed"])))
        return Edit.of(self.attempt, values.pack(changed), removed, answer["fresh"], self.assumed or ())

    def raise_error(self, answer: dict[str, Any]) -> None:
        if error := answer.get("error"):
            mask = self.attempt.engine.mask
            raise self.script.error(error["code"], error["message"], error["stack"], mask, bool(error.get("coded")))
