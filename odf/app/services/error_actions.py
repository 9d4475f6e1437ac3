"""The part of a retry, skip, abort or settle that runs inside its commit."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from odf.app.queries import targets
from odf.app.queries.lookup import Found
from odf.app.queries.reasons import why_no_error
from odf.core import UsageError, values
from odf.core.errors import UnstorableValue
from odf.engine import GONE, Changes, Doubt, OpenError, Refused, Token, Txn, actions, kin
from odf.manual.corrections import FromJson, Typed, corrected_at

Action = Callable[[Changes, Token, bool], None]
"""The last argument says whether the operator named this very error."""


@dataclass
class Taken:
    """What an action has met. `aborted` has each counted record's family, as the ids of its roots, its own first.

    `ending` has the number of records that end in each transaction of those, and `chosen` the counted transactions.
    """

    done: int = 0
    answered: int = 0
    doubts: int = 0
    refusals: list[str] = field(default_factory=list)
    aborted: list[tuple[int, ...]] = field(default_factory=list)
    ending: dict[int, int] = field(default_factory=dict)
    chosen: set[int] = field(default_factory=set)
    processes: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Taken") -> None:
        self.done += other.done
        self.doubts += other.doubts
        self.refusals += other.refusals
        self.aborted += other.aborted
        self.ending.update({txn: count for txn, count in other.ending.items() if txn not in self.ending})
        self.chosen |= other.chosen
        self.processes += other.processes

    def note_aborts(self, changes: Changes, txns: list[Txn]) -> None:
        """Call it before the commit's moves are followed, while the families still stand."""
        families = {root.id: kin.members(changes, root) for root in {txn.root_id: txn.root for txn in txns}.values()}
        roots = {number: tuple(dict.fromkeys(one.root_id for one in family)) for number, family in families.items()}
        self.aborted = [roots[txn.root_id] for txn in txns]
        self.ending = {one.id: one.live or 1 for family in families.values() for one in family if kin.is_open(one)}
        self.chosen = {txn.id for txn in txns}


def retry_one(given: Mapping[str, Any], at: str | None, changes: Changes, token: Token, named: bool) -> None:
    actions.retry(changes, token, _typed(given, changes, token), at, named)


def settle_one(happened: bool, result: Mapping[str, Any], changes: Changes, token: Token, named: bool) -> None:
    if result and not named:
        raise Refused("this transaction has several open errors; give the id of the one that the result is for")
    actions.settle(changes, token, happened, _typed(result, changes, token))


def abort_one(changes: Changes, token: Token, named: bool) -> None:
    actions.abort(changes, token)


def _typed(given: Mapping[str, Any], changes: Changes, token: Token) -> values.Variables:
    """A value that was typed or sent as JSON takes the input model's type, or that of the variable that it replaces."""
    is_json = isinstance(given, FromJson)
    if untyped := {name: value for name, value in given.items() if is_json or isinstance(value, Typed)}:
        try:
            given = {**given, **corrected_at(changes, token, untyped)}
        except ValueError as error:
            raise Refused(str(error) if is_json else f"{error}; to change its type, write KEY:=JSON") from None
    return packed(given)


def packed(given: Mapping[str, Any]) -> values.Variables:
    try:
        return values.pack(given)
    except UnstorableValue as error:
        raise UsageError(f"the corrected data can't be stored: {error}") from None


def act_on_open(action: Action, errors: list[int], changes: Changes) -> Taken:
    """Errors that were closed meanwhile, or that refuse this action, are left."""
    taken, txns = Taken(), list[Txn]()
    for token in targets.tokens_of_errors(changes, errors):
        if OpenError in token.data and token.data[OpenError].id in errors:
            try:
                process = token.process
                action(changes, token, False)
                taken.processes[process] += 1
                txns.append(token.record.txn)
            except Refused as refusal:
                if Doubt in token.data:
                    taken.doubts += 1
                else:
                    taken.refusals.append(str(refusal))
    taken.done, taken.chosen = len(txns), {txn.id for txn in txns}
    if action is abort_one:
        taken.note_aborts(changes, txns)
    return taken


def abort_records(records: list[int], changes: Changes) -> Taken:
    """Each counts, although one abort ends its whole family."""
    live = targets.tokens_by_id(changes, records)
    gone = list(set(records) - {token.id for token in live})
    ended = targets.ended_records(changes, gone)
    txns = {txn.id: txn for txn in changes.txns([row[1] for row in ended])}
    chosen = {token.id: token.record.txn for token in live} | {number: txns[txn] for number, txn, _ in ended}
    processes = {token.id: token.process for token in live} | {number: process for number, _, process in ended}
    for number, root in ((number, txn.root) for number, txn in chosen.items()):
        if kin.is_open(root) and not ((ending := root.data.get(kin.Ending)) and ending.status == "ABORTED"):
            changes.log("operator.abort", changes.loaded(number), record=number)
            changes.abort(root)
    counted = {number: txn for number, txn in chosen.items() if txn.root.status != "COMPLETED"}
    taken = Taken(len(counted), processes=Counter(processes[number] for number in counted))
    taken.note_aborts(changes, list(counted.values()))
    return taken


def act_on_each(action: Action, given: list[Found], changes: Changes) -> Taken:
    txns = targets.transactions_by_record(changes, [found.record for found in given])  # which locks their families
    errors = targets.error_states(changes, [found.number for found in given if found.table == "error"])
    if any(found.record not in txns or (found.table == "error" and found.number not in errors) for found in given):
        raise UsageError("this transaction was just purged")
    targets.tokens_by_id(changes, [errors[one.number][0] if one.number in errors else one.record for one in given])
    tokens = [
        [_failed_token(changes, *errors[found.number])]
        if found.number in errors
        else _tokens_of(changes, found, txns[found.record], action is abort_one)
        for found in given
    ]
    named, taken = {some[0] for some in tokens if len(some) == 1}, Taken(sum(len(some) or 1 for some in tokens))
    for token in dict.fromkeys(token for some in tokens for token in some):
        if token.state != GONE:  # acting on a failed record ends its error handler, which may have failed too
            asked = Doubt in token.data
            action(changes, token, token in named)
            taken.answered += asked and Doubt not in token.data
    if action is abort_one:
        counted = [found for found, some in zip(given, tokens, strict=True) for _ in range(len(some) or 1)]
        taken.note_aborts(changes, [txns[found.record] for found in counted])
    return taken


def _failed_token(changes: Changes, token_id: int, resolution: str | None, by: str | None) -> Token:
    token = None if resolution else changes.token(token_id)
    if token is None:
        raise UsageError(f"this error is already closed: {resolution}" + (f" by {by}" if by else ""))
    return token


def _tokens_of(changes: Changes, found: Found, txn: Txn, aborting: bool) -> list[Token]:
    members = [member.id for member in kin.members(changes, txn)]
    tokens = kin.lone_token(changes, txn) or targets.tokens_of_transactions(changes, members)
    failed = [token for token in tokens if OpenError in token.data]
    failed = [token for token in failed if token.record_id == found.number and found.number != txn.id] or failed
    own = [token for token in dict.fromkeys(failed + tokens) if token.root_id == txn.root_id]
    if failed and not aborting:
        return failed
    if aborting and own:
        return [token for token in own if OpenError in token.data] or own[:1]
    if not aborting or (txn.ended is not None and not tokens):
        raise UsageError(f"this transaction has no open error; {why_no_error(changes, txn, tokens)}")
    changes.log("operator.abort", None, record=found.record)
    changes.abort(txn.root)
    return []
