"""What operators do. Each action is kept in the history with who did it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Unpack

from odf.app import previews
from odf.app.acted import Acted
from odf.app.answering import Answering
from odf.app.chunks import Progress, in_chunks
from odf.app.facet import operator
from odf.app.lookup import Found, find
from odf.app.overview import Overview
from odf.app.reasons import why_no_error
from odf.app.selection import Selection, given
from odf.app.where import Where
from odf.core import UsageError, values
from odf.core.errors import UnstorableValue
from odf.engine import GONE, STILL_OPEN, Changes, Doubt, OpenError, Refused, Token, Txn, actions, kin
from odf.manual.corrections import FromJson, Typed, corrected_at
from odf.transaction import restart

Action = Callable[[Changes, Token, bool], None]
"""The last argument says whether the operator named this very error."""


class Which(Selection, total=False):
    """Instead of ids: the open errors that are selected, or `all`, as far as the error `up_to` and only those `among`.

    They are taken a few at a time, so that workers go on, and `progress` is told the count so far.
    `dry_run` counts, and changes nothing.
    """

    all: bool
    up_to: object
    among: Sequence[object] | None
    progress: Progress | None
    dry_run: bool
    by: str | None


@dataclass
class _Taken:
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

    def add(self, other: "_Taken") -> None:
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


class Operating(Overview, Answering):
    """An id is an error's, or a failed record's or transaction's; its start is enough. Each action returns a count.

    Given a doubt's own id, `skip` says that the step happened, and `retry` of a non-repeatable one that it did not.
    In bulk they answer none.
    """

    def retry(
        self, *ids: object, set: Mapping[str, Any] | None = None, at: str | None = None, **which: Unpack[Which]
    ) -> Acted:
        """Run the failed step again. `set` corrects variables first; `at` names a step of today's to move to."""
        _packed(set or {})
        return self._act(partial(_retry, set or {}, at), ids, **which)

    def skip(self, *ids: object, **which: Unpack[Which]) -> Acted:
        """Go on after the failed step."""
        return self._act(actions.skip, ids, **which)

    def abort(self, *ids: object, **which: Unpack[Which]) -> Acted:
        """End the family, after its running steps and its undos.

        A record or transaction needs no error for this, whether it is named or selected.
        """
        return self._act(_abort, ids, **which)

    def settle(
        self, *ids: object, happened: bool, result: Mapping[str, Any] | None = None, **which: Unpack[Which]
    ) -> Acted:
        """Say whether steps that are in doubt happened. `result` stands for what the step would have returned."""
        if not isinstance(happened, bool) or not isinstance(result, Mapping | None):
            raise UsageError("happened is True or False, and result is a dict")
        if result and len(ids) != 1:
            raise UsageError("a result is one step's, so it goes with one id")
        _packed(result or {})
        return self._act(partial(_settle, happened, result or {}), ids, settles=True, **which)

    def recover(self, id: object, *, by: str | None = None) -> str:
        """Start a new transaction with an aborted one's entities, and return its uuid."""
        record = find(self._engine, id, "record", "error").record
        [(txn,)] = self._all("SELECT txn_id FROM {record} WHERE id = ?", record)
        return self._engine.ids.public(self._engine.commit(partial(restart.recover, number=txn), operator(by)))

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
        self, action: Action, ids: tuple[object, ...], all: bool = False, up_to: object = None,
        progress: Progress | None = None, by: str | None = None, among: Sequence[object] | None = None,
        settles: bool = False, dry_run: bool = False, **selection: Any,
    ) -> Acted:  # fmt: skip
        if bool(ids) + bool(selection := given(selection)) + all != 1:
            raise UsageError("say which errors: by id, by group or other filters, or all")
        if ids:
            found = list(dict.fromkeys(find(self._engine, one, "error", "record") for one in ids))
            commit = self._engine.rehearse if dry_run else self._engine.commit
            return self._acted(commit(partial(_act_on_each, action, found), operator(by)), settles, dry_run)
        work: Callable[[list[int], Changes], _Taken]
        if action is _abort and selection and not selection.keys() & {"group", "code"}:
            work, numbers = _abort_all, self._selected(selection, "(r.outcome IS NULL OR x.stranded = 1)")
        else:
            where = self._of_errors(Where("resolution IS NULL"), selection)
            where.add("id <= ?", None if up_to is None else find(self._engine, up_to, "error").number)
            where.add("id {in}", None if among is None else [find(self._engine, one, "error").number for one in among])
            sql, *parameters = where.add("in_doubt = ?", int(settles and "group" not in selection) or None).ordered(
                "id"
            )
            work = partial(_act_on_open, action)
            numbers = [row[0] for row in self._all(f"SELECT id FROM {{error}} e WHERE {sql}", *parameters)]
        taken = _Taken()
        for some in in_chunks(self._engine, work, numbers, dry_run, by):
            taken.add(some)
            if progress:
                progress(taken.done)
        acted = self._acted(taken, settles, dry_run)
        if not acted and (remarks := list(acted.remarks())):
            raise Refused(" ".join(remarks) + " Use `odf settle`." * bool(acted.left_in_doubt))
        if action is _abort and "batch" in selection:
            acted.completed = len(self._selected({**selection, "status": "COMPLETED"}, "1 = 1", "x.id"))
        return acted

    def _acted(self, taken: _Taken, settles: bool, dry_run: bool) -> Acted:
        acted = Acted(taken.done)
        acted.answered, acted.left_in_doubt = 0 if settles else taken.answered, taken.doubts
        acted.refused, acted.reason = len(taken.refusals), next(iter(taken.refusals), "")
        acted.processes = dict(taken.processes.most_common())
        acted.ending, acted.previewed = sum(taken.ending.values()), previews.pack(taken.chosen) if dry_run else ""
        if not dry_run and (roots := list({root for family in set(taken.aborted) for root in family})):
            sql = "SELECT id FROM {txn} WHERE id {in} AND ended IS NULL AND standing = 0"
            open_roots = {row[0] for row in self._all(sql, roots)}
            acted.unfinished = sum(family[0] in open_roots for family in taken.aborted)
            sql = f"SELECT count(*) FROM {{error}} WHERE root_id {{in}} AND {STILL_OPEN} AND in_doubt = 1"
            acted.left_in_doubt = max(self._count(sql, roots), taken.doubts)
        return acted


def _retry(given: Mapping[str, Any], at: str | None, changes: Changes, token: Token, named: bool) -> None:
    actions.retry(changes, token, _typed(given, changes, token), at, named)


def _settle(happened: bool, result: Mapping[str, Any], changes: Changes, token: Token, named: bool) -> None:
    if result and not named:
        raise Refused("this transaction has several open errors; give the id of the one that the result is for")
    actions.settle(changes, token, happened, _typed(result, changes, token))


def _abort(changes: Changes, token: Token, named: bool) -> None:
    actions.abort(changes, token)


def _typed(given: Mapping[str, Any], changes: Changes, token: Token) -> values.Variables:
    """A value that was typed or sent as JSON takes the input model's type, or that of the variable that it replaces."""
    is_json = isinstance(given, FromJson)
    if untyped := {name: value for name, value in given.items() if is_json or isinstance(value, Typed)}:
        try:
            given = {**given, **corrected_at(changes, token, untyped)}
        except ValueError as error:
            raise Refused(str(error) if is_json else f"{error}; to change its type, write KEY:=JSON") from None
    return _packed(given)


def _packed(given: Mapping[str, Any]) -> values.Variables:
    try:
        return values.pack(given)
    except UnstorableValue as error:
        raise UsageError(f"the corrected data can't be stored: {error}") from None


def _act_on_open(action: Action, errors: list[int], changes: Changes) -> _Taken:
    """Errors that were closed meanwhile, or that refuse this action, are left."""
    taken, txns = _Taken(), list[Txn]()
    for token in changes.tokens("t.id IN (SELECT token_id FROM {error} WHERE id {in})", errors):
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
    if action is _abort:
        taken.note_aborts(changes, txns)
    return taken


def _abort_all(records: list[int], changes: Changes) -> _Taken:
    """Each counts, although one abort ends its whole family."""
    live = changes.tokens("t.id {in}", records)
    gone = list(set(records) - {token.id for token in live})
    ended = changes.query("SELECT id, txn_id, process FROM {record} WHERE id {in}", gone) if gone else []
    txns = {txn.id: txn for txn in changes.txns([row[1] for row in ended])}
    chosen = {token.id: token.record.txn for token in live} | {number: txns[txn] for number, txn, _ in ended}
    processes = {token.id: token.process for token in live} | {number: process for number, _, process in ended}
    for number, root in ((number, txn.root) for number, txn in chosen.items()):
        if kin.is_open(root) and not ((ending := root.data.get(kin.Ending)) and ending.status == "ABORTED"):
            changes.log("operator.abort", changes.loaded(number), record=number)
            changes.abort(root)
    counted = {number: txn for number, txn in chosen.items() if txn.root.status != "COMPLETED"}
    taken = _Taken(len(counted), processes=Counter(processes[number] for number in counted))
    taken.note_aborts(changes, list(counted.values()))
    return taken


def _act_on_each(action: Action, targets: list[Found], changes: Changes) -> _Taken:
    tokens = [_tokens_of(changes, found, action is _abort) for found in targets]
    named, taken = {some[0] for some in tokens if len(some) == 1}, _Taken(sum(len(some) or 1 for some in tokens))
    for token in dict.fromkeys(token for some in tokens for token in some):
        if token.state != GONE:  # acting on a failed record ends its error handler, which may have failed too
            asked = Doubt in token.data
            action(changes, token, token in named)
            taken.answered += asked and Doubt not in token.data
    if action is _abort:
        counted = [found for found, some in zip(targets, tokens, strict=True) for _ in range(len(some) or 1)]
        taken.note_aborts(changes, [_txn_of(changes, found) for found in counted])
    return taken


def _txn_of(changes: Changes, found: Found) -> Txn:
    return changes.txn(changes.link.value("SELECT txn_id FROM {record} WHERE id = ?", found.record))


def _tokens_of(changes: Changes, found: Found, aborting: bool) -> list[Token]:
    txn = _txn_of(changes, found)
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
