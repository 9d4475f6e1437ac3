"""What operators do. Each action is kept in the history with who did it."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypedDict, Unpack

from odf.app.facet import operator
from odf.app.lookup import Found, find
from odf.app.overview import Overview
from odf.app.where import Where
from odf.core import UsageError, values
from odf.core.errors import UnstorableValue
from odf.engine import GONE, Changes, OpenError, Token, actions, kin
from odf.manual import inbox
from odf.manual.corrections import FromJson, Typed, corrected
from odf.transaction import restart

_CHUNK = 100
Action = Callable[[Changes, Token, bool], None]
"""The last argument says whether the operator named this very error."""


class Which(TypedDict, total=False):
    """Instead of ids: the open errors of a `group`, or `all`, as far as the error `up_to`.

    They are taken a few at a time, so that workers go on, and `progress` is told the count so far.
    """

    group: str | None
    all: bool
    up_to: object
    progress: Callable[[int], None] | None
    by: str | None


class Operating(Overview):
    """An id is an error's, or a failed record's or transaction's; its start is enough. Each action returns a count."""

    def retry(
        self, *ids: object, set: Mapping[str, Any] | None = None, at: str | None = None, **which: Unpack[Which]
    ) -> int:
        """Run the failed step again. `set` corrects variables first; `at` names a step of today's to move to."""
        _packed(set or {})
        return self._act(partial(_retry, set or {}, at), ids, **which)

    def skip(self, *ids: object, **which: Unpack[Which]) -> int:
        """Go on after the failed step."""
        return self._act(actions.skip, ids, **which)

    def abort(self, *ids: object, **which: Unpack[Which]) -> int:
        """End the family, after its running steps and its undos. A record or transaction needs no error for this."""
        return self._act(_abort, ids, **which)

    def settle(
        self, *ids: object, happened: bool, result: Mapping[str, Any] | None = None, **which: Unpack[Which]
    ) -> int:
        """Say whether steps that are in doubt happened. `result` stands for what the step would have returned."""
        if not isinstance(happened, bool) or not isinstance(result, Mapping | None):
            raise UsageError("happened is True or False, and result is a dict")
        if result and len(ids) != 1:
            raise UsageError("a result is one step's, so it goes with one id")
        _packed(result or {})
        return self._act(partial(_settle, happened, result or {}), ids, **which)

    def recover(self, id: object, *, by: str | None = None) -> str:
        """Start a new transaction with an aborted one's entities, and return its uuid."""
        record = find(self._engine, id, "record", "error").record
        [(txn,)] = self._all("SELECT txn_id FROM {record} WHERE id = ?", record)
        return self._engine.ids.public(self._engine.commit(partial(restart.recover, number=txn), operator(by)))

    def complete(self, id: object, answer: Mapping[str, Any] | None = None, *, by: str | None = None) -> None:
        """Answer a manual task."""
        inbox.complete(self._engine, find(self._engine, id, "manual").number, answer or {}, operator(by))

    def pause(self, *processes: str, by: str | None = None) -> None:
        """Start no more steps of these processes, or of any."""
        self._for_processes(actions.pause, processes, by)

    def resume(self, *processes: str, by: str | None = None) -> None:
        """Go on with these processes, or with all. The steps that stopped them are tried again."""
        self._for_processes(actions.resume, processes, by)

    def _for_processes(
        self, action: Callable[[Changes, str], None], processes: tuple[str, ...], by: str | None
    ) -> None:
        names = [str(self._process(name)) for name in processes] or self._engine.catalog.names

        def act(changes: Changes) -> None:
            for name in names:
                action(changes, name)

        self._engine.commit(act, operator(by))

    def _act(
        self, action: Action, ids: tuple[object, ...], group: str | None = None, all: bool = False,
        up_to: object = None, progress: Callable[[int], None] | None = None, by: str | None = None,
    ) -> int:  # fmt: skip
        if bool(ids) + (group is not None) + all != 1:
            raise UsageError("say which errors: by id, by group, or all")
        if ids:
            found = list(dict.fromkeys(find(self._engine, one, "error", "record") for one in ids))
            return self._engine.commit(partial(_act_on_each, action, found), operator(by))
        where = Where("resolution IS NULL").add("cause = ?", None if group is None else self._group(group))
        where.add("id <= ?", up_to and find(self._engine, up_to, "error").number)
        sql, *parameters = where.ordered("id")
        numbers = [row[0] for row in self._all(f"SELECT id FROM {{error}} WHERE {sql}", *parameters)]
        done, refusals = 0, list[UsageError]()
        for start in range(0, len(numbers), _CHUNK):
            began = time.perf_counter()
            done += self._engine.commit(
                partial(_act_on_open, action, numbers[start : start + _CHUNK], refusals), operator(by)
            )
            if progress:
                progress(done)
            if start + _CHUNK < len(numbers):
                time.sleep((time.perf_counter() - began) / 2)  # leaves the workers their turn at the write lock
        if refusals and not done:
            raise refusals[0]
        return done


def _retry(given: Mapping[str, Any], at: str | None, changes: Changes, token: Token, named: bool) -> None:
    actions.retry(changes, token, _typed(given, token), at, named)


def _settle(happened: bool, result: Mapping[str, Any], changes: Changes, token: Token, named: bool) -> None:
    if result and not named:
        raise actions.Refused("this transaction has several open errors; give the id of the one that the result is for")
    actions.settle(changes, token, happened, _typed(result, token))


def _abort(changes: Changes, token: Token, named: bool) -> None:
    actions.abort(changes, token)


def _typed(given: Mapping[str, Any], token: Token) -> values.Variables:
    """A value that was typed or sent as JSON takes the type of the variable that it replaces."""
    is_json = isinstance(given, FromJson)
    if untyped := {name: value for name, value in given.items() if is_json or isinstance(value, Typed)}:
        try:
            given = {**given, **corrected(values.decode(token.variables), untyped)}
        except ValueError as error:
            raise actions.Refused(str(error) if is_json else f"{error}; to change its type, write KEY:=JSON") from None
    return _packed(given)


def _packed(given: Mapping[str, Any]) -> values.Variables:
    try:
        return values.pack(given)
    except UnstorableValue as error:
        raise UsageError(f"the corrected data can't be stored: {error}") from None


def _act_on_open(action: Action, errors: list[int], refusals: list[UsageError], changes: Changes) -> int:
    """Errors that were closed meanwhile, or that refuse this action, are left."""
    done = 0
    for token in changes.tokens("t.id IN (SELECT token_id FROM {error} WHERE id {in})", errors):
        if OpenError in token.data and token.data[OpenError].id in errors:
            try:
                action(changes, token, False)
                done += 1
            except actions.Refused as refusal:
                refusals.append(refusal)
    return done


def _act_on_each(action: Action, targets: list[Found], changes: Changes) -> int:
    tokens = [_tokens_of(changes, found, action is _abort) for found in targets]
    named = {some[0] for some in tokens if len(some) == 1}
    for token in dict.fromkeys(token for some in tokens for token in some):
        if token.state != GONE:  # acting on a failed record ends its error handler, which may have failed too
            action(changes, token, token in named)
    return sum(len(some) or 1 for some in tokens)


def _tokens_of(changes: Changes, found: Found, aborting: bool) -> list[Token]:
    txn = changes.txn(changes.link.value("SELECT txn_id FROM {record} WHERE id = ?", found.record))
    if found.table == "error":
        [(token_id, resolution, by)] = changes.query(
            "SELECT token_id, resolution, resolved_by FROM {error} WHERE id = ?", found.number
        )
        token = None if resolution else changes.token(token_id)
        if token is None:
            raise UsageError(f"this error is already closed: {resolution}" + (f" by {by}" if by else ""))
        return [token]
    members = [member.id for member in kin.members(changes, txn)]
    tokens = changes.tokens("t.record_id IN (SELECT id FROM {record} WHERE txn_id {in})", members)
    failed = [token for token in tokens if OpenError in token.data]
    failed = [token for token in failed if token.record_id == found.number and found.number != txn.id] or failed
    own = [token for token in failed + tokens if token.root_id == txn.root_id]
    if failed and not aborting:
        return failed
    if aborting and own:
        return [token for token in own if OpenError in token.data] or own[:1]
    if not aborting or (txn.ended is not None and not tokens):
        raise UsageError(f"this transaction has no open error; it is {txn.status}")
    changes.log("operator.abort", None, record=found.record)
    changes.abort(txn.root)
    return []
