"""Values, times and events in an operator's words."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from odf.app.questions import effect_note
from odf.core import Event
from odf_console.bulk import Job

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_DONE = {"retry": "Retried", "skip": "Skipped", "abort": "Aborted", "rerun": "Reran", "migrate": "Migrated"}
_SETTLED = {"happened": " as happened", "not_happened": " as not happened"}
_WAITS = {
    "person": "a person",
    "family": "an error in its family",
    "children": "its parts",
    "retry": "a retry",
    "timer": "a timer",
    "order": "its turn",
    "reconcile": "a second look at whether it happened",
    "stopping": "work that is being stopped",
    "doubt": "a doubt to be settled",
    "breaker": "a circuit breaker",
    "slot": "a free slot",
    "rate": "the rate limit",
    "join": "other branches",
    "turn": "the instance before it",
    "instances": "its other instances",
}
_TITLES = {
    "record.started": "Started",
    "record.completed": "Finished",
    "record.aborted": "Aborted",
    "record.rerun": "Rerun",
    "step.completed": "Done",
    "step.left": "Went on",
    "step.timed_out": "Ran out of time",
    "alert.records_due": "Alert: records are due",
    "step.lost": "Lost with its worker",
    "step.conflict": "Ran into another change",
    "status.changed": "Status",
    "error.opened": "Error opened",
    "recovery.tried": "Recovery",
    "effect.kept": "Not run again",
    "effect.reconciled": "Looked up",
    "effect.unsettled": "Still in doubt",
    "effect.waived": "Doubt waived",
    "alert.in_doubt": "Alert: in doubt",
    "alert.effect_stands": "Alert: a late step's effect stands",
    "alert.alarm_failed": "Alert: a timer failed",
    "operator.settle": "Settled",
    "operator.add_user": "Added a user",
    "operator.add_token": "Made a token",
    "operator.change_user": "Changed a user",
    "operator.remove_user": "Removed a user",
    "operator.remove_token": "Revoked a token",
    "operator.sign_in_failed": "Failed to sign in",
    "operator.trigger": "Started a run",
    "operator.message": "Sent a message",
    "operator.signal": "Sent a signal",
    "operator.purge": "Purged",
    "operator.new_link": "Made a sign-in link",
    "operator.set_password": "Set a password",
    "operator.open_breaker": "Opened a breaker",
    "operator.close_breaker": "Closed a breaker",
    "task.opened": "Asked a person",
    "task.overdue": "Manual task overdue",
    "task.withdrawn": "Manual task withdrawn",
    "operator.submit": "Submitted",
    "operator.complete": "Answered",
    "operator.recover": "Recovered",
    "operator.pause": "Paused",
    "operator.resume": "Resumed",
    "operator.sign_in": "Signed in",
    "operator.sign_out": "Signed out",
    **{f"operator.{action}": done for action, done in _DONE.items()},
}
_TONES = {
    "failed": ("step.failed", "step.lost", "error.", "alert.", "operator.sign_in_failed"),
    "completed": ("step.completed", "record.completed"),
    "running": ("operator.",),
    "waiting": ("task.", "recovery.", "breaker.", "effect.", "step.undone", "step.conflict"),
}
_SHOWN_APART = {
    "message",
    "error",
    "task",
    "input",
    "type",
    "code",
    "rung",
    "source",
    "undone",
    "happened",
    "joined",
    "ways",
    "of",
    "aborted",
    "by",
}


@dataclass(frozen=True)
class Told:
    """An event in words for people. `tone` is the state whose colour it takes."""

    title: str
    tone: str
    text: str


def told(event: Event) -> Told:
    area, _, what = event.kind.partition(".")
    words = what if area in ("step", "operator") else f"{area}{':' if event.is_alert else ''} {what}"
    title = _TITLES.get(event.kind) or words.replace("_", " ").capitalize()
    tone = next((tone for tone, kinds in _TONES.items() if event.kind.startswith(kinds)), "aborted")
    said = effect_note(event) or event.message
    cause = " · ".join(dict.fromkeys(filter(None, (str(event.detail.get("code", "")), said))))
    hidden = event.detail if event.kind == "input.taken" else _SHOWN_APART
    facts = {name: value for name, value in event.detail.items() if name not in hidden}
    return Told(title, tone, " · ".join(filter(None, (cause, *_with_changes(facts)))))


def _with_changes(facts: Mapping[str, Any]) -> list[str]:
    """Each value that a correction or a change to a user replaced reads `name: old → new`."""
    if not isinstance(was := facts.get("was"), dict):
        return _facts(facts)
    new, apart = (facts["set"], ("was", "set")) if "set" in facts else (facts, ("was", *was))
    others = _facts({name: value for name, value in facts.items() if name not in apart})
    return [*others, *(f"{name}: {_value(old)} → {_value(new.get(name))}" for name, old in was.items())]


def _value(value: Any) -> str:
    """Spaces at either end would not be seen."""
    if value is None or value in ("", []):
        return "(empty)"
    return f'"{value}"' if isinstance(value, str) and value != value.strip() else as_text(value, None)


def _facts(facts: Mapping[str, Any]) -> list[str]:
    texts = {
        name: ", ".join(_facts(value)) if isinstance(value, dict) else as_text(value, None)
        for name, value in facts.items()
        if value not in (None, "", [], {})
    }
    return [text if name in ("status", "answer") else f"{name}: {text}" for name, text in texts.items()]


def as_text(value: Any, indent: int | None = 2) -> str:
    if value is None or isinstance(value, dict | list | bool):
        return json.dumps(value, indent=indent, ensure_ascii=False, default=str)
    return str(value)


def choice(value: str) -> str:
    """`HALF_OPEN` reads "Half open". A short code such as `EUR` stays as it is."""
    is_constant = value.isupper() and len(value) > 3 and value.replace("_", "").isalpha()
    return {"true": "Yes", "false": "No"}.get(value, value.replace("_", " ").capitalize() if is_constant else value)


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def sentence(message: str) -> str:
    message = message.removeprefix("Value error, ")
    return message[:1].upper() + message[1:] + ("" if message.endswith((".", "?", "!")) else ".")


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    unit, size = next((unit, size) for unit, size in _UNITS if seconds >= 2 * size or size == 1)
    return f"{round(seconds / size):,} {unit}"


def ago(time: datetime, now: datetime) -> str:
    seconds = now.timestamp() - time.timestamp()
    if seconds <= -1:
        return f"in {duration(-seconds)}"
    return "just now" if seconds < 60 else "1 min ago" if seconds < 120 else f"{duration(seconds)} ago"


def waiting_for(reason: str) -> str:
    return _WAITS.get(reason, f"a {reason}")


def _noun(action: str) -> str:
    return "transaction" if action == "rerun" else "record"


def command(action: str, amount: int | None = None) -> str:
    """An action as an order, such as "Retry 3 records" or "Settle 1 record as happened"."""
    verb, noun = "Settle" if action in _SETTLED else action.capitalize(), _noun(action)
    return verb + ("" if amount is None else f" {counted(amount, noun)}") + _SETTLED.get(action, "")


def outcome(job: Job) -> str:
    acted, did = job.acted, _DONE.get(job.action, "Settled")
    done = acted.ending or job.done
    finished = job.done - acted.unfinished if acted.unfinished else done
    told = (
        [f"{did} {counted(finished, _noun(job.action))}{_SETTLED.get(job.action, '')}."]
        if finished or not job.done
        else []
    )
    if job.problem:
        return " ".join([*told, sentence(job.problem)])
    gone = job.total - done - acted.refused - acted.left_in_doubt
    return " ".join(
        [
            *told,
            *([f"{gone:,} had been dealt with already, or had moved on."] if gone > 0 else []),
            *acted.remarks(),
            *job.remarks,
        ]
    )
