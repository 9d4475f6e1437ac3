"""Where a step's values go: to the record, or to the branch or instance that it runs in.

A token's own variables (`locals`) lie over the record's. Tokens share these dicts, so they are replaced, never changed.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from odf.bpmn.model import Element, model_of
from odf.bpmn.state import Given, Instances, PendingAnswer
from odf.core import bulky, values
from odf.engine import WAITING, Attempt, Changes, Locals, Piece, StaleWrite, Token, Write, lookups, vouched
from odf.flow.hosts import Watching

LATEST = frozenset({"lastServiceResult", "lastScriptResult", "_lastError"})
"""Each parallel branch has its own of these."""


def keep_results(changes: Changes, token: Token, results: values.Variables) -> None:
    """A step's results. Inside a multi-instance activity they belong to the instance."""
    if _in_instance(changes, token):
        _pin(changes, token, results)
    else:
        assign(changes, token, results)


def assign(changes: Changes, token: Token, patch: values.Variables, removed: Iterable[str] = ()) -> None:
    """Set variables wherever the token sees them."""
    model, record = model_of(changes, token), token.record
    if model.concurrent and (Given in token.data or PendingAnswer in token.data) and not _in_instance(changes, token):
        _claim(changes, token, patch.keys() if PendingAnswer in token.data else patch.keys() & _kept(token))
    mine = token.locals
    if mine or model.concurrent:
        own = {name: value for name, value in patch.items() if name in mine or (model.concurrent and name in LATEST)}
        own |= dict.fromkeys(name for name in removed if name in mine)
        _pin(changes, token, own)
        if _in_instance(changes, token):
            patch = {name: value for name, value in patch.items() if name not in own}
    if removed:
        kept = {name: value for name, value in orjson.loads(record.variables).items() if name not in removed}
        changes.set_variables(record, kept | patch, replace=True)
    elif patch and _in_instance(changes, token):
        record.variables = bulky.merge(record.variables, vouched.without(patch))
        changes.save(record)
    else:
        changes.set_variables(record, patch)
    if model.conditional and (patch or removed):
        reconsider(changes, token)


def share(changes: Changes, token: Token, patch: values.Variables) -> None:
    """An answer or a message: for the record, and for the instance that got it."""
    if model_of(changes, token).concurrent and not _in_instance(changes, token):
        _claim(changes, token, patch.keys())
    assign(changes, token, patch)
    if _in_instance(changes, token):
        _pin(changes, token, patch)


def _claim(changes: Changes, token: Token, given: Iterable[str]) -> None:
    """The record's variables of these names are about to be this branch's.

    Other branches that were given them keep a copy from now on. Until then they share them, as any variable.
    """
    if not (names := set(given) - LATEST):
        return
    line, present = list(_lineage(changes, token)), orjson.loads(token.record.variables)
    for other in lookups.tokens.of_record(changes, token.record_id) if names & present.keys() else ():
        theirs = names.intersection(_given(other), present).difference(other.locals)
        if theirs and other not in line and other.wait_key != condition_key(token):
            other.data.put(Locals(other.locals | {name: present[name] for name in sorted(theirs)}))
            changes.save(other)
    for one in line if line[-1].id != token.record_id or len(line) == 1 else line[:-1]:
        if dropped := names & _kept(one):
            one.data.put(Locals({name: value for name, value in one.locals.items() if name not in dropped}))
        one.data.put(Given(sorted(names | _given(one))))
        changes.save(one)


def _given(token: Token) -> set[str]:
    return set(token.data[Given].names) if Given in token.data else set()


def _kept(token: Token) -> set[str]:
    """What the token was given, and has its own copy of."""
    return _given(token) & token.locals.keys()


def given_to_all(scope: Token, joined: list[Token]) -> list[Piece]:
    """The variables of a token that leaves a join: its scope's, and what was given to its branch before the fork."""
    names, first = set.intersection(*map(_given, joined)), joined[0].locals
    kept = {name: first[name] for name in names if all(one.locals.get(name, ...) == first.get(name) for one in joined)}
    own = scope.locals | kept
    return [*[Locals(own)] * bool(own), *[Given(sorted(names | _given(scope)))] * bool(names or _given(scope))]


def reconsider(changes: Changes, token: Token) -> None:
    """Have the record's conditional events look at its variables again."""
    key = condition_key(token)
    for waiting in lookups.tokens.waiting(changes, key):
        if waiting.state == WAITING and waiting.wait_key == key:
            if Watching in waiting.data and (owner := changes.parent(waiting)):
                for own in owner.data.inherited():
                    waiting.data.put(own)
            changes.ready(waiting)


def condition_key(token: Token) -> str:
    return f"condition:{token.record_id}"


def _in_instance(changes: Changes, token: Token) -> bool:
    node = changes.node(token)
    return isinstance(node, Element) and node.instanced


def _pin(changes: Changes, token: Token, own: values.Variables) -> None:
    """Set a token's own variables, and those of the scopes around it, which carry on when it ends."""
    own = vouched.without(own)
    for one in _lineage(changes, token) if own else ():
        one.data.put(Locals(one.locals | own))
        changes.save(one)
    if own and model_of(changes, token).conditional:
        reconsider(changes, token)


def _lineage(changes: Changes, token: Token) -> Iterator[Token]:
    """Up to the start of its instance, its compensation handler or its record."""
    one: Token | None = token
    while one and one.record_id == token.record_id and isinstance(changes.node(one), Element):
        if one is not token and Instances in one.data:
            return
        yield one
        one = changes.parent(one)


@dataclass
class Edit(Write):
    """A script's changes. If another branch has changed one of these variables since, the script runs again.

    Those in `fresh` were set without being read, so the instance keeps its own value of them for its later steps.
    """

    patch: values.Variables
    removed: list[str]
    expected: values.Variables
    fresh: list[str]
    shared: values.Variables = field(default_factory=dict)
    """What it sets for the whole record."""

    @classmethod
    def of(
        cls, attempt: Attempt, patch: values.Variables, removed: list[str], fresh: list[str], assumed: Iterable[str]
    ) -> "Edit":
        token = attempt.token
        if token.id == token.record_id:
            return cls(patch, removed, {}, [])
        before, mine = orjson.loads(attempt.variables), token.locals
        shared = {name: value for name, value in patch.items() if name not in mine}
        expected = {name: before.get(name) for name in (*shared, *assumed) if name not in fresh}
        edit, names = cls(patch, removed, expected, fresh, shared), [*shared, *removed]
        edit.touches = frozenset([(token.record_id, name) for name in (*names, "*")] if names else ())
        return edit

    def apply(self, changes: Changes, token: Token) -> None:
        if self.expected:
            present = bulky.only(token.record.variables, self.expected)
            if stale := [name for name, value in self.expected.items() if present.get(name) != value]:
                raise StaleWrite(f"another branch changed '{stale[0]}' while this script ran")
        assign(changes, token, self.patch, self.removed)
        _pin(changes, token, {name: self.patch[name] for name in self.fresh if name in self.patch})


def catch_up(attempt: Attempt, names: frozenset[str] | None) -> None:
    """Commit what earlier scripts of its record wrote to `names`, or to any variable, so that a script sees it."""
    record = attempt.token.record
    keys = [(record.id, name) for name in (("*",) if names is None else names)]
    if attempt.token.id != record.id and any(map(attempt.slot.unsaved, keys)):
        attempt.see(keys)
        with attempt.engine.database.read() as link:
            record.variables = lookups.records.variables(link, record.id) or record.variables
        attempt.variables = attempt.node.variables(attempt.token)


def assume(attempt: Attempt, names: frozenset[str] | None) -> list[str] | None:
    """The same without a commit for each instance, by assuming that those writes will stand. `None` if it can't.

    Returns the names that are assumed. The script's `Edit` must expect them, so that it runs again if they don't.
    """
    token, node = attempt.token, attempt.node
    edits = [one for one in attempt.slot.unsaved((token.record_id, "*")) if isinstance(one, Edit)]
    if not (isinstance(node, Element) and node.instanced) or any(edit.removed for edit in edits):
        return None
    written = {name: value for edit in edits for name, value in edit.shared.items()}
    own = LATEST.union(token.locals, [vouched.NAME])
    assumed = {name: value for name, value in written.items() if name not in own and (names is None or name in names)}
    if assumed:
        attempt.variables = values.merge(attempt.variables, assumed)
    return list(assumed)


def path_in(text: str) -> list[str] | None:
    """The steps of a plain path such as `context.order.lines[0]`. `None` for any other text."""
    found = re.fullmatch(r"(?:context\.|\$\.)?([^\W\d][\w$]*(?:\.[\w$]+|\[\d+\])*)", text.strip())
    return re.findall(r"[\w$]+", found[1]) if found else None


def field_of(value: Any, path: list[str]) -> Any:
    """What lies at the end of a path, or `None`."""
    for step in path:
        if isinstance(value, list):
            value = {"length": len(value)} | {str(at): item for at, item in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value
