"""What operators do about errors and processes. Each action is kept in the history with who did it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

from odf.app.queries import previews, targets
from odf.app.queries.lookup import find, find_each
from odf.app.queries.selection import Selection, given, known_process
from odf.app.services.acted import Acted
from odf.app.services.actors import operator
from odf.app.services.chunks import Progress, in_chunks
from odf.app.services.error_actions import (
    Action,
    Taken,
    abort_one,
    abort_records,
    act_on_each,
    act_on_open,
    packed,
    retry_one,
    settle_one,
)
from odf.core import UsageError
from odf.engine import Changes, Engine, Refused, actions
from odf.transaction import restart


class Which(Selection, total=False):
    """The keywords of `Odf.retry`, `skip`, `abort` and `settle`, besides the filters of `Selection`.

    - `all` takes every open error, instead of ids or filters.
    - `up_to` is the id of the newest error to take, and `among` has the ids of the only ones to take.
    - `progress` is called with the count so far. Errors are taken a few at a time, so that workers go on meanwhile.
    - `dry_run` only counts, and changes nothing.
    - `by` names who acts.
    """

    all: bool
    up_to: object
    among: Sequence[object] | None
    progress: Progress | None
    dry_run: bool
    by: str | None


def retry(
    engine: Engine, ids: tuple[object, ...], set: Mapping[str, Any] | None, at: str | None, **which: Unpack[Which]
) -> Acted:
    packed(set or {})
    return _act(engine, partial(retry_one, set or {}, at), ids, **which)


def skip(engine: Engine, ids: tuple[object, ...], **which: Unpack[Which]) -> Acted:
    return _act(engine, actions.skip, ids, **which)


def abort(engine: Engine, ids: tuple[object, ...], **which: Unpack[Which]) -> Acted:
    return _act(engine, abort_one, ids, **which)


def settle(
    engine: Engine, ids: tuple[object, ...], happened: bool, result: Mapping[str, Any] | None, **which: Unpack[Which]
) -> Acted:
    if not isinstance(happened, bool) or not isinstance(result, Mapping | None):
        raise UsageError("happened is True or False, and result is a dict")
    if result and len(ids) != 1:
        raise UsageError("a result is one step's, so it goes with one id")
    packed(result or {})
    return _act(engine, partial(settle_one, happened, result or {}), ids, settles=True, **which)


def recover(engine: Engine, id: object, by: str | None) -> str:
    record = find(engine, id, "record", "error").record
    [txn] = targets.transactions_of(engine, [record])
    return engine.ids.public(engine.commit(partial(restart.recover, number=txn), operator(by)))


def pause(engine: Engine, processes: tuple[str, ...], by: str | None) -> None:
    _for_processes(engine, actions.pause, processes, by)


def resume(engine: Engine, processes: tuple[str, ...], by: str | None) -> None:
    _for_processes(engine, actions.resume, processes, by)


def _for_processes(
    engine: Engine, action: Callable[[Changes, str], None], processes: tuple[str, ...], by: str | None
) -> None:
    names = [str(known_process(engine, name)) for name in processes] or engine.catalog.names

    def act(changes: Changes) -> None:
        for name in names:
            action(changes, name)

    engine.commit(act, operator(by))


def _act(
    engine: Engine, action: Action, ids: tuple[object, ...], all: bool = False, up_to: object = None,
    progress: Progress | None = None, by: str | None = None, among: Sequence[object] | None = None,
    settles: bool = False, dry_run: bool = False, **selection: Any,
) -> Acted:  # fmt: skip
    if bool(ids) + bool(selection := given(selection)) + all != 1:
        raise UsageError("say which errors: by id, by group or other filters, or all")
    if ids:
        found = list(dict.fromkeys(find_each(engine, ids, "error", "record")))
        commit = engine.rehearse if dry_run else engine.commit
        return _acted(engine, commit(partial(act_on_each, action, found), operator(by)), settles, dry_run)
    work: Callable[[list[int], Changes], Taken]
    if action is abort_one and selection and not selection.keys() & {"group", "code"}:
        work, numbers = abort_records, targets.unfinished_records(engine, selection)
    else:
        work = partial(act_on_open, action)
        numbers = targets.open_errors(engine, selection, up_to, among, settles and "group" not in selection)
    taken = Taken()
    for some in in_chunks(engine, work, numbers, dry_run, by):
        taken.add(some)
        if progress:
            progress(taken.done)
    acted = _acted(engine, taken, settles, dry_run)
    if not acted and (remarks := list(acted.remarks())):
        raise Refused(" ".join(remarks) + " Use `odf settle`." * bool(acted.left_in_doubt))
    if action is abort_one and "batch" in selection:
        acted.completed = len(targets.selected_transactions(engine, {**selection, "status": "COMPLETED"}))
    return acted


def _acted(engine: Engine, taken: Taken, settles: bool, dry_run: bool) -> Acted:
    acted = Acted(taken.done)
    acted.answered, acted.left_in_doubt = 0 if settles else taken.answered, taken.doubts
    acted.refused, acted.reason = len(taken.refusals), next(iter(taken.refusals), "")
    acted.processes = dict(taken.processes.most_common())
    acted.ending, acted.previewed = sum(taken.ending.values()), previews.pack(taken.chosen) if dry_run else ""
    if not dry_run and (roots := list({root for family in set(taken.aborted) for root in family})):
        open_roots = targets.open_transactions(engine, roots)
        acted.unfinished = sum(family[0] in open_roots for family in taken.aborted)
        acted.left_in_doubt = max(targets.count_family_doubts(engine, roots), taken.doubts)
    return acted
