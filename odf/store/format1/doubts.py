"""Format 1 had no doubts, only failures whose outcome is unknown. Each step that had one is put in doubt."""

import re
from collections import Counter
from typing import NamedTuple

import orjson

from odf.store.format1.effects import Effects, name_of
from odf.store.format1.rows import STANDING, UNDO, Data, Error, Family, Token

IN_DOUBT = "IN_DOUBT"
_ERRORS = "odf.core.errors"
_UNKNOWN = f"{_ERRORS}.OutcomeUnknown"
_BASES = [_UNKNOWN, f"{_ERRORS}.TaskError", f"{_ERRORS}.OdfException", "builtins.Exception", "builtins.BaseException"]
_CLASSES = {IN_DOUBT: "InDoubt", "TIMEOUT": "StepTimeout", "WorkerLost": "WorkerLost"}
_SAYS_SO = re.compile(r"outcome (of the last attempt )?is unknown")
_RAISED = re.compile(r"^[\w.]*OutcomeUnknown: ", re.MULTILINE)
_CLEARS = ("step.completed", "step.skipped", "step.passed", "operator.skip", "operator.retry", "error.caught")


class _Cause(NamedTuple):
    failure: Data
    node: str
    time: float
    quiet: bool = False


def add(effects: Effects) -> None:
    family = effects.family
    crowds = Counter((token.record.id, token.node) for token in family.tokens.values())
    for token in family.tokens.values():
        if token.role != STANDING and (cause := _cause(family, token, crowds[token.record.id, token.node] == 1)):
            _put_in_doubt(effects, token, cause)
    for error in family.errors.values():
        if error.code == IN_DOUBT and error.resolution not in (None, "retried") and error.step != UNDO:
            record = family.records[error.record_id]
            if name_of(record, record.seed, error.process, error.step) not in effects.by_step:
                # It may have happened. As done without a result, it asks if its record starts over or is recovered.
                effects.add(record, record.seed, error.process, error.step, "done", passed=1)


def _cause(family: Family, token: Token, is_alone: bool) -> _Cause | None:
    """The history knows of earlier attempts too, but can't tell tokens at one step apart."""
    error, routed = family.errors.get(token.old.get("error", 0)), token.old.get("failure", {}).get("failure")
    earlier = _in_history(token) if is_alone and (token.attempt or error or routed) else None
    node, time = earlier.node if earlier else token.node, token.record.lines[-1].time if token.record.lines else 0.0
    if routed and _UNKNOWN in routed["classes"]:
        return _Cause(routed, node, time, quiet=routed["code"] == "WorkerLost" and "lost" in token.old)
    if error and _is_unknown(error):
        return _Cause(_failure(error.code, error.message), node, error.time)
    if earlier and earlier.failure["code"] != IN_DOUBT:  # else a rung has named it, and gone on
        return earlier
    if "lost" in token.old:
        return _Cause(_failure("WorkerLost", "the worker died; its outcome is unknown"), token.node, time, quiet=True)
    return None


def _is_unknown(error: Error) -> bool:
    return error.code == IN_DOUBT or bool(_SAYS_SO.search(error.message) or _RAISED.search(error.trace))


def _in_history(token: Token) -> _Cause | None:
    """The last attempt with an unknown outcome since the token came to its step, by the step or by its fallbacks."""
    record = token.record
    for line in reversed(record.lines):
        if line.kind == "step.undone" and token.node == UNDO:
            break
        if line.step and token.node in (line.step, record.origin(line.step)):
            if line.kind in _CLEARS:
                break
            if line.kind == "step.failed" and _SAYS_SO.search(line.detail["message"]):
                return _Cause(_failure(line.detail["code"], line.detail["message"]), line.step, line.time)
        elif line.kind == "step.undone" and not (token.rewinds or token.children):
            break  # it has started again since, under another key
    return None


def _failure(code: str, message: str) -> Data:
    classes = [f"{_ERRORS}.{_CLASSES[code]}", *_BASES] if code in _CLASSES else _BASES
    return {"type": "SYSTEM", "code": code, "message": message, "classes": classes, "retryable": code != IN_DOUBT}


def _put_in_doubt(effects: Effects, token: Token, cause: _Cause) -> None:
    """Format 1 gave the code `IN_DOUBT` to every such failure of a step that is not repeatable."""
    step, repeatable = (token.record, token.seed, token.process, cause.node), cause.failure["code"] != IN_DOUBT
    doubt = {
        "cause": cause.failure, "node": cause.node, "claim": token.version, "since": cause.time,
        "repeatable": repeatable, "quiet": cause.quiet,
        "undoes": token.node == UNDO or (token.process, cause.node) in effects.source.undoable,
        "waived": token.node != UNDO and (token.rewinds or bool(token.children)),  # an undo has gone past it
    }  # fmt: skip
    if token.node == UNDO:
        token.new["doubt"] = doubt
    elif not (done := effects.by_step.get(name_of(*step))):
        token.new |= {"doubt": doubt, "effect": {"row": _add_row(effects, token, cause, doubt)}}
    elif not repeatable:  # it was done under this key before its record was sent back
        token.new |= {"doubt": doubt | {"done_before": True}, "effect": {"row": done["id"], "done_by": done["node"]}}


def _add_row(effects: Effects, token: Token, cause: _Cause, doubt: Data) -> int:
    error = effects.family.errors.get(token.old.get("error", 0))
    stage, note = "doubt", None if cause.quiet else cause.failure["code"]
    if doubt["waived"]:
        stage, note = "left", orjson.dumps({"kind": "doubt", "fields": doubt}).decode()
    columns = {"holder": token.id, "note": note, "input": error and error.input}
    return int(effects.add(token.record, token.seed, token.process, cause.node, stage, **columns)["id"])
