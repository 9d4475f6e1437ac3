"""One poll of a monitor: which of the listed inputs are new, and the commit that starts their transactions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import islice
from typing import Any, Literal, NamedTuple

from odf.core import (
    Failure,
    OdfFrameworkException,
    TaskVariable,
    values,
)
from odf.core.errors import UnstorableValue
from odf.core.failure import text_of
from odf.engine import (
    MAX_KEY,
    POLL_KEY,
    Attempt,
    Changes,
    Move,
    Outcome,
    Token,
    Txn,
    inputs,
    lookups,
)
from odf.store import Link
from odf.transaction.monitor_keys import KeyScope, stored_key
from odf.transaction.restart import InputKey

MAX_PER_POLL = 10_000


@dataclass(frozen=True)
class Input:
    """One thing that a monitor's `poll` has found. Its `key` is taken once. `variables` start its record.

    If the source lists it only `until` it is `taken` or `acknowledged`, then one that is listed after that was given
    again. It is taken if it was aborted and nothing of it stands, and otherwise raises an alert. With `polled`, the
    source lists it just once each time that it is given.
    """

    key: str
    variables: Mapping[str, Any] = field(default_factory=dict)
    reference: str | None = None
    until: Literal["polled", "taken", "acknowledged"] | None = None
    former_keys: Sequence[str] = ()
    """Other keys that it may have been taken under."""
    copy: str | None = None
    """If the source lists it for ever: which copy this is, such as a file's name. A new one was given again."""


class _New(NamedTuple):
    """An input as it is stored. With a `failure`, its record starts by taking the chain."""

    key: str
    reference: str
    variables: str
    failure: Failure | None = None


def sort_out(attempt: Attempt, listed: Iterable[Input | str], line: int, found: "Found") -> None:
    """`line` is the last of the history before the poll."""
    if isinstance(listed, str) or not isinstance(listed, Iterable):
        raise OdfFrameworkException(f"poll returns a list of inputs or keys, not a {type(listed).__name__}")
    items = (item if isinstance(item, Input) else Input(item) for item in listed)
    new: dict[str, _New] = {}
    while len(new) < MAX_PER_POLL and (some := list(islice(items, 1000))):
        with attempt.engine.database.read() as link:
            chunk, seen = _by_key(link, found.scope.name, _with_new_copies(link, some, found), found)
            back = {key: txn for key, txn in seen.items() if _is_back(link, chunk[key], txn, line)}
            aborted = inputs.aborted(attempt.engine, link, back) if back else {}
        new |= {key: _prepare(key, item) for key, item in chunk.items() if key not in seen}
        new |= {key: _prepare(key, chunk[key]) for key, one in aborted.items() if not one.standing}
        for key in sorted(back.keys() - new.keys()):
            found.left[str(chunk[key].reference or key)] = aborted[key].standing if key in aborted else []
            if chunk[key].until == "polled":  # any other is listed at every poll
                attempt.engine.log.warning("Left out {} as taken before", chunk[key].reference or key)
    found.inputs += new.values()


def _with_new_copies(link: Link, items: list[Input], found: "Found") -> list[Input]:
    """A copy counts as listed only the first time. It was given again if another copy was listed before."""
    marks = {id(item): (stored_key(item.key), stored_key(f"{item.key}\n{item.copy}")) for item in items if item.copy}
    if not marks:
        return items
    known = inputs.seen_keys(link, found.scope.of_copies, [mark for pair in marks.values() for mark in pair])
    found.copies += (mark for pair in marks.values() for mark in pair if mark not in known)
    return [
        replace(item, until="polled") if item.copy and marks[id(item)][0] in known else item
        for item in items
        if not item.copy or marks[id(item)][1] not in known
    ]


def _by_key(link: Link, scope: str, items: list[Input], found: "Found") -> tuple[dict[str, Input], dict[str, Any]]:
    """Each input under the key that it was taken with, or else its own; and the transactions of those taken."""
    keys = [[stored_key(key) for key in (item.key, *item.former_keys)] for item in items]
    seen, chunk = inputs.seen_keys(link, scope, [key for its in keys for key in its]), dict[str, Input]()
    for item, its in zip(items, keys, strict=True):
        key = next((one for one in its if one in seen), its[0])
        if item.until == "polled" and key in chunk:
            found.left[str(item.reference or key)] = []
        else:
            chunk[key] = item
    return chunk, {key: seen[key] for key in chunk if key in seen}


def _is_back(link: Link, item: Input, txn: int | None, line: int) -> bool:
    """Whether its source had let go of it before this poll began. That holds for one whose transaction is purged."""
    if item.until in (None, "polled"):
        return bool(item.until)
    known = lookups.records.started(link, txn or 0) is not None
    lines = lookups.history.first_two_steps(link, txn or 0, line)
    let_go = [step for step in lines if item.until == "taken" or step.endswith(".acknowledge")]
    return not known or bool(let_go)


def _prepare(key: str, item: Input) -> _New:
    reference = text_of(item.reference or key, MAX_KEY)
    try:
        return _New(key, reference, values.encode({**item.variables, TaskVariable.INPUT_KEY: str(item.key)}))
    except (UnstorableValue, TypeError) as error:
        return _New(key, reference, values.encode({TaskVariable.INPUT_KEY: key}), Failure.of(error))


@dataclass(slots=True)
class Found(Move):
    scope: KeyScope
    inputs: list[_New]
    left: dict[str, list[str]]
    """The references of those that were given again in vain, with the steps that stand if they were aborted."""
    copies: list[str]
    """The marks of the copies that were listed for the first time."""
    status: str
    interval: float
    event = None

    def starts(self) -> list[str]:
        return [new.variables for new in self.inputs]

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        scope, keys = self.scope.name, [new.key for new in self.inputs]
        self.scope.remember(changes, token.process)
        inputs.keep_keys(changes.link, self.scope.of_copies, dict.fromkeys(self.copies))
        seen = inputs.lock_keys(changes.link, scope, keys) if keys else {}
        free = inputs.free(changes, inputs.aborted(changes.engine, changes.link, seen)) if seen else {}
        wanted = [new for new in self.inputs if new.key not in seen or new.key in free]
        fresh = {new.key: self._start(changes, token, new, free.get(new.key)) for new in wanted}
        for key, old in free.items():
            inputs.replace(changes, old, fresh[key])
        inputs.keep_keys(changes.link, scope, fresh)
        if self.left:
            self._alert(changes, token)
        changes.move(token, token.node)
        if not fresh:
            changes.delay(token, changes.now + max(self.interval, 0.01), POLL_KEY)

    def _start(self, changes: Changes, poller: Token, new: _New, earlier: Txn | None) -> int:
        seed = inputs.seed_for(self.scope.name, new.key, earlier)
        txn = changes.start_transaction(self.status, new.reference, seed=seed)
        txn.data.put(InputKey(values.decode(new.variables)[TaskVariable.INPUT_KEY]))
        token = changes.start_record(txn, changes.graph(poller), new.variables)
        if new.failure:
            changes.fail(token, new.failure)
        return txn.id

    def _alert(self, changes: Changes, token: Token) -> None:
        """Once, for as long as the same ones are listed."""
        told = [
            f"{name} (aborted, but {', '.join(steps)} stands)" if steps else name for name, steps in self.left.items()
        ]
        message = f"Left out {len(told):,} as taken before: {text_of('; '.join(told), 1000)}"
        changes.alert(
            "input_seen", message, token, once_per=f"{token.process} {sha256(message.encode()).hexdigest()[:16]}"
        )
