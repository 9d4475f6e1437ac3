"""Timers and alarms. Each is fired in a commit, and one that raises harms only its own record."""

import math
from collections.abc import Sequence

from odf.core import Failure
from odf.engine.commit.changes import BURST, Changes
from odf.engine.commit.moves import POSTPONED
from odf.engine.commit.rows import RUNNING, STANDING, WAITING, Token
from odf.engine.family import stopping
from odf.store import Link

FOR_EVER = 1e18
POLL_KEY = "poll"
"""The wait key of input monitors. Their timers are not worth staying for."""
STAYED_FOR = f"(coalesce(t.wait_key, '') <> '{POSTPONED}' OR t.due + 0 <= ?)"
"""Leaves out the steps that have put themselves off until after a worker's patience."""
_DUE_TOKENS = f"SELECT id FROM {{token}} WHERE due <= ? ORDER BY due LIMIT {BURST}"
_DUE_CELLS = f"SELECT name FROM {{cell}} WHERE due <= ? ORDER BY due LIMIT {BURST}"
# Not min(due), for which PostgreSQL reads every timer if it last saw few.
_NEXT_DUE = f"""
    SELECT (SELECT due FROM {{token}} t WHERE due IS NOT NULL AND {STAYED_FOR} ORDER BY due LIMIT 1),
           (SELECT due FROM {{cell}} WHERE due IS NOT NULL ORDER BY due LIMIT 1)"""
_WORTH_WAITING = f"""
    SELECT (SELECT due FROM {{token}} t WHERE due IS NOT NULL AND coalesce(wait_key, '') <> '{POLL_KEY}'
            AND (role <> {STANDING} OR due <= ?) AND {STAYED_FOR} ORDER BY due LIMIT 1),
           (SELECT due FROM {{cell}} WHERE due IS NOT NULL ORDER BY due LIMIT 1)"""


def next_due(link: Link, patience: float = FOR_EVER) -> float:
    """The time of the next timer or alarm."""
    return _earliest(link.all(_NEXT_DUE, patience)[0])


def worth_waiting(link: Link, horizon: float, patience: float) -> float:
    """The same, without the polls of monitors, and without schedules that are due after `horizon`."""
    return _earliest(link.all(_WORTH_WAITING, horizon, patience)[0])


def _earliest(times: Sequence[float | None]) -> float:
    return min((one for one in times if one is not None), default=math.inf)


def fire_all(changes: Changes, patience: float) -> None:
    tail = f"ORDER BY t.due LIMIT {BURST} {{skip_locked}}"
    for token in changes.some_tokens(f"t.due <= ? AND {STAYED_FOR}", changes.now, patience, tail=tail):
        _fire(changes, token)
    for name in changes.link.column(_DUE_CELLS, changes.now):
        fire(changes, name)


def due(link: Link, now: float) -> list[int | str]:
    """Tokens by id, and cells by name."""
    return link.column(_DUE_TOKENS, now) + link.column(_DUE_CELLS, now)


def fire(changes: Changes, timer: int | str) -> None:
    if isinstance(timer, int):
        _fire(changes, changes.token(timer))
    elif (cell := changes.cell(timer)).due is not None and cell.due <= changes.now:
        cell.due = None
        if not (alarm := changes.engine.alarms.get(timer.partition(":")[0])):
            raise LookupError("no plugin takes it")
        alarm(changes, cell)


def _fire(changes: Changes, token: Token | None) -> None:
    if token and token.due is not None and token.due <= changes.now:
        if token.state == WAITING:
            changes.wake(token)
        elif token.state == RUNNING:
            stopping.expire(changes, token)


def blame(changes: Changes, timer: int | str, failure: Failure) -> None:
    """Firing it has failed. A token takes the chain. An alarm is dropped, and those who wait for it try again."""
    if isinstance(timer, str):
        changes.cell(timer).due = None
        changes.signal(timer, 1_000_000)
        message = f"The alarm '{timer}' failed, and was dropped: {failure.message[:500]}"
        changes.alert("alarm_failed", message, once_per=timer.partition(":")[0])
    elif (token := changes.token(timer)) and token.state == WAITING:
        changes.fail(token, failure, "module")
    elif token:
        token.due = None
        changes.save(token)
